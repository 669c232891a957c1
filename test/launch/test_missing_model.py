import launch.logging
from launch import LaunchDescription, LaunchService

from support.launching import include


def test_a_mistyped_model_stops_the_replay_before_one_is_created(tmp_path, caplog, monkeypatch):
    service = LaunchService()
    monkeypatch.setattr(launch.logging.get_logger("launch"), "propagate", True)
    replay = include("replay", model=tmp_path / "lab.modle", input=tmp_path / "stream.csv")
    service.include_launch_description(LaunchDescription([replay]))
    assert service.run() == 1
    assert "lab.modle does not exist" in caplog.text
    assert not list(tmp_path.iterdir())
