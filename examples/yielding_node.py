"""A node that holds its robot back as soon as a person begins to cross its path.

python3 yielding_node.py --ros-args -p "labels:=[path_crossing_left, path_crossing_right]"
"""

import contextlib

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool

from action_recognition.msg import ActionEvent


class YieldingNode(Node):
    def __init__(self) -> None:
        super().__init__("yielding_node")
        self._labels = self.declare_parameter("labels", ["path_crossing_left"]).value
        self._under_way: set[tuple[int, int]] = set()
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._hold = self.create_publisher(Bool, "hold", latched)
        self.create_subscription(ActionEvent, "action_recognition/actions", self._on_action, 100)

    def _on_action(self, event: ActionEvent) -> None:
        # Revisions and the final event keep the episode and number, whatever their label.
        action = event.episode, event.number
        if not event.final and event.label in self._labels:
            self._under_way.add(action)
        else:
            self._under_way.discard(action)
        self._hold.publish(Bool(data=bool(self._under_way)))


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(YieldingNode())
