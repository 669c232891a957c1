"""Notices motion that cannot be compared with the demonstrations, and names the likely cause."""

import math

from action_recognition.qtc.norms import Norms
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.tracking.pairing import PairSample
from action_recognition.tracking.vectors import ORIGIN, cross, difference, dot

_MEMORY = 10.0  # seconds over which motion is averaged
_MIN_EVIDENCE = 0.6  # seconds
_OTHER_UNITS = 30.0  # this many times larger, or three times that smaller, in size and in speed
# Seconds of motion before a still landmark is named. One that is tracked may only be waiting.
_STILL_TIME, _TRACKED_STILL_TIME = 2.0, 20.0


class MismatchCheck:
    """Follows one pair."""

    def __init__(self, settings: EncoderSettings) -> None:
        self._plane = settings.plane
        self._rate = settings.tracking.rate
        self._samples = self._moving_samples = self._alone_samples = 0
        self._has_landmark_moved = self._is_landmark_tracked = False
        self._distance = self._greatest_distance = self._greatest_speed = 0.0
        self._speed = self._climb = self._sideways = 0.0  # fading means

    def push(self, sample: PairSample) -> None:
        trajector, landmark = sample
        offset = difference(landmark.position, trajector.position)
        speed = math.hypot(*trajector.velocity) + math.hypot(*landmark.velocity)
        self._samples += 1
        self._distance = math.hypot(*offset)
        self._greatest_distance = max(self._greatest_distance, self._distance)
        self._greatest_speed = max(self._greatest_speed, speed)
        if not sample.moving:
            return
        self._moving_samples += 1
        self._has_landmark_moved |= landmark.moving and landmark.is_sure
        if not self._has_landmark_moved:
            self._alone_samples += 1
            is_off_origin = 4 * math.hypot(*landmark.position) > self._greatest_distance
            self._is_landmark_tracked = is_off_origin and (
                self._is_landmark_tracked or any(landmark.velocity)
            )
        share = 1 / min(self._moving_samples, _MEMORY * self._rate)
        left = cross(self._plane.normal, offset)
        first, second = (motion.velocity if motion.moving else ORIGIN for motion in sample)
        climb = abs(self._plane.height(difference(first, second)))
        sideways = (abs(dot(first, left)) + abs(dot(second, left))) / (math.hypot(*left) or 1)
        self._speed += share * (speed - self._speed)
        self._climb += share * (climb - self._climb)
        self._sideways += share * (sideways - self._sideways)

    def problem(self, norms: Norms) -> str:
        """What is wrong so far, or nothing."""
        if not norms.longest or self._samples < _MIN_EVIDENCE * self._rate:
            return ""
        is_larger = (
            min(self._distance / norms.distance, self._speed / norms.speed) > _OTHER_UNITS
            if norms.distance and norms.speed
            else False
        )
        is_smaller = (
            0 < 3 * _OTHER_UNITS * self._greatest_distance < norms.distance
            and 3 * _OTHER_UNITS * self._greatest_speed < norms.speed
        )
        if is_larger or is_smaller:
            return (
                f"The objects are {self._distance:.3g} apart, and in the demonstrations at most "
                f"{norms.distance:.3g}: the units differ, as millimetres do from metres. Give "
                "positions in the model's units, or train on these."
            )
        if self._moving_samples < _MIN_EVIDENCE * self._rate:
            return ""
        if self._leaves_plane(norms):
            return (
                f"The motion lies outside the model's plane ({self._plane}). Bring the positions "
                "into a frame with the same plane, or train with another --plane."
            )
        patience = _TRACKED_STILL_TIME if self._is_landmark_tracked else _STILL_TIME
        is_still = not self._has_landmark_moved and self._alone_samples > patience * self._rate
        if is_still and norms.landmark_rest < 0.5:
            return (
                "The landmark stands still, though it moved in every demonstration. If positions "
                "are measured from it, as in base_link, give its TF or odometry."
            )
        return ""

    def _leaves_plane(self, norms: Norms) -> bool:
        tilt = self._climb / (self._speed or 1)
        # Seen edge-on, a plane of motion has no left and right.
        is_edge_on = tilt > 0.1 + 2 * norms.tilt and self._climb > 10 * self._sideways
        return is_edge_on or tilt > 0.45 + 1.5 * norms.tilt
