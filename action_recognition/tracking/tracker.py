"""One object's fixes, as they come, to its evenly timed motion."""

import math
from collections import deque

from action_recognition.base.readings import SECOND, Vector
from action_recognition.tracking.glitches import GlitchFilter, Point
from action_recognition.tracking.motion import Motion, MotionEstimator
from action_recognition.tracking.resampling import Resampler
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.vectors import difference

REWIND = SECOND  # an older stamp means that the clock jumped back, not that the fix is late
RARE_PERIOD = 1.5  # seconds; no motion is read from fixes that are further apart
MAX_COORDINATE = 1e12  # beyond the Earth in millimetres: a tracker's code for "not seen"
_FIXES_TO_KNOW_PERIOD = 5
_BRIDGED_PERIODS = 3.5


def is_valid(position: Vector) -> bool:
    return math.hypot(*position) < MAX_COORDINATE  # false for NaN too


class ObjectTracker:
    """Cleans, resamples and differentiates. An occlusion that is too long leaves out its ticks."""

    def __init__(self, settings: TrackingSettings) -> None:
        self.position: Vector | None = None
        self.stamp: int | None = None
        self.rewinds = 0
        self.period = math.inf  # the usual time between fixes, in seconds
        self._settings = settings
        self._period = settings.period
        self._surely_bridged = min(settings.max_gap, TrackingSettings.max_gap)
        self._refused = 0
        self._held: Point | None = None  # its stamp is out of line, and waits for the next
        self._in_line = math.inf  # the greatest step of the stamps that is taken on trust
        self._intervals: deque[float] = deque(maxlen=9)
        self._filter = GlitchFilter(settings.min_jump, settings.unseen_speed)
        self._resampler: Resampler | None = None
        self._estimator = MotionEstimator(settings)

    @property
    def dropped(self) -> int:
        """How many fixes were invalid, repeated, out of order or glitches."""
        return self._refused + self._filter.dropped

    @property
    def knows_period(self) -> bool:
        return len(self._intervals) + 1 >= _FIXES_TO_KNOW_PERIOD

    @property
    def max_gap(self) -> float:
        """The longest occlusion that is bridged, in seconds."""
        by_period = _BRIDGED_PERIODS * self.period if self.period <= RARE_PERIOD else 0.0
        return max(self._settings.max_gap, by_period)

    def push(self, stamp: int, position: Vector) -> list[Motion]:
        """One stamp that is far off is dropped. It takes two to show that time has jumped."""
        if not is_valid(position):
            self._refused += 1
            return []
        if self._held is not None:
            return self._decide_on(self._held, stamp) + self.push(stamp, position)
        if self.stamp is not None:
            step = stamp - self.stamp
            if -REWIND <= step <= 0:
                self._refused += 1
                if not self._intervals:  # a latched object may be moved without a new stamp
                    self.position = position
                return []
            if not 0 < step <= self._in_line and self._in_line < math.inf:
                self._held = Point(stamp, position)
                return []
        return self._take(stamp, position)

    def flush(self) -> list[Motion]:
        """End the track here: the next fix starts a new one."""
        held, motions = self._held, []
        if held and 0 < held.stamp - (self.stamp or 0) <= self.max_gap * SECOND:
            motions = self._decide_on(held, held.stamp)
        return motions + self._end_track()

    def _decide_on(self, held: Point, next_stamp: int) -> list[Motion]:
        self._held = None
        if abs(next_stamp - (self.stamp or 0)) < abs(next_stamp - held.stamp):
            self._refused += 1
            return []
        return self._take(held.stamp, held.position)

    def _take(self, stamp: int, position: Vector) -> list[Motion]:
        previous, self.stamp = self.stamp, stamp
        motions = []
        if previous is not None and stamp < previous:
            self.rewinds += 1
            self._end_track()
        elif previous is not None:
            interval, intervals = (stamp - previous) / SECOND, self._intervals
            intervals.append(interval)
            self.period = period = sorted(intervals)[(len(intervals) - 1) // 2]
            is_regular = period <= RARE_PERIOD and len(intervals) + 1 >= _FIXES_TO_KNOW_PERIOD
            self._in_line = _BRIDGED_PERIODS * period * SECOND if is_regular else math.inf
            if interval > self._surely_bridged and (
                interval > self.max_gap or self._has_reappeared_elsewhere(stamp, position, interval)
            ):
                motions = self._end_track()
        return motions + self._follow(self._filter.push(Point(stamp, position)))

    def _end_track(self) -> list[Motion]:
        motions = self._follow(self._filter.flush())
        self._refused = self.dropped
        self._filter = GlitchFilter(self._settings.min_jump, self._settings.unseen_speed)
        self._resampler = None
        self._estimator.restart()
        return motions

    def _has_reappeared_elsewhere(self, stamp: int, position: Vector, interval: float) -> bool:
        """A long gap is bridged only if the object may have paused, or kept its pace."""
        is_long = interval > max(TrackingSettings.max_gap, _BRIDGED_PERIODS * self.period)
        return is_long and not self._filter.is_within_reach(Point(stamp, position))

    def _follow(self, points: list[Point]) -> list[Motion]:
        motions = []
        for stamp, position, relocated in points:
            self.position = position
            if self._resampler is None:
                self._resampler = Resampler(self._period, stamp, position)
                continue
            if relocated:
                offset = difference(position, self._resampler.position)
                self._resampler.shift(offset)
                self._estimator.shift(offset)
            for tick, mean in self._resampler.push(stamp, position):
                period = min(self.period, RARE_PERIOD)
                if motion := self._estimator.push(tick, mean, period, self._filter.scatter):
                    motions.append(motion)
        return motions
