"""How the demonstrations of one class lie to one another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from action_recognition.base.arrays import Floats, Ints
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.outline.summaries import mirrored, whole_outline

_ENOUGH_FOR_SIDES = 4
_AS_NEAR = 1.5
_MAX_COMPARED = 200


def spacings(points: Floats, others: Floats | None = None) -> Floats:
    """For each outline, the distance to the nearest of `others`, its own counterpart aside."""
    others = points if others is None else others
    squares = (points**2).sum(1)[:, None] + (others**2).sum(1) - 2 * points @ others.T
    np.fill_diagonal(squares, np.inf)
    return np.asarray(np.sqrt(np.maximum(squares.min(1), 0)))


def has_both_sides(points: Floats) -> bool:
    """Whether the demonstrations show that left and right do not matter to this action.

    Then each also stands for its mirror image. Passing on the left never does.
    """
    if len(points) < _ENOUGH_FOR_SIDES:
        return False
    return bool(
        np.median(spacings(points, mirrored(points))) <= _AS_NEAR * np.median(spacings(points))
    )


def two_sided_classes(sequences: Sequence[Observations], targets: Ints) -> NDArray[np.bool_]:
    """`has_both_sides` for each class number."""
    classes = (np.flatnonzero(targets == x)[:_MAX_COMPARED] for x in range(targets.max() + 1))
    return np.array(
        [has_both_sides(np.array([whole_outline(sequences[x]) for x in rows])) for rows in classes]
    )
