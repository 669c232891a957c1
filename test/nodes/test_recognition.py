"""The nodes as separate processes, on real DDS."""

import signal

import pytest
from visualization_msgs.msg import Marker, MarkerArray

from action_recognition import msg
from action_recognition.evaluation.events import match_events
from action_recognition.recordings.simulator.performances import simulate_stream
from support.streams import join_with_rests, join_with_walks, labels_of, recognize

FIVE = ("qtc", "hmm", "lstm", "sa_pomdp", "arbiter")


def comparable(events):
    return [
        x._replace(episode=0, confidence=round(x.confidence, 4), trajector="", landmark="")
        for x in events
    ]


def test_five_nodes_give_the_same_actions_as_offline(
    system, lincoln_model, lincoln_model_file, lincoln_test
):
    system.start(*FIVE, model=lincoln_model_file)
    for join, trials in ((join_with_rests, lincoln_test), (join_with_walks, lincoln_test[::11])):
        stream, spans = join(trials)

        live = system.replay(stream)

        assert comparable(live) == comparable(recognize(lincoln_model, stream))
        assert match_events(live, spans).right
    assert system.stop() == [0] * 5


def test_every_topic_carries_every_step(system, simulated_model_file):
    topics = {"qtc": msg.QtcState, "hypothesis": msg.Hypothesis, "markers": MarkerArray}
    topics |= {f"hypotheses/{name}": msg.Hypothesis for name in ("hmm", "lstm", "sa_pomdp")}
    heard = {topic: system.listen(kind, topic) for topic, kind in topics.items()}
    system.start(model=simulated_model_file)

    [event] = system.replay(simulate_stream(performer=12, actions=["pushes"], rest=1.5)[0], speed=2)

    markers = heard.pop("markers")
    system.wait_for(lambda: heard["qtc"] and heard["qtc"][-1].ending)
    steps = [(state.episode, state.step) for state in heard.pop("qtc")[:-1]]
    system.wait_for(lambda: all(len(messages) == len(steps) for messages in heard.values()))
    for messages in heard.values():
        assert [(each.episode, each.step) for each in messages] == steps
        assert (messages[-1].label, messages[-1].start_step) == ("pushes", 0)
        assert sum(messages[-1].probabilities) == pytest.approx(1)
    assert [(x.final, x.label) for x in system.events] == [(False, "pushes"), (True, "pushes")]
    assert event.episode == steps[0][0]
    system.wait_for(lambda: markers and markers[-1].markers[-1].text.startswith("pushes"))
    assert [each.type for each in markers[-1].markers] == [Marker.LINE_STRIP] * 3 + [
        Marker.TEXT_VIEW_FACING
    ]
    system.wait_for(
        lambda: all("revision" in system.diagnosis(role)[1] for role in system.processes)
    )


def test_a_recognizer_killed_and_restarted_mid_stream_costs_no_action(system, simulated_model_file):
    actions = ["circles_around", "jumps_over"] * 3
    stream, _ = simulate_stream(performer=12, actions=actions, rest=1.5)
    system.start("trainer", model=simulated_model_file)
    system.start(*FIVE)

    def disturbing(cues, _title):
        for number, cue in enumerate(cues):
            if number == 400:
                system.stop("hmm", number=signal.SIGKILL)
            elif number == 1200:
                system.hold_replay_until(
                    lambda: "hmm is late or dead" in system.diagnosis("arbiter")[0]
                )
                system.start("hmm")
                system.hold_replay_until(system.is_connected)
            yield cue

    events = system.replay(stream, progress=disturbing)

    assert labels_of(events) == actions
    assert (events[0].missing, events[-1].missing) == (("hmm",), ())
