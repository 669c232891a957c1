"""What a recognizer tells the arbiter."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from action_recognition.arbiter.fusion import counted_steps, scores
from action_recognition.base.arrays import Floats
from action_recognition.qtc.states import Step
from action_recognition.recognizers.protocol import ONGOING
from action_recognition.recognizers.registry import MEMBERS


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
