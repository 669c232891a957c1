"""Measures each recognizer on demonstrations that it was not trained on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from action_recognition.arbiter.fusion import counted_steps, fit_weights, fuse, scores, spread_over
from action_recognition.base.arrays import Floats, Ints
from action_recognition.base.progress import Progress, silent
from action_recognition.learning.examples import Example
from action_recognition.model.model import Model, unpack
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.protocol import (
    FINISHED,
    ONGOING,
    Recognizer,
    Reviewer,
    score_sequences,
)
from action_recognition.recognizers.registry import LONG_TERM, REVIEWERS, SHORT_TERM

FOLDS = 4
_MAX_EXAMPLES = 800  # more would not move four weights
# The shares of a trial at which it is judged, as unfinished and as finished.
_SHARES = {ONGOING: (0.25, 0.6), FINISHED: (1.0,)}


_Voter: TypeAlias = tuple[str, Recognizer | Reviewer, Ints]  # and the rows that it never saw


class Calibrated(NamedTuple):
    model: Model
    accuracy: float  # of the fusion on held-out demonstrations; 0 if none could be held out


def assign_folds(examples: Sequence[Example]) -> Ints:
    """Whole subjects where that leaves every class something to learn from, else by class.

    A class's only demonstration is in fold -1: it is never held out.
    """
    labels = np.unique([example.label for example in examples], return_inverse=True)[1]
    subjects = np.unique([example.subject for example in examples], return_inverse=True)[1]
    folds = subjects % FOLDS
    in_fold = np.zeros((labels.max() + 1, FOLDS))
    np.add.at(in_fold, (labels, folds), 1)
    if (in_fold.max(1) > in_fold.sum(1) / 2).any() or not in_fold.any(0).all():
        folds[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % FOLDS
    return np.where(np.bincount(labels)[labels] > 1, folds, -1)


def calibrate(model: Model, examples: Sequence[Example], progress: Progress = silent) -> Calibrated:
    """Weigh the recognizers by their held-out votes on the model's demonstrations."""
    manifest = replace(model.manifest, calibrated_at=model.manifest.changes, measured_weights={})
    examples = _thinned(examples, _MAX_EXAMPLES // max(1, len(model.labels)))
    if len(model.labels) < 2 or (folds := assign_folds(examples)).max() < 0:
        return Calibrated(Model(manifest, model.parts), 0.0)
    held_out = [example for example, fold in zip(examples, folds, strict=True) if fold >= 0]
    truth = np.array([model.labels.index(example.label) for example in held_out])
    votes: dict[int, dict[str, Floats]] = {phase: {} for phase in _SHARES}
    judges = [*_short_term(model, examples, folds, progress), *_long_term(model, held_out)]
    for name, recognizer, rows in judges:
        for phase in [FINISHED] if name in REVIEWERS else _SHARES:
            shares = _SHARES[phase]
            shape = (len(shares), len(held_out), len(model.labels))
            table = votes[phase].setdefault(name, np.full(shape, np.nan))
            sequences = [prefix(held_out[row].seen, share) for share in shares for row in rows]
            steps = counted_steps(name, np.array([[len(sequence.ids)] for sequence in sequences]))
            voted = scores(score_sequences(recognizer, sequences)[:, phase], steps)
            voted = spread_over(model.labels, recognizer.labels, voted)
            table[:, rows] = voted.reshape(len(shares), len(rows), -1)
    weights = {}
    for phase, shares in _SHARES.items():
        votes[phase] = {name: np.concatenate(list(table)) for name, table in votes[phase].items()}
        weights[phase] = fit_weights(votes[phase], np.tile(truth, len(shares)))
    finished = np.stack(list(votes[FINISHED].values()), axis=-2)
    fused = fuse(finished, np.array(list(weights[FINISHED].values())))
    accuracy = float(np.mean(fused.argmax(1) == truth))
    both = {name: (weights[ONGOING].get(name, 0.0), x) for name, x in weights[FINISHED].items()}
    return Calibrated(Model(replace(manifest, measured_weights=both), model.parts), accuracy)


def prefix(sequence: Observations, share: float) -> Observations:
    return sequence.select(slice(max(1, round(share * len(sequence.ids)))))


def _thinned(examples: Sequence[Example], most: int) -> list[Example]:
    """At most `most` of each class, spread evenly over its demonstrations."""
    totals = Counter(example.label for example in examples)
    passed: Counter[str] = Counter()
    kept = []
    for example in examples:
        if passed[example.label] * most % totals[example.label] < most:
            kept.append(example)
        passed[example.label] += 1
    return kept


def _short_term(
    model: Model, examples: Sequence[Example], folds: Ints, progress: Progress
) -> Iterator[_Voter]:
    """Each recognizer learned without a fold, and that fold's rows among the held-out examples."""
    options = model.manifest.options
    for fold in progress(np.unique(folds[folds >= 0]), "Weighing the recognizers"):
        classes: dict[str, list[Observations]] = {label: [] for label in model.labels}
        for row in np.flatnonzero(folds != fold).tolist():
            classes[examples[row].label].append(examples[row].seen)
        for name, member in SHORT_TERM.items():
            learned = {x: member.learn(None, seen, options) for x, seen in classes.items() if seen}
            yield name, member.load(learned, options), np.flatnonzero(folds[folds >= 0] == fold)


def _long_term(model: Model, examples: Sequence[Example]) -> Iterator[_Voter]:
    """Each member of an ensemble, and the rows that it never saw."""
    for name, (digest, labels) in model.manifest.long_term.items():
        if not model.manifest.knows(name):
            continue
        arrays = unpack(model.parts[digest])
        left_out_by = dict(zip(arrays["demonstrations"], arrays["held_out"], strict=True))
        # What was taught later is new to every member.
        members = np.array([left_out_by.get(example.number, 0) for example in examples])
        for member in np.unique(members[members >= 0]).tolist():
            recognizer = LONG_TERM[name].load(arrays, labels, model.manifest.options, member)
            yield name, recognizer, np.flatnonzero(members == member)
