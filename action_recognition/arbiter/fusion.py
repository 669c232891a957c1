"""Pools the recognizers' scores log-linearly, into one distribution."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from action_recognition.base.arrays import Floats, log_softmax
from action_recognition.model.manifest import Pool, Pools
from action_recognition.recognizers.protocol import ENDED, NO_ACTION
from action_recognition.recognizers.registry import LONG_TERM, RECOGNIZERS, SHORT_TERM

_MAX_DEFICIT = 12.0  # no one recognizer can rule a label out
_LEAST_BELIEF = 1e-3


class Vote(NamedTuple):
    labels: Sequence[str]  # those that the recognizer has learned
    scores: Floats  # (..., 1 + labels), in natural logs

    @classmethod
    def of_beliefs(cls, labels: Sequence[str], beliefs: Floats) -> "Vote":
        return cls(labels, np.log(beliefs + _LEAST_BELIEF))


def bounded(scores: Floats) -> Floats:
    """A recognizer that gives every class probability zero then favours none."""
    scores = np.maximum(scores, -1e6)
    return np.asarray(np.maximum(scores, scores.max(-1, keepdims=True) - _MAX_DEFICIT))


def fuse(votes: Mapping[str, Vote], pools: Pools, labels: Sequence[str]) -> Floats:
    """(..., 1 + labels) log probabilities, from at least one vote.

    A label that the long-term memory has not learned keeps what the short-term ones give it.
    """
    scores = {name: bounded(vote.scores) for name, vote in votes.items()}
    short_term = {name: own for name, own in scores.items() if name in SHORT_TERM}
    learned = next((votes[name].labels for name in votes if name not in short_term), None)
    # The full pool's other weights are too small to decide without a filter that it counts on.
    lacks_filter = any(
        x in LONG_TERM and x in RECOGNIZERS for x in pools.full.naming.keys() - votes.keys()
    )
    if learned is None or (lacks_filter and short_term):
        return pooled(short_term, pools.short_term)
    if len(learned) == len(labels):
        return pooled(scores, pools.full)
    columns = [NO_ACTION, *(1 + labels.index(label) for label in learned)]
    shape = (*next(iter(scores.values())).shape[:-1], 1 + len(labels))
    fused = pooled(short_term, pools.short_term) if short_term else np.full(shape, -1e6)
    share = np.logaddexp.reduce(fused[..., columns], -1, keepdims=True) if short_term else 0
    scores |= {name: own[..., columns] for name, own in short_term.items()}
    fused[..., columns] = share + pooled(scores, pools.full)
    return fused


def fuse_beliefs(
    beliefs: Mapping[str, tuple[Sequence[str], Floats]], pools: Pools, labels: Sequence[str]
) -> Floats:
    """(steps, TENSES, 1 + labels) probabilities, from each filter's labels and probabilities.

    The weights were not fitted to endings, so of those the surest filter is believed.
    """
    fused = np.exp(
        fuse({name: Vote.of_beliefs(*own) for name, own in beliefs.items()}, pools, labels)
    )
    none_ended = np.min([own[:, ENDED, :1] for _, own in beliefs.values()], 0)
    named = fused[:, ENDED, 1:]
    fused[:, ENDED] = np.hstack(
        [none_ended, named / named.sum(1, keepdims=True) * (1 - none_ended)]
    )
    return fused


def pooled(scores: Mapping[str, Floats], pool: Pool) -> Floats:
    """ln P(label) = ln P(action) + ln P(label | action)."""
    named = sum(pool.naming.get(name, 0.0) * own[..., 1:] for name, own in scores.items())
    odds = pool.bias + sum(
        pool.detecting.get(name, 0.0) * log_odds(x) for name, x in scores.items()
    )
    none = -np.logaddexp(0, odds)[..., None]
    return np.concatenate(
        [none, (none + np.asarray(odds)[..., None]) + log_softmax(np.asarray(named))], -1
    )


def log_odds(scores: Floats) -> Floats:
    """Of any action against none."""
    return np.asarray(np.logaddexp.reduce(scores[..., 1:], -1) - scores[..., NO_ACTION])
