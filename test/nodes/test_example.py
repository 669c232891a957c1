import subprocess
import sys
from pathlib import Path

from std_msgs.msg import Bool

from action_recognition.msg import ActionEvent
from action_recognition.nodes.subscriptions import LATCHED
from action_recognition.recordings.simulator.performances import simulate_stream

EXAMPLE = Path(__file__).parents[2] / "examples" / "yielding_node.py"


def start_example(system):
    """A list that fills with what it says on `hold`."""
    names = ["-r", f"__ns:=/{system.namespace}", "-r", "action_recognition/actions:=actions"]
    command = [sys.executable, EXAMPLE, "--ros-args", *names, "-p", "labels:=[pushes]"]
    system.processes["example"] = subprocess.Popen(command)
    holds = []
    system.node.create_subscription(Bool, "hold", lambda x: holds.append(x.data), LATCHED)
    return holds


def test_the_example_node_holds_from_the_early_event_to_the_final_one(system, simulated_model_file):
    holds = start_example(system)
    system.start("qtc", "hmm", "lstm", "sa_pomdp", "arbiter", model=simulated_model_file)
    system.wait_for(lambda: system.node.count_subscribers(f"/{system.namespace}/actions") == 2)

    system.replay(simulate_stream(performer=12, actions=["pushes"], rest=1.5)[0])

    system.wait_for(lambda: len(holds) == len(system.events))
    assert holds == [True, False]


def test_the_example_node_follows_a_revised_early_event(system):
    holds = start_example(system)
    actions = system.node.create_publisher(ActionEvent, "actions", LATCHED)

    def is_heard():
        actions.publish(ActionEvent(episode=1, final=True))
        return system.session.wait_for(lambda: holds, 0.2)

    system.wait_for(is_heard)
    for label in ("pushes", "jumps_over", "pushes", "unknown", "pushes"):
        actions.publish(ActionEvent(episode=2, label=label))
    actions.publish(ActionEvent(episode=2, label="pushes", final=True))

    system.wait_for(lambda: True in holds and len(holds) - holds.index(True) == 6)
    assert holds[-6:] == [True, False] * 3
