"""Keeps the demonstrations' outlines, and finds the nearest one of each class."""

from collections.abc import Mapping, Sequence

import numpy as np

from action_recognition.arrays import Floats, NamedArrays
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.outline import summaries
from action_recognition.recognizers.outline.spacing import has_both_sides, spacings

MAX_KEPT = 64  # demonstrations a class; bounds the cost of a step
_SHARES = np.array([0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])  # of each, for unfinished actions


class OutlineRecognizer:
    """Evidence is minus the distance to the class's nearest demonstration."""

    def __init__(self, classes: Mapping[str, Floats]) -> None:
        """Each class is (demonstrations, shares, coordinates)."""
        self.labels = tuple(classes)
        self.spacings = []  # in each class, between nearest neighbours
        known = []
        for stored in classes.values():
            kept = stored.astype(float)
            self.spacings.append(spacings(kept[:, -1]))
            known.append(
                np.concatenate([kept, summaries.mirrored(kept)])
                if has_both_sides(kept[:, -1])
                else kept
            )
        points = np.concatenate(known)
        self._mask = np.ones(points.shape[-1])
        # Demonstrations in two dimensions say nothing of how high a tracker should sit.
        self._mask[summaries.HEIGHT_COORDINATES] = points[..., summaries.HEIGHT_COORDINATES].any()
        sizes = [len(kept) for kept in known]
        self._firsts = np.cumsum(sizes) - sizes
        # |x - p|² - |x|² for all points p is one product with (x, 1).
        flat = points.swapaxes(0, 1).reshape(-1, points.shape[-1])
        self._points = np.vstack([-2 * flat.T, (flat**2).sum(1)])

    def blank_memory(self) -> Floats:
        return summaries.blank_summary()

    def advance(self, memory: Floats, seen: Observations) -> Floats:
        return summaries.extended(memory, seen)

    def evidence(self, memory: Floats) -> Floats:
        outlines = summaries.outlines(memory) * self._mask
        partial = np.concatenate([outlines, np.ones((len(memory), 1))], axis=1) @ self._points
        partial = partial.reshape(len(memory), len(_SHARES), -1)
        both = np.stack([partial.min(1), partial[:, -1]], axis=1)
        nearest = np.minimum.reduceat(both, self._firsts, axis=2)
        return np.asarray(-np.sqrt(np.maximum(nearest + (outlines**2).sum(1)[:, None, None], 0)))


def learn(
    known: NamedArrays | None, sequences: Sequence[Observations], options: LearningOptions
) -> NamedArrays:
    kept = list(known["outlines"]) if known else []
    for sequence in sequences:
        lasts = np.ceil(_SHARES * len(sequence.ids)).astype(int) - 1
        outlines = summaries.outlines(summaries.running_summaries(sequence)[lasts])
        kept.append(outlines.astype(np.float32))
        if len(kept) > MAX_KEPT:
            del kept[int(spacings(np.array(kept, dtype=float)[:, -1]).argmin())]  # the least missed
    return {"outlines": np.array(kept)}


def load(classes: Mapping[str, NamedArrays], options: LearningOptions) -> OutlineRecognizer:
    return OutlineRecognizer({label: kept["outlines"] for label, kept in classes.items()})
