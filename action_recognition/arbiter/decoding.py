"""Viterbi decoding of where actions begin and end, one step at a time for all pairs at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from action_recognition.base.arrays import Floats, Ints
from action_recognition.recognizers.protocol import NO_ACTION, waves

_IMPOSSIBLE = -1e12


class Leaders(NamedTuple):
    """The last segment of the best path so far, and of the best that ended one step earlier."""

    leading: int
    leading_start: int
    ended: int
    ended_start: int


class Viterbi:
    """A path is worth the sum of its steps' scores, less `entry_cost` for each action in it.

    An action is a chain of as many states as it must last, the last of which repeats. Each state
    carries the step at which its segment began, so nothing is traced back step by step.
    """

    def __init__(self, least_steps: Sequence[int], entry_cost: float) -> None:
        lengths = np.array([1, *least_steps])
        self._classes = np.repeat(np.arange(len(lengths)), lengths)
        self._lasts = lengths.cumsum() - 1
        self._firsts = self._lasts + 1 - lengths
        self._staying = np.full(len(self._classes), _IMPOSSIBLE)
        self._staying[self._lasts] = 0
        self._entering = np.where(np.arange(len(lengths)) == NO_ACTION, 0, -entry_cost)

    def blank_memory(self, first_step: int = 0) -> Floats:
        """(2, states): the worth of the best path into each, and where its last segment began."""
        worths = np.where(self._classes == NO_ACTION, 0, _IMPOSSIBLE)
        return np.array([worths, np.full(len(worths), first_step)], float)

    def run(self, memory: Floats, owners: Ints, steps: Ints, scores: Floats) -> Ints:
        """(steps, len(Leaders)) from (steps, 2, 1 + labels) scores. It updates each owner's memory.

        The scores are for being in a class, and for staying in it beyond its least length.
        """
        leaders = np.empty((len(owners), len(Leaders._fields)), np.int64)
        by_state, staying = np.maximum(scores, _IMPOSSIBLE)[..., self._classes].swapaxes(0, 1)
        staying += self._staying
        for rows in waves(owners):
            pairs, each = owners[rows], np.arange(len(rows))
            old = memory[pairs]
            ended = self._lasts[old[:, 0, self._lasts].argmax(1)]
            best_end = old[each, :, ended]
            new = np.empty_like(old)
            new[..., 1:] = old[..., :-1]
            new[:, 0, self._firsts] = best_end[:, :1] + self._entering
            new[:, 1, self._firsts] = steps[rows, None]
            old[:, 0] += staying[rows]
            np.copyto(new, old, where=old[:, :1] >= new[:, :1])
            new[:, 0] += by_state[rows] - best_end[:, :1]
            memory[pairs] = new
            leading = new[:, 0].argmax(1)
            leaders[rows, 0], leaders[rows, 1] = leading, new[each, 1, leading]
            leaders[rows, 2], leaders[rows, 3] = ended, best_end[:, 1]
        leaders[:, ::2] = self._classes[leaders[:, ::2]]
        return leaders

    def closing_scores(self) -> Floats:
        """(1, 2, 1 + labels): those of a step after the last, which ends every action."""
        return np.tile(
            np.where(np.arange(len(self._lasts)) == NO_ACTION, 0, _IMPOSSIBLE), (1, 2, 1)
        )


class Segment(NamedTuple):
    column: int  # of its class
    start: int
    stop: int  # the first step after it


class Path:
    """One pair's best path, back to where it was last settled."""

    def __init__(self, horizon: int) -> None:
        self.settled = -(2**62)  # no later action begins before this step
        self._horizon = horizon
        self._ends: dict[int, tuple[int, int]] = {}  # by step: the best segment that stops there
        self._leading = Segment(NO_ACTION, 0, 0)

    def push(self, step: int, leaders: Sequence[int]) -> None:
        leading, start, ended, ended_start = leaders
        self._leading = Segment(leading, start, step + 1)
        self._ends[step] = ended, ended_start
        if len(self._ends) > 2 * self._horizon:
            self._ends = {at: end for at, end in self._ends.items() if at > step - self._horizon}

    def actions(self) -> list[Segment]:
        """The unsettled ones, in order. The last may still go on."""
        column, start, stop = self._leading
        actions = []
        while stop > self.settled:
            if column != NO_ACTION:
                actions.append(Segment(column, max(start, self.settled), stop))
            if start not in self._ends or self._ends[start][1] >= start:
                break
            stop, (column, start) = start, self._ends[start]
        return actions[::-1]
