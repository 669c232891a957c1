import numpy as np
import pytest

from action_recognition.arbiter.fusion import fit_weights, fuse, scores


def test_a_recognizer_does_not_vote_against_a_label_it_has_not_learned():
    votes = np.log([[0.2, 0.2, 0.6], [1, 1 / 3, np.nan]])

    fused = fuse(votes, np.ones(2))

    assert np.exp(fused) == pytest.approx([0.3, 0.1, 0.6])


def test_a_recognizer_that_rejects_everything_favours_nothing():
    assert scores(np.full(3, -np.inf), 10).tolist() == [0, 0, 0]


def test_weight_goes_to_whoever_is_right_and_calibrates_the_result():
    random = np.random.default_rng(0)
    truth = random.integers(4, size=3000)
    # For a signal of 1 in unit noise, the log posterior is the vote itself.
    informed = np.eye(4)[truth] + random.normal(size=(3000, 4))

    weights = fit_weights({"hmm": random.normal(size=(3000, 4)), "lstm": informed}, truth)

    assert weights["hmm"] < 0.05
    assert weights["lstm"] == pytest.approx(1, abs=0.1)
