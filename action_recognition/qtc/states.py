"""What the QTC stage hands to the recognizers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from action_recognition.base.arrays import Floats, Ints
from action_recognition.base.readings import Vector
from action_recognition.qtc.calculus import Measures, Symbols
from action_recognition.qtc.episodes import Ending


class Step(NamedTuple):
    """Which step a state or hypothesis belongs to."""

    pair: str = ""
    track: str = ""  # which object, where the pair's source reports many
    episode: int = 0
    index: int = 0  # type: ignore[assignment]  # hides tuple.index, which has no use here
    stamp: int = 0
    revision: str = ""  # of the model; fixed for the episode
    objects: tuple[str, str] = ("", "")  # the names of trajector and landmark

    @property
    def stream(self) -> tuple[str, str]:
        """Names the two objects. Their episodes follow one another."""
        return self.pair, self.track


class QtcState(NamedTuple):
    step: Step
    state_id: int
    symbols: Symbols
    measures: Measures
    trajector: Vector
    landmark: Vector
    frame: str = ""
    pause: float = 0.0  # the length in seconds of the pause that this state is part of
    # Compression leaves this repeat out: it carries positions, but is no step of its own.
    compressed: bool = False
    # Anything but NONE makes this the episode's end mark, which repeats the last state.
    ending: Ending = Ending.NONE
    problem: str = ""  # why the episode cannot be compared with the demonstrations
    delay: int = 0  # nanoseconds for which it was held back, to tell motion, pause and rest apart


class Observations(NamedTuple):
    """States as arrays: the steps of one sequence, or one step of several."""

    ids: Ints  # (n,)
    previous_ids: Ints  # (n,); a first state is its own predecessor
    measures: Floats  # (n, len(Measures))
    positions: Floats  # (n, 2, 3): of the trajector and the landmark

    @classmethod
    def of(cls, states: Sequence[QtcState]) -> "Observations":
        steps = [state for state in states if not state.compressed and not state.ending]
        ids = np.array([state.state_id for state in steps], dtype=int)
        measures = np.array([state.measures for state in steps]).reshape(-1, len(Measures._fields))
        positions = np.array([state.trajector + state.landmark for state in steps])
        return cls(ids, np.concatenate([ids[:1], ids[:-1]]), measures, positions.reshape(-1, 2, 3))

    @classmethod
    def single(cls, state: QtcState, previous_id: int) -> "Observations":
        ids = np.array([state.state_id, previous_id])
        positions = np.array(state.trajector + state.landmark).reshape(1, 2, 3)
        return cls(ids[:1], ids[1:], np.array(state.measures[:])[None], positions)

    def select(self, index: slice | Ints) -> "Observations":
        return Observations._make(column[index] for column in self)
