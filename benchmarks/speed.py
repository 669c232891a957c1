"""Steps, training and teaching, each beside its baseline. Run it alone on the machine."""

import logging
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from common import SIMULATED, labels, load, show, splits
from hmmlearn.hmm import CategoricalHMM
from ours import choices, train

from action_recognition.base.progress import silent
from action_recognition.evaluation.metrics import macro_f1
from action_recognition.learning.calibration import assign_folds
from action_recognition.learning.examples import encode_examples
from action_recognition.learning.parts import with_examples
from action_recognition.learning.settings import derive_settings
from action_recognition.learning.teaching import edits
from action_recognition.model.manifest import Manifest
from action_recognition.model.model import Model
from action_recognition.qtc.encoding import encode_trial
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.hmm import learning as hmm
from action_recognition.recognizers.lstm import learning as lstm
from action_recognition.recognizers.lstm.network import Network
from action_recognition.recognizers.lstm.stepping import LstmRecognizer
from action_recognition.recognizers.protocol import FINISHED, score_sequences
from action_recognition.recognizers.runs import Runs
from action_recognition.recordings.simulator.performances import simulate_trials
from support.commands import COMMAND
from support.streams import join_with_walks

HEADER = ["", "ours", "baseline", "ours / baseline"]


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def microseconds(work, number=200):
    return min(timeit.repeat(work, number=number, repeat=5)) / number * 1e6


def compared(title, ours, baseline):
    return [title, ours, baseline, ours / baseline]


def encoded(name, trials, **others):
    """A model with no memory yet, and the trials as it would learn them."""
    chosen = choices(name, **others)
    settings = derive_settings(trials, chosen)
    blank = Model(Manifest(choices=chosen, settings=settings))
    return blank, encode_examples(dict(enumerate(trials, start=1)), settings)


def by_class(examples):
    return [
        [x.seen for x in examples if x.label == label] for label in sorted(set(labels(examples)))
    ]


def fit_hmmlearn(classes):
    return [
        CategoricalHMM(
            8, n_features=81, n_iter=30, tol=-np.inf, random_state=0, emissionprob_prior=1.02
        ).fit(np.concatenate([seen.ids for seen in own])[:, None], [len(seen.ids) for seen in own])
        for own in classes
    ]


def hmm_step_rows():
    blank, examples = encoded("Lincoln", load("Lincoln"))
    model, references = with_examples(blank, examples), fit_hmmlearn(by_class(examples))
    states = encode_trial(join_with_walks(load("Lincoln")[::50])[0], model.manifest.settings).states
    recognizer, seen = model.recognizer("hmm"), Observations.of(states[:1005])
    costs = {"one start": [], "all starts": []}
    for _ in range(30):
        runs, memory = (
            Runs(recognizer, model.manifest.norms.horizon),
            recognizer.blank_memory()[None],
        )
        costs["all starts"].append([seconds(partial(runs.push, x)) for x in states[:1005]])
        costs["one start"].append([])
        for step in range(len(seen.ids)):
            row, start = seen.select(slice(step, step + 1)), time.perf_counter()
            recognizer.evidence(memory := recognizer.advance(memory, row))
            costs["one start"][-1].append(time.perf_counter() - start)
    prefix = np.array([[state.state_id] for state in states[:150]])
    baseline = microseconds(lambda: [reference.score(prefix) for reference in references], 20)
    for (kind, own), step in product(costs.items(), (10, 150, 1000)):
        cost = 1e6 * np.median(np.array(own)[:, step - 2 : step + 2])
        yield compared(f"HMM step {step}, 8 classes, {kind}", cost, baseline)


