"""SA-POMDPs over QTC states."""

from collections.abc import Mapping, Sequence

import numpy as np

from action_recognition.base.arrays import Floats, NamedArrays
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.background import background, confusion
from action_recognition.recognizers.forward import Chain, ForwardRecognizer
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.sa_pomdp.model import (
    GOAL,
    NONSENSE,
    SPECIAL_STATES,
    START,
    SaPomdp,
    count_transitions,
)

_LOSE = 0.01
_RECOVER = 0.2
_WIDTH = 0.35
_LINGER = 0.2


def learn(
    known: NamedArrays | None, sequences: Sequence[Observations], options: LearningOptions
) -> NamedArrays:
    counts = count_transitions([seen.ids for seen in sequences], len(options.calculus.states))
    return {"transitions": counts + known["transitions"] if known else counts}


def load(classes: Mapping[str, NamedArrays], options: LearningOptions) -> ForwardRecognizer:
    """Equation 2 is the forward algorithm, and its denominators are a path's fit.

    These densities are bounded, and nonsense can be left, so the beliefs need no logs.
    """
    observations = confusion(options.calculus, _WIDTH)
    chains = {
        label: as_chain(
            SaPomdp.from_counts(_lingering(counts["transitions"]), lose=_LOSE, recover=_RECOVER),
            observations,
        )
        for label, counts in classes.items()
    }
    return ForwardRecognizer(chains, background(options.calculus))


def as_chain(model: SaPomdp, observations: Floats) -> Chain:
    """`observations` is (state value, symbol). Start and goal become the one boundary."""
    transitions = np.delete(np.delete(model.transitions, GOAL, 0), START, 1)
    emissions = np.pad(observations[model.values], ((SPECIAL_STATES - 1, 0), (0, 0)))
    return Chain(transitions, emissions, nonsense=NONSENSE - 1)


def _lingering(counts: Floats) -> Floats:
    """Let every state last longer than it did in the demonstrations."""
    visits = np.append(0, counts[1:].sum(1))
    return np.asarray(counts + np.diag(_LINGER * visits))
