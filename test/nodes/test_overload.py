"""A node that cannot keep up drops the oldest messages, and says so."""

import signal

from action_recognition import msg
from action_recognition.nodes.base import STEPS
from action_recognition.nodes.conversions import fill_steps
from action_recognition.pipeline.streams import Pipeline
from action_recognition.recordings.simulator.performances import simulate_trials

FLOOD = 6 * STEPS.depth


def test_a_stalled_node_skips_to_the_present_and_counts_the_loss(
    system, simulated_model, simulated_model_file
):
    fixes = simulate_trials(performers=[0], repetitions=1)[0].fixes()
    steps, *_ = next(filter(None, map(Pipeline(simulated_model).push, fixes)))
    heard = system.listen(msg.Beliefs, "beliefs/hmm")
    publisher = system.node.create_publisher(msg.Steps, "steps", STEPS)

    def publish(serial):
        publisher.publish(fill_steps(msg.Steps(), steps._replace(serial=serial)))

    def is_answered():
        publish(0)
        system.session.idle(0.2)
        return heard

    system.start("hmm", model=simulated_model_file)
    system.wait_for(is_answered)
    system.processes["hmm"].send_signal(signal.SIGSTOP)
    for serial in range(1, FLOOD + 1):
        publish(serial)
    system.processes["hmm"].send_signal(signal.SIGCONT)
    system.wait_for(lambda: heard[-1].serial == FLOOD)

    answered = sum(each.serial > 0 for each in heard)
    assert answered < FLOOD / 2
    system.wait_for(lambda: system.diagnosis("hmm")[1].get("steps lost") == str(FLOOD - answered))
