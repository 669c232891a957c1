"""Reads a study's entries into labelled trials and continuous recordings."""

import functools
import logging
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from action_recognition.base.arrays import Ints
from action_recognition.base.errors import InputError
from action_recognition.base.labels import UNKNOWN, clean_label
from action_recognition.base.trials import TRAJECTOR, Trial
from action_recognition.evaluation.fingerprints import Fingerprint, windows
from action_recognition.evaluation.results import Failure
from action_recognition.evaluation.study import Entry
from action_recognition.evaluation.workers import Workers
from action_recognition.model.store import is_model, load_stored
from action_recognition.recordings.bags.bag import is_bag
from action_recognition.recordings.labels.cutting import Labels, read_cut_trials
from action_recognition.recordings.labels.spans import Span
from action_recognition.recordings.sightings import framed_fixes
from action_recognition.recordings.streams import open_recordings

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Continuous:
    """A labelled recording. Its times are header stamps, as those of events are."""

    entry: Entry
    spans: list[Span]
    start: int
    end: int
    windows: Ints

    @property
    def subjects(self) -> set[str]:
        return {span.subject for span in self.spans}


@dataclass(frozen=True, eq=False)
class Sample:
    """A labelled trial, and where it comes from."""

    trial: Trial
    entry: Entry
    fingerprint: Fingerprint
    recording: Continuous | None = None

    @property
    def title(self) -> str:
        return f"{self.trial.name!r} of {self.entry.path}"

    def is_from(self, recording: Continuous) -> bool:
        is_same_file = self.entry.path.resolve() == recording.entry.path.resolve()
        return is_same_file or self.fingerprint.lies_in(recording.windows)


class Loaded(NamedTuple):
    samples: list[Sample]
    failures: list[Failure]


def load(entries: Sequence[Entry], workers: Workers) -> Loaded:
    """An entry that cannot be read is listed. It is an error only if none can."""
    samples, failures = [], []
    tasks = [functools.partial(_samples_or_failure, entry) for entry in entries]
    for read in workers.run(tasks, "Reading"):
        if isinstance(read, Failure):
            failures.append(read)
        else:
            samples += read
    if not samples:
        lead = f"None of the {len(entries)} inputs can be read. " if len(entries) > 1 else ""
        raise InputError(lead + (failures[0].cause if failures else "Give at least one input."))
    return Loaded(samples, failures)


def failure_of(entry: Entry, error: InputError) -> Failure:
    path, cause = str(entry.path), str(error)
    return Failure(path, cause if path in cause else f"{path}: {cause}")


def _samples_or_failure(entry: Entry) -> list[Sample] | Failure:
    try:
        return _samples(entry)
    except InputError as error:
        return failure_of(entry, error)


def _samples(entry: Entry) -> list[Sample]:
    recording = None
    if not entry.path.exists():
        raise InputError(f"{entry.path} does not exist. Give the path of a bag or a table.")
    if is_model(entry.path):
        trials = list(load_stored(entry.path).demonstrations.values())
    elif is_bag(entry.path) and not entry.labels:
        raise InputError(f"{entry.path} has no labels. Name a label table or a label topic for it.")
    else:
        trials = read_cut_trials(entry.path, entry.selection, entry.labels)
        recording = _survey(entry, entry.labels) if entry.labels else None
    labelled = [
        replace(trial, label=_cleaned(trial.label), subject=entry.subject or trial.subject)
        for trial in trials
        if trial.label
    ]
    if not labelled:
        raise InputError(
            f"{entry.path} has no labelled trial. Give it a label column, or give --labels."
        )
    if left_out := len(trials) - len(labelled):
        logger.warning("%s: left out %d trials that have no label.", entry.path, left_out)
    return [Sample(trial, entry, Fingerprint.of(trial), recording) for trial in labelled]


def _cleaned(label: str) -> str:
    return label if label == UNKNOWN else clean_label(label)


def _survey(entry: Entry, labels: Labels) -> Continuous:
    stamps, receipts = array("q"), array("q")
    tracks: dict[object, array[float]] = defaultdict(lambda: array("d"))
    with open_recordings(entry.path, entry.selection) as [recording]:
        spans, by_receipt = labels.read(recording)
        for stream, role, fix in framed_fixes(recording):
            tracks[stream, role].extend(fix.position)
            if role == TRAJECTOR:
                stamps.append(fix.stamp)
                receipts.append(fix.stamp if fix.received is None else fix.received)
    if by_receipt:
        spans = _in_stamps(spans, np.array(receipts), np.array(stamps))
    spans = [
        span._replace(label=_cleaned(span.label), subject=entry.subject or span.subject)
        for span in spans
    ]
    seen = np.concatenate([windows(np.array(track).reshape(-1, 3)) for track in tracks.values()])
    return Continuous(entry, spans, min(stamps), max(stamps), np.unique(seen))


def _in_stamps(spans: Sequence[Span], receipts: Ints, stamps: Ints) -> list[Span]:
    """A recorder's clock may be days from the tracker's, and may run at another speed."""
    order = np.argsort(receipts, kind="stable")
    receipts, stamps = receipts[order], stamps[order]

    def stamp_of(receipt: int) -> int:
        near = min(int(np.searchsorted(receipts, receipt)), len(receipts) - 1)
        return receipt + int(stamps[near] - receipts[near])

    return [span._replace(start=stamp_of(span.start), end=stamp_of(span.end)) for span in spans]
