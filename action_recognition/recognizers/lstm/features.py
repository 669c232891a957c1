"""What the networks are shown of each step."""

import numpy as np

from action_recognition.arrays import Floats, Ints
from action_recognition.qtc.calculus import Calculus

_TINY = 1e-12


def normalized_ids(ids: Ints, calculus: Calculus) -> Floats:
    """(..., 1): the paper's input."""
    return np.asarray(ids[..., None] / (len(calculus.states) - 1))


def typical_sizes(measures: Floats) -> Floats:
    """A distance and a speed that make the features free of units."""
    speeds = np.abs(measures[:, 1:5]).max(1)
    return np.array([np.median(measures[:, 0]), np.quantile(speeds, 0.75)]) + _TINY


def rich_features(symbols: Floats, measures: Floats, sizes: Floats) -> Floats:
    """(..., features) from (..., 4) symbols and (..., len(Measures)) measures."""
    distance = measures[..., :1] / sizes[0]
    speeds = measures[..., 1:5] / sizes[1]
    relative = speeds[..., ::2] + speeds[..., 1::2]  # apart, and around each other
    own = np.hypot(speeds[..., :2], speeds[..., 2:])
    unit = speeds / (np.concatenate([own, own], axis=-1) + 0.1)
    away, landmark_away, right, landmark_right = (unit[..., i : i + 1] for i in range(4))
    unbounded = [
        speeds,
        relative,
        own,
        relative / (distance + 0.1),
        measures[..., 5:6] / sizes[0],
        measures[..., 6:7] / sizes[1],
    ]
    features = [
        np.arcsinh(3 * np.concatenate(unbounded, axis=-1)),
        symbols,
        unit,
        np.log(distance + 0.05),
        away * landmark_away + right * landmark_right,
        away * landmark_right - right * landmark_away,
    ]
    return np.concatenate(features, axis=-1)
