"""Fixtures: small models that many tests share. None may be changed; copy the file to teach it."""

import pytest

from action_recognition.learning.training import train_model
from action_recognition.model.choices import Choices
from action_recognition.model.store import create_model
from action_recognition.recordings.simulator.performances import simulate_trials
from action_recognition.recordings.tables.trial_tables import read_trials


def quick_stored(trials, **choices):
    """With no LSTM."""
    return train_model(trials, Choices(**choices), long_term=False).stored


def quick_model(trials, **choices):
    return quick_stored(trials, **choices).model


def _trained(trials, folder, **choices):
    trained = train_model(trials, Choices(**choices))
    create_model(folder / "trained.model", trained.stored)
    return trained.model, folder / "trained.model"


@pytest.fixture(scope="session")
def _simulated(tmp_path_factory):
    trials = simulate_trials(performers=range(12), repetitions=2)
    return _trained(trials, tmp_path_factory.mktemp("simulated"))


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
