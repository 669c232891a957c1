"""A finished motion as many time series, all free of place and heading."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from action_recognition.base.arrays import Floats
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.lstm.features import rich_features
from action_recognition.tracking.plane import Plane

# In steps.
_CHANGE_WINDOWS = (3, 10)
_TREND_WINDOWS = (7, 25)
_COURSE_WINDOWS = (3, 8, 25)
_SOFT_DEAD_BAND = 0.05  # of the typical speed
_MIRROR_SIGNS = np.array([1, 1, 1, -1, -1, 1, 1, 1])

Number = TypeVar("Number", bound=np.inexact[Any])


def channels(seen: Observations, plane: Plane, sizes: Floats, *, mirrored: bool = False) -> Floats:
    """(samples, channels). `sizes` are a typical distance and speed.

    A state's measures are smoothed against jitter, which hides quick shakes too. So speeds are also
    taken from one position to the next, and training finds out which of the two tell more.
    """
    samples = np.flatnonzero(seen.measures[:, -1] > 0)  # inserted states take no time
    if len(samples) < 2:
        samples = np.array([-1, -1])
    smooth, positions = seen.measures[samples[1:]], seen.positions[samples]
    elapsed = np.maximum(smooth[:, -1:], 1e-6)
    places = positions @ np.array([complex(*axis) for axis in plane.projected_axes])
    if mirrored:
        smooth, places = smooth * _MIRROR_SIGNS, places.conj()
    velocities = np.diff(places, axis=0) / elapsed
    offsets = (places[:, 1:] - places[:, :1])[:-1]
    along = velocities * offsets.conj() / (np.abs(offsets) + 1e-300) * [-1, 1]
    heights = (positions[:, :1] - positions[:, 1:]) @ plane.normal
    climbs = np.diff(heights, axis=0) / elapsed
    sharp = np.hstack([np.abs(offsets), along.real, along.imag, heights[1:], climbs, elapsed])
    now = _features(sharp, sizes)
    return np.hstack(
        [
            now,
            *(now - _recent_mean(now, window) for window in _CHANGE_WINDOWS),
            *(_recent_mean(now, window) for window in _TREND_WINDOWS),
            *(_course(velocities / sizes[1], window) for window in _COURSE_WINDOWS),
            _features(smooth, sizes),
        ],
        dtype=np.float32,
    )


def _features(measures: Floats, sizes: Floats) -> Floats:
    return rich_features(np.tanh(measures[:, 1:5] / (_SOFT_DEAD_BAND * sizes[1])), measures, sizes)


def _course(velocities: NDArray[np.complex128], window: int) -> Floats:
    """How each object turns from its recent course, how straight that was, and how fast."""
    course, speeds = _recent_mean(velocities, window), np.abs(velocities)
    pace = _recent_mean(speeds, window)
    before = np.concatenate([course[:1], course[:-1]])
    turn = velocities * before.conj() / ((speeds + 0.1) * (np.abs(before) + 0.1))
    unbounded = np.hstack([np.abs(velocities - before), pace])
    return np.hstack(
        [turn.real, turn.imag, np.abs(course) / (pace + 0.1), np.arcsinh(3 * unbounded)]
    )


def _recent_mean(series: NDArray[Number], window: int) -> NDArray[Number]:
    """Over the last `window` rows, or as many as there have been."""
    sums = series.cumsum(0)
    sums[window:] = sums[window:] - sums[:-window]
    return np.asarray(sums / np.minimum(np.arange(1, len(series) + 1), window)[:, None])
