"""Turns motions into profiles, and weighs the stored ones by their likeness to a new one."""

from collections.abc import Sequence

import numpy as np

from action_recognition.base.arrays import Floats, Ints, NamedArrays
from action_recognition.base.progress import Progress
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.lstm.features import typical_sizes
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.outline.spacing import two_sided_classes
from action_recognition.recognizers.outline.summaries import mirrored, whole_outline
from action_recognition.recognizers.profile.channels import channels
from action_recognition.recognizers.profile.probes import Probes
from action_recognition.recognizers.protocol import FINISHED

MAX_KEPT = 1200  # demonstrations; bounds the model's size and the cubic cost of fitting
_OUTLINE_WEIGHT = 4.0  # of each of its few coordinates, against a probe's figure
_NARROWNESS = 1.5  # of the kernel, at the median distance between profiles
_RIDGE = 0.1
_TO_LOG_SCORES = 12.0
_LEAST_SPREAD = 0.2  # of a figure, as a share of the typical one
_GRAIN = 0.25  # profiles are stored as bytes, in this share of a standard deviation
_SAMPLED = 200  # demonstrations from which the probes are drawn


class ProfileReviewer:
    """The arrays are:

    - `sizes`, `gains` and `thresholds`, which give a motion's figures; and `centre` and `scale`,
      which make them its profile.
    - `profiles` of the demonstrations and their mirror images, with their `targets` and `folds`.
    - The kernel's `width`, and the fitted `weights` (profiles, labels).
    """

    def __init__(
        self,
        arrays: NamedArrays,
        labels: Sequence[str | None],
        options: LearningOptions,
        without_fold: int | None = None,
    ) -> None:
        self.labels = tuple(label for label in labels if label is not None)
        self._arrays, self._options = arrays, options
        rows = slice(None) if without_fold is None else arrays["folds"] != without_fold
        self._profiles = arrays["profiles"][rows].astype(np.float32)
        self._squares = _squares(self._profiles)
        weights = arrays["weights"]
        if without_fold is not None:
            likeness = self._likeness(self._profiles)
            weights = _fit(likeness, arrays["targets"][rows], len(labels))
        self._weights = weights[:, [label is not None for label in labels]]

    def review(self, sequences: Sequence[Observations]) -> Floats:
        arrays = self._arrays
        figures = np.array([_figures(seen, arrays, self._options) for seen in sequences])
        profiles = ((figures - arrays["centre"]) * arrays["scale"]).astype(np.float32)
        evidence = np.full((len(sequences), 2, len(self.labels)), -np.inf)
        evidence[:, FINISHED] = _TO_LOG_SCORES * self._likeness(profiles) @ self._weights
        return evidence

    def _likeness(self, profiles: Floats) -> Floats:
        distances = _distances(profiles, self._profiles, self._squares)
        return np.asarray(np.exp(-distances / self._arrays["width"]))


def learn(
    sequences: Sequence[Observations],
    targets: Ints,
    folds: Ints,
    options: LearningOptions,
    progress: Progress,
) -> NamedArrays:
    random = np.random.default_rng(options.seed)
    kept = _evenly_by_class(targets, random)[:MAX_KEPT]
    sizes = typical_sizes(np.concatenate([sequences[row].measures for row in kept]))
    samples = [channels(sequences[row], options.plane, sizes) for row in kept[:_SAMPLED]]
    arrays = {"sizes": sizes, **Probes.drawn(np.concatenate(samples), random)._asdict()}
    is_two_sided = two_sided_classes(sequences, targets)[targets[kept]]
    rows = np.concatenate([kept, kept[is_two_sided]])
    figures = np.array(
        [
            _figures(sequences[row], arrays, options, is_mirrored=place >= len(kept))
            for place, row in enumerate(progress(rows, "Profiling"))
        ]
    )
    centre, scale = figures.mean(0), _scale(figures.std(0), 3 * len(arrays["thresholds"]))
    profiles = np.clip(((figures - centre) * scale).round(), -127, 127).astype(np.float32)
    distances = _distances(profiles, profiles, _squares(profiles))
    width = max(float(np.median(distances)), 1.0) / _NARROWNESS
    return arrays | {
        "centre": centre,
        "scale": scale,
        "profiles": profiles.astype(np.int8),
        "targets": targets[rows],
        "folds": folds[rows],
        "width": np.array(width),
        "weights": _fit(np.exp(-distances / width), targets[rows], int(targets.max()) + 1),
        "held_out": folds,
    }


def _evenly_by_class(targets: Ints, random: np.random.Generator) -> Ints:
    """All rows, ordered so that the classes take turns."""
    turns = np.zeros(len(targets), dtype=int)
    for target in np.unique(targets):
        turns[targets == target] = random.permutation(np.count_nonzero(targets == target))
    return np.argsort(turns, kind="stable")


def _figures(
    seen: Observations, arrays: NamedArrays, options: LearningOptions, *, is_mirrored: bool = False
) -> Floats:
    series = channels(seen, options.plane, arrays["sizes"], mirrored=is_mirrored)
    outline = whole_outline(seen)
    probed = Probes(arrays["gains"], arrays["thresholds"]).read(series)
    return np.append(probed, mirrored(outline) if is_mirrored else outline)


def _scale(spread: Floats, probed: int) -> Floats:
    """A figure that hardly varies must not outweigh the rest when it does."""
    groups = [*np.split(spread[:probed], 3), spread[probed:]]
    floored = np.concatenate([np.maximum(x, _LEAST_SPREAD * x.mean() + 1e-9) for x in groups])
    weights = np.where(np.arange(len(spread)) < probed, 1, _OUTLINE_WEIGHT)
    return np.asarray((spread > 1e-6) * weights / (floored * _GRAIN))


def _squares(profiles: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", profiles, profiles))


def _distances(profiles: Floats, others: Floats, their_squares: Floats) -> Floats:
    """Squared."""
    squares = _squares(profiles)[:, None] + their_squares - 2 * (profiles @ others.T)
    return np.asarray(np.maximum(squares, 0), dtype=float)


def _fit(likeness: Floats, targets: Ints, labels: int) -> Floats:
    wanted = np.eye(labels)[targets]
    ridged = likeness + _RIDGE * np.eye(len(targets))
    return np.linalg.solve(ridged, wanted - wanted.mean(0)).astype(np.float32)
