"""Keeps the demonstrations' outlines, and finds the nearest one of each class."""

from collections.abc import Mapping, Sequence

import numpy as np

from action_recognition.base.arrays import Floats, NamedArrays
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.outline import summaries
from action_recognition.recognizers.outline.spacing import has_both_sides, spacings
from action_recognition.recognizers.protocol import FINISHED, ONGOING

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
        # Each class has its prefixes, and then its whole outlines.
        groups = [part for kept in known for part in (np.concatenate(kept[:, :-1]), kept[:, -1])]
        points, sizes = np.concatenate(groups), list(map(len, groups))
        self._firsts = np.cumsum(sizes) - sizes
        self._mask = np.ones(points.shape[-1])
        # Demonstrations in two dimensions say nothing of how high a tracker should sit.
        self._mask[summaries.HEIGHT_COORDINATES] = points[:, summaries.HEIGHT_COORDINATES].any()
        # |x - p|² - |x|² for all points p is one product with (x, 1). About the points' centre,
        # single precision is enough for it.
        self._centre = points.mean(0)
        points -= self._centre
        self._points = np.vstack([-2 * points.T, (points**2).sum(1)]).astype(np.float32, order="C")

    def blank_memory(self) -> Floats:
        return summaries.blank_summary()

    def advance(self, memory: Floats, seen: Observations) -> Floats:
        return summaries.extended(memory, seen)

    def evidence(self, memory: Floats) -> Floats:
        outlines = summaries.outlines(memory) * self._mask - self._centre
        extended = np.ones((len(memory), len(self._points)), np.float32)
        extended[:, :-1] = outlines
        nearest = np.minimum.reduceat(extended @ self._points, self._firsts, axis=1)
        both = nearest.reshape(len(memory), -1, 2).swapaxes(1, 2)
        squares = both + np.square(outlines).sum(1)[:, None, None]
        np.minimum(squares[:, ONGOING], squares[:, FINISHED], out=squares[:, ONGOING])
        return np.asarray(-np.sqrt(np.maximum(squares, 0)))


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
