import unittest

import launch_testing
import pytest
from launch import LaunchDescription
from launch_testing.actions import ReadyToTest

from action_recognition.recordings.simulator.performances import ACTIONS
from support.launching import has_public_names, include


@pytest.mark.launch_test
def generate_test_description():
    return LaunchDescription([include("demo", speed=0, keep_running=True), ReadyToTest()])


class TestRunning(unittest.TestCase):
    def test_every_action_is_printed(self, proc_info, proc_output):
        assert has_public_names("action_recognition")
        for action in ACTIONS:
            proc_output.assertWaitFor(f"{action} (", timeout=60, stream="stdout")
        proc_info.assertWaitForShutdown("replay", timeout=60)


@launch_testing.post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_every_process_exits_cleanly(self, proc_info):
        assert [each.returncode for each in proc_info] == [0] * 8
