"""What the networks are shown of each step."""

import numpy as np

from action_recognition.base.arrays import Floats, Ints, columns, from_columns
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
    size, pace = sizes.tolist()
    distance, *speeds, height, climb, _ = columns(measures)
    distance = distance / size
    away, landmark_away, right, landmark_right = speeds = [speed / pace for speed in speeds]
    apart, around = away + landmark_away, right + landmark_right
    own = (away**2 + right**2) ** 0.5, (landmark_away**2 + landmark_right**2) ** 0.5
    unit = [speed / (whole + 0.1) for speed, whole in zip(speeds, own * 2, strict=True)]
    unbounded = [*speeds, apart, around, *own, apart / (distance + 0.1), around / (distance + 0.1)]
    unbounded += [height / size, climb / pace]
    features = from_columns(
        [
            *unbounded,
            *columns(symbols),
            *unit,
            np.log(distance + 0.05),
            unit[0] * unit[1] + unit[2] * unit[3],
            unit[0] * unit[3] - unit[2] * unit[1],
        ]
    )
    features[..., : len(unbounded)] = np.arcsinh(3 * features[..., : len(unbounded)])
    return features
