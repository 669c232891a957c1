import json

from action_recognition import msg, srv
from action_recognition.base.readings import SECOND
from action_recognition.learning.teaching import edits
from action_recognition.model.manifest import Manifest
from action_recognition.model.store import load_model
from action_recognition.nodes.conversions import set_time, stamp_of
from action_recognition.recordings.simulator.performances import simulate_trials
from support.commands import refusal, run
from support.streams import join_with_rests, labels_of, retimed

MODES = srv.Teach.Request
TAKES = simulate_trials(performers=[0], repetitions=2)


class Performer:
    """Replays one thing after another, on a clock that goes on."""

    def __init__(self, system):
        self.system, self.now = system, 0

    def replay(self, stream):
        stream = retimed(stream, shift=self.now)
        self.now = int(stream.trajector.stamps[-1]) + 5 * SECOND
        return self.system.replay(stream)

    def perform(self, *labels, take=0):
        trials = [[trial for trial in TAKES if trial.label == label][take] for label in labels]
        return self.replay(join_with_rests(trials)[0])


def test_teach_two_forget_one_and_restart(system):
    performer = Performer(system)
    system.start()
    [seen] = performer.perform("circles_around")
    assert (seen.label, system.known()) == ("unknown", {})

    taught = system.teach("tourne autour / é")
    assert taught.success
    assert (stamp_of(taught.start), stamp_of(taught.end)) == (seen.start, seen.end)
    live = ("--live", "--namespace", system.namespace)
    run("teach", *live, "--start", "--label", "pushes")
    performer.perform("pushes")
    run("teach", *live, "--stop")
    again = performer.perform("pushes", "circles_around", "jumps_upon", take=1)
    assert labels_of(again) == ["pushes", "tourne autour / é", "unknown"]

    assert "no label 'push'" in refusal("forget", "push", *live)
    assert system.call(srv.Forget, "forget", label="pushes").success
    assert system.stop() == [0] * 6
    system.start()
    assert labels_of(performer.perform("pushes", "circles_around", take=1)) == [
        "unknown",
        "tourne autour / é",
    ]
    info = json.loads(run("info", *live, "--json").stdout)
    assert info["labels"] == {"tourne autour / é": 1}
    assert info == json.loads(run("info", info["model"], "--json").stdout) | {
        "model": info["model"]
    }


def test_the_next_episode_a_range_and_what_cannot_be_taught(system, tmp_path):
    performer = Performer(system)
    system.start("trainer", model=tmp_path / "taught.model")
    system.start("qtc", "hmm", "lstm", "sa_pomdp", "arbiter")
    assert "No motion" in system.teach("early").message
    assert "Start first" in system.teach("early", mode=MODES.STOP).message
    assert "in time" in system.teach("late", mode=MODES.NEXT, timeout=0.1).message

    client = system.node.create_client(srv.Teach, "teach")
    system.wait_for(client.service_is_ready)
    cancelled = client.call_async(srv.Teach.Request(label="never", mode=MODES.NEXT))
    client.call_async(srv.Teach.Request(mode=MODES.CANCEL))
    system.wait_for(cancelled.done)
    assert not cancelled.result().success
    waiting = client.call_async(srv.Teach.Request(label="pushes", mode=MODES.NEXT))
    _, circle = performer.perform("pushes", "circles_around")
    system.wait_for(waiting.done)
    request = srv.Teach.Request()
    set_time(request.start, circle.start - SECOND)
    set_time(request.end, circle.end + SECOND)
    ranged = system.teach("circles", mode=MODES.RANGE, start=request.start, end=request.end)

    assert (waiting.result().demonstration, ranged.demonstration) == (1, 2)
    assert load_model(tmp_path / "taught.model").manifest.counts == {"circles": 1, "pushes": 1}
    assert system.call(srv.Relabel, "relabel", demonstration=1, label="shoves").success
    drawn = system.call(srv.ListDemonstrations, "list_demonstrations").demonstrations
    assert [(each.label, len(each.trajector)) for each in drawn] == [
        ("circles", 40),
        ("shoves", 40),
    ]
    assert labels_of(performer.perform("pushes", "circles_around", take=1)) == ["shoves", "circles"]
    assert system.call(srv.Forget, "forget", last=True).success
    assert system.known() == {"circles": 1}


def test_the_lstm_is_swapped_in_with_no_step_dropped(system, tmp_path):
    path = tmp_path / "taught.model"
    trials = simulate_trials(performers=[0], repetitions=6)
    trials = [trial for trial in trials if trial.label in ("circles_around", "jumps_over")]
    edits.teach(path, trials[::3], Manifest())
    states, fused = system.listen(msg.QtcState, "qtc"), system.listen(msg.Hypothesis, "hypothesis")
    long_term = system.listen(msg.Hypothesis, "hypotheses/lstm")
    system.start(model=path)
    stream, _ = join_with_rests(trials[::3], rest=1.5)

    def waiting_in_mid_action(cues, _title):
        for number, cue in enumerate(cues):
            if number == 150:
                edits.teach(path, [x for x in trials if x not in trials[::3]], Manifest())
                system.hold_replay_until(
                    lambda: system.diagnosis("lstm")[1].get("trained") == "True"
                )
            yield cue

    events = system.replay(stream, progress=waiting_in_mid_action)

    assert labels_of(events) == labels_of(trials[::3])
    assert not any(event.missing or event.lost_steps for event in events)
    assert events[0].revision != events[-1].revision == load_model(path).manifest.revision
    system.wait_for(lambda: sum(bool(state.ending) for state in states) == 4)
    steps = [(state.episode, state.step) for state in states if not state.ending]
    system.wait_for(lambda: len(fused) == len(long_term) == len(steps))
    assert [(each.episode, each.step) for each in fused] == steps
    assert (bool(long_term[0].labels), bool(long_term[-1].labels)) == (False, True)
