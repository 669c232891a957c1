import unittest
from pathlib import Path

import launch_testing
import pytest
from launch import LaunchDescription
from launch_testing.actions import ReadyToTest

from support.launching import has_public_names, include, small_recording


@pytest.mark.launch_test
def generate_test_description():
    folder = small_recording()
    files = {"model": Path(folder.name, "model"), "input": Path(folder.name, "stream.csv")}
    replay = include("replay", **files, speed=0, keep_running=True)
    return LaunchDescription([replay, ReadyToTest()]), {"folder": folder}


class TestRunning(unittest.TestCase):
    def test_the_action_is_printed(self, proc_info, proc_output):
        assert has_public_names("action_recognition")
        proc_output.assertWaitFor("circles_around (", timeout=60, stream="stdout")
        proc_info.assertWaitForShutdown("replay", timeout=60)


@launch_testing.post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_every_process_exits_cleanly(self, proc_info):
        assert [each.returncode for each in proc_info] == [0] * 7
