"""One pair's latest steps, and the second look at a span of them."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from action_recognition.arbiter.judge import Judge
from action_recognition.arbiter.verdicts import Followed, Verdict
from action_recognition.base.arrays import Floats
from action_recognition.base.labels import UNKNOWN
from action_recognition.qtc.observations import Observations
from action_recognition.qtc.steps import Place
from action_recognition.recognizers.protocol import NOW


class Evidence(NamedTuple):
    """Of one block, with a row for each of its steps."""

    seen: Floats  # `Observations.table`
    beliefs: Mapping[str, Floats]  # of the filters that have answered
    fused: Floats


class Moment(NamedTuple):
    place: Place
    rested: float
    distance: float
    speed: float  # of both objects together
    problem: str
    likeliest: int  # the column with the most fused belief now
    belief: float  # in that
    evidence: Evidence
    row: int


class Recent:
    """Spans are given as their first step, and the first after them."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._moments: deque[Moment] = deque(maxlen=judge.timing.horizon)
        self._wait = judge.timing.hindsight + judge.timing.lag  # from a span's end to its settling

    @property
    def last(self) -> Moment:
        return self._moments[-1]

    def push(self, moment: Moment) -> None:
        self._moments.append(moment)

    def between(self, start: int, stop: int) -> list[Moment]:
        """Those that are still at hand, and at least one."""
        oldest = self._moments[0].place.step
        return list(islice(self._moments, max(0, start - oldest), max(1, stop - oldest)))

    def missing(self, moments: Sequence[Moment]) -> tuple[str, ...]:
        """The filters that have not answered for all of them."""
        filters = self._judge.filters
        return tuple(
            name for name in filters if any(name not in x.evidence.beliefs for x in moments)
        )

    def verdict_so_far(self, start: int) -> Verdict:
        """On the action that is under way, by what is believed now."""
        last, judge = self.last, self._judge
        stop = last.place.step + 1
        verdict = Verdict.of(judge.labels, last.evidence.fused[last.row, NOW].tolist(), 0)
        verdict = judge.checked(verdict, _seen_in(self.between(start, stop)))
        return self._if_it_slows(verdict, start, stop, ends=1)

    def verdict(self, start: int, stop: int, most: int) -> Verdict:
        """On a finished span. One that has lasted is judged by its last `most` steps."""
        first = max(start, stop - most)
        moments, reach = self.between(first, stop), self.between(first, stop + self._wait)
        beliefs = {
            name: [
                Followed(np.array([x.evidence.beliefs[name][x.row] for x in reach]), len(moments))
            ]
            for name in self._judge.filters.keys() - self.missing(reach)
        }
        [verdict] = self._judge.judge_spans([_seen_in(moments)], beliefs).verdicts
        if moments[-1].problem:
            return verdict.refused()
        return self._if_it_slows(verdict, start, stop, ends=2)

    def _if_it_slows(self, verdict: Verdict, start: int, stop: int, *, ends: int) -> Verdict:
        """An action that always set off from rest, or came to rest, is not found at full speed."""
        if verdict.label == UNKNOWN or not self._judge.envelope:
            return verdict
        mean, inside = (
            np.mean([x.speed for x in self.between(start, stop)]),
            (stop - start) // 5 + 1,
        )
        windows = (start - self._wait, start + inside), (stop - inside, stop + self._wait)
        limits = self._judge.envelope.end_speeds(verdict.label)
        # Nothing is known of the speed ahead of the tracking, or after it.
        oldest, newest = self._moments[0].place.step, self.last.place.step + self._judge.timing.lag
        slows = all(
            first < oldest
            or after > newest + 1
            or min(x.speed for x in self.between(first, after)) <= limit * mean
            for (first, after), limit in zip(windows[:ends], limits, strict=False)
        )
        return verdict if slows else verdict.refused()


def _seen_in(moments: Sequence[Moment]) -> Observations:
    return Observations.of_table(np.array([x.evidence.seen[x.row] for x in moments]))
