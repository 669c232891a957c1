"""QTC_C with hmmlearn, and three of aeon's classifiers, on the splits that accuracy.py uses."""

import logging
import warnings

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier
from aeon.classification.interval_based import QUANTClassifier
from common import DRAWS, REAL, few_against_the_rest, labels, show, splits
from hmmlearn.hmm import CategoricalHMM
from sklearn.metrics import f1_score

RATE = 10
STEPS = 100


def measures(trial, axes):
    """(steps, 5) at 10 Hz: the distance, and the four speeds behind QTC_C."""
    seconds = (trial.trajector.stamps - trial.trajector.stamps[0]) / 1e9
    grid = np.arange(max(3, int(seconds[-1] * RATE) + 1)) / RATE
    k, m = (
        np.interp(grid, seconds, track.positions[:, axes[0]] + 1j * track.positions[:, axes[1]])
        for track in (trial.trajector, trial.landmark)
    )
    turn = np.exp(-1j * np.angle(m - k))[:-1]
    own, other = -np.diff(k) * turn, np.diff(m) * turn
    return np.column_stack([np.abs(m - k)[:-1], own.real, other.real, own.imag, other.imag])


def hmmlearn(training, truth, test):
    band = 0.1 * np.quantile(np.abs(np.concatenate(training)[:, 1:]).max(1), 0.75)

    def ids(steps):
        signs = np.sign(steps[:, 1:]) * (np.abs(steps[:, 1:]) > band)
        return ((signs + 1) @ [27, 9, 3, 1]).astype(int)[:, None]

    models = {}
    priors = dict.fromkeys(("startprob_prior", "transmat_prior", "emissionprob_prior"), 1.02)
    for label in sorted(set(truth)):
        own = [ids(steps) for steps, each in zip(training, truth, strict=True) if each == label]
        model = CategoricalHMM(8, n_features=81, n_iter=30, random_state=0, **priors)
        models[label] = model.fit(np.concatenate(own), list(map(len, own)))
    return [max(models, key=lambda label: models[label].score(ids(steps))) for steps in test]


def stretched(trials):
    """(trials, channels, STEPS)"""
    moments = [np.linspace(0, len(steps) - 1, STEPS) for steps in trials]
    pairs = zip(trials, moments, strict=True)
    return np.array([[np.interp(at, range(len(x)), x) for x in steps.T] for steps, at in pairs])


def fitted(classifier, channels, training, truth, test):
    inputs = [stretched(list(map(channels, part))) for part in (training, test)]
    return classifier(random_state=0).fit(inputs[0], np.array(truth)).predict(inputs[1])


def minirocket(training, truth, test):
    joined = np.concatenate(training)
    centre, spread = joined.mean(0), joined.std(0) + 1e-9
    return fitted(MiniRocketClassifier, lambda x: (x - centre) / spread, training, truth, test)


def on_squashed_speeds(classifier):
    """The log distance, and arcsinh of the four speeds, their two sums and each object's own."""

    def peer(training, truth, test):
        joined = np.concatenate(training)
        size, pace = np.median(joined[:, 0]), np.quantile(np.abs(joined[:, 1:]).max(1), 0.75)

        def channels(steps):
            away, right = steps[:, 1:3], steps[:, 3:]
            speeds = np.c_[away, right, away.sum(1), right.sum(1), np.hypot(away, right)]
            return np.c_[np.log(steps[:, 0] / size + 0.05), np.arcsinh(3 * speeds / pace)]

        return fitted(classifier, channels, training, truth, test)

    return peer


PEERS = {
    "hmmlearn": hmmlearn,
    "MiniRocket": minirocket,
    "MultiRocket-Hydra": on_squashed_speeds(MultiRocketHydraClassifier),
    "QUANT": on_squashed_speeds(QUANTClassifier),
}


def mean_f1(peer, name, parts):
    axes = (0, 2) if name == "ECAT" else (0, 1)
    scores = []
    for training, test in parts:
        inputs = [[measures(trial, axes) for trial in part] for part in (training, test)]
        truth, predicted = labels(test), peer(inputs[0], labels(training), inputs[1])
        scores.append(f1_score(truth, predicted, labels=sorted(set(truth)), average="macro"))
    return float(np.mean(scores))


def whole():
    rows = (
        [name, *(mean_f1(peer, name, splits(name)) for peer in PEERS.values())] for name in REAL
    )
    show("The peers' macro-F1", ["", *PEERS], rows)


def one_example():
    def row(name):
        parts = [few_against_the_rest(name, 1, draw) for draw in range(DRAWS)]
        return [name, *(mean_f1(peer, name, parts) for peer in (hmmlearn, minirocket))]

    names = [name for name in REAL if name != "Charades all"]
    show("From one example a class", ["", "hmmlearn", "MiniRocket"], map(row, names))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Data seen by")  # a still landmark's speeds are constant
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    whole()
    one_example()
