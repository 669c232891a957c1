import unittest
from pathlib import Path

import launch_testing
import pytest
from launch import LaunchDescription
from launch_testing.actions import ReadyToTest

from action_recognition import testing
from support.launching import has_public_names, small_recording


@pytest.mark.launch_test
def generate_test_description():
    folder = small_recording()
    parameters = Path(folder.name, "parameters.yaml")
    parameters.write_text(
        "/**/qtc_node: {ros__parameters: {trajector: /overridden, landmark: cup}}"
    )
    nodes = testing.include_recognition(
        model=Path(folder.name, "model"),
        trajector="hand",
        params_file=parameters,
        namespace="lab/desk",
        use_sim_time=True,
    )
    return LaunchDescription([nodes, ReadyToTest()]), {"folder": folder}


class TestRunning(unittest.TestCase):
    def test_the_public_names_appear(self):
        assert has_public_names("lab/desk")

    def test_arguments_and_parameters_reach_the_nodes(self, folder):
        stream = Path(folder.name, "stream.csv")

        events = testing.replay(stream, namespace="lab/desk", trajector="hand", landmark="cup")

        assert [event.label for event in events] == ["circles_around"]


@launch_testing.post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_all_six_exit_cleanly(self, proc_info):
        assert [each.returncode for each in proc_info] == [0] * 6
