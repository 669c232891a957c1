"""What Panzner and Cimiano do to a sequence of states: complete it, and compress it."""

import math

from action_recognition.qtc.calculus import Symbols


def missed_states(previous: Symbols, current: Symbols) -> list[Symbols]:
    """The states that sampling skipped where a symbol went from - to + or back.

    Each such symbol passes through 0, one at a time from left to right.
    """
    missed = []
    state = previous
    for index, (before, after) in enumerate(zip(previous, current, strict=False)):
        if before * after < 0:
            state = (*state[:index], 0, *state[index + 1 :])
            missed.append(state)
    return missed


def compressed_length(repeats: int) -> int:
    """Equation 1: min(n, 10 ln(n + 1))."""
    return min(repeats, math.floor(10 * math.log(repeats + 1)))


def survives_compression(repeat: int) -> bool:
    """Whether the nth state of a run is kept. This needs no knowledge of the run's end."""
    return compressed_length(repeat) > compressed_length(repeat - 1)
