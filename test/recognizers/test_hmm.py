import math

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from scipy.special import xlogy

from action_recognition.recognizers.forward import Chain, ForwardRecognizer
from action_recognition.recognizers.hmm import learning
from action_recognition.recognizers.hmm.merging import ViterbiCounts, merge_states
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.protocol import FINISHED, ONGOING, score_sequences
from support.sequences import of_ids

A, B = 0, 1


def log_likelihood(counts):
    """Equation 6: ln P(X|M) along the Viterbi paths."""
    tables = (counts.transitions, counts.emissions)
    return sum(xlogy(x, x / np.maximum(x.sum(1, keepdims=True), 1)).sum() for x in tables)


def in_base_ten(counts):
    return round(log_likelihood(counts) / math.log(10), 3)


def test_the_papers_example_ends_in_ab_plus():
    counts = ViterbiCounts.empty(2)
    for sequence in ([A, B], [A, B, A, B]):
        counts = counts.with_chain(np.array(sequence), fold_runs=False)
    models = [counts, *merge_states(counts, prior_weight=0.5)]

    assert [(model.size, in_base_ten(model)) for model in models] == [
        (6, -0.602),
        (4, -0.602),
        (2, -0.829),
    ]
    assert models[-1].emissions.tolist() == [[0, 0], [3, 0], [0, 3]]
    # From the start to a, from a to b, and from b to the end or back to a.
    assert models[-1].transitions.tolist() == [[0, 2, 0], [0, 0, 3], [2, 1, 0]]


def test_a_merge_gains_what_the_merged_model_says():
    random = np.random.default_rng(0)
    counts = ViterbiCounts.empty(4)
    for _ in range(4):
        counts = counts.with_chain(random.integers(4, size=9), fold_runs=True)
    counts = next(merge_states(counts, prior_weight=0.7))
    first, second = np.triu_indices(counts.size, 1)

    actual = [
        log_likelihood(counts.merged(np.array([a]), np.array([b]))) - log_likelihood(counts)
        for a, b in zip(first + 1, second + 1, strict=True)
    ]

    assert counts.merge_gains(first + 1, second + 1) == pytest.approx(actual)


def test_the_forward_pass_agrees_with_hmmlearn():
    random = np.random.default_rng(1)
    reference = CategoricalHMM(5, n_features=7)
    reference.startprob_ = random.dirichlet(np.ones(5))
    reference.transmat_ = random.dirichlet(np.ones(5), 5)
    reference.emissionprob_ = random.dirichlet(np.ones(7), 5)
    transitions = np.pad(reference.transmat_, (1, 0))
    transitions[0, 1:] = reference.startprob_
    model = Chain(transitions, np.pad(reference.emissionprob_, ((1, 0), (0, 0))))
    recognizer = ForwardRecognizer({"only": model}, background=np.zeros((7, 7)))
    sequences = [random.integers(7, size=length) for length in (1, 10, 2000)]

    ours = score_sequences(recognizer, list(map(of_ids, sequences)))[:, ONGOING, 0]

    assert ours == pytest.approx([reference.score(sequence[:, None]) for sequence in sequences])


def learned(preset="default", **classes):
    options = LearningOptions(preset=preset)
    counts = {label: learning.learn(None, [of_ids(ids)], options) for label, ids in classes.items()}
    return learning.load(counts, options)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("repeats", [4, 8, 16])
def test_one_demonstration_is_recognized_at_half_and_double_pace(preset, repeats):
    forth, back = [13, 10, 37, 64, 67], [67, 64, 37, 10, 13]
    recognizer = learned(preset, forth=np.repeat(forth, 8), back=np.repeat(back, 8))

    evidence = score_sequences(
        recognizer, [of_ids(np.repeat(ids, repeats)) for ids in (forth, back)]
    )

    assert evidence[:, FINISHED].argmax(1).tolist() == [0, 1]
    assert (evidence[:, FINISHED].max(1) > 0).all()  # likelier than the background


def test_an_unseen_symbol_zeroes_a_class_only_in_the_papers_preset():
    slipped = [of_ids([13, 13, 14, 10, 10])]
    default, paper = (learned(preset, only=[13, 13, 10, 10]) for preset in ("default", "paper"))

    assert np.isfinite(score_sequences(default, slipped)).all()
    assert (score_sequences(paper, slipped) == -np.inf).all()


def test_learning_one_by_one_equals_learning_at_once_and_stays_bounded():
    random = np.random.default_rng(2)
    sequences = [of_ids(random.integers(81, size=40)) for _ in range(8)]
    counts = None
    for sequence in sequences:
        counts = learning.learn(counts, [sequence], LearningOptions())

    at_once = learning.learn(None, sequences, LearningOptions())

    assert np.array_equal(counts["transitions"], at_once["transitions"])
    assert len(counts["transitions"]) <= learning.MAX_STATES + 1
    assert counts["emissions"].sum() == 8 * 40
