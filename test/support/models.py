"""Fixtures: small models that many tests share. None may be changed; copy the file to teach it."""

import pytest

from action_recognition.learning.training import train_model
from action_recognition.model.choices import Choices
from action_recognition.model.store import Stored, create_model
from action_recognition.recordings.simulator.performances import simulate_trials
from action_recognition.recordings.tables.trial_tables import read_trials


def numbered(trials):
    return dict(enumerate(trials, start=1))


def quick_model(trials, **choices):
    """With no LSTM."""
    return train_model(numbered(trials), Choices(**choices), long_term=False).model


def _trained(trials, folder, **choices):
    demonstrations = numbered(trials)
    model = train_model(demonstrations, Choices(**choices)).model
    create_model(folder / "trained.model", Stored(model, demonstrations))
    return model, folder / "trained.model"


@pytest.fixture(scope="session")
def _simulated(tmp_path_factory):
    trials = simulate_trials(performers=range(12), repetitions=2)
    return _trained(trials, tmp_path_factory.mktemp("simulated"), epochs=30)


@pytest.fixture(scope="session")
def simulated_model(_simulated):
    """Trained on simulated performers 0 to 11."""
    return _simulated[0]


@pytest.fixture(scope="session")
def simulated_model_file(_simulated):
    return _simulated[1]


@pytest.fixture(scope="session")
def _lincoln(shared_data, tmp_path_factory):
    trials = read_trials(shared_data / "lincoln" / "train.csv.gz")
    return _trained(trials, tmp_path_factory.mktemp("lincoln"))


@pytest.fixture(scope="session")
def lincoln_model(_lincoln):
    """Trained on lincoln/train with the default settings."""
    return _lincoln[0]


@pytest.fixture(scope="session")
def lincoln_model_file(_lincoln):
    return _lincoln[1]


@pytest.fixture(scope="session")
def lincoln_test(shared_data):
    return read_trials(shared_data / "lincoln" / "test.csv.gz")
