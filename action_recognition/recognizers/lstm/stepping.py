"""Steps trained networks in NumPy, so that no node needs torch."""

from collections.abc import Sequence

import numpy as np

from action_recognition.base.arrays import Floats, NamedArrays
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

    A run's memory holds all networks' cell states, outputs, their mean and maximum; then its age.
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
        gates, readout = arrays["gates"][chosen], arrays["readout"][chosen]
        self._networks, self._cells = networks, cells = len(gates), gates.shape[-1] // 4
        # With sigmoid(x) = (1 + tanh(x/2))/2, one tanh serves all four gates.
        gates = (gates * np.repeat([0.5, 0.5, 1, 0.5], cells)).astype(np.float32)
        by_gate = gates.reshape(networks, -1, 4, cells).transpose(2, 0, 1, 3)
        self._from_input, self._from_output, self._biases = (
            part.copy() for part in np.split(by_gate, [-1 - cells, -1], axis=2)
        )
        readout = readout[..., np.tile([label is not None for label in labels], 2)] / networks
        by_kind = readout[:, :-1].reshape(networks, -1, cells, readout.shape[-1]).swapaxes(0, 1)
        self._readout = by_kind.reshape(-1, readout.shape[-1]).astype(np.float32)
        self._readout_biases = readout[:, -1].sum(0, dtype=float)

    def blank_memory(self) -> Floats:
        kinds = np.repeat([0, 0, 0, -1], self._networks * self._cells)
        return np.append(kinds, 0).astype(np.float32)

    def advance(self, memory: Floats, seen: Observations) -> Floats:
        if self._sizes is None:
            inputs = normalized_ids(seen.ids, self._calculus)
        else:
            inputs = rich_features(self._symbols[seen.ids], seen.measures, self._sizes)
        return self.step(memory, inputs.astype(np.float32))

    def step(self, memory: Floats, inputs: Floats) -> Floats:
        """`advance`, given the network's (runs or 1, inputs)."""
        # NumPy is far quicker on contiguous blocks, so the work is done on a rearranged copy.
        state = self._by_kind(memory).copy()
        cell, output, mean, peak = state[0], state[1], state[2], state[3]
        age = memory[:, -1:] + 1
        gates = output @ self._from_output
        gates += inputs @ self._from_input + self._biases
        np.tanh(gates, out=gates)
        opened = 0.5 * gates + 0.5
        cell *= opened[1]
        cell += opened[0] * gates[2]
        np.multiply(opened[3], np.tanh(cell), out=output)
        mean += (output - mean) / age
        np.maximum(peak, output, out=peak)
        memory = np.empty_like(memory)
        self._by_kind(memory)[:] = state
        memory[:, -1:] = age
        return memory

    def evidence(self, memory: Floats) -> Floats:
        first = self._networks * self._cells
        read = memory[:, first : first + len(self._readout)]
        logits = (read @ self._readout + self._readout_biases).reshape(len(memory), 2, -1)
        return np.asarray(logits - np.logaddexp.reduce(logits, -1, keepdims=True))

    def _by_kind(self, memory: Floats) -> Floats:
        """A (4, networks, runs, cells) view."""
        shape = len(memory), 4, self._networks, self._cells
        return memory[:, :-1].reshape(shape).transpose(1, 2, 0, 3)
