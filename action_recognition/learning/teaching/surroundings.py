"""Every pair's latest steps, rest included: what lay around a demonstration, and still actions."""

import hashlib
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from action_recognition.base.readings import SECOND
from action_recognition.base.trials import Trial
from action_recognition.learning.background import LIVE, between
from action_recognition.learning.teaching.cuts import Cut, Sample, cut_of
from action_recognition.qtc.steps import Run

MAX_STEPS = 60_000  # of all pairs together
_AROUND = 4 * SECOND


class _Step(NamedTuple):
    run: Run
    sample: Sample


class Surroundings:
    def __init__(self) -> None:
        self._steps: deque[_Step] = deque(maxlen=MAX_STEPS)

    def push(self, run: Run, sample: Sample) -> None:
        self._steps.append(_Step(run, sample))

    def latest_runs(self, keep: Callable[[Sample], bool]) -> dict[tuple[str, str], list[Sample]]:
        """For each pair, the kept samples of the last run that has any."""
        by_run: dict[Run, list[Sample]] = {}
        for run, sample in self._steps:
            if keep(sample):
                by_run.setdefault(run, []).append(sample)
        return {run.stream: samples for run, samples in by_run.items()}

    def around(self, cut: Cut, earliest: int, latest: int) -> Trial:
        """The cut's trial, with the seconds around it as background if they are still at hand."""
        start, stop = max(earliest, cut.start - _AROUND), min(latest, cut.end + _AROUND)
        samples = self.latest_runs(lambda x: start <= x.stamp <= stop).get(cut.stream, [])
        if not samples or not samples[0].stamp <= cut.start < cut.end <= samples[-1].stamp:
            return cut.trial
        _, whole, first, last = cut_of({cut.stream: samples})
        digest = hashlib.sha256(whole.trajector.positions.tobytes()).hexdigest()
        like = replace(whole, origin=f"{LIVE}{first}-{digest[:16]}")
        # A step is the mean of the period before it, and its speed needs the steps before that.
        edges = int(whole.trajector.stamps[0]), cut.start, cut.end, last
        before, shown, after = (between(whole, like, *edges[part : part + 2]) for part in range(3))
        return replace(shown, background=(before, after) if last > cut.end else (before,))
