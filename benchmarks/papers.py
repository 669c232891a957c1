"""Table 1 and figures 3 to 5 of Panzner and Cimiano, under their preset and the defaults.

Each data set's results are kept in build/benchmarks, and `--draw` plots all that are there.
"""

import argparse
import json

import numpy as np
import torch
from common import ROOT, SIMULATED, few_examples, labels, show, splits
from matplotlib.figure import Figure
from ours import choices, f1_of_voters, train, votes
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from action_recognition.classifying import classify_prefixes, classify_trials
from action_recognition.evaluation.metrics import macro_f1, stable_correctness
from action_recognition.model.deriving import derive_settings
from action_recognition.model.examples import encode_examples
from action_recognition.recognizers.hmm import learning as hmm
from action_recognition.recognizers.lstm import paper
from action_recognition.recognizers.lstm.stepping import LstmRecognizer
from action_recognition.recognizers.protocol import FINISHED, score_sequences

SETS = (SIMULATED, "Lincoln", "Charades six", "ECAT")
RESULTS = ROOT / "build" / "benchmarks"
PRESETS = ("paper", "default")
SHOWN = ("hmm", "lstm")
SHARES = np.arange(1, 11) / 10
EXAMPLES = (1, 2, 4, 8, 16, 32)
EPOCHS_A_STAGE = 30


def table_one(name, preset, compress, folds):
    """Each recognizer's precision, recall and F1 by fold, and its confusions; and a model."""
    results = {voter: {"folds": [], "confusions": 0} for voter in SHOWN}
    for training, test in splits(name)[:folds][::-1]:
        model = train(name, training, preset=preset, compress=compress)
        truth, named = labels(test), votes(classify_trials(model, test))
        for voter, own in results.items():
            figures = precision_recall_fscore_support(
                truth, named[voter], labels=sorted(set(truth)), average="macro", zero_division=0
            )
            own["folds"].append(figures[:3])
            own["confusions"] += confusion_matrix(
                truth, named[voter], labels=[*model.labels, "unknown"]
            )[:-1]
    return results, model


def incremental_curve(name):
    """Both models go on from what they have learned, as more examples come."""
    training, test = few_examples(name, max(EXAMPLES), 0)
    chosen = choices(name, preset="paper", epochs=EPOCHS_A_STAGE)
    settings, options, names = (
        derive_settings(training, chosen),
        chosen.options,
        sorted(set(labels(training))),
    )
    known, unseen = (encode_examples(dict(enumerate(part)), settings) for part in (training, test))
    by_label = [[example.seen for example in known if example.label == label] for label in names]
    torch.manual_seed(0)
    network, counts, curve = paper.new_network(len(names)), {}, {"hmm": [], "lstm": []}
    for before, count in zip((0, *EXAMPLES), EXAMPLES, strict=False):
        for label, own in zip(names, by_label, strict=True):
            counts[label] = hmm.learn(counts.get(label), own[before:count], options)
        targets = np.concatenate([[index] * len(own[:count]) for index, own in enumerate(by_label)])
        arrays = paper.train(
            network, [x for own in by_label for x in own[:count]], targets, options
        )
        recognizers = {
            "hmm": hmm.load(counts, options),
            "lstm": LstmRecognizer(arrays, names, options),
        }
        for voter, recognizer in recognizers.items():
            evidence = score_sequences(recognizer, [example.seen for example in unseen])[
                :, FINISHED
            ]
            predicted = np.where(
                np.isfinite(evidence.max(1)), np.array(names)[evidence.argmax(1)], ""
            )
            curve[voter].append(macro_f1(labels(unseen), predicted.tolist()))
    return curve


def retrained_curve(name):
    parts = (few_examples(name, count, 0) for count in EXAMPLES)
    scores = [f1_of_voters(train(name, training), test) for training, test in parts]
    return {voter: [each[voter] for each in scores] for voter in SHOWN}


def stable_curve(model, test):
    """The share of trials that are right at each share, and stay right."""
    named = [votes(results) for results in classify_prefixes(model, test, SHARES.tolist())]
    return {x: stable_correctness(labels(test), [each[x] for each in named]) for x in SHOWN}


def measure(name, folds):
    training, test = splits(name)[0]
    results = {"table": {}, "stable": {}}
    for preset in PRESETS:
        for compress in (True, False):
            results["table"][f"{preset} {compress}"], model = table_one(
                name, preset, compress, folds
            )
        if preset == "paper":
            model = train(name, training, preset=preset, epochs=100)
        results["stable"][preset] = stable_curve(model, test)
    results["curve"] = {"paper": incremental_curve(name), "default": retrained_curve(name)}
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(results, default=np.ndarray.tolist))


def cell(folds):
    precision, recall, f1 = np.mean(folds, 0)
    spread = f", σ {np.std(folds, 0)[2]:.2f}" if len(folds) > 1 else ""
    return f"{f1:.2f} ({precision:.2f}, {recall:.2f}){spread}"


def draw():
    paths = {name: RESULTS / f"{name}.json" for name in SETS}
    found = {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}
    rows = [
        [
            name,
            preset,
            voter,
            *(cell(own["table"][f"{preset} {x}"][voter]["folds"]) for x in (True, False)),
        ]
        for name, own in found.items()
        for preset in PRESETS
        for voter in SHOWN
    ]
    show(
        "Table 1: F1 (precision, recall)", ["", "preset", "", "compressed", "not compressed"], rows
    )
    figure = Figure((15, 2.5 * len(found)), layout="constrained")
    for axes, (name, own) in zip(
        figure.subplots(len(found), 6, squeeze=False), found.items(), strict=True
    ):
        draw_row(axes, name, own)
    figure.savefig(ROOT / "docs" / "papers.png", dpi=80)


def draw_row(axes, name, results):
    matrices = [(preset, voter) for preset in PRESETS for voter in SHOWN]
    for axis, (preset, voter) in zip(axes, matrices, strict=False):
        counts = np.array(results["table"][f"{preset} {preset == 'paper'}"][voter]["confusions"])
        axis.imshow(
            counts / np.maximum(counts.sum(1, keepdims=True), 1),
            aspect="auto",
            cmap="Blues",
            vmin=0,
            vmax=1,
        )
        axis.set(title=f"{voter}, {preset}", xlabel="named (last: rejected)", xticks=[], yticks=[])
    axes[0].set_ylabel(f"{name}\ntrue class")
    for axis, key, x in ((axes[4], "curve", EXAMPLES), (axes[5], "stable", SHARES)):
        for preset, style in (("paper", "--"), ("default", "-")):
            for index, voter in enumerate(SHOWN):
                axis.plot(
                    x, results[key][preset][voter], f"C{index}{style}", label=f"{voter}, {preset}"
                )
        axis.set_ylim(0, 1.02)
    axes[4].set(xscale="log", xlabel="examples a class", ylabel="F1")
    axes[4].set_xticks(EXAMPLES, EXAMPLES)
    axes[5].set(xlabel="share seen", ylabel="right and stable")
    if name == "ECAT":
        axes[5].legend(fontsize=7)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--folds", type=int, help="run only so many of each set's folds")
    parser.add_argument("--draw", action="store_true", help="measure nothing")
    arguments = parser.parse_args()
    for each in () if arguments.draw else arguments.sets:
        measure(each, arguments.folds)
    draw()
