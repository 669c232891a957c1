"""Tells a tracker's jumps from motion."""

import math
import statistics
from collections import deque
from itertools import pairwise
from typing import NamedTuple

from action_recognition.base.readings import SECOND, Vector

# A step is sudden when it is this many times what the steps around it lead one to expect.
_SUDDEN = 4.0
# How many fixes a jump may last and still be a glitch. Small ones get less benefit of the doubt.
_GLITCH_FIXES = 6
_SMALL_GLITCH_FIXES = 2


class Point(NamedTuple):
    stamp: int
    position: Vector
    relocated: bool = False  # the tracker put the object here; it did not move here


class GlitchFilter:
    """Drops jumps that come back, and marks those that last.

    Steps are judged against their neighbours, so the units do not matter. Ordinary fixes pass
    at once; only those after a sudden step wait for the verdict.
    """

    def __init__(self, min_jump: float, unseen_speed: float) -> None:
        self.dropped = 0
        self._small_glitch = 0.0  # the greatest of those that were too small to be jumps
        self._min_jump, self._unseen_speed = min_jump, unseen_speed
        self._before: Vector | None = None  # the position ahead of the last
        self._last: Point | None = None
        self._lengths: deque[float] = deque(maxlen=10)
        self._durations: deque[int] = deque(maxlen=10)
        self._suspects: list[Point] = []

    @property
    def scatter(self) -> float:
        """How far the fixes stray from each other, if all of that is jitter."""
        return max(self._small_glitch, sum(self._lengths) / (len(self._lengths) or 1))

    def push(self, point: Point) -> list[Point]:
        last = self._last
        if last is None:
            self._last = point
            return [point]
        length = math.dist(last.position, point.position)
        if not self._suspects:
            if length <= self._min_jump / 20 or length <= _SUDDEN * self._expected(last, point):
                return [self._accept(last, point, length)]
        elif self._has_returned(last, point):
            self.dropped += len(self._suspects)
            if (size := math.dist(last.position, self._suspects[0].position)) < self._min_jump:
                self._small_glitch = max(self._small_glitch, size)
            self._suspects = []
            return self.push(point)
        self._suspects.append(point)
        is_large = math.dist(last.position, self._suspects[0].position) > self._min_jump
        if len(self._suspects) > (_GLITCH_FIXES if is_large else _SMALL_GLITCH_FIXES):
            return self._settle(last)
        return []

    def flush(self) -> list[Point]:
        """Decide on the waiting fixes without any later ones."""
        points = []
        while self._suspects and self._last is not None:
            points += self._settle(self._last)
        return points

    def is_within_reach(self, point: Point) -> bool:
        """Whether the object could have got there at about its recent speed."""
        if self._last is None:
            return True
        reach = 2 * self._expected(self._last, point) + self._min_jump / 4
        return math.dist(self._last.position, point.position) <= reach

    def _expected(self, last: Point, point: Point) -> float:
        if not self._lengths:
            return 0.0
        total, interval = sum(self._durations), point.stamp - last.stamp
        usual = total / len(self._durations)
        speed = sum(self._lengths) / total
        if interval > _SUDDEN * usual:
            speed = max(speed, self._unseen_speed / SECOND)
        return speed * max(interval, usual)

    def _has_returned(self, last: Point, point: Point) -> bool:
        """Whether `point` is far nearer to the trusted track than to every suspect."""
        away = min(math.dist(suspect.position, point.position) for suspect in self._suspects)
        return 1.5 * math.dist(last.position, point.position) < away

    def _settle(self, last: Point) -> list[Point]:
        first, *later = suspects = self._suspects
        self._suspects = []
        speeds = [_speed(a, b) for a, b in pairwise(suspects)]
        # In heavy jitter it may be the last fix that was off, and this one that is back.
        length = min(math.dist(x, first.position) for x in (last.position, self._before) if x)
        is_jump = length > self._min_jump and (
            not speeds or _speed(last, first) > _SUDDEN * statistics.median_low(speeds)
        )
        if is_jump:
            self._last, self._before = first, None
            points = [first._replace(relocated=True)]
        else:
            points = [self._accept(last, first, math.dist(last.position, first.position))]
        for point in later:
            points += self.push(point)
        return points

    def _accept(self, last: Point, point: Point, length: float) -> Point:
        self._lengths.append(length)
        self._durations.append(point.stamp - last.stamp)
        self._last, self._before = point, last.position
        return point


def _speed(a: Point, b: Point) -> float:
    return math.dist(a.position, b.position) / (b.stamp - a.stamp)
