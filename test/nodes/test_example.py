import subprocess
import sys
from pathlib import Path

from std_msgs.msg import Bool

from action_recognition.nodes.subscriptions import LATCHED
from action_recognition.recordings.simulator.performances import simulate_stream

EXAMPLE = Path(__file__).parents[2] / "examples" / "yielding_node.py"


def test_the_example_node_holds_from_the_early_event_to_the_final_one(system, simulated_model_file):
    names = ["-r", f"__ns:=/{system.namespace}", "-r", "action_recognition/actions:=actions"]
    command = [sys.executable, EXAMPLE, "--ros-args", *names, "-p", "labels:=[pushes]"]
    system.processes["example"] = subprocess.Popen(command)
    system.start("qtc", "hmm", "lstm", "sa_pomdp", "arbiter", model=simulated_model_file)
    holds = []
    system.node.create_subscription(Bool, "hold", holds.append, LATCHED)
    system.wait_for(lambda: system.node.count_subscribers(f"/{system.namespace}/actions") == 2)

    system.replay(simulate_stream(performer=12, actions=["pushes"], rest=1.5)[0])

    system.wait_for(lambda: len(holds) >= 2)
    assert [hold.data for hold in holds] == [True, False]
