"""`recognize` on long bags, beside rosbags only reading them. Run it alone on the machine."""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from common import show

from action_recognition.base.readings import SECOND
from action_recognition.recordings.simulator.performances import ACTIONS, simulate_stream
from support.bags import ROS2, write_bag
from support.commands import COMMAND, run
from support.streams import EPOCH, resampled

READ_ONLY = """
import sys, pathlib
from rosbags.highlevel import AnyReader
with AnyReader([pathlib.Path(sys.argv[1])]) as reader:
    for connection, _, data in reader.messages():
        reader.deserialize(data, connection.msgtype)
"""
# A child's peak memory counts its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def write(path, minutes):
    """Two 120 Hz topics of simulated actions, with 2 s of rest between them."""
    stream, _ = simulate_stream(performer=12, actions=ACTIONS * 4 * minutes, rest=2)
    stream = replace(
        stream, trajector=resampled(stream.trajector, 120), landmark=resampled(stream.landmark, 120)
    )
    fixes = takewhile(lambda fix: fix.stamp < minutes * 60 * SECOND, stream.fixes())
    return write_bag(
        path,
        (
            (f"/{x.source}", EPOCH + x.stamp, ROS2.pose_stamped(EPOCH + x.stamp, x.position))
            for x in fixes
        ),
    )


def cost(*command):
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    memory = subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, command)])
    return time.perf_counter() - start, float(memory)


def rows(folder):
    run("demo", "--prepare", folder)
    topics = ("--trajector", "/trajector", "--landmark", "/landmark")
    for minutes in (6, 60):
        bag = write(folder / str(minutes), minutes)
        baseline, _ = cost(sys.executable, "-c", READ_ONLY, bag)
        ours, memory = cost(*COMMAND, "recognize", bag, "--model", folder / "demo.model", *topics)
        yield [minutes, ours, baseline, ours / baseline, memory]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        show(
            "Bags",
            ["minutes", "ours (s)", "rosbags (s)", "ratio", "peak memory (MB)"],
            rows(Path(name)),
        )
