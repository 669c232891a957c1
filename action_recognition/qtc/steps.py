"""Blocks of steps, which every later stage takes. Any split into blocks gives the same events."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from action_recognition.base.arrays import Ints
from action_recognition.qtc.episodes import Ending
from action_recognition.qtc.observations import Observations
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.tracking.pairing import PairSample

NO_MOTION = (-1, -1)


class Run(NamedTuple):
    """An unbroken stretch in which two objects are tracked, in one frame and under one model."""

    number: int = 0
    pair: str = ""
    track: str = ""  # which object, where the pair's source reports many
    trajector: str = ""  # the objects' names
    landmark: str = ""
    frame: str = ""

    @property
    def stream(self) -> tuple[str, str]:
        """Names the two objects. Their runs follow one another."""
        return self.pair, self.track


class Place(NamedTuple):
    """Where a step lies within its run."""

    step: int
    stamp: int
    episode: int  # the open one or, at rest, the next
    # The open episode's first and last step so far, or NO_MOTION.
    motion_start: int
    motion_end: int


class Steps(NamedTuple):
    """Steps of any number of runs, motion and rest alike. Each run's are in order."""

    serial: int  # rises by one from block to block
    revision: str  # of the model
    settings: EncoderSettings
    runs: Sequence[Run]
    endings: Sequence[Ending]  # of each run, after its steps; NONE if it goes on
    owners: Ints  # (steps,): the run of each step
    places: Ints  # (steps, len(Place))
    seen: Observations
    problems: Sequence[str]  # at each step, why it cannot be compared with the demonstrations

    def rows(self) -> Iterator[tuple[int, Run, Place]]:
        """Each step's row, run and place."""
        both = zip(self.owners.tolist(), self.places.tolist(), strict=True)
        return ((row, self.runs[owner], Place(*place)) for row, (owner, place) in enumerate(both))

    def ended(self) -> Iterator[tuple[Run, Ending]]:
        return ((run, end) for run, end in zip(self.runs, self.endings, strict=True) if end)


class Sampled(NamedTuple):
    """One step before it is in a block."""

    place: Place
    sample: PairSample
    rested: float
    problem: str


class Entry(NamedTuple):
    """A step of a run, or its end."""

    revision: str
    settings: EncoderSettings
    run: Run
    content: Sampled | Ending


def in_blocks(entries: Iterable[Entry], serials: Iterator[int]) -> list[Steps]:
    """One block for each stretch of entries under one model.

    A block ends its runs after all its steps, so a pair's next run goes in the next block.
    """
    blocks = []
    for _, same_model in groupby(entries, lambda entry: entry.revision):
        part: list[Entry] = []
        ended: set[tuple[str, str]] = set()
        for entry in same_model:
            if ended and entry.run.stream in ended:
                blocks.append(_block(part, next(serials)))
                part, ended = [], set()
            part.append(entry)
            if isinstance(entry.content, Ending):
                ended.add(entry.run.stream)
        blocks.append(_block(part, next(serials)))
    return blocks


def _block(entries: Sequence[Entry], serial: int) -> Steps:
    numbers = {run: number for number, run in enumerate(dict.fromkeys(x.run for x in entries))}
    endings = [Ending.NONE] * len(numbers)
    owners, steps = [], []
    for *_, run, content in entries:
        if isinstance(content, Ending):
            endings[numbers[run]] = content
        else:
            owners.append(numbers[run])
            steps.append(content)
    samples, rested = [step.sample for step in steps], [step.rested for step in steps]
    return Steps(
        serial,
        entries[0].revision,
        entries[0].settings,
        tuple(numbers),
        endings,
        np.array(owners, int),
        np.array([step.place for step in steps], np.int64).reshape(-1, len(Place._fields)),
        Observations.of_samples(samples, rested, entries[0].settings),
        [step.problem for step in steps],
    )
