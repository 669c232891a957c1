"""Observations, for tests of the recognizers."""

from action_recognition.qtc.encoding import encode_trial


def of_trial(trial, model):
    return encode_trial(trial, model.manifest.settings).seen
