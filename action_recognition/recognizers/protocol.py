"""What every recognizer offers."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from action_recognition.base.arrays import Floats
from action_recognition.qtc.states import Observations

ONGOING, FINISHED = 0, 1


class Recognizer(Protocol):
    """Scores many runs at once. A run is one possible action, begun at some step.

    All that a run has seen is in its row of `memory`, so a step costs the same at any length.
    """

    labels: tuple[str, ...]

    def blank_memory(self) -> Floats:
        """(size,): the memory of a run that has seen nothing."""

    def advance(self, memory: Floats, seen: Observations) -> Floats:
        """(runs, size) to (runs, size). `seen` has one row for each run, or one for all."""

    def evidence(self, memory: Floats) -> Floats:
        """(runs, 2, labels): natural-log scores, if the action is ONGOING and if it is FINISHED."""


@runtime_checkable
class Reviewer(Protocol):
    """Scores an action only once it is over, and so costs nothing at each step."""

    labels: tuple[str, ...]

    def review(self, sequences: Sequence[Observations]) -> Floats:
        """(sequences, 2, labels): as `Recognizer.evidence`, with -inf for all that is ONGOING."""


def score_sequences(recognizer: Recognizer | Reviewer, sequences: Sequence[Observations]) -> Floats:
    """(sequences, 2, labels): the evidence at the end of each, stepped side by side."""
    if isinstance(recognizer, Reviewer):
        return recognizer.review(sequences)
    lengths = np.array([len(sequence.ids) for sequence in sequences])
    joined = Observations(*(np.concatenate(column) for column in zip(*sequences, strict=True)))
    offsets = np.cumsum(lengths) - lengths
    memory = np.tile(recognizer.blank_memory(), (len(sequences), 1))
    for step in range(lengths.max()):
        active = np.flatnonzero(lengths > step)
        memory[active] = recognizer.advance(memory[active], joined.select(offsets[active] + step))
    return recognizer.evidence(memory)
