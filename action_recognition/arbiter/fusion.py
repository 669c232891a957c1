"""Joins the recognizers' evidence into one distribution over the known labels."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from action_recognition.base.arrays import Floats, Ints
from action_recognition.recognizers.registry import MEMBERS

_MAX_DEFICIT = 12.0  # no one recognizer can rule a label out
_ODD_TRIALS = 2
_PRIOR_TRIALS = 10  # that the unmeasured weights count for
_PRIOR_SPREAD = 0.5  # of a weight, plus its unmeasured value

Steps = TypeVar("Steps", int, Ints)


def scores(evidence: Floats, steps: Floats | Ints | float) -> Floats:
    """(..., labels): evidence on a scale that suits actions of any length, with 0 for the best.

    `steps` are as `counted_steps` gives them, and broadcast against the evidence.
    """
    # The floor stands for ln 0. A recognizer that rejects every label then favours none.
    evidence = np.maximum(evidence, -1e100)
    evidence -= np.fmax.reduce(evidence, -1, keepdims=True)
    evidence /= steps**0.5
    return np.maximum(evidence, -_MAX_DEFICIT, out=evidence)


def counted_steps(name: str, steps: Steps) -> Steps | int:
    return steps if MEMBERS[name].is_cumulative else 1


def spread_over(labels: Sequence[str], known: Sequence[str], values: Floats) -> Floats:
    """From the last axis running over `known` to all `labels`, with NaN for the others."""
    if known == labels:
        return values
    spread = np.full((*values.shape[:-1], len(labels)), np.nan)
    spread[..., [labels.index(label) for label in known]] = values
    return spread


def fuse(votes: Floats, weights: Floats) -> Floats:
    """(..., labels) log probabilities: a weighted sum of (..., recognizers, labels) scores.

    NaN abstains. Such a recognizer shares out among the labels that it knows what the others
    gave to those labels together, and leaves the rest as they were.
    """
    total = weights @ votes
    if math.isnan(total.sum()):
        weighted = np.moveaxis(weights[:, None] * votes, -2, 0)
        is_partial = np.isnan(weighted).reshape(len(weights), -1).any(1)
        total = weighted[~is_partial].sum(0)
        for vote in weighted[is_partial]:
            abstains = np.isnan(vote)
            before = np.where(abstains, -1e6, total)
            after = np.where(abstains, -1e6, total + vote)
            total = np.where(abstains, total, after + _log_sum(before) - _log_sum(after))
    return total - _log_sum(total)


def fit_weights(votes: Mapping[str, Floats], truth: Ints) -> dict[str, float]:
    """The weights under which held-out (trials, labels) votes make `truth` likeliest.

    That calibrates the probabilities too. Among few trials, some are like no other of their class,
    such as the only circle the other way round. They must not cost a recognizer its weight.
    """
    from scipy.optimize import minimize  # slow to import, and of no use to the nodes

    unmeasured = np.array([MEMBERS[name].weight for name in votes])
    stacked = np.stack(list(votes.values()), axis=-2)
    odd = _ODD_TRIALS / (len(truth) + 2 * _ODD_TRIALS)

    def loss(weights: Floats) -> float:
        fused = fuse(stacked, weights)
        prior = (((weights - unmeasured) / (_PRIOR_SPREAD + unmeasured / 2)) ** 2).sum() / 2
        right = np.exp(fused[np.arange(len(truth)), truth])
        return float(prior - np.log((1 - odd) * right + odd / fused.shape[1]).sum())

    best = minimize(loss, unmeasured, method="L-BFGS-B", bounds=[(0, None)] * len(votes)).x
    best += (unmeasured - best) * _PRIOR_TRIALS / (len(truth) + _PRIOR_TRIALS)
    return dict(zip(votes, best.round(4).tolist(), strict=True))


def _log_sum(logs: Floats) -> Floats:
    return np.asarray(np.logaddexp.reduce(logs, axis=-1, keepdims=True))
