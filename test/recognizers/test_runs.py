import numpy as np
import pytest

from action_recognition.qtc.encoding import encode_trial
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.outline import learning, summaries
from action_recognition.recognizers.protocol import score_sequences
from action_recognition.recognizers.registry import OUTLINE, RECOGNIZERS
from action_recognition.recognizers.runs import Runs
from action_recognition.recordings.simulator.performances import simulate_trials, simulate_wandering
from support.sequences import of_trial
from support.streams import mapped


@pytest.fixture(scope="module")
def states(simulated_model):
    return encode_trial(simulate_wandering(seconds=40), simulated_model.manifest.settings).states


@pytest.mark.parametrize("name", [*RECOGNIZERS, OUTLINE])
def test_each_run_scores_what_followed_its_start(name, states, simulated_model):
    recognizer = simulated_model.recognizer(name)
    runs = Runs(recognizer, horizon=100)
    for state in states[:150]:
        evidence = runs.push(state)

    whole = Observations.of(states[:150])
    expected = score_sequences(
        recognizer, [whole.select(slice(start, None)) for start in runs.starts]
    )

    assert evidence == pytest.approx(expected, abs=1e-3)


def test_starts_stay_few_and_near_to_any_true_start(states, simulated_model):
    runs = Runs(simulated_model.recognizer("hmm"), horizon=200)
    for state in states:
        runs.push(state)
        assert len(runs.starts) <= 26

    now = states[-1].step.index
    for age in range(10, 170):
        assert min(abs(now - age - start) for start in runs.starts) <= age / 7


def test_a_missed_step_ends_the_runs_that_span_it(states, simulated_model):
    runs = Runs(simulated_model.recognizer("hmm"), horizon=200)
    for state in states[:20] + states[21:28]:
        runs.push(state)

    assert min(runs.starts) == 21


def test_a_class_keeps_a_bounded_number_of_outlines_and_its_odd_one(simulated_model):
    trials = simulate_trials(performers=[0], repetitions=1)
    usual, odd = (of_trial(trial, simulated_model) for trial in trials[:2])

    kept = learning.learn(None, [odd] + [usual] * 80, LearningOptions())["outlines"]

    assert len(kept) == learning.MAX_KEPT
    whole = summaries.outlines(summaries.running_summaries(odd)[-1:])
    assert np.allclose(kept[0, -1], whole[0], atol=1e-5)


def test_mirroring_an_outline_equals_mirroring_the_motion(simulated_model):
    for trial in simulate_trials(performers=[0], repetitions=1):
        seen, flipped = (
            of_trial(x, simulated_model) for x in (trial, mapped(trial, lambda p: p * [1, -1, 1]))
        )
        ours, theirs = (summaries.outlines(summaries.running_summaries(x)) for x in (seen, flipped))

        assert summaries.mirrored(ours) == pytest.approx(theirs, abs=1e-6)
