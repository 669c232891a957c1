import subprocess
import sys
from pathlib import Path

import pytest

from action_recognition import api
from action_recognition.recordings.tables.trial_tables import write_trials

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_notebook_example_runs():
    said = subprocess.check_output(
        [sys.executable, EXAMPLES / "notebook.py"], text=True
    ).splitlines()

    assert said[0].startswith("The circle is most like circles_around")
    assert [line.split()[0] for line in said[1:]] == ["jumps_over", "pushes"]


def test_files_serve_as_well_as_arrays(tmp_path):
    trials = api.simulate_trials(performers=[0], repetitions=1)[-1:]
    write_trials(tmp_path / "trials.csv", trials)

    api.train(api.read_trials(f"{tmp_path}/trials.csv"), save_as=tmp_path / "model")

    model = api.load_model(f"{tmp_path}/model")
    assert [event.label for event in api.recognize(model, tmp_path / "trials.csv")] == ["pushes"]
    with pytest.raises(api.InputError, match="already exists"):
        api.train(trials, save_as=tmp_path / "model")


def test_positions_of_the_wrong_shape_are_refused():
    with pytest.raises(api.InputError, match=r"shape \(2, 5\)"):
        api.make_trial(range(5), [range(5), range(5)], [0, 0])


def test_positions_that_are_no_numbers_are_refused_and_a_label_may_be_a_number():
    with pytest.raises(api.InputError, match="arrays of numbers"):
        api.make_trial([0], [["a", "b"]], [0, 0])

    assert api.make_trial([0], [1, 1], [0, 0], label=3).label == "3"
