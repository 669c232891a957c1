"""From demonstrations to counts, and from counts to a recognizer."""

from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from action_recognition.base.arrays import Floats, NamedArrays
from action_recognition.qtc.calculus import Calculus
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.background import background, confusion
from action_recognition.recognizers.forward import BOUNDARY, Chain, ForwardRecognizer
from action_recognition.recognizers.hmm.merging import ViterbiCounts, merge_states
from action_recognition.recognizers.options import LearningOptions

PRIOR_WEIGHT = 0.7
MAX_STATES = 48  # bounds the cost of a step and of teaching, however much is taught

_CONFUSED = 0.2  # share of each emission that goes to neighbouring QTC states
_CONFUSION_WIDTH = 0.5
_LINGER = 0.2  # shares of each transition that go to staying, skipping a state, and anywhere
_SKIP = 0.05
_STRAY = 0.001


def learn(
    known: NamedArrays | None, sequences: Sequence[Observations], options: LearningOptions
) -> NamedArrays:
    counts = ViterbiCounts(**known) if known else ViterbiCounts.empty(len(options.calculus.states))
    for sequence in sequences:
        chained = counts.with_chain(sequence.ids, fold_runs=True)
        merges = merge_states(
            chained, prior_weight=PRIOR_WEIGHT, settled=counts.size, max_states=MAX_STATES
        )
        counts = deque([chained, *merges], maxlen=1).pop()
    return {"transitions": counts.transitions, "emissions": counts.emissions}


def load(classes: Mapping[str, NamedArrays], options: LearningOptions) -> ForwardRecognizer:
    """The evidence is equation 5, over the background's."""
    models = {
        label: Chain(_normalized(counts["transitions"]), _normalized(counts["emissions"]))
        for label, counts in classes.items()
    }
    if options.preset != "paper":
        models = {label: _smoothed(model, options.calculus) for label, model in models.items()}
    return ForwardRecognizer(models, background(options.calculus))


def _smoothed(model: Chain, calculus: Calculus) -> Chain:
    """Let a performance differ from the demonstrations in states and in pace."""
    transitions, emissions, _ = model
    states = len(transitions)
    onward = _normalized(transitions * (1 - np.eye(states)))
    skips = onward[:, 1:] @ onward[1:]
    stays = np.diag(np.arange(states) != BOUNDARY)
    transitions = transitions + _LINGER * stays + _SKIP * skips + _STRAY / states
    neighbours = emissions @ confusion(calculus, _CONFUSION_WIDTH)
    return Chain(_normalized(transitions), (1 - _CONFUSED) * emissions + _CONFUSED * neighbours)


def _normalized(counts: Floats) -> Floats:
    return np.asarray(counts / np.maximum(counts.sum(1, keepdims=True), 1e-300))
