from dataclasses import replace

import numpy as np
import pytest

from action_recognition.base.progress import silent
from action_recognition.qtc.encoding import encode_trial
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.profile import learning
from action_recognition.recognizers.profile.channels import channels
from action_recognition.recognizers.protocol import FINISHED
from action_recognition.recordings.simulator.performances import ACTIONS, simulate_trials
from action_recognition.tracking.plane import Plane
from support.streams import mapped

OPTIONS = LearningOptions()
SIZES = np.array([1.0, 0.3])
TRIALS = simulate_trials(performers=range(4), repetitions=2)


def encoded(trial, plane="xy"):
    settings = replace(EncoderSettings(), plane=Plane.named(plane))
    return Observations.of(encode_trial(trial, settings).states)


SEQUENCES = list(map(encoded, TRIALS))
TARGETS = np.array([ACTIONS.index(trial.label) for trial in TRIALS])
FOLDS = np.unique([trial.subject for trial in TRIALS], return_inverse=True)[1]


def learned(targets=TARGETS):
    return learning.learn(SEQUENCES, targets, FOLDS, OPTIONS, silent)


@pytest.mark.parametrize(
    ("change", "plane", "mirrored"),
    [
        (lambda p: p @ [[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]] + [40, -7, 2], "xy", False),
        (lambda p: p[:, [2, 0, 1]], "yz", False),
        (lambda p: p * [1, -1, 1], "xy", True),
    ],
)
def test_channels_see_no_place_or_heading_and_can_be_mirrored(change, plane, mirrored):
    for trial, seen in zip(TRIALS[:8], SEQUENCES, strict=False):
        changed = channels(encoded(mapped(trial, change), plane), Plane.named(plane), SIZES)

        assert changed == pytest.approx(channels(seen, Plane(), SIZES, mirrored=mirrored), abs=1e-3)


def test_a_new_performer_is_recognized():
    trials = simulate_trials(performers=[9], repetitions=2)

    evidence = learning.ProfileReviewer(learned(), ACTIONS, OPTIONS).review(
        list(map(encoded, trials))
    )

    assert [ACTIONS[x] for x in evidence[:, FINISHED].argmax(1)] == [x.label for x in trials]


def test_a_fold_that_is_left_out_is_not_remembered():
    nonsense = np.random.default_rng(0).permutation(TARGETS)
    arrays, own = learned(nonsense), np.flatnonzero(FOLDS < 2)

    def accuracy(fold_of):
        reviewers = (learning.ProfileReviewer(arrays, ACTIONS, OPTIONS, fold_of(x)) for x in own)
        said = [
            x.review([SEQUENCES[row]])[0, FINISHED].argmax()
            for x, row in zip(reviewers, own, strict=True)
        ]
        return np.mean(said == nonsense[own])

    assert accuracy(lambda _: None) > 0.9
    assert accuracy(lambda row: FOLDS[row]) < 0.6


def test_a_forgotten_label_is_dropped_and_one_step_can_be_reviewed():
    reviewer = learning.ProfileReviewer(learned(), [None, *ACTIONS[1:]], OPTIONS)

    evidence = reviewer.review([SEQUENCES[0].select(slice(1))])

    assert evidence.shape == (1, 2, 3)
    assert np.isfinite(evidence[:, FINISHED]).all()


def test_every_class_keeps_its_share_of_a_bounded_number(monkeypatch):
    monkeypatch.setattr(learning, "MAX_KEPT", 8)

    counts = np.bincount(learned(np.minimum(TARGETS, 1))["targets"])

    assert set(counts.tolist()) <= {4, 8}  # twice as many with mirror images
