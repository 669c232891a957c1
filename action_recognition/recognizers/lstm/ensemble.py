"""The default LSTM: small networks that each leave out one fold of the demonstrations."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from action_recognition.base.arrays import Floats, Ints, NamedArrays
from action_recognition.base.progress import Progress
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.lstm.features import rich_features, typical_sizes
from action_recognition.recognizers.lstm.network import Network
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.outline.spacing import two_sided_classes
from action_recognition.recognizers.protocol import FINISHED, ONGOING

CELLS = 32  # twice as many for over 16 labels
EPOCHS = 80
# Updates of each network. Unless epochs are given, more trials stop adding to them.
_MIN_UPDATES = 60
_UPDATES_PER_LABEL, _FEWEST_LABELS = 60, 8
_BATCH = 32
_SORTED = 2
_LEARNING_RATE = 0.018
_PACE_SPREAD = 0.15  # standard deviations of the logs of the random distortions
_SIZE_SPREAD = 0.1
_MAX_CROP = 0.14


class _Examples:
    """Draws batches of demonstrations, each played at another pace and size, and cropped."""

    def __init__(
        self, sequences: Sequence[Observations], targets: Ints, options: LearningOptions
    ) -> None:
        self._may_mirror = two_sided_classes(sequences, targets)[targets]
        self.lengths = np.array([len(sequence.ids) for sequence in sequences])
        self._firsts = np.cumsum(self.lengths) - self.lengths
        self._symbols = options.calculus.symbol_table[np.concatenate([s.ids for s in sequences])]
        self._measures = np.concatenate([sequence.measures for sequence in sequences])
        self.sizes = typical_sizes(self._measures)
        features = rich_features(self._symbols, self._measures, self.sizes)
        self.centre = features.mean(0)
        # A feature that never varies gets no weight, so it cannot mislead when it does.
        spread = features.std(0)
        self.scale = (spread > 1e-6) / np.maximum(spread, 0.3)
        # Else one long demonstration would set the cost of every batch that it is in.
        self._longest = max(16, 1.2 * float(np.quantile(self.lengths, 0.9)))

    def draw(self, batch: Ints, random: np.random.Generator) -> tuple[torch.Tensor, Ints]:
        """Inputs (batch, steps, features), and how many of the steps count."""
        lengths = self.lengths[batch]
        head, tail = random.uniform(0, _MAX_CROP, (2, len(batch))) * lengths
        pace = np.exp(random.normal(0, _PACE_SPREAD, len(batch)))
        stride = np.maximum(pace, lengths / self._longest)
        counts = np.ceil((lengths - head - tail) / stride).astype(int)
        steps = (head[:, None] + stride[:, None] * np.arange(counts.max())).astype(int)
        rows = self._firsts[batch, None] + np.minimum(steps, lengths[:, None] - 1)
        measures = self._measures[rows] * np.exp(random.normal(0, _SIZE_SPREAD, (len(batch), 1, 1)))
        measures[..., [1, 2, 3, 4, 6]] *= pace[:, None, None]
        sides = np.where(self._may_mirror[batch], random.choice([-1, 1], len(batch)), 1)[
            :, None, None
        ]
        symbols = self._symbols[rows]
        symbols[..., 2:] *= sides
        measures[..., 3:5] *= sides
        features = rich_features(symbols, measures.astype(np.float32), self.sizes)
        return torch.tensor((features - self.centre) * self.scale, dtype=torch.float32), counts


def train(
    sequences: Sequence[Observations],
    targets: Ints,
    folds: Ints,
    options: LearningOptions,
    progress: Progress,
) -> NamedArrays:
    random = np.random.default_rng(options.seed)
    examples = _Examples(sequences, targets, options)
    exported = []
    for fold in progress(range(max(1, int(folds.max()) + 1)), "Training the LSTM"):
        # Rare classes are drawn more often than their share.
        chances = (folds != fold) / np.sqrt(np.bincount(targets)[targets])
        network = _fit(examples, targets, chances / chances.sum(), options.epochs, random)
        exported.append(network.export(examples.centre, examples.scale))
    gates, readout = map(np.array, zip(*exported, strict=True))
    return {"gates": gates, "readout": readout, "sizes": examples.sizes, "held_out": folds}


def _fit(
    examples: _Examples,
    targets: Ints,
    chances: Floats,
    epochs: int | None,
    random: np.random.Generator,
) -> Network:
    labels = int(targets.max()) + 1
    network = Network(len(examples.centre), CELLS * (1 + (labels > 16)), labels, pooling=True)
    updates = max(_MIN_UPDATES, (epochs or EPOCHS) * int(np.count_nonzero(chances)) // _BATCH)
    if epochs is None:
        updates = min(updates, _UPDATES_PER_LABEL * max(labels, _FEWEST_LABELS))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _LEARNING_RATE, updates, pct_start=0.15
    )
    # Batches of like length waste less on padding. Sorting only a few at a time keeps them mixed.
    draws = random.choice(len(targets), (updates // _SORTED, _SORTED * _BATCH), p=chances)
    draws = np.take_along_axis(draws, examples.lengths[draws].argsort(1, kind="stable"), 1)
    for batch in random.permutation(draws.reshape(-1, _BATCH)):
        inputs, counts = examples.draw(batch, random)
        # Each is judged as unfinished at a random moment, and as finished at its end.
        moments = np.stack([random.uniform(0.05, 1, _BATCH) * counts, counts - 1], axis=1)
        logits = network(inputs, torch.tensor(moments.astype(int))).unflatten(-1, (2, -1))
        truth = torch.tensor(targets[batch])
        loss = cross_entropy(logits[:, 1, FINISHED], truth, label_smoothing=0.05)
        loss = loss + 0.5 * cross_entropy(logits[:, 0, ONGOING], truth, label_smoothing=0.05)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
    return network
