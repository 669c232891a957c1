"""The default settings on real recordings. The figures themselves are in docs/figures.md."""

import numpy as np
import pytest

from action_recognition.evaluation.events import match_events
from action_recognition.evaluation.metrics import macro_f1
from action_recognition.pipeline.cut_trials import classify_trials
from action_recognition.recordings.tables.trial_tables import read_trials
from support.commands import run_json
from support.models import quick_model
from support.streams import first_share, join_with_rests, join_with_walks, recognize


@pytest.fixture(scope="module")
def lincoln_train(shared_data):
    return read_trials(shared_data / "lincoln" / "train.csv.gz")


def labels(trials):
    return [trial.label for trial in trials]


def unknown_share(model, trials):
    return np.mean([result.verdict.label == "unknown" for result in classify_trials(model, trials)])


def test_new_people_are_classified(shared_data, lincoln_model_file, lincoln_test):
    rows = run_json(
        "classify", shared_data / "lincoln" / "test.csv.gz", "--model", lincoln_model_file
    )

    assert [row["trial"] for row in rows] == [trial.name for trial in lincoln_test]
    assert macro_f1(labels(lincoln_test), [row["label"] for row in rows]) >= 0.95
    for name in ("hmm", "lstm", "sa_pomdp"):
        assert macro_f1(labels(lincoln_test), [row["recognizers"][name] for row in rows]) >= 0.9


def test_the_first_30_percent_name_the_action(lincoln_model, lincoln_test):
    results = classify_trials(lincoln_model, [first_share(trial, 0.3) for trial in lincoln_test])

    assert macro_f1(labels(lincoln_test), [result.verdict.best for result in results]) >= 0.95


def test_other_encounters_are_unknown(shared_data, lincoln_model, lincoln_test):
    assert (
        unknown_share(lincoln_model, read_trials(shared_data / "lincoln" / "other.csv.gz")) >= 0.9
    )
    assert unknown_share(lincoln_model, lincoln_test) <= 0.05


def test_a_class_left_out_of_training_is_unknown(lincoln_train):
    left_out = [trial for trial in lincoln_train if trial.label == "path_crossing_left"]
    model = quick_model([trial for trial in lincoln_train if trial not in left_out])

    assert unknown_share(model, left_out) >= 0.8


def test_one_example_a_class_is_enough(lincoln_train):
    examples = list({trial.label: trial for trial in lincoln_train}.values())
    others = [trial for trial in lincoln_train if trial not in examples]

    results = classify_trials(quick_model(examples), others)

    assert macro_f1(labels(others), [result.verdict.best for result in results]) >= 0.98


@pytest.mark.parametrize(("join", "least"), [(join_with_rests, 0.9), (join_with_walks, 0.85)])
def test_actions_are_found_in_a_stream(join, least, lincoln_model, lincoln_test):
    stream, spans = join(lincoln_test)

    assert match_events(recognize(lincoln_model, stream), spans).f1 >= least
