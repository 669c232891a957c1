"""Decides for which actions left and right do not matter."""

from collections.abc import Sequence

import numpy as np

from action_recognition.base.arrays import Bools, squared_distances
from action_recognition.learning.lookalikes import Lookalikes
from action_recognition.qtc.observations import Observations
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.outline.coordinates import mirrored, outline
from action_recognition.recognizers.outline.symmetry import has_both_sides

MAX_COMPARED = 200  # demonstrations of a class
_MUCH_NEARER = 0.5


def two_sided(
    classes: Sequence[Sequence[Observations]], recorded: Lookalikes | None, options: LearningOptions
) -> Bools:
    """For each class, whether its mirror image belongs to it too.

    It does once it has been shown on both sides. Labelled recordings also show what is not the
    action. With their `recorded` background it does unless the mirror image is found there, or
    among the other classes.
    """
    classes = [shown[:MAX_COMPARED] for shown in classes]
    outlines = [np.array([outline(seen, options) for seen in shown]) for shown in classes]
    every, owners = np.vstack(outlines), np.repeat(np.arange(len(classes)), list(map(len, classes)))

    def is_contradicted(number: int, background: Lookalikes) -> bool:
        shown, apart = (
            classes[number],
            np.sqrt(squared_distances(mirrored(outlines[number]), every)),
        )
        own, other = (
            apart[:, rows].min(1, initial=np.inf) for rows in (owners == number, owners != number)
        )
        if np.median(other) < _MUCH_NEARER * np.median(own):
            return True
        mirror_images = background.of([[seen.mirrored() for seen in shown]])
        return bool(
            mirror_images.sum() - 2 * background.of([shown]).sum() > min(x.steps for x in shown) / 2
        )

    return np.array(
        [
            has_both_sides(own) or (recorded is not None and not is_contradicted(number, recorded))
            for number, own in enumerate(outlines)
        ]
    )
