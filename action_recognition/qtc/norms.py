"""How large, long and fast the demonstrations are: what live motion is held against."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from action_recognition.base.arrays import Floats
from action_recognition.qtc.encoding import EncodedTrial
from action_recognition.qtc.states import Observations

_REACH_MARGIN = 1.5
_PAUSE_MARGIN = 1.3
_LONGEST_PAUSE = 5.0  # seconds; waiting longer would hold back every final event
_MIN_HORIZON = 32
_OTHER_UNITS = 100.0


class Norms(NamedTuple):
    """Of one demonstration, one class or a whole model. All zero when nothing was taught."""

    steps: float = 0.0
    pause: float = 0.0  # the longest, in seconds
    distance: float = 0.0  # the greatest
    speed: float = 0.0  # the mean, of both objects together
    tilt: float = 0.0  # the share of the motion that leaves the plane
    landmark_rest: float = 0.0  # the share of the time that the landmark stands still

    @classmethod
    def of_trial(cls, trial: EncodedTrial, seen: Observations) -> "Norms":
        distance, *speeds, _, climb, _ = seen.measures.T
        speed = float((np.hypot(speeds[0], speeds[2]) + np.hypot(speeds[1], speeds[3])).mean())
        climbing = float(np.abs(climb).mean())
        return cls(
            len(seen.ids),
            max(sample.pause for sample in trial.samples),
            float(distance.max()),
            speed,
            climbing / (climbing + speed) if climbing else 0.0,
            float(np.mean([not sample.landmark.moving for sample in trial.samples])),
        )

    @classmethod
    def of_class(cls, rows: Floats) -> "Norms":
        """`rows` has one `Norms` for each demonstration. A rare long pause is left out."""
        pause = np.quantile(rows[:, cls._fields.index("pause")], 0.9, method="higher")
        return cls(*rows.max(0).tolist())._replace(pause=float(pause))

    @classmethod
    def of_model(cls, classes: Iterable["Norms"]) -> "Norms":
        return cls(*map(max, zip(*classes, strict=True)))

    def has_other_units_than(self, other: "Norms") -> bool:
        """Whether one is far larger than the other in size and speed, as with mm and m."""
        return any(
            large.distance > _OTHER_UNITS * small.distance > 0
            and large.speed > _OTHER_UNITS * small.speed
            for large, small in ((self, other), (other, self))
        )

    @property
    def reach(self) -> float:
        """Objects that are further apart are doing nothing to each other."""
        return _REACH_MARGIN * self.distance

    @property
    def max_pause(self) -> float:
        return min(_PAUSE_MARGIN * self.pause, _LONGEST_PAUSE)

    @property
    def horizon(self) -> int:
        """The most steps that an action in unbroken motion is followed for."""
        return max(_MIN_HORIZON, round(2 * self.steps))
