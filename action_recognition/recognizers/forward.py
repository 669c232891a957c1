"""The forward algorithm, one step at a time, for all classes at once."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from action_recognition.base.arrays import Floats
from action_recognition.qtc.states import Observations

# State 0 emits nothing. Its row holds the transitions from the start state, and its column those
# to the end state.
BOUNDARY = 0
# What a run's memory holds for each class.
_EVIDENCE = slice(0, 2)  # if the action is unfinished, and if it is finished
_STATES = slice(2, None)  # a 1, and then the probabilities of the next state


class Chain(NamedTuple):
    """A Markov model over hidden states, as probabilities."""

    transitions: Floats  # (states, states)
    emissions: Floats  # (states, symbols)
    nonsense: int | None = None  # a state that emits as the background does


class ForwardRecognizer:
    """Evidence is ln P(symbols | class) - ln P(symbols | background)."""

    def __init__(self, chains: Mapping[str, Chain], background: Floats) -> None:
        self.labels = tuple(chains)
        self._surprise = np.exp(-background)[..., None, None]
        size = 1 + max(len(chain.transitions) for chain in chains.values())
        # With a first column of ones, one product gives the total and the next state.
        self._transitions = np.zeros((len(chains), size, size))
        self._transitions[..., 0] = 1
        self._emissions = np.zeros((len(background), len(chains), size))
        self._nonsense = np.zeros((len(chains), size))
        for index, (transitions, emissions, nonsense) in enumerate(chains.values()):
            own = slice(1, 1 + len(transitions))
            self._transitions[index, own, own] = transitions
            self._emissions[:, index, own] = emissions.T
            if nonsense is not None:
                self._nonsense[index, 1 + nonsense] = 1

    def blank_memory(self) -> Floats:
        return np.pad(self._transitions[:, 1 + BOUNDARY], ((0, 0), (_STATES.start, 0))).ravel()

    def advance(self, memory: Floats, seen: Observations) -> Floats:
        old = memory.reshape(len(memory), len(self.labels), -1)
        ratios = self._emissions[seen.ids] * self._surprise[seen.previous_ids, seen.ids]
        forward = old[..., _STATES] * (ratios + self._nonsense)
        onward = (forward.swapaxes(0, 1) @ self._transitions).swapaxes(0, 1)
        new = np.empty_like(old)
        with np.errstate(divide="ignore"):  # an unsmoothed model gives zeros
            np.add(np.log(onward[..., :2]), old[..., :1], out=new[..., _EVIDENCE])
        np.divide(onward, onward[..., :1] + 1e-300, out=new[..., _STATES])
        return new.reshape(len(memory), -1)

    def evidence(self, memory: Floats) -> Floats:
        by_class = memory.reshape(len(memory), len(self.labels), -1)
        return by_class[..., _EVIDENCE].swapaxes(1, 2).copy()
