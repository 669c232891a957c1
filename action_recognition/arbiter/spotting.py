"""Decides where, within an episode, actions begin and end.

A stretch of motion is worth more the longer it is and the better it fits a class. The best
series of stretches is kept up to date step by step (semi-Markov Viterbi decoding), and its
first one is settled once no run that is still under way could replace it. So a long action wins
over the shorter one that it starts like.
"""

import math
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from action_recognition.qtc.states import QtcState
from action_recognition.recognizers.protocol import FINISHED, ONGOING

# A stretch fits if its misfit is below the product of its two ends' credit.
_REST_CREDIT = 1.0
_LENGTH_POWER = 1.5  # above 1, so that one action beats two halves that fit as well
_MARGIN_POWER = 0.25  # small: that it fits at all counts for more than how well
_RARE_PAUSE = 4.0  # seconds; an action that spans such a pause keeps 1/e of its worth
_SURE_PAUSE = 1.5  # seconds; a shorter pause gets part of a rest's credit
_SETTLE_TIME = 0.5  # seconds in which a better end may still come
_RIVAL_SHARE = 0.5  # of a stretch's worth, that a run needs to hold it back
_OVERLAP = 0.3  # share of an action that the next one's start may reach into

Moment = TypeVar("Moment")


class Stretch(NamedTuple):
    start: int  # step indices
    end: int
    start_stamp: int
    end_stamp: int
    worth: float


@dataclass
class _Run(Generic[Moment]):
    stamp: int
    motion_before: float
    credit: float
    before: tuple[tuple[Stretch, Moment], ...]  # the best series that ended ahead of its start
    worth_before: float
    wholeness: float = 1.0  # falls with each pause that it spans


class Spotter(Generic[Moment]):
    """A `Moment` is whatever the caller needs to name a stretch that ends at that step."""

    def __init__(self, horizon: int, motion_credit: float) -> None:
        self._motion_credit = motion_credit
        self.leader: int | None = None  # the start of the likeliest action under way
        self._max_age = 2 * horizon
        self._runs: dict[int, _Run[Moment]] = {}
        self._series: tuple[tuple[Stretch, Moment], ...] = ()
        self._worth = 0.0
        self._motion = 0.0  # seconds, pauses left out
        self._pause = 0.0  # that of the step before
        self._latest: tuple[QtcState, dict[int, list[float]], Moment] | None = None

    @property
    def has_unsettled(self) -> bool:
        return bool(self._series)

    @property
    def is_busy(self) -> bool:
        return self.has_unsettled or self.leader is not None

    @property
    def next_start(self) -> int | None:
        """The stamp at which the leader began, once every action ahead of it is settled."""
        run = None if self.leader is None else self._runs[self.leader]
        return run.stamp if run and not run.before else None

    def push(
        self, state: QtcState, misfits: dict[int, list[float]], moment: Moment
    ) -> list[tuple[Stretch, Moment]]:
        """Returns the stretches now settled. `misfits` maps starts to [unfinished, finished]."""
        index, stamp = state.step.index, state.step.stamp
        if state.pause and not self._pause:
            self._offer(self._credit(state.pause))
            for run in self._runs.values():
                run.wholeness *= math.exp(-((state.pause / _RARE_PAUSE) ** 2))
        self._runs = {start: run for start, run in self._runs.items() if start in misfits}
        if index in misfits:
            credit = self._credit(self._pause) if index else _REST_CREDIT
            self._runs[index] = _Run(stamp, self._motion, credit, self._series, self._worth)
        self._pause = state.pause
        self._latest = None
        if not state.pause:
            self._motion += state.measures.elapsed
            self._latest = state, misfits, moment
            self._offer(self._motion_credit)
        prospects = {
            start: self._worth_of(run, run.credit - misfits[start][ONGOING])
            for start, run in self._runs.items()
            if misfits[start][ONGOING] < run.credit and index - start <= self._max_age
        }
        settled = []
        while self._series and self._is_settled(self._series[0][0], stamp, prospects):
            settled.append(self._settle())
        worths = {
            at: run.worth_before + prospects[at]
            for at, run in self._runs.items()
            if at in prospects
        }
        self.leader = max(worths, key=worths.__getitem__, default=None)
        return settled

    def close(self, *, at_boundary: bool) -> list[tuple[Stretch, Moment]]:
        """Settle everything. `at_boundary` says that the motion ended with the last step."""
        if at_boundary:
            self._offer(_REST_CREDIT)
        settled = list(self._series)
        self._runs, self._series, self._worth = {}, (), 0.0
        self.leader = self._latest = None
        return settled

    def _offer(self, end_credit: float) -> None:
        """Try each run as an action that ended with the latest step in motion."""
        if self._latest is None:
            return
        state, misfits, moment = self._latest
        for start, run in self._runs.items():
            margin = run.credit * end_credit - misfits[start][FINISHED]
            worth = self._worth_of(run, margin) if margin > 0 else 0.0
            if worth > 0 and run.worth_before + worth > self._worth:
                stretch = Stretch(start, state.step.index, run.stamp, state.step.stamp, worth)
                self._series = (*run.before, (stretch, moment))
                self._worth = run.worth_before + worth

    def _worth_of(self, run: _Run[Moment], margin: float) -> float:
        length = math.pow(self._motion - run.motion_before, _LENGTH_POWER)
        return run.wholeness * length * math.pow(margin, _MARGIN_POWER)

    def _credit(self, pause: float) -> float:
        sureness = min(1, pause / _SURE_PAUSE)
        return self._motion_credit + sureness * (_REST_CREDIT - self._motion_credit)

    def _is_settled(self, stretch: Stretch, now: int, prospects: dict[int, float]) -> bool:
        if now - stretch.end_stamp < _SETTLE_TIME * 1e9:
            return False
        return not any(
            prospects.get(start, 0) > _RIVAL_SHARE * stretch.worth
            for start in self._runs
            if start < _first_free_step(stretch)
        )

    def _settle(self) -> tuple[Stretch, Moment]:
        first, *later = self._series
        self._series = tuple(later)
        self._worth = sum(stretch.worth for stretch, _ in later)
        free = _first_free_step(first[0])
        self._runs = {start: run for start, run in self._runs.items() if start >= free}
        for run in self._runs.values():
            run.before = tuple(each for each in run.before if each[0].start >= free)
            run.worth_before = sum(stretch.worth for stretch, _ in run.before)
        return first


def _first_free_step(stretch: Stretch) -> float:
    return stretch.end - _OVERLAP * (stretch.end - stretch.start) + 0.5
