"""The torch network, and its weights as plain arrays."""

import numpy as np
from torch import nn

from action_recognition.base.arrays import Floats


class Network(nn.Module):
    """An LSTM layer and a linear output."""

    def __init__(self, inputs: int, cells: int, outputs: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, cells, batch_first=True)
        self.readout = nn.Linear(cells, outputs)

    def export(self, centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
        """`gates` and `readout` of `Cells`, for a network that was fed (x - centre)·scale."""
        weights = {name: value.detach().numpy() for name, value in self.named_parameters()}
        from_input = weights["lstm.weight_ih_l0"].T * scale[:, None]
        bias = weights["lstm.bias_ih_l0"] + weights["lstm.bias_hh_l0"] - centre @ from_input
        gates = np.vstack([from_input, weights["lstm.weight_hh_l0"].T, bias])
        readout = np.vstack([weights["readout.weight"].T, weights["readout.bias"]])
        return gates.astype(np.float32), readout
