"""One recognizer as a stage: states in, hypotheses out."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from action_recognition.arbiter.fusion import counted_steps, scores
from action_recognition.base.arrays import Floats
from action_recognition.model.model import Model
from action_recognition.qtc.states import MAX_STREAMS, QtcState, Step
from action_recognition.recognizers.protocol import ONGOING, Reviewer
from action_recognition.recognizers.registry import MEMBERS
from action_recognition.recognizers.runs import Runs


class Hypothesis(NamedTuple):
    """One recognizer's evidence at one step. With no labels, it abstains."""

    step: Step
    recognizer: str
    labels: Sequence[str] = ()
    starts: Sequence[int] = ()
    evidence: Floats = np.empty((0, 2, 0))  # (starts, 2, labels)

    def belief(self, horizon: int) -> tuple[int, Floats]:
        """The row of the start that the recognizer itself names, and each label's probability.

        That is the oldest start that can still belong to one action. For a recognizer that
        weighs evidence against the background, it is the best supported of those.
        """
        ongoing = self.evidence[:, ONGOING]
        row = min(bisect_left(self.starts, self.step.index - horizon), len(self.starts) - 1)
        if self.starts[row] and MEMBERS[self.recognizer].is_cumulative:
            row += int(ongoing[row:].argmax()) // len(self.labels)
        steps = counted_steps(self.recognizer, self.step.index - self.starts[row] + 1)
        weights = np.exp(scores(ongoing[row], steps))
        return row, weights / weights.sum()


class RecognizerStage:
    """`models` gives the model of a revision, or None if that is not at hand."""

    def __init__(self, name: str, models: Callable[[str], Model | None]) -> None:
        self.name = name
        self._models = models
        self._open: dict[tuple[str, str], tuple[int, Sequence[str], Runs]] = {}

    def push(self, state: QtcState) -> Hypothesis | None:
        """One hypothesis for each step."""
        step = state.step
        if state.compressed:
            return None
        entry = self._open.pop(step.stream, None)
        if state.ending:
            return None
        if entry is None or entry[0] != step.episode:
            model = self._models(step.revision)
            if not model or not (recognizer := model.recognizer(self.name)):
                return Hypothesis(step, self.name)
            assert not isinstance(recognizer, Reviewer), "the arbiter consults those"
            entry = step.episode, recognizer.labels, Runs(recognizer, model.manifest.norms.horizon)
        self._open[step.stream] = entry
        if len(self._open) > MAX_STREAMS:  # an end mark was lost
            del self._open[next(iter(self._open))]
        _, labels, runs = entry
        evidence = runs.push(state)
        return Hypothesis(step, self.name, labels, runs.starts, evidence)
