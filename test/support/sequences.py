"""Sequences of states, for tests of the recognizers."""

import numpy as np

from action_recognition.qtc.calculus import Measures
from action_recognition.qtc.encoding import encode_trial
from action_recognition.qtc.states import Observations


def of_ids(ids):
    ids = np.asarray(ids)
    measures, positions = np.zeros((len(ids), len(Measures._fields))), np.zeros((len(ids), 2, 3))
    return Observations(ids, np.append(ids[:1], ids[:-1]), measures, positions)


def of_trial(trial, model):
    return Observations.of(encode_trial(trial, model.manifest.settings).states)
