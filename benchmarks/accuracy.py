"""Accuracy, rejection and calibration on cut trials, and spotting in streams made of them."""

import sys

import numpy as np
from common import DRAWS, SIMULATED, few_against_the_rest, labels, load, show, splits
from ours import VOTERS, f1_of_voters, train, votes

from action_recognition.arbiter.outputs import ActionEvent
from action_recognition.evaluation.events import match_events
from action_recognition.evaluation.metrics import calibration_error, macro_f1
from action_recognition.pipeline.cut_trials import classify_trials
from action_recognition.pipeline.streams import Pipeline
from action_recognition.recordings.simulator.performances import (
    ACTIONS,
    simulate_stream,
    simulate_wandering,
)
from support.streams import first_share, join_with_rests, join_with_walks, recognize, spoiled

EXAMPLES = (2, 5, 10)
CURVE_DRAWS = 3


def event_f1(model, stream, spans):
    return match_events(recognize(model, stream), spans).f1


def label_f1(model, trials):
    return macro_f1(labels(trials), [x.verdict.label for x in classify_trials(model, trials)])


def unknown_share(model, trials):
    return float(np.mean([x.verdict.label == "unknown" for x in classify_trials(model, trials)]))


def whole_row(name):
    scores, results, in_streams = [], [], []
    for training, test in splits(name):
        model = train(name, training)
        own = list(classify_trials(model, test))
        results += own
        named = votes(own) | {"label": [result.verdict.label for result in own]}
        scores.append([macro_f1(labels(test), named[voter]) for voter in (*VOTERS, "label")])
        if name != "Charades all":
            shuffled = [test[row] for row in np.random.default_rng(0).permutation(len(test))]
            in_streams.append(event_f1(model, *join_with_rests(shuffled)))
    error = calibration_error(
        [x.verdict.confidence for x in results], [x.verdict.best == x.trial.label for x in results]
    )
    return [name, *np.mean(scores, 0), error, np.mean(in_streams) if in_streams else ""]


def whole(sets=("Lincoln", "Charades six", "ECAT")):
    header = ["", *VOTERS, "fusion on `label`", "calibration error", "event F1, joined with rests"]
    show("All training trials", header, map(whole_row, sets))


def whole_charades():
    whole(["Charades all"])


def curve_row(name, count):
    scores = []
    for draw in range(DRAWS if count == 1 else CURVE_DRAWS):
        training, test = few_against_the_rest(name, count, draw)
        scores.append(f1_of_voters(train(name, training), test))
    return [
        name,
        count,
        *(np.mean([x[v] for x in scores]) if v in scores[0] else "" for v in VOTERS),
    ]


def few(sets=("Lincoln", "Charades six", "ECAT")):
    rows = (curve_row(name, count) for name in sets for count in (1, *EXAMPLES))
    show("Few examples a class", ["", "examples", *VOTERS], rows)


def few_charades():
    few(["Charades all"])


def left_out_rows(name):
    """Each class in turn. Charades' are tested on another fold each, for the taught trials."""
    parts = splits(name)
    for turn, label in enumerate(sorted(set(labels(load(name))))):
        training, test = parts[turn % len(parts)]
        model = train(name, [x for x in training if x.label != label])
        untaught = [trial for trial in load(name) if trial.label == label]
        taught = [trial for trial in test if trial.label != label]
        yield [name, label, unknown_share(model, untaught), unknown_share(model, taught)]


def rejection(sets=("Charades six",)):
    rows = (row for name in sets for row in left_out_rows(name))
    show("One class left out of training", ["", "class", "unknown", "of the taught"], rows)


def lincoln_rejection():
    rejection(["Lincoln"])


def found_share(model, scenario, action):
    runs = [trial for trial in load("NavWare") if trial.label == scenario]
    return float(np.mean([any(action in x.label for x in recognize(model, run)) for run in runs]))


def with_event(model, trials, *, final):
    """How many of the trials get an early, or a final, event with a known label."""
    outputs = (Pipeline(model).run(trial.fixes()) for trial in trials)
    events = (
        [x for x in each if isinstance(x, ActionEvent) and x.final == final] for each in outputs
    )
    return sum(any(event.label != "unknown" for event in each) for each in events)


def lincoln():
    [(training, test)] = splits("Lincoln")
    model, random = train("Lincoln", training), np.random.default_rng(0)
    stream, spans = join_with_rests(test)
    rows = {
        "`other` that is unknown": unknown_share(model, load("Lincoln other")),
        "`other` with a false early event": with_event(model, load("Lincoln other"), final=False),
        "`other` with a false final event": with_event(model, load("Lincoln other"), final=True),
        "NavWare's frontal runs with a pass-by": found_share(model, "frontal_approach", "pass_by"),
        "NavWare's perpendicular runs with a crossing": found_share(
            model, "perpendicular", "crossing"
        ),
        "joined with rests, event F1": event_f1(model, stream, spans),
        "`test` that is unknown": unknown_share(model, test),
        "first 30 %, F1 on `best`": f1_of_voters(model, [first_share(x, 0.3) for x in test])[
            "fusion"
        ],
        "spoiled trials, F1 on `label`": label_f1(model, [spoiled(x, random) for x in test]),
        "spoiled stream, event F1": event_f1(model, spoiled(stream, random), spans),
        "unbroken motion, event F1": event_f1(model, *join_with_walks(test)),
    }
    show("Lincoln", ["", ""], rows.items())


def simulated():
    model, random = train(SIMULATED, load(SIMULATED)), np.random.default_rng(1)
    streams = [
        simulate_stream(performer=performer, actions=random.choice(ACTIONS, 20).tolist(), rest=0)
        for performer in range(200, 208)
    ]
    wandering = recognize(model, simulate_wandering(seconds=1800, seed=200))
    rows = {
        "back to back, event F1": np.mean([event_f1(model, *stream) for stream in streams]),
        "wandering, false actions a minute": len(match_events(wandering, []).false) / 30,
    }
    show("Simulated streams", ["", ""], rows.items())


if __name__ == "__main__":
    cut = (whole, whole_charades, few, few_charades, rejection, lincoln_rejection)
    parts = {x.__name__: x for x in (*cut, lincoln, simulated)}
    for part in sys.argv[1:] or parts:
        parts[part]()
