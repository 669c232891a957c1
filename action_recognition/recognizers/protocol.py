"""What a recognizer offers. Column 0 of all its scores is "no action", and then come its labels."""

from collections.abc import Iterator, Sequence
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np

from action_recognition.base.arrays import Floats, Ints, stretches
from action_recognition.qtc.observations import Observations

NO_ACTION = 0
# What a filter's beliefs are about: this step, an earlier one, and which action ended then.
NOW, EARLIER, ENDED = range(3)
TENSES = 3
HINDSIGHT = 0.5  # seconds from EARLIER to NOW
_CHUNK = 2048  # steps that are observed at once


@runtime_checkable
class Filter(Protocol):
    """Follows many pairs at once. All that it has seen of one is in a row of `memory`."""

    labels: tuple[str, ...]

    def blank_memory(self) -> Floats:
        """(size,): the memory of a pair that it has not seen yet."""

    def observe(self, seen: Observations) -> Floats:
        """(steps, any): the part of the work that needs no memory."""

    def advance(self, memory: Floats, observed: Floats) -> tuple[Floats, Floats]:
        """One step of each pair: the new memory, and (pairs, TENSES, 1 + labels) beliefs."""


@runtime_checkable
class Reviewer(Protocol):
    """Scores a span once it is over, and so costs nothing at each step."""

    labels: tuple[str, ...]

    def review(self, sequences: Sequence[Observations]) -> Floats:
        """(sequences, 1 + labels): natural-log scores."""


Recognizer: TypeAlias = Filter | Reviewer  # one may be both


def hindsight_steps(rate: float) -> int:
    return max(1, round(HINDSIGHT * rate))


def waves(owners: Ints) -> list[Ints]:
    """The rows of each owner's first step, those of its second, and so on."""
    if len(owners) < 2:
        return [np.arange(1)] * len(owners)
    by_owner = np.argsort(owners, kind="stable")
    turns = np.arange(len(owners)) - np.searchsorted(owners[by_owner], owners[by_owner])
    by_turn = np.argsort(turns, kind="stable")
    rows = by_owner[by_turn]
    return [rows[start:stop] for start, stop in stretches(turns[by_turn])]


def run_filter(recognizer: Filter, memory: Floats, owners: Ints, seen: Observations) -> Floats:
    """(steps, TENSES, 1 + labels) beliefs. It updates the owners' rows of `memory`."""
    beliefs = np.empty((len(owners), TENSES, 1 + len(recognizer.labels)))
    for chunk in _chunks(waves(owners)):
        observed, done = recognizer.observe(seen.select(np.concatenate(chunk))), 0
        for rows in chunk:
            pairs, own = owners[rows], observed[done : done + len(rows)]
            memory[pairs], beliefs[rows] = recognizer.advance(memory[pairs], own)
            done += len(rows)
    return beliefs


def run_from_blank(recognizer: Filter, owners: Ints, seen: Observations) -> Floats:
    memory = np.tile(recognizer.blank_memory(), (owners.max(initial=0) + 1, 1))
    return run_filter(recognizer, memory, owners, seen)


def owners_of(sequences: Sequence[Observations]) -> Ints:
    return np.repeat(np.arange(len(sequences)), [sequence.steps for sequence in sequences])


def _chunks(every: list[Ints]) -> Iterator[list[Ints]]:
    first = size = 0
    for number, rows in enumerate(every, start=1):
        size += len(rows)
        if size >= _CHUNK or number == len(every):
            yield every[first:number]
            first, size = number, 0
