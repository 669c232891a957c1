import numpy as np
import pytest
from rosbags.typesys import Stores

from action_recognition.recordings.bags.fixed_layout import PositionShortcut
from action_recognition.scene.inputs import Inputs
from action_recognition.scene.messages import reader_of
from support.bags import NO_ROTATION, ROS2, Messages

POSE = "geometry_msgs/msg/PoseStamped"


def read_both_ways(messages, store=ROS2.store, little_endian=True):
    """The readings by the shortcut, those by rosbags, and how often the shortcut needed it."""
    kind, calls = messages[0].__msgtype__, []
    read = reader_of("trajector", kind, Inputs())

    def read_fully(data, received):
        calls.append(received)
        return read(store.deserialize_cdr(data, kind), received)

    shortcut = PositionShortcut(read_fully)
    recorded = [bytes(store.serialize_cdr(x, kind, little_endian=little_endian)) for x in messages]
    short = [shortcut(data, number) for number, data in enumerate(recorded)]
    needed = len(calls)
    return repr(short), repr([read_fully(data, n) for n, data in enumerate(recorded)]), needed


@pytest.mark.parametrize("frame", ["", "a", "map", "/odom", "7 chars", "8 chars.", "münchen"])
def test_only_the_first_of_like_messages_is_decoded(frame):
    messages = [ROS2.pose_stamped(10**18 + n, (n, -2.5, 1e-9), frame) for n in range(5)]

    short, full, needed = read_both_ways(messages)

    assert (short, needed) == (full, 1)


@pytest.mark.parametrize("little_endian", [True, False])
def test_any_mix_of_frames_and_lost_objects_reads_as_rosbags_has_it(little_endian):
    random = np.random.default_rng(0)
    positions = [(0, 0, 0), (np.nan, 0, 0), (1, 2, 3), (0, 0, -1), (4, 5, 6)]
    messages = [
        ROS2.pose_stamped(
            int(random.integers(-(10**18), 10**18)),
            positions[random.integers(5)],
            ["map", "map", "map", "mat", "base_link"][random.integers(5)],
            [NO_ROTATION, (0, 0, 0, 0)][random.integers(2)],
        )
        for _ in range(500)
    ]

    short, full, _ = read_both_ways(messages, little_endian=little_endian)

    assert short == full


def test_a_type_that_was_recorded_with_other_fields_is_decoded():
    other = Messages(Stores.EMPTY)
    other.store.register({k: v for k, v in ROS2.store.fielddefs.items() if k != POSE})
    other.define(POSE, "std_msgs/Header header\nfloat64 quality\ngeometry_msgs/Pose pose")
    messages = [
        other.make("geometry_msgs/PoseStamped", ROS2.header(n), 0.5, ROS2.pose((n, 2, 3)))
        for n in range(5)
    ]

    short, full, needed = read_both_ways(messages, other.store)

    assert (short, needed) == (full, 5)
