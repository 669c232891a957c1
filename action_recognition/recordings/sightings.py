"""A whole recording in arrays: one for each object and frame, and which of them form pairs."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from action_recognition.base.arrays import Ints
from action_recognition.base.problems import Problems
from action_recognition.base.progress import Progress, silent
from action_recognition.base.readings import Fix
from action_recognition.base.trials import LANDMARK, TRAJECTOR, Track
from action_recognition.recordings.origins import digest_of
from action_recognition.recordings.streams import Recording
from action_recognition.scene.framing import Framed
from action_recognition.scene.inputs import Stream
from action_recognition.scene.scene import Scene
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.tracker import RARE_PERIOD, REWIND, is_valid


@dataclass(frozen=True, eq=False)
class SeenObject:
    name: str
    frame: str
    track: Track
    moments: Ints  # (samples,), ascending: when each fix was, on the clock by which it is cut

    @cached_property
    def period(self) -> float:
        """The usual seconds between fixes; infinite if there is only one."""
        intervals = self.track.intervals
        return float(np.median(intervals)) if len(intervals) else np.inf

    @property
    def is_rare(self) -> bool:
        """Whether, as a landmark, it stays where it was last seen."""
        return self.period > RARE_PERIOD

    @cached_property
    def digest(self) -> str:
        return digest_of([self.track], (self.name, self.frame))


class SeenPair(NamedTuple):
    """Two objects in one frame, and the first and last moment of the trajector in that pair."""

    trajector: SeenObject
    landmark: SeenObject
    first: int
    last: int
    lap: int = 0  # how often the stamps had started again by then

    @property
    def names(self) -> tuple[str, str]:
        return self.trajector.name, self.landmark.name

    @property
    def origin(self) -> str:
        return digest_of(facts=(self.trajector.digest, self.landmark.digest, self.lap))

    def stamp_at(self, moment: int) -> int:
        """A recorder's clock may be days from the tracker's, and may run at another speed."""
        moments = self.trajector.moments
        place = np.searchsorted(moments, min(max(moment, self.first), self.last))
        near = min(int(place), len(moments) - 1)
        return moment + int(self.trajector.track.stamps[near] - moments[near])

    def laps(self) -> list["SeenPair"]:
        """The pair, divided wherever its stamps jump back: only within a lap do they give order."""
        moments = self.trajector.moments
        jumps = _rewinds(self.trajector.track.stamps)
        firsts, lasts = [moments[0], *moments[jumps]], [*moments[jumps - 1], moments[-1]]
        laps = (
            self._replace(first=max(self.first, int(a)), last=min(self.last, int(b)), lap=lap)
            for lap, (a, b) in enumerate(zip(firsts, lasts, strict=True))
        )
        return [lap for lap in laps if lap.first <= lap.last]


def framed_fixes(recording: Recording, progress: Progress = silent) -> Iterator[Framed]:
    """Every pair's fixes, each pair in one frame."""
    problems = Problems()
    scene = Scene(recording.inputs, TrackingSettings(), problems)
    seen = set()

    def sightings() -> Iterator[object]:
        for reading in progress(recording.readings, f"Reading {recording.path.name}"):
            yield from scene.push(reading)
        yield from scene.flush()

    for sighting in sightings():
        if isinstance(sighting, Framed) and is_valid(sighting.fix.position):
            seen.add((sighting.stream.pair, sighting.role))
            yield sighting
    paired = {pair for pair, role in seen if role == TRAJECTOR and (pair, LANDMARK) in seen}
    recording.conclude(scene, problems, paired - scene.skewed_pairs)


def seen_pairs(recording: Recording, by_receipt: bool, progress: Progress) -> list[SeenPair]:
    """Every pair of the recording, with moments in receive time or else on the stamps' clock."""
    logs: dict[tuple[str, str], _Log] = defaultdict(_Log)
    names: dict[Stream, tuple[str, str]] = {}
    extents: dict[tuple[str, str, str], tuple[int, int]] = {}
    for stream, role, fix in framed_fixes(recording, progress):
        if stream not in names:
            names[stream] = recording.inputs.object_names(stream)
        trajector, landmark = names[stream]
        received = fix.stamp if fix.received is None else fix.received
        log = logs[trajector if role == TRAJECTOR else landmark, fix.frame]
        # Each pair that an object is in repeats its fixes. A trial table has only one pair.
        if recording.trial or log.is_new(received, fix.stamp):
            log.add(fix, received)
        if role == TRAJECTOR:
            moment, key = received if by_receipt else fix.stamp, (trajector, landmark, fix.frame)
            first, last = extents.get(key, (moment, moment))
            extents[key] = min(first, moment), max(last, moment)
    objects = {key: log.finish(*key, by_receipt=by_receipt) for key, log in logs.items()}
    pairs = []
    for (trajector, landmark, frame), (first, last) in extents.items():
        if other := objects.get((landmark, frame)):
            own = objects[trajector, frame]
            extent = max(first, int(own.moments[0])), min(last, int(own.moments[-1]))
            pairs.append(SeenPair(own, other, *extent))
    return pairs


class _Log:
    """One object's fixes in one frame, as they come."""

    def __init__(self) -> None:
        self._stamps, self._receipts, self._positions = array("q"), array("q"), array("d")

    def is_new(self, received: int, stamp: int) -> bool:
        return not self._stamps or (received, stamp) > (self._receipts[-1], self._stamps[-1])

    def add(self, fix: Fix, received: int) -> None:
        self._stamps.append(fix.stamp)
        self._receipts.append(received)
        self._positions.extend(fix.position)

    def finish(self, name: str, frame: str, *, by_receipt: bool) -> SeenObject:
        stamps = np.array(self._stamps)
        kept = _without_strays(stamps)
        if not by_receipt:
            kept = kept[_first_lap(stamps[kept])]
        track = Track(stamps[kept], np.array(self._positions).reshape(-1, 3)[kept])
        moments = np.array(self._receipts)[kept] if by_receipt else track.stamps
        return SeenObject(name, frame, track, moments)


def _rewinds(stamps: Ints) -> Ints:
    return np.flatnonzero(np.diff(stamps) < -REWIND) + 1


def _without_strays(stamps: Ints) -> Ints:
    """The places of all stamps but single ones that lie far ahead of or behind both neighbours."""
    before, own, after = stamps[:-2], stamps[1:-1], stamps[2:]
    is_kept = np.ones(len(stamps), dtype=bool)
    is_kept[1:-1] = (after < before) | ((own >= before - REWIND) & (own <= after + REWIND))
    return np.flatnonzero(is_kept)


def _first_lap(stamps: Ints) -> Ints:
    """The places of the stamps in ascending order, but for those that come round again."""
    is_kept = np.ones(len(stamps), dtype=bool)
    for start, end in pairwise([0, *_rewinds(stamps).tolist()]):
        if len(own := stamps[start:end][is_kept[start:end]]):
            is_kept[end:] &= (stamps[end:] < own.min()) | (stamps[end:] > own.max())
    kept = np.flatnonzero(is_kept)
    return kept[np.argsort(stamps[kept], kind="stable")]
