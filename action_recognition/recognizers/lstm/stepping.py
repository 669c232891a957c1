"""Steps trained networks in NumPy, so that no node needs torch."""

from collections.abc import Sequence

import numpy as np

from action_recognition.base.arrays import Floats, NamedArrays, log_softmax
from action_recognition.qtc.calculus import measure
from action_recognition.qtc.observations import Observations, offsets
from action_recognition.qtc.sequences import completed
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.recognizers.features import features
from action_recognition.recognizers.lessons import columns_of
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.protocol import TENSES, waves


class Cells:
    """The LSTM layers of several networks, side by side, and their linear outputs.

    - `gates` (networks, inputs + cells + 1, 4·cells): weights from input, output and a constant 1
      to the input, forget, candidate and output gates, in torch's order.
    - `readout` (networks, cells + 1, outputs).
    """

    def __init__(self, gates: Floats, readout: Floats) -> None:
        self._networks, self._cells = len(gates), gates.shape[-1] // 4
        self.size = 2 * self._networks * self._cells
        # With sigmoid(x) = (1 + tanh(x/2))/2, one tanh serves all four gates.
        gates = gates * np.repeat([0.5, 0.5, 1, 0.5], self._cells)
        self._from_input = np.hstack(list(gates[:, : -1 - self._cells]))
        self._from_output, self._biases = gates[:, -1 - self._cells : -1], gates[:, -1].ravel()
        self._readout, self._readout_biases = np.split(readout.astype(float), [-1], 1)

    def excite(self, inputs: Floats) -> Floats:
        return np.asarray(inputs @ self._from_input + self._biases)

    def step(self, memory: Floats, excited: Floats) -> tuple[Floats, Floats]:
        """The new (pairs, size) memory, and (networks, pairs, outputs) logits."""
        pairs, networks, cells = len(memory), self._networks, self._cells
        cell, output = memory.reshape(pairs, 2, networks, cells).transpose(1, 2, 0, 3)
        gates = output @ self._from_output
        gates += excited.reshape(pairs, networks, -1).swapaxes(0, 1)
        np.tanh(gates, out=gates)
        opened = 0.5 * gates + 0.5
        cell = (
            cell * opened[..., cells : 2 * cells]
            + opened[..., :cells] * gates[..., 2 * cells : 3 * cells]
        )
        output = opened[..., 3 * cells :] * np.tanh(cell)
        memory = np.concatenate([cell, output]).swapaxes(0, 1).reshape(pairs, -1)
        return memory, output @ self._readout + self._readout_biases


class LstmFilter:
    """The mean probability over a small ensemble."""

    def __init__(
        self, cells: Cells, labels: Sequence[str | None], options: LearningOptions
    ) -> None:
        self.labels = tuple(label for label in labels if label is not None)
        self._cells, self._options = cells, options
        # What a forgotten label would get goes to "no action".
        self._to_kept = np.zeros((1 + len(labels), 1 + len(self.labels)))
        self._to_kept[:, 0] = 1
        self._to_kept[columns_of(labels)] = np.eye(1 + len(self.labels))

    def blank_memory(self) -> Floats:
        return np.zeros(self._cells.size)

    def observe(self, seen: Observations) -> Floats:
        return self._cells.excite(inputs_of(seen, self._options))

    def advance(self, memory: Floats, observed: Floats) -> tuple[Floats, Floats]:
        memory, logits = self._cells.step(memory, observed)
        odds = np.exp(logits).reshape(len(logits), len(memory), TENSES, -1)
        odds /= odds.sum(-1, keepdims=True) * len(odds)
        return memory, odds.sum(0) @ self._to_kept


class PaperLstm:
    """Names a whole sequence at its end. It has no "no action", so it ties that with its best."""

    def __init__(
        self, cells: Cells, labels: Sequence[str | None], settings: EncoderSettings
    ) -> None:
        self.labels = tuple(label for label in labels if label is not None)
        self._cells, self._settings = cells, settings
        self._kept = columns_of(labels)[1:] - 1

    def review(self, sequences: Sequence[Observations]) -> Floats:
        inputs = [paper_inputs(sequence, self._settings) for sequence in sequences]
        owners = np.repeat(np.arange(len(inputs)), list(map(len, inputs)))
        joined, memory = np.concatenate(inputs), np.zeros((len(inputs), self._cells.size))
        logs = np.zeros((len(inputs), len(self._kept)))
        for rows in waves(owners):
            own = owners[rows]
            memory[own], logits = self._cells.step(memory[own], self._cells.excite(joined[rows]))
            logs[own] = log_softmax(logits[0][:, self._kept])
        return np.hstack([logs.max(1, keepdims=True), logs])


def inputs_of(seen: Observations, options: LearningOptions) -> Floats:
    """(steps, FEATURES), of the quick velocities: a network does its own smoothing."""
    between = offsets(seen.positions, seen.velocities, options.rate)
    return features(measure(between, seen.velocities), options.sizes)


def paper_inputs(seen: Observations, settings: EncoderSettings) -> Floats:
    """(states, 1): the normalized ids."""
    ids = completed(seen.ids[:, 0], settings.calculus, compress=settings.compress)
    return np.asarray(ids[:, None] / (len(settings.calculus.states) - 1))


def load(
    arrays: NamedArrays,
    labels: Sequence[str | None],
    options: LearningOptions,
    fold: int | None = None,
) -> LstmFilter | PaperLstm:
    """`fold` picks the network that never saw it. The paper's one network has seen them all."""
    if options.preset == "paper":
        return PaperLstm(cells_of(arrays), labels, options.settings)
    return LstmFilter(cells_of(arrays, fold), labels, options)


def cells_of(arrays: NamedArrays, fold: int | None = None) -> Cells:
    chosen = slice(None) if fold is None else slice(fold, fold + 1)
    return Cells(arrays["gates"][chosen], arrays["readout"][chosen])
