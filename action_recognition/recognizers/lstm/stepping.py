"""Steps trained networks in NumPy, so that no node needs torch."""

from collections.abc import Sequence

import numpy as np

from action_recognition.arrays import Floats, NamedArrays
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.lstm.features import normalized_ids, rich_features
from action_recognition.recognizers.options import LearningOptions


class LstmRecognizer:
    """Evidence is the mean log probability over a small ensemble, stepped side by side.

    The arrays, each with the networks along its first axis, are:

    - `gates` (inputs + cells + 1, 4·cells): weights from input, output and a constant 1 to the
      input, forget, candidate and output gates, in torch's order.
    - `readout` (read + 1, 2·labels): for unfinished and finished actions. It reads the cells'
      output and, unless the network is the paper's, that output's mean and maximum so far.

    A run's memory holds each network's cell states, outputs, their sum and maximum, and its age.
    """

    def __init__(
        self,
        arrays: NamedArrays,
        labels: Sequence[str | None],
        options: LearningOptions,
        network: int | None = None,
    ) -> None:
        """Outputs whose label is None are dropped. `network` picks one of the ensemble."""
        self.labels = tuple(label for label in labels if label is not None)
        self._calculus = options.calculus
        self._symbols = options.calculus.symbol_table.astype(float)
        self._sizes = arrays.get("sizes")
        chosen = slice(None) if network is None else slice(network, network + 1)
        self._cells = arrays["gates"].shape[-1] // 4
        # With sigmoid(x) = (1 + tanh(x/2))/2, one tanh serves all four gates.
        self._gates = arrays["gates"][chosen] * np.repeat([0.5, 0.5, 1, 0.5], self._cells)
        self._gates = self._gates.astype(np.float32)
        is_kept = np.tile([label is not None for label in labels], 2)
        self._readout = np.ascontiguousarray(arrays["readout"][chosen][..., is_kept])

    def blank_memory(self) -> Floats:
        memory = np.zeros((len(self._gates), 4 * self._cells + 1), dtype=np.float32)
        memory[:, 3 * self._cells : -1] = -1
        return memory.ravel()

    def advance(self, memory: Floats, seen: Observations) -> Floats:
        if self._sizes is None:
            inputs = normalized_ids(seen.ids, self._calculus)
        else:
            inputs = rich_features(self._symbols[seen.ids], seen.measures, self._sizes)
        return self.step(memory, inputs.astype(np.float32))

    def step(self, memory: Floats, inputs: Floats) -> Floats:
        """`advance`, given the network's (runs or 1, inputs)."""
        n, width = self._cells, inputs.shape[1]
        memory = memory.copy()
        state = self._by_network(memory)
        cell, output = state[..., :n], state[..., n : 2 * n]
        gates = output @ self._gates[:, width:-1]
        gates += inputs @ self._gates[:, :width] + self._gates[:, -1:]
        np.tanh(gates, out=gates)
        opened = 0.5 * gates + 0.5
        cell[:] = opened[..., n : 2 * n] * cell + opened[..., :n] * gates[..., 2 * n : 3 * n]
        np.multiply(opened[..., 3 * n :], np.tanh(cell), out=output)
        state[..., 2 * n : 3 * n] += output
        np.maximum(state[..., 3 * n : -1], output, out=state[..., 3 * n : -1])
        state[..., -1] += 1
        return memory

    def evidence(self, memory: Floats) -> Floats:
        n = self._cells
        state = self._by_network(memory)
        read = state[..., n:-1].copy()
        read[..., n : 2 * n] /= state[..., -1:]
        weights, biases = self._readout[:, :-1], self._readout[:, -1:]
        logits = (read[..., : weights.shape[1]] @ weights + biases).mean(0, dtype=float)
        logits = logits.reshape(len(memory), 2, -1)
        logits -= logits.max(-1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(-1, keepdims=True)))

    def _by_network(self, memory: Floats) -> Floats:
        """A (networks, runs, 4·cells + 1) view."""
        return memory.reshape(len(memory), len(self._gates), -1).swapaxes(0, 1)
