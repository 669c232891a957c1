"""QTC states: reading them from motion, their ids, and how far apart they are."""

import math
from functools import cache
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from action_recognition.base.arrays import Floats, Ints
from action_recognition.base.readings import Vector
from action_recognition.tracking.plane import Plane
from action_recognition.tracking.vectors import ORIGIN, add, cross, difference, dot

VARIANTS = ("c", "b", "bc")
_COINCIDENT = 1e-300  # dividing by less overflows

# Each is -1, 0 or +1. QTC_B has the first two of QTC_C's four.
Symbols: TypeAlias = tuple[int, ...]


class Measures(NamedTuple):
    """The quantities behind a state. The four speeds have the signs of the four symbols."""

    distance: float = 0.0  # within the plane
    trajector_away: float = 0.0
    landmark_away: float = 0.0
    trajector_right: float = 0.0
    landmark_right: float = 0.0
    height: float = 0.0  # of the trajector above the landmark, along the plane's normal
    climb: float = 0.0  # the rate at which that height grows
    elapsed: float = 0.0  # seconds since the step before; none for an inserted state


def measure(
    plane: Plane, offset: Vector, trajector_velocity: Vector, landmark_velocity: Vector
) -> Measures:
    """`offset` runs from trajector k to landmark l, at the start of the step.

    With u its unit vector in the plane, the speeds are -vk·u, +vl·u, -(u x vk) and +(u x vl).
    """
    depth = plane.height(offset)
    flat = add(offset, plane.normal, -depth)
    distance = math.hypot(*flat)
    toward = difference(flat, ORIGIN, 1 / distance) if distance > _COINCIDENT else ORIGIN
    left = cross(plane.normal, toward)
    return Measures(
        distance,
        -dot(trajector_velocity, toward),
        dot(landmark_velocity, toward),
        -dot(trajector_velocity, left),
        dot(landmark_velocity, left),
        -depth,
        plane.height(difference(trajector_velocity, landmark_velocity)),
    )


class Calculus(NamedTuple):
    """One variant of QTC. `bc` is QTC_C up to `switch_distance`, and QTC_B beyond it."""

    variant: str = "c"
    switch_distance: float = 1.2

    def symbols(self, measures: Measures, trajector_band: float, landmark_band: float) -> Symbols:
        symbols = (
            _sign(measures.trajector_away, trajector_band),
            _sign(measures.landmark_away, landmark_band),
            _sign(measures.trajector_right, trajector_band),
            _sign(measures.landmark_right, landmark_band),
        )
        is_far = self.variant == "bc" and measures.distance > self.switch_distance
        return symbols[:2] if self.variant == "b" or is_far else symbols

    @property
    def states(self) -> tuple[Symbols, ...]:
        """Every state, in the order of the ids."""
        return tuple(_ids(self.variant))

    def state_id(self, symbols: Symbols) -> int:
        """The symbols as a ternary number, `-` being 0. QTC_BC's B states follow its C states."""
        return _ids(self.variant)[symbols]

    @property
    def symbol_table(self) -> Ints:
        """(states, 4), with zeros for the sides that a B state leaves open."""
        return np.array([(*state, 0, 0)[:4] for state in self.states])

    @property
    def conceptual_distances(self) -> Floats:
        """(states, states): how many one-step changes of a symbol lie between two states."""
        table = self.symbol_table
        lengths = np.array([len(state) for state in self.states])
        changes = np.abs(table[:, None] - table[None])
        compares_sides = np.minimum.outer(lengths, lengths) == 4
        distances = changes[..., :2].sum(-1) + compares_sides * changes[..., 2:].sum(-1)
        return np.asarray(distances + (lengths[:, None] != lengths), dtype=float)


@cache
def spell(symbols: Symbols) -> str:
    return ",".join("-0+"[symbol + 1] for symbol in symbols)


@cache
def parse(state: str) -> Symbols:
    return tuple("-0+".index(sign) - 1 for sign in state.split(","))


def _sign(speed: float, dead_band: float) -> int:
    return 1 if speed > dead_band else -1 if speed < -dead_band else 0


@cache
def _ids(variant: str) -> dict[Symbols, int]:
    lengths = {"c": (4,), "b": (2,), "bc": (4, 2)}[variant]
    states = (state for length in lengths for state in product((-1, 0, 1), repeat=length))
    return {state: index for index, state in enumerate(states)}
