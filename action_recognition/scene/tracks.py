"""The objects that one source reports: who is who, who is new, and who has gone."""

import math
from collections import deque
from dataclasses import dataclass, field
from itertools import count, pairwise

from action_recognition.base.readings import SECOND, Crowd, Fix, Vector
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.tracker import REWIND, is_valid
from action_recognition.tracking.vectors import ORIGIN, add, between, difference

MAX_TRACKS = 64
_PROBATION = 3  # fixes of a new id that show whether a track next to it has fallen silent
_DRIFT = 4.0  # jump lengths a second by which an unseen object may stray from its course
_LINGER = 2.0  # seconds beyond the longest bridged gap for which a track is kept
_MISSED_PERIODS = 2.5  # that a slow source may leave an object out for


@dataclass
class _Track:
    fix: Fix
    velocity: Vector = ORIGIN
    fixes: int = 1
    names: set[str] = field(default_factory=set)  # the ids that the tracker has given it

    def update(self, fix: Fix) -> None:
        seconds = (fix.stamp - self.fix.stamp) / SECOND
        if seconds > 0 and fix.frame == self.fix.frame:
            latest = difference(fix.position, self.fix.position, 1 / seconds)
            self.velocity = between(self.velocity, latest, min(1, seconds / 0.3))
        self.fix = fix
        self.fixes += 1


class Tracks:
    """Gives each fix of a source with many objects an id that lasts.

    A new id that turns up where a track has just fallen silent is that track, renamed, unless
    the ids are `trusted`.
    """

    def __init__(self, settings: TrackingSettings, *, trusted: bool = False) -> None:
        self.settings = settings
        self._trusted = trusted
        self.refused = 0  # fixes of objects beyond MAX_TRACKS
        self._tracks: dict[str, _Track] = {}
        self._on_probation: dict[str, list[Fix]] = {}
        self._numbers = count(1)
        self._period = 0.0
        self._stamps: deque[int] = deque(maxlen=3)  # of the source's latest messages

    def push(self, fix: Fix) -> list[Fix]:
        if not is_valid(fix.position):
            return []
        self._note(fix.stamp)
        if self._trusted:
            if known := self._tracks.get(fix.track):
                known.update(fix)
            else:
                self._tracks[fix.track] = _Track(fix)
            return [fix]
        for name, track in self._tracks.items():
            if fix.track in track.names:
                track.update(fix)
                return [fix._replace(track=name)]
        held = [*self._on_probation.pop(fix.track, []), fix]
        silent = {
            name: cost
            for name, track in self._tracks.items()
            if track.fix.stamp < held[0].stamp and (cost := self._cost(track, held[0])) < 1
        }
        if silent and len(held) < _PROBATION:
            self._on_probation[fix.track] = held
            return []
        if silent:
            name = min(silent, key=silent.__getitem__)
            self._tracks[name].update(fix)
        elif (name := self._free_name(fix.track)) and not self._add(name, fix):
            return []
        self._tracks[name].names = {fix.track}
        return [each._replace(track=name) for each in held]

    def associate(self, crowd: Crowd) -> list[Fix]:
        """Match positions with tracks, the nearest first. The rest start new tracks."""
        self._note(crowd.stamp)
        seen = [position for position in crowd.positions if is_valid(position)]
        self.refused += max(0, len(seen) - MAX_TRACKS)
        fixes = [
            Fix(crowd.source, crowd.stamp, at, crowd.frame, crowd.received)
            for at in seen[:MAX_TRACKS]
        ]
        matches = sorted(
            (cost, name, index)
            for name, track in self._tracks.items()
            for index, fix in enumerate(fixes)
            if (cost := self._cost(track, fix)) < 1
        )
        names: dict[int, str] = {}
        for _, name, index in matches:
            if index not in names and name not in names.values():
                names[index] = name
                self._tracks[name].update(fixes[index])
        for index, fix in enumerate(fixes):
            if index not in names and self._add(name := str(next(self._numbers)), fix):
                names[index] = name
        return [fixes[index]._replace(track=name) for index, name in sorted(names.items())]

    def expire(self, now: int) -> list[str]:
        """Forget the tracks that have gone, and name them. What was published once stays."""
        if not self._tracks and not self._on_probation:
            return []
        limit = (self._max_gap + _LINGER) * SECOND
        # The latest message may not have been passed on in full.
        spoke = self._stamps[max(0, len(self._stamps) - 2)]
        gone = [
            name
            for name, track in self._tracks.items()
            if abs((now if track.fixes > 1 else spoke) - track.fix.stamp) > limit
        ]
        for name in gone:
            del self._tracks[name]
        self._on_probation = {
            name: held
            for name, held in self._on_probation.items()
            if abs(now - held[0].stamp) < limit
        }
        return gone

    def _note(self, stamp: int) -> None:
        if stamp not in self._stamps:
            self._stamps.append(stamp)
            self._period = min((abs(b - a) / SECOND for a, b in pairwise(self._stamps)), default=0)

    @property
    def _max_gap(self) -> float:
        return max(self.settings.max_gap, _MISSED_PERIODS * self._period)

    def _add(self, name: str, fix: Fix) -> bool:
        if len(self._tracks) >= MAX_TRACKS:
            self.refused += 1
            return False
        self._tracks[name] = _Track(fix)
        return True

    def _free_name(self, name: str) -> str:
        """A tracker may reuse an id under which a renamed track still goes."""
        return f"{name}~{next(self._numbers)}" if name in self._tracks else name

    def _cost(self, track: _Track, fix: Fix) -> float:
        """How far `fix` is off the track's course; from 1 up, it is another object."""
        seconds = (fix.stamp - track.fix.stamp) / SECOND
        if fix.frame != track.fix.frame or not -REWIND / SECOND <= seconds <= self._max_gap:
            return math.inf
        expected = add(track.fix.position, track.velocity, seconds)
        reach = self.settings.min_jump * (1 + _DRIFT * abs(seconds))
        return math.dist(expected, fix.position) / reach
