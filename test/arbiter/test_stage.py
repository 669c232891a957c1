import numpy as np
import pytest

from action_recognition.arbiter.hypotheses import Hypothesis
from action_recognition.arbiter.outputs import ActionEvent, FusedHypothesis
from action_recognition.pipeline.arbiter_stage import ArbiterStage
from action_recognition.pipeline.streams import Pipeline, final_events
from action_recognition.qtc.states import QtcState
from action_recognition.recordings.simulator.performances import simulate_stream
from support.streams import labels_of

ACTIONS = ["circles_around", "jumps_over", "pushes"]


@pytest.fixture(scope="module")
def outputs(simulated_model):
    stream, _ = simulate_stream(performer=12, actions=ACTIONS, rest=2)
    return list(Pipeline(simulated_model).run(stream.fixes()))


def only(outputs, *kinds):
    return [output for output in outputs if isinstance(output, kinds)]


def arbitrate(model, inputs):
    stage, results = ArbiterStage(lambda _: model), []
    for each in inputs:
        results += (
            stage.push_state(each) if isinstance(each, QtcState) else stage.push_hypothesis(each)
        )
    return results + stage.give_up_on(stage.awaited), stage


def test_every_step_has_a_fused_hypothesis(outputs):
    steps = [state.step for state in only(outputs, QtcState) if not state.ending]

    assert [fused.step for fused in only(outputs, FusedHypothesis)] == steps


def test_an_action_is_announced_once_early_and_once_at_its_end(outputs):
    events = only(outputs, ActionEvent)
    early, final = [event for event in events if event.label == "pushes"]

    assert labels_of(final_events(events)) == ACTIONS
    assert (early.final, final.final) == (False, True)
    assert (early.episode, early.number) == (final.episode, final.number)
    assert early.decided < (final.start + final.end) / 2
    assert not any(event.missing or event.lost_steps or event.interrupted for event in events)


def test_the_order_of_arrival_between_topics_does_not_matter(outputs, simulated_model):
    random = np.random.default_rng(0)
    topics = [only(outputs, QtcState)]
    topics += [
        [x for x in only(outputs, Hypothesis) if x.recognizer == name]
        for name in ("hmm", "lstm", "sa_pomdp")
    ]
    turns = random.permutation(np.repeat(range(4), list(map(len, topics))))
    queues = list(map(iter, topics))

    results, _ = arbitrate(simulated_model, [next(queues[turn]) for turn in turns])

    assert results == only(outputs, FusedHypothesis, ActionEvent)


def test_it_carries_on_without_a_dead_recognizer_and_says_so(outputs, simulated_model):
    inputs = [
        x for x in only(outputs, QtcState, Hypothesis) if getattr(x, "recognizer", "") != "lstm"
    ]

    results, stage = arbitrate(simulated_model, inputs)

    assert [(x.label, x.missing) for x in final_events(results)] == [
        (x, ("lstm",)) for x in ACTIONS
    ]
    assert stage.late == {"lstm"}


def test_a_lost_hypothesis_holds_nothing_up(outputs, simulated_model):
    inputs = only(outputs, QtcState, Hypothesis)
    del inputs[41]

    results, stage = arbitrate(simulated_model, inputs)

    assert labels_of(final_events(results)) == ACTIONS
    assert (stage.missed.total(), stage.late) == (1, set())


def test_an_event_counts_the_steps_that_were_lost(outputs, simulated_model):
    inputs = [x for x in only(outputs, QtcState, Hypothesis) if x.step[2:4] != (1, 1)]

    results, _ = arbitrate(simulated_model, inputs)

    assert [event.lost_steps for event in final_events(results)] == [1, 0, 0]


def test_an_episode_whose_end_mark_was_lost_ends_as_interrupted(outputs, simulated_model):
    inputs = [x for x in only(outputs, QtcState, Hypothesis) if not getattr(x, "ending", 0)]

    results, _ = arbitrate(simulated_model, inputs)

    assert [(x.label, x.interrupted) for x in final_events(results)] == [
        (x, True) for x in ACTIONS[:2]
    ]
