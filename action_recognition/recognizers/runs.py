"""The steps at which an action may have begun, and a recognizer's memory of each."""

import math

import numpy as np

from action_recognition.base.arrays import Floats
from action_recognition.qtc.states import Observations, QtcState
from action_recognition.recognizers.protocol import Recognizer

_LIFETIME = 8  # a start at a multiple of 2^k is kept for this many times 2^k steps
_MAX_ONSETS = 4


class Runs:
    """Follows one episode from a bounded number of starts.

    An action may begin at any step. Recent starts lie two steps apart and older ones ever
    further, always within an eighth of their age of any true start. The episode's first step and
    the ends of the latest pauses are kept too. The rule needs no scores, so every recognizer
    holds the same starts without being told.
    """

    def __init__(self, recognizer: Recognizer, horizon: int) -> None:
        self.starts: list[int] = []
        self._recognizer = recognizer
        self._horizon = horizon
        self._blank = recognizer.blank_memory()[None]
        self._memory = self._blank[:0]
        self._ends: list[float] = []  # of each run: the first step that it will not see
        self._onsets: list[int] = []
        self._last: QtcState | None = None

    def push(self, state: QtcState) -> Floats:
        """(runs, 2, labels): the evidence of each of `starts`. A missed step ends all runs."""
        index = state.step.index
        last = self._last if self._last and self._last.step.index == index - 1 else None
        is_onset = last is not None and last.pause > 0 and not state.pause
        if is_onset:
            self._onsets = [*self._onsets, index][-_MAX_ONSETS:]
            self._ends = list(map(self._end_of, self.starts))
        memory = self._memory
        if not last or min(self._ends) <= index:
            kept = [row for row, end in enumerate(self._ends) if last and end > index]
            memory = memory.take(kept, 0)
            self.starts = [self.starts[row] for row in kept]
            self._ends = [self._ends[row] for row in kept]
        if is_onset or not self.starts or (index % 2 == 0 and not state.pause):
            self.starts = [*self.starts, index]  # a new list, since hypotheses hold the old one
            self._ends.append(self._end_of(index))
            memory = np.concatenate([memory, self._blank])
        self._last = state
        seen = Observations.single(state, (last or state).state_id)
        self._memory = self._recognizer.advance(memory, seen)
        return self._recognizer.evidence(self._memory)

    def _end_of(self, start: int) -> float:
        if start == 0 or start in self._onsets:
            return math.inf
        return start + min(self._horizon, _LIFETIME * (start & -start))
