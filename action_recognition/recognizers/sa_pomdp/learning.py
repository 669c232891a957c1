"""SA-POMDPs over QTC states."""

from collections.abc import Mapping, Sequence

import numpy as np

from action_recognition.arrays import Floats, NamedArrays
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.background import background, confusion
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.sa_pomdp.belief import Coordinator, SaPomdp, count_transitions

_LOSE = 0.01
_RECOVER = 0.2
_WIDTH = 0.35
_LINGER = 0.2


def learn(
    known: NamedArrays | None, sequences: Sequence[Observations], options: LearningOptions
) -> NamedArrays:
    counts = count_transitions([seen.ids for seen in sequences], len(options.calculus.states))
    return {"transitions": counts + known["transitions"] if known else counts}


def load(classes: Mapping[str, NamedArrays], options: LearningOptions) -> Coordinator[Observations]:
    seen_in_state = np.log(confusion(options.calculus, _WIDTH)).T
    seen_in_nonsense = background(options.calculus)

    def observe(seen: Observations) -> Floats:
        # Densities are relative to the nonsense state's, which leaves every belief as it is
        # and makes a path's fit its evidence against the background.
        nonsense = seen_in_nonsense[seen.previous_ids, seen.ids][:, None]
        return np.asarray(np.hstack([seen_in_state[seen.ids], nonsense]) - nonsense)

    models = {
        label: SaPomdp.from_counts(_lingering(counts["transitions"]), lose=_LOSE, recover=_RECOVER)
        for label, counts in classes.items()
    }
    return Coordinator(models, observe)


def _lingering(counts: Floats) -> Floats:
    """Let every state last longer than it did in the demonstrations."""
    visits = np.append(0, counts[1:].sum(1))
    return np.asarray(counts + np.diag(_LINGER * visits))
