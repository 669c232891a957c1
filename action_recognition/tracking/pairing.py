"""Joins two objects' motion by stamp, whatever order their fixes arrive in."""

import math
from collections import deque
from typing import NamedTuple

from action_recognition.base.readings import SECOND, Vector
from action_recognition.base.trials import LANDMARK, TRAJECTOR, Trial
from action_recognition.tracking.motion import Motion
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.tracker import RARE_PERIOD, ObjectTracker

_MAX_WAIT = 300  # seconds of one object's motion that are kept while the other's is missing
_SLOW_PERIOD = 0.25  # seconds; a slower landmark's last fix stands until its next is due


class PairSample(NamedTuple):
    """Both objects at the same tick."""

    trajector: Motion
    landmark: Motion

    @property
    def tick(self) -> int:
        return self.trajector.tick

    @property
    def moving(self) -> bool:
        return self.trajector.moving or self.landmark.moving

    @property
    def has_speed(self) -> bool:
        """Unlike `moving`, this does not outlast the motion."""
        return any(math.hypot(*motion.velocity) > motion.dead_band for motion in self)

    @property
    def surely_moving(self) -> bool:
        return any(motion.moving and motion.is_sure for motion in self)


class PairTracker:
    """Gives a sample for every tick at which both objects were tracked.

    A landmark that is published once, or rarely, stays where it was last seen.
    """

    def __init__(self, settings: TrackingSettings) -> None:
        self.trackers = {role: ObjectTracker(settings) for role in (TRAJECTOR, LANDMARK)}
        capacity = round(_MAX_WAIT * settings.rate)
        self._waiting: dict[str, deque[Motion]] = {
            role: deque(maxlen=capacity) for role in self.trackers
        }
        self._period = settings.period
        self._patience = RARE_PERIOD * settings.rate
        self._ticks_alone = 0.0  # of the trajector, since the landmark's last fix
        # The object, if any, whose clock has jumped back before the other's.
        self.rewound: str | None = None

    @property
    def holds_landmark(self) -> bool:
        landmark = self.trackers[LANDMARK]
        if landmark.knows_period:
            return landmark.period > RARE_PERIOD
        return self._ticks_alone > self._patience

    def push(self, role: str, stamp: int, position: Vector) -> list[PairSample]:
        tracker = self.trackers[role]
        rewinds, before = tracker.rewinds, tracker.stamp
        motions = tracker.push(stamp, position)
        if role == TRAJECTOR:
            self._ticks_alone += len(motions)
        elif tracker.stamp != before:
            self._ticks_alone = 0
        if tracker.rewinds != rewinds:
            self._waiting[role].clear()
            self.rewound = role if self.rewound in (None, role) else None
        if not motions:
            return []
        self._waiting[role].extend(motions)
        return self._join()

    def flush(self) -> list[PairSample]:
        """Give what can still be given without waiting for more fixes."""
        for role, tracker in self.trackers.items():
            self._waiting[role].extend(tracker.flush())
        self._ticks_alone = math.inf
        samples = self._join()
        landmark = self.trackers[LANDMARK]
        if landmark.position and landmark.stamp and _SLOW_PERIOD < landmark.period <= RARE_PERIOD:
            due = (landmark.stamp + landmark.period * SECOND) / self._period
            waiting = self._waiting[TRAJECTOR]
            while waiting and 0 <= due - waiting[0].tick <= 2 * self._patience:
                motion = waiting.popleft()
                samples.append(PairSample(motion, Motion(motion.tick, landmark.position)))
        return samples

    def _join(self) -> list[PairSample]:
        trajector, landmark = self._waiting[TRAJECTOR], self._waiting[LANDMARK]
        samples = []
        while trajector and landmark:
            lead = trajector[0].tick - landmark[0].tick
            if lead == 0:
                samples.append(PairSample(trajector.popleft(), landmark.popleft()))
                self.rewound = None
                continue
            ahead, behind = (TRAJECTOR, LANDMARK) if lead > 0 else (LANDMARK, TRAJECTOR)
            # After a jump back, it is the object still on the old clock that has no partner.
            is_stale = self.rewound == behind and abs(lead) > self._patience
            self._waiting[ahead if is_stale else behind].popleft()
        position = self.trackers[LANDMARK].position
        if position is not None and self.holds_landmark:
            samples += [PairSample(motion, Motion(motion.tick, position)) for motion in trajector]
            trajector.clear()
        return samples


def sample_trial(trial: Trial, settings: TrackingSettings) -> list[PairSample]:
    tracker = PairTracker(settings)
    samples = []
    for fix in trial.fixes():
        samples += tracker.push(fix.source, fix.stamp, fix.position)
    return samples + tracker.flush()
