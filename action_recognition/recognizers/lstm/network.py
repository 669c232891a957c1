"""The torch network, and its weights as plain arrays."""

import numpy as np
import torch
from torch import Tensor, nn

from action_recognition.base.arrays import Floats


class Network(nn.Module):
    """An LSTM layer and a linear output. With `pooling`, the output sees the whole past too."""

    def __init__(self, inputs: int, cells: int, labels: int, *, pooling: bool) -> None:
        super().__init__()
        self.pooling = pooling
        self.lstm = nn.LSTM(inputs, cells, batch_first=True)
        # The paper's network has one output; ours has one for unfinished actions as well.
        self.readout = nn.Linear(3 * cells, 2 * labels) if pooling else nn.Linear(cells, labels)
        self.dropout = nn.Dropout(0.2 if pooling else 0.0)

    def forward(self, inputs: Tensor, lasts: Tensor) -> Tensor:
        """Logits (batch, moments, outputs) at the steps `lasts` (batch, moments)."""
        output, _ = self.lstm(inputs)
        rows = torch.arange(len(inputs))[:, None]
        read = output[rows, lasts]
        if self.pooling:
            is_past = torch.arange(output.shape[1]) <= lasts[..., None]
            mean = (is_past / (lasts[..., None] + 1)) @ output
            peak = (output[:, None] - 2 * ~is_past[..., None]).max(2).values
            read = torch.cat([read, mean, peak], -1)
        logits: Tensor = self.readout(self.dropout(read))
        return logits

    def export(self, centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
        """`gates` and `readout` of `LstmRecognizer`, for a network fed (x - centre)·scale."""
        weights = {name: value.detach().numpy() for name, value in self.named_parameters()}
        from_input = weights["lstm.weight_ih_l0"].T * scale[:, None]
        bias = weights["lstm.bias_ih_l0"] + weights["lstm.bias_hh_l0"] - centre @ from_input
        gates = np.vstack([from_input, weights["lstm.weight_hh_l0"].T, bias])
        readout = np.vstack([weights["readout.weight"].T, weights["readout.bias"]])
        return gates.astype(np.float32), readout if self.pooling else np.tile(readout, 2)