def lstm_step_row(title, networks, inputs, cells, runs):
    network = Network(inputs, cells, 4, pooling=False)
    gates, readout = network.export(np.zeros(inputs), np.ones(inputs))
    arrays = {"gates": np.array([gates] * networks), "readout": np.array([readout] * networks)}
    stepped = LstmRecognizer(arrays, "abcd", choices(SIMULATED).options)
    memory, seen = np.tile(stepped.blank_memory(), (runs, 1)), np.ones((1, inputs), np.float32)
    state, batch = (torch.zeros(1, runs, cells),) * 2, torch.ones(runs, 1, inputs)
    with torch.inference_mode():
        baseline = networks * microseconds(lambda: network.lstm(batch, state))
    return compared(title, microseconds(lambda: stepped.step(memory, seen)), baseline)


def steps():
    torch.set_num_threads(1)
    rows = [
        *hmm_step_rows(),
        lstm_step_row("LSTM step, 128 cells, one start", 1, 1, 128, 1),
        lstm_step_row("LSTM step, 4 × 32 cells, 24 starts", 4, 23, 32, 24),
    ]
    show("Streaming steps (µs)", HEADER, rows)


def hmm_training_row(name, trials, **others):
    blank, examples = encoded(name, trials, **others)
    classes, options = by_class(examples), blank.manifest.choices.options
    symbols = np.mean([len(example.seen.ids) for example in examples])
    title = f"{name}: {len(examples)} trials of {symbols:.0f} symbols"
    ours = seconds(lambda: [hmm.learn(None, own, options) for own in classes])
    return compared(title, ours, seconds(lambda: fit_hmmlearn(classes)))


def hmm_training():
    rows = [
        hmm_training_row("Charades all", load("Charades all")),
        hmm_training_row(SIMULATED, splits(SIMULATED)[0][0], preset="paper"),
    ]
    show("HMM training (s)", HEADER, rows)


def lstm_training_row(preset):
    training, test = splits(SIMULATED)[0]
    blank, examples = encoded(SIMULATED, training, preset=preset)
    model, start = with_examples(blank, examples), time.perf_counter()
    targets = np.array([model.labels.index(example.label) for example in examples])
    options = model.manifest.options
    arrays = lstm.learn(
        [x.seen for x in examples], targets, assign_folds(examples), options, silent
    )
    elapsed = time.perf_counter() - start
    recognizer = LstmRecognizer(arrays, model.labels, options)
    unseen = encode_examples(dict(enumerate(test)), blank.manifest.settings)
    best = score_sequences(recognizer, [example.seen for example in unseen])[:, FINISHED].argmax(1)
    return [preset, elapsed, macro_f1(labels(unseen), [recognizer.labels[index] for index in best])]


def lstm_training():
    rows = map(lstm_training_row, ("default", "paper"))
    show("LSTM training on 1,100 simulated trials", ["preset", "seconds", "F1"], rows)


def teaching_cost(path, count):
    trials = simulate_trials(performers=range(10), repetitions=25)
    edits.teach(path, trials[:: len(trials) // count], Manifest())
    more = simulate_trials(performers=[10], repetitions=2)
    return 1e3 * np.median([seconds(lambda x=x: edits.teach(path, [x], Manifest())) for x in more])


def teach():
    with tempfile.TemporaryDirectory() as folder:
        costs = [teaching_cost(Path(folder, str(count)), count) for count in (1000, 10)]
    show(
        "Teaching, until on disk (ms)", HEADER, [compared("with 1,000 known, and with 10", *costs)]
    )


def scaling():
    sets = (simulate_trials(performers=range(10), repetitions=count) for count in (25, 250))
    small, large = (seconds(lambda trials=trials: train(SIMULATED, trials)) for trials in sets)
    show("Whole training (s)", HEADER, [compared("10,000 trials, and 1,000", large, small)])


def starting():
    def command_seconds(*command):
        run = partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)
        return min(seconds(run) for _ in range(5))

    costs = (
        command_seconds(*COMMAND, "--help"),
        command_seconds(sys.executable, "-c", "import click"),
    )
    show("Starting (s)", HEADER, [compared("--help, and Python importing click", *costs)])


if __name__ == "__main__":
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    parts = {x.__name__: x for x in (hmm_training, lstm_training, teach, scaling, steps, starting)}
    for part in sys.argv[1:] or parts:
        parts[part]()
