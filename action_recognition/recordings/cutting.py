"""Cuts labelled trials out of a continuous recording."""

import logging
import math
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from action_recognition.errors import InputError
from action_recognition.problems import Problems
from action_recognition.progress import Progress, silent
from action_recognition.recordings.bags import is_bag
from action_recognition.recordings.selection import Selection
from action_recognition.recordings.spans import Span, read_spans, spans_from_topic
from action_recognition.recordings.streams import Recording, open_recordings
from action_recognition.recordings.tables import read_trials
from action_recognition.scene.framing import Framed, Stream
from action_recognition.scene.scene import Scene
from action_recognition.tracking.readings import SECOND, Fix
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.tracker import is_valid
from action_recognition.tracking.trials import LANDMARK, TRAJECTOR, Track, Trial

CLOCKS = ("stamps", "start")
_EVERYTHING = Span(-(2**62), 2**62, "")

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
        return read_trials(path, columns=selection.columns)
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
    """The fixes of two objects during one span."""

    def __init__(self, landmark: Fix | None) -> None:
        """`landmark` is its last fix ahead of the span: it may be published rarely, or once."""
        self.least_distance = math.inf
        self._landmark = landmark
        self._stamps = {role: array("q") for role in (TRAJECTOR, LANDMARK)}
        self._positions = {role: array("d") for role in (TRAJECTOR, LANDMARK)}

    def add(self, role: str, fix: Fix) -> None:
        if role == LANDMARK:
            self._landmark = fix
        elif self._landmark:
            distance = math.dist(fix.position, self._landmark.position)
            self.least_distance = min(self.least_distance, distance)
        self._stamps[role].append(fix.stamp)
        self._positions[role].extend(fix.position)

    def trial(self, span: Span, name: str) -> Trial | None:
        if not self._landmark or len(self._stamps[TRAJECTOR]) < 2:
            return None
        if not self._stamps[LANDMARK]:
            self.add(LANDMARK, self._landmark._replace(stamp=self._stamps[TRAJECTOR][0] - SECOND))
        trajector, landmark = (
            Track(np.array(self._stamps[role]), np.array(self._positions[role]).reshape(-1, 3))
            for role in (TRAJECTOR, LANDMARK)
        )
        return Trial(
            trajector=trajector,
            landmark=landmark,
            name=name,
            label=span.label,
            subject=span.subject,
        )


def _cut(
    recording: Recording, spans: Sequence[Span], by_receipt: bool, progress: Progress
) -> list[Trial | None]:
    """Of several pairs or tracks in a span, the one that comes closest is taken."""
    takes: list[dict[Stream, _Take]] = [{} for _ in spans]
    landmarks: dict[Stream, Fix] = {}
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
        for index in spans_at[second]:
            if spans[index].start <= moment <= spans[index].end:
                if stream not in takes[index]:
                    takes[index][stream] = _Take(landmarks.get(stream))
                takes[index][stream].add(role, fix)
        if role == LANDMARK:
            landmarks[stream] = fix
    stem = recording.path.name
    nearest = (min(x.values(), key=lambda take: take.least_distance, default=None) for x in takes)
    return [
        take.trial(span, f"{stem}:{number}" if span.label else stem) if take else None
        for number, (span, take) in enumerate(zip(spans, nearest, strict=True), start=1)
    ]
