"""A node that cannot keep up drops the oldest messages, and says so."""

import signal

from action_recognition import msg
from action_recognition.nodes.base import STEPS
from action_recognition.nodes.conversions import fill_state
from action_recognition.qtc.encoding import encode_trial
from action_recognition.recordings.simulator.performances import simulate_trials

FLOOD = 6 * STEPS.depth


def test_a_stalled_node_skips_to_the_present_and_counts_the_loss(
    system, simulated_model, simulated_model_file
):
    manifest = simulated_model.manifest
    state = encode_trial(
        simulate_trials(performers=[0], repetitions=1)[0], manifest.settings
    ).states[0]
    heard = system.listen(msg.Hypothesis, "hypotheses/hmm")
    publisher = system.node.create_publisher(msg.QtcState, "qtc", STEPS)

    def publish(index):
        step = state.step._replace(index=index, revision=manifest.revision)
        publisher.publish(fill_state(msg.QtcState(), state._replace(step=step)))

    def is_answered():
        publish(0)
        system.session.idle(0.2)
        return heard

    system.start("hmm", model=simulated_model_file)
    system.wait_for(is_answered)
    system.processes["hmm"].send_signal(signal.SIGSTOP)
    for index in range(1, FLOOD + 1):
        publish(index)
    system.processes["hmm"].send_signal(signal.SIGCONT)
    system.wait_for(lambda: heard[-1].step == FLOOD)

    answered = sum(each.step > 0 for each in heard)
    assert answered < FLOOD / 2
    system.wait_for(lambda: system.diagnosis("hmm")[1].get("qtc lost") == str(FLOOD - answered))
