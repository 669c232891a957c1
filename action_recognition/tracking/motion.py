"""Velocity and rest, measured against the tracker's own noise."""

import math
from collections import deque
from typing import NamedTuple

from action_recognition.base.readings import Vector
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.vectors import ORIGIN, add, difference

_NOISE_SAMPLES = 41
# The third difference of white noise has 20 times its variance, and in the plane the median
# length of such a vector is 0.83 of its root mean square.
_MEDIAN_TO_NOISE = 1 / (math.sqrt(20) * 0.83)
_MAX_WINDOW = 1.0  # seconds
_MIN_WINDOW = 2  # samples
_MIN_REST_WINDOW = 0.3
_BEARABLE_TIME = 1.0  # seconds in which the noise of the quick velocity may cover a jump
_NOISE_MARGIN = 1.5
_SCATTER_MARGIN = 3.0
_REST_MARGIN = 4.5  # in standard deviations; jitter crosses it less than once an hour


class Motion(NamedTuple):
    """One object at one tick of the grid."""

    tick: int
    position: Vector
    velocity: Vector = ORIGIN
    dead_band: float = 0.0
    moving: bool = False
    is_sure: bool = True  # false until the noise is known, when jitter may pass for motion
    # Smoothed only against noise that rivals the fastest motion, so it lags alike on all trackers.
    quick_velocity: Vector = ORIGIN


class MotionEstimator:
    """Takes velocity over as short a window as the noise allows.

    A clean tracker gets the difference of two samples. A noisy one gets a longer window and, if
    that is not enough, a wider dead band.
    """

    def __init__(self, settings: TrackingSettings) -> None:
        self._rate = settings.rate
        self._min_speed = settings.min_speed
        self._bearable_noise = settings.min_jump / _BEARABLE_TIME
        self._max_window = max(1, round(_MAX_WINDOW * settings.rate))
        self._min_rest_window = max(1, round(_MIN_REST_WINDOW * settings.rate))
        self._path: deque[Vector] = deque(maxlen=3 * self._max_window + 1)
        self._roughness: deque[float] = deque(maxlen=_NOISE_SAMPLES)

    def push(self, tick: int, position: Vector, fix_period: float, scatter: float) -> Motion | None:
        """`fix_period` is the usual time between the tracker's fixes, in seconds.

        `scatter` is how far they stray if the object is still. It stands in for the noise at the
        start, when a few samples, with glitches taken out, can put that far too low.
        """
        self._path.append(position)
        self._measure_roughness(fix_period)
        if len(self._path) < 2:
            return None
        speed_noise = math.sqrt(2) * self._noise() * self._rate
        velocity, dead_band = self._velocity(
            _NOISE_MARGIN * speed_noise, self._min_speed, _MIN_WINDOW
        )
        drift, rest_band = self._velocity(
            _REST_MARGIN * speed_noise, self._min_speed, self._min_rest_window
        )
        moving = math.hypot(*drift) > rest_band
        is_sure = len(self._roughness) >= 3
        if is_sure and len(self._roughness) < _NOISE_SAMPLES:
            is_sure = math.dist(position, self._path[0]) >= _SCATTER_MARGIN * scatter
        quick, _ = self._velocity(speed_noise, self._bearable_noise, _MIN_WINDOW)
        return Motion(tick, position, velocity, dead_band, moving, is_sure, quick)

    def shift(self, offset: Vector) -> None:
        """Move the past along with a relocated object."""
        self._path = deque((add(position, offset) for position in self._path), self._path.maxlen)

    def restart(self) -> None:
        """Forget the path after a gap. The tracker is as noisy as it was."""
        self._path.clear()

    def _velocity(self, speed_noise: float, band: float, min_window: int) -> tuple[Vector, float]:
        """Velocity over a window that brings `speed_noise` below `band`, and the band it took."""
        wanted = max(min_window, math.ceil(speed_noise / band) if band else 0)
        window = min(wanted, self._max_window, len(self._path) - 1)
        velocity = difference(self._path[-1], self._path[-1 - window], self._rate / window)
        return velocity, max(band, speed_noise / window)

    def _measure_roughness(self, fix_period: float) -> None:
        # Samples closer together than the fixes share their noise, which would hide it.
        lag = min(math.ceil(1.2 * fix_period * self._rate), self._max_window)
        if len(self._path) > 3 * lag:
            outer = difference(self._path[-1], self._path[-1 - 3 * lag])
            inner = difference(self._path[-1 - lag], self._path[-1 - 2 * lag], 3.0)
            self._roughness.append(math.dist(outer, inner))

    def _noise(self) -> float:
        if not self._roughness:
            return 0.0
        return sorted(self._roughness)[len(self._roughness) // 2] * _MEDIAN_TO_NOISE
