"""A step's measures as features of about unit size, free of the input's units."""

from typing import NamedTuple

import numpy as np

from action_recognition.base.arrays import Floats
from action_recognition.qtc.calculus import DISTANCE, HEIGHT, SPEEDS, VERTICAL_SPEEDS

FEATURES = 27
_OPPOSED = np.array(
    [1, 1, -1], np.float32
)  # the signs that make two objects' speeds a relative one
_SUMS = np.eye(3, dtype=np.float32)[[0, 1, 0, 1, 0, 1, 2, 2, 2]]  # of each object's, and of those


class Sizes(NamedTuple):
    """What is typical of the demonstrations."""

    distance: float = 1.0
    speed: float = 1.0
    # Demonstrations in two dimensions say nothing of how high a tracker should sit.
    has_height: bool = False

    @classmethod
    def of(cls, measures: Floats, min_speed: float) -> "Sizes":
        """Where nothing moves, the dead band `min_speed` gives the scale of speeds."""
        speeds = np.abs(measures[:, SPEEDS]).max(1)
        moving = speeds[speeds > min_speed]
        speed = np.quantile(moving, 0.7) if len(moving) > len(speeds) / 10 else 10 * min_speed
        distance, height = measures[:, DISTANCE], measures[:, HEIGHT]
        vertical = max(np.abs(height).max(), np.abs(measures[:, VERTICAL_SPEEDS]).max())
        return cls(
            float(np.median(np.hypot(distance, height))) or 1.0,
            float(speed) or 1.0,
            bool(vertical > 1e-6 * distance.max()),
        )

    def scaled(self, measures: Floats) -> Floats:
        """(..., MEASURES), in units of these sizes."""
        length, speed, up = 1 / self.distance, 1 / self.speed, self.has_height
        scales = [length, *[speed] * 4, speed * up, speed * up, length * up]
        return measures * np.array(scales, measures.dtype)


def features(measures: Floats, sizes: Sizes) -> Floats:
    """(..., FEATURES) from (..., MEASURES). Large values are squashed."""
    scaled = sizes.scaled(measures)
    distance, height, speeds = scaled[..., :1], scaled[..., HEIGHT:], scaled[..., SPEEDS]
    gap = np.hypot(distance, height)
    first, second = speeds[..., ::2], speeds[..., 1::2]  # away, right and up
    relative = first + second * _OPPOSED
    squares = np.concatenate([speeds, relative], -1) ** 2 @ _SUMS
    paces = np.sqrt(squares)  # of each object, and of one against the other
    courses = speeds / (paces[..., [0, 1] * 3] + 0.1)
    one, other = courses[..., ::2], courses[..., 1::2]
    parting = (relative[..., :1] * distance + relative[..., 2:] * height) / (gap + 0.05)
    unbounded = speeds, relative, paces, parting, relative[..., :2] / (distance + 0.1), height
    return np.concatenate(
        [
            np.arcsinh(3 * np.concatenate(unbounded, -1)),
            courses,
            np.log(np.concatenate([distance, gap], -1) + 0.05),
            height / (gap + 0.1),
            # The cosine and the sine of the angle between the two courses.
            (one * other) @ -_OPPOSED[:, None],
            one[..., :1] * other[..., 1:2] - one[..., 1:2] * other[..., :1],
        ],
        -1,
    )


def phase_means(table: Floats, phases: int) -> Floats:
    """(phases, columns): the mean of the (steps, columns) table over equal shares of its time."""
    steps = len(table)
    return np.asarray(np.repeat(table, phases, 0).reshape(phases, steps, -1).mean(1))
