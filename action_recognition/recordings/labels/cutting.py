"""Cuts labelled trials out of a continuous recording."""

import logging
import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from action_recognition.base.errors import InputError
from action_recognition.base.problems import Problems
from action_recognition.base.progress import Progress, silent
from action_recognition.base.readings import SECOND, Fix
from action_recognition.base.trials import LANDMARK, TRAJECTOR, Track, Trial
from action_recognition.recordings.bags.bag import is_bag
from action_recognition.recordings.labels.spans import Span, read_spans, spans_from_topic
from action_recognition.recordings.selection import Selection
from action_recognition.recordings.streams import Recording, open_recordings
from action_recognition.recordings.tables.trial_tables import read_trials
from action_recognition.scene.framing import Framed, Stream
from action_recognition.scene.scene import Scene
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.tracker import RARE_PERIOD, REWIND, is_valid

CLOCKS = ("stamps", "start")
_EVERYTHING = Span(-(2**62), 2**62, "")
_LATE = SECOND // 5  # into a span, for the landmark's first fix
_BRIEF = 0.25  # of the longest track in a span

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labels:
    """A table `start,end,label[,subject]`, or a string topic of the bag.

    A table's seconds are on the `clock` of the header stamps, or count from the recording's start.
    """

    source: str
    clock: str = "stamps"

    def __post_init__(self) -> None:
        if self.clock not in CLOCKS:
            raise InputError(
                f"The label clock is {self.clock!r}. Choose from: {', '.join(CLOCKS)}."
            )

    def read(self, recording: Recording) -> tuple[list[Span], bool]:
        """The spans, and whether they are in receive time."""
        path = Path(self.source)
        if recording.bag and not path.is_file() and not path.suffix:
            return spans_from_topic(recording.bag, self.source), True
        is_relative = self.clock == "start"
        spans = read_spans(path, origin=recording.start if is_relative else 0)
        return spans, is_relative and recording.bag is not None


def read_cut_trials(
    path: Path, selection: Selection, labels: Labels | None = None, progress: Progress = silent
) -> list[Trial]:
    """A table's own trials, or a stream's labelled spans. Without labels a bag is one trial."""
    if labels is None and not is_bag(path):
        return _often_sampled(path, read_trials(path, columns=selection.columns))
    with open_recordings(path, selection) as recordings:
        if len(recordings) > 1:
            raise InputError(f"{path} is already cut into trials. Give it without --labels.")
        spans, by_receipt = labels.read(recordings[0]) if labels else ([_EVERYTHING], False)
        trials = _cut(recordings[0], spans, by_receipt, progress)
    found = [trial for trial in trials if trial]
    if not found:
        raise InputError(
            f"{path} has no motion within the labels{f' of {labels.source}' if labels else ''}. "
            "Check --label-clock: times are header stamps, or else seconds from the start."
        )
    if missed := [str(number) for number, trial in enumerate(trials, start=1) if not trial]:
        logger.warning("%s: the objects are not seen during labels %s.", path, ", ".join(missed))
    return found


def _often_sampled(path: Path, trials: list[Trial]) -> list[Trial]:
    intervals = np.concatenate([trial.trajector.intervals for trial in trials])
    if len(intervals) and (period := np.median(intervals)) > RARE_PERIOD:
        raise InputError(
            f"{path} has rows {period:.3g} s apart, and motion is read only from rows up to "
            f"{RARE_PERIOD} s apart. Give t in seconds."
        )
    return trials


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


class _Take:
    """The fixes of two objects during one span, in one frame."""

    def __init__(self, landmark: Fix | None) -> None:
        """`landmark` is its last fix ahead of the span: it may be published rarely, or once."""
        self.least_distance = math.inf
        self._looped: set[str] = set()
        self._earlier = self._landmark = landmark
        self._stamps = {role: array("q") for role in (TRAJECTOR, LANDMARK)}
        self._positions = {role: array("d") for role in (TRAJECTOR, LANDMARK)}

    @property
    def size(self) -> int:
        return len(self._stamps[TRAJECTOR]) if self._landmark else 0

    def has_looped(self, role: str, stamp: int) -> bool:
        stamps = self._stamps[role]
        if stamps and stamp < stamps[-1] - REWIND:
            self._looped.add(role)
        return role in self._looped

    def add(self, role: str, fix: Fix) -> None:
        if role == LANDMARK:
            self._landmark = fix
        elif self._landmark:
            distance = math.dist(fix.position, self._landmark.position)
            self.least_distance = min(self.least_distance, distance)
        self._stamps[role].append(fix.stamp)
        self._positions[role].extend(fix.position)

    def trial(self, span: Span, name: str) -> Trial:
        trajector, landmark = (
            Track(np.array(self._stamps[role]), np.array(self._positions[role]).reshape(-1, 3))
            for role in (TRAJECTOR, LANDMARK)
        )
        start = int(trajector.stamps[0])
        if self._earlier and not (landmark.stamps < start + _LATE).any():
            landmark = Track(
                np.append(np.clip(self._earlier.stamp, start - SECOND, start), landmark.stamps),
                np.vstack([self._earlier.position, landmark.positions]),
            )
        return Trial(
            trajector=trajector,
            landmark=landmark,
            name=name,
            label=span.label,
            subject=span.subject,
        )


def _closest(takes: Collection[_Take]) -> _Take | None:
    """Of several pairs or tracks. One that is seen only briefly may be a false detection."""
    least = max(2, _BRIEF * max((take.size for take in takes), default=0))
    lasting = (take for take in takes if take.size >= least)
    return min(lasting, key=lambda take: take.least_distance, default=None)


def _cut(
    recording: Recording, spans: Sequence[Span], by_receipt: bool, progress: Progress
) -> list[Trial | None]:
    takes: list[dict[tuple[Stream, str], _Take]] = [{} for _ in spans]
    landmarks: dict[tuple[Stream, str], Fix] = {}
    spans_at: dict[int, list[int]] = defaultdict(list)  # by second, so that no fix meets them all
    for stream, role, fix in framed_fixes(recording, progress):
        moment = fix.received if by_receipt and fix.received is not None else fix.stamp
        second = moment // SECOND
        if second not in spans_at:
            spans_at[second] = [
                index
                for index, span in enumerate(spans)
                if span.start // SECOND <= second <= span.end // SECOND
            ]
        key = stream, fix.frame
        for index in spans_at[second]:
            span = spans[index]
            if span.start <= moment <= span.end:
                if key not in takes[index]:
                    takes[index][key] = _Take(landmarks.get(key))
                # In a looped recording, a label's stamps come round again.
                if (
                    by_receipt
                    or not span.label
                    or not takes[index][key].has_looped(role, fix.stamp)
                ):
                    takes[index][key].add(role, fix)
        if role == LANDMARK:
            landmarks[key] = fix
    stem = recording.path.name
    nearest = (_closest(each.values()) for each in takes)
    return [
        take.trial(span, f"{stem}:{number}" if span.label else stem) if take else None
        for number, (span, take) in enumerate(zip(spans, nearest, strict=True), start=1)
    ]
