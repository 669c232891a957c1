"""QTC states: reading them from motion, their ids, and how far apart they are."""

from functools import cache
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from action_recognition.base.arrays import Floats, Ints

VARIANTS = ("c", "b", "bc")
_COINCIDENT = 1e-30  # dividing by less overflows
_ROLE_SIGNS = np.array([-1, 1], np.float32)
_POWERS = np.array([27, 9, 3, 1])

# Each is -1, 0 or +1. QTC_B has the first two of QTC_C's four.
Symbols: TypeAlias = tuple[int, ...]


# The columns of the measures behind a state. The first four speeds have the signs of its symbols.
MEASURES = (
    "distance",  # within the plane
    *("trajector_away", "landmark_away", "trajector_right", "landmark_right"),
    *("trajector_up", "landmark_up"),
    "height",  # of the trajector above the landmark
)
DISTANCE, HEIGHT = 0, 7
SPEEDS, PLANAR_SPEEDS, SIDE_SPEEDS, VERTICAL_SPEEDS = (
    slice(1, 7),
    slice(1, 5),
    slice(3, 5),
    slice(5, 7),
)
VERTICAL_STATES = 9  # each object sinks, stays level or rises


def measure(offsets: Floats, velocities: Floats) -> Floats:
    """(..., MEASURES) from (..., 3) offsets and (..., 2, 3) velocities, in the plane's basis.

    An offset runs from trajector k to landmark l, at the start of the step. With u its unit vector
    in the plane, the speeds are -vk·u, +vl·u, -(u x vk) and +(u x vl).
    """
    x, y = offsets[..., :1], offsets[..., 1:2]
    distance = np.hypot(x, y)
    scale = _ROLE_SIGNS / np.maximum(distance, _COINCIDENT)
    x, y, along, across = x * scale, y * scale, velocities[..., 0], velocities[..., 1]
    away, right = along * x + across * y, across * x - along * y
    return np.concatenate([distance, away, right, velocities[..., 2], -offsets[..., 2:]], -1)


def velocities_behind(measures: Floats, offsets: Floats) -> Floats:
    """(steps, 2, 3): the inverse of `measure`."""
    line = np.exp(1j * np.arctan2(offsets[:, 1:2], offsets[:, :1])) * _ROLE_SIGNS
    away, right, up = np.hsplit(measures[:, SPEEDS], 3)
    flat = (away + 1j * right) * line
    return np.stack([flat.real, flat.imag, up], -1)


def vertical_ids(measures: Floats, dead_bands: Floats) -> Ints:
    """Both objects' vertical motion, which QTC leaves out, as a ternary number."""
    return np.asarray(_digits(measures[:, VERTICAL_SPEEDS], dead_bands) @ _POWERS[2:])


class Calculus(NamedTuple):
    """One variant of QTC. `bc` is QTC_C up to `switch_distance`, and QTC_B beyond it."""

    variant: str = "c"
    switch_distance: float = 1.2

    def ids(self, measures: Floats, dead_bands: Floats) -> Ints:
        """(steps,) from (steps, MEASURES), and (steps, 2) dead bands of the two objects."""
        digits = _digits(measures[:, PLANAR_SPEEDS], np.tile(dead_bands, 2))
        with_sides: Ints = digits @ _POWERS
        if self.variant == "c":
            return with_sides
        if self.variant == "b":
            return with_sides // 9
        is_far = measures[:, DISTANCE] > self.switch_distance
        return np.where(is_far, 81 + with_sides // 9, with_sides)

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


def _digits(speeds: Floats, dead_bands: Floats) -> Ints:
    return np.add(speeds > dead_bands, speeds >= -dead_bands, dtype=int)


@cache
def _ids(variant: str) -> dict[Symbols, int]:
    lengths = {"c": (4,), "b": (2,), "bc": (4, 2)}[variant]
    states = (state for length in lengths for state in product((-1, 0, 1), repeat=length))
    return {state: index for index, state in enumerate(states)}
