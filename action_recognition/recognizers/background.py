"""What QTC states look like when no particular action is performed.

None of this is learned, so teaching one action never changes another's evidence.
"""

import numpy as np

from action_recognition.base.arrays import Floats
from action_recognition.qtc.calculus import Calculus

_STAY = 0.75


def confusion(calculus: Calculus, width: float) -> Floats:
    """(true state, seen state): probabilities that fall off with conceptual distance."""
    weights = np.exp(-calculus.conceptual_distances / width)
    return np.asarray(weights / weights.sum(1, keepdims=True))


def background(calculus: Calculus) -> Floats:
    """(previous state, state): log probabilities of motion that persists or changes a little."""
    changes = confusion(calculus, 0.5)
    np.fill_diagonal(changes, 0)
    changes *= (1 - _STAY) / changes.sum(1, keepdims=True)
    np.fill_diagonal(changes, _STAY)
    return np.log(changes)
