"""QTC_C with hmmlearn, and MiniRocket, on the splits that accuracy.py uses."""

import logging
import warnings

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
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


def minirocket(training, truth, test):
    joined = np.concatenate(training)

    def stretched(trials):
        scaled = [(steps - joined.mean(0)) / (joined.std(0) + 1e-9) for steps in trials]
        moments = [np.linspace(0, len(steps) - 1, STEPS) for steps in scaled]
        pairs = zip(scaled, moments, strict=True)
        return np.array([[np.interp(at, range(len(x)), x) for x in steps.T] for steps, at in pairs])

    classifier = MiniRocketClassifier(random_state=0).fit(stretched(training), np.array(truth))
    return classifier.predict(stretched(test))


def mean_f1(peer, name, parts):
    axes = (0, 2) if name == "ECAT" else (0, 1)
    scores = []
    for training, test in parts:
        inputs = [[measures(trial, axes) for trial in part] for part in (training, test)]
        truth, predicted = labels(test), peer(inputs[0], labels(training), inputs[1])
        scores.append(f1_score(truth, predicted, labels=sorted(set(truth)), average="macro"))
    return float(np.mean(scores))


def row(name):
    protocols = [splits(name)]
    if name != "Charades all":
        protocols.append([few_against_the_rest(name, 1, draw) for draw in range(DRAWS)])
    return [
        name,
        *(mean_f1(peer, name, parts) for parts in protocols for peer in (hmmlearn, minirocket)),
    ]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Data seen by")  # a still landmark's speeds are constant
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    header = ["", "hmmlearn", "MiniRocket", "hmmlearn, one example", "MiniRocket, one example"]
    show("The peers' macro-F1", header, map(row, REAL))
