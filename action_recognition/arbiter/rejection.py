"""How unlike its demonstrations a performance may be, and still count as the action."""

import math

import numpy as np

from action_recognition.base.arrays import Floats

# In the outline's coordinates, which have no units.
_MIN_RADIUS = 0.37
_OTHER_PEOPLE = 0.68  # allowance for a new performer, when one person gave all demonstrations
_OTHER_TAKES = 0.17  # and for another take, when there is one demonstration
_SPACING_TO_RADIUS = 2.3
_ENOUGH_FOR_SPACING = 4
_MAX_RADIUS = 2.5
_LOOSE_RADIUS = 1.1
# With both ends in motion, an action must lie within this share of the radius, less the margin.
_MOTION_SHARE, _MOTION_MARGIN = 0.71, 0.15


def radius(spacings: Floats, subjects: int) -> float:
    """A class accepts outlines this near to one of its demonstrations.

    The radius is wide for few demonstrations or performers, which cannot show how the action
    varies, and for many that do vary. `spacings` are the distances between nearest neighbours.
    """
    doubt = _OTHER_PEOPLE / subjects**0.5 + _OTHER_TAKES / len(spacings) ** 0.5
    seen = float(np.median(spacings)) if len(spacings) >= _ENOUGH_FOR_SPACING else 0.0
    return float(min(max(_MIN_RADIUS + doubt, _SPACING_TO_RADIUS * seen), _MAX_RADIUS))


def motion_credit(radii: Floats) -> float:
    """The share of the radius that is left to an action for each end that is not at a rest.

    Among all the steps of unbroken motion, some would fit by chance; more so in loose classes.
    """
    typical = float(np.median(radii))
    return math.sqrt((_MOTION_SHARE * min(typical, _LOOSE_RADIUS) - _MOTION_MARGIN) / typical)
