"""A node of the baseline graph: the same topics and messages, and no work."""

import contextlib
import sys
from array import array
from collections import Counter

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_sensor_data

from action_recognition.msg import Hypothesis, QtcState

RECOGNIZERS = ("hmm", "lstm", "sa_pomdp")
LABELS = ["circles_around", "jumps_over", "jumps_upon", "pushes"]
STARTS = 20


def sender(node, topic, message):
    publisher = node.create_publisher(type(message), topic, 500)

    def send(received):
        message.header.stamp = received.header.stamp
        publisher.publish(message)

    return send


def wire(node, role):
    if role == "qtc":
        send = sender(node, "qtc", QtcState(state="-,0,+,0", revision="0" * 16))
        node.create_subscription(PoseStamped, "landmark", lambda _: None, qos_profile_sensor_data)
        node.create_subscription(PoseStamped, "trajector", send, qos_profile_sensor_data)
    elif role in RECOGNIZERS:
        message = Hypothesis(labels=LABELS, probabilities=[0.25] * 4, starts=range(STARTS))
        message.evidence = array("d", [0.0] * STARTS * 2 * len(LABELS))
        node.create_subscription(QtcState, "qtc", sender(node, f"hypotheses/{role}", message), 500)
    elif role != "bare":
        node.create_subscription(QtcState, "qtc", lambda _: None, 500)
    if role == "arbiter":
        send = sender(node, "hypothesis", Hypothesis(labels=LABELS, probabilities=[0.25] * 4))
        heard = Counter()

        def collect(message):
            key = message.header.stamp.sec, message.header.stamp.nanosec
            heard[key] += 1
            if heard[key] == len(RECOGNIZERS):
                send(message)

        for name in RECOGNIZERS:
            node.create_subscription(Hypothesis, f"hypotheses/{name}", collect, 500)


if __name__ == "__main__":
    rclpy.init()
    relay = rclpy.create_node(f"{sys.argv[1]}_node", namespace=sys.argv[2])
    wire(relay, sys.argv[1])
    with contextlib.suppress(KeyboardInterrupt):
        if "direct" in sys.argv:
            from action_recognition.nodes.executor import DirectExecutor

            executor = DirectExecutor()
            executor.add_node(relay)
            executor.spin_until(lambda: False)
        else:
            rclpy.spin(relay)
