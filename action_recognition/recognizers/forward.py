"""The forward algorithm, one step at a time, for all classes at once."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from action_recognition.arrays import Floats
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.hmm.merging import BOUNDARY


class Hmm(NamedTuple):
    """Probabilities, laid out as in `ViterbiCounts`."""

    transitions: Floats
    emissions: Floats


class HmmRecognizer:
    """Evidence is ln P(states | class) - ln P(states | background): equation 5, scaled.

    A run's memory holds, for each class, its evidence and its normalized forward probabilities.
    """

    def __init__(self, models: Mapping[str, Hmm], background: Floats) -> None:
        self.labels = tuple(models)
        self._background = background
        size = max(len(model.transitions) for model in models.values())
        self._transitions = np.zeros((len(models), size, size))
        self._emissions = np.zeros((len(models), len(background), size))
        for index, (transitions, emissions) in enumerate(models.values()):
            self._transitions[index, : len(transitions), : len(transitions)] = transitions
            self._emissions[index, :, : len(emissions)] = emissions.T

    def blank_memory(self) -> Floats:
        memory = np.zeros((len(self.labels), 1 + self._transitions.shape[1]))
        memory[:, 1 + BOUNDARY] = 1
        return memory.ravel()

    def advance(self, memory: Floats, seen: Observations) -> Floats:
        old = self._by_class(memory)
        forward = old[..., 1:] @ self._transitions
        forward *= self._emissions[:, seen.ids]
        total = forward.sum(-1)
        memory = np.empty_like(memory)
        new = self._by_class(memory)
        new[..., 0] = old[..., 0] + _log(total) - self._background[seen.previous_ids, seen.ids]
        new[..., 1:] = forward / np.maximum(total, 1e-300)[..., None]
        return memory

    def evidence(self, memory: Floats) -> Floats:
        classes = self._by_class(memory)
        ending = (classes[..., 1:] @ self._transitions[:, :, BOUNDARY, None])[..., 0]
        return np.stack([classes[..., 0].T, (classes[..., 0] + _log(ending)).T], axis=1)

    def _by_class(self, memory: Floats) -> Floats:
        """A (classes, runs, 1 + states) view."""
        return memory.reshape(len(memory), len(self.labels), -1).swapaxes(0, 1)


def _log(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):  # an unsmoothed model gives zeros
        return np.log(probabilities)
