"""Trains and scores with the default settings; only the plane differs between data sets."""

import logging

from common import PLANES, labels

from action_recognition.evaluation.metrics import macro_f1
from action_recognition.learning.training import train_model
from action_recognition.model.choices import Choices
from action_recognition.pipeline.cut_trials import classify_trials
from action_recognition.recognizers.registry import MEMBERS

FUSION = "fusion"
VOTERS = (FUSION, *MEMBERS)

logging.getLogger("action_recognition").setLevel(logging.ERROR)


def choices(name, **others):
    return Choices(plane=PLANES.get(name, "xy"), **others)


def train(name, trials, *, long_term=True, **others):
    return train_model(trials, choices(name, **others), long_term=long_term).model


def votes(results):
    """Each voter's likeliest label for each trial."""
    every = [result.votes | {FUSION: result.verdict.best} for result in results]
    return {name: [each[name] for each in every] for name in VOTERS if name in every[0]}


def f1_of_voters(model, trials):
    named = votes(classify_trials(model, trials))
    return {name: macro_f1(labels(trials), predicted) for name, predicted in named.items()}
