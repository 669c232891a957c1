"""Blocks of steps and the recognizers' beliefs in; the fused belief and the events out."""

from collections.abc import Mapping

import numpy as np

from action_recognition.arbiter.events import Announcer, EarlyRule
from action_recognition.arbiter.judge import Judge
from action_recognition.arbiter.outputs import ARBITER, ActionEvent, Beliefs
from action_recognition.arbiter.recent import Evidence, Moment
from action_recognition.base.arrays import Floats, Ints
from action_recognition.qtc.calculus import DISTANCE
from action_recognition.qtc.episodes import Ending
from action_recognition.qtc.steps import Place, Run, Steps
from action_recognition.recognizers.protocol import NO_ACTION, NOW
from action_recognition.scene.scene import MAX_STREAMS


class Arbiter:
    def __init__(self, rule: EarlyRule) -> None:
        self._rule = rule
        self._open: dict[tuple[str, str], Announcer] = {}

    def push(
        self, steps: Steps, beliefs: Mapping[str, Floats], judge: Judge
    ) -> tuple[Beliefs, list[ActionEvent]]:
        """`beliefs` are those of the filters that have answered."""
        events: list[ActionEvent] = []
        count, rested = len(steps.owners), steps.seen.rested
        fused = judge.fuse_steps(beliefs, count)
        is_comparable = np.array([[not problem] for problem in steps.problems], bool).reshape(-1, 1)
        now = fused[:, NOW]
        now *= judge.timing.is_possible(rested) & is_comparable
        now[:, NO_ACTION] = 1 - now[:, 1:].sum(1)

        owners, firsts = np.unique(steps.owners, return_index=True)
        announcers = {
            owner: self._announcer(steps.runs[owner], Place(*first), judge, events)
            for owner, first in zip(owners.tolist(), steps.places[firsts].tolist(), strict=True)
        }
        leaders = _decode(steps, judge, fused, announcers).tolist()
        evidence = Evidence(steps.seen.table, beliefs, fused)
        columns = (
            rested,
            steps.seen.measures[:, DISTANCE],
            steps.seen.speeds.sum(1),
            now.argmax(1),
            now.max(1),
        )
        rests, distances, speeds, likeliest, believed = (column.tolist() for column in columns)
        starts = []
        for owner, (row, _, place) in zip(steps.owners.tolist(), steps.rows(), strict=True):
            facts = (
                rests[row],
                distances[row],
                speeds[row],
                steps.problems[row],
                likeliest[row],
                believed[row],
            )
            events += announcers[owner].push(Moment(place, *facts, evidence, row), leaders[row])
            starts.append(announcers[owner].start)
        for run, ending in steps.ended():
            events += self._close(run.stream, ending)
        return Beliefs(steps.serial, ARBITER, judge.labels, fused, np.array(starts)), events

    def _announcer(
        self, run: Run, first: Place, judge: Judge, events: list[ActionEvent]
    ) -> Announcer:
        """A run that has lost steps, or its end, is closed as interrupted into `events`."""
        known, lost = self._open.get(run.stream), 0
        if known and known.run == run:
            missed = first.step - known.recent.last.place.step - 1
            if not missed and known.judge.manifest.revision == judge.manifest.revision:
                return known
            lost = known.lost_steps + max(0, missed)
        events += self._close(run.stream, Ending.INTERRUPTED)
        if len(self._open) >= 2 * MAX_STREAMS:
            stale = min(self._open, key=lambda stream: self._open[stream].run.number)
            events += self._close(stale, Ending.INTERRUPTED)
        announcer = self._open[run.stream] = Announcer(run, first, judge, self._rule)
        announcer.lost_steps = lost or first.step
        if known and known.run == run:
            announcer.numbers = known.numbers
        return announcer

    def _close(self, stream: tuple[str, str], ending: Ending) -> list[ActionEvent]:
        announcer = self._open.pop(stream, None)
        return announcer.close(ending) if announcer else []


def _decode(steps: Steps, judge: Judge, fused: Floats, announcers: Mapping[int, Announcer]) -> Ints:
    """The decoder trails the steps by the hindsight, so a run's first few tell it nothing."""
    timing, owners = judge.timing, np.searchsorted(list(announcers), steps.owners)
    decoded = steps.places[:, Place._fields.index("step")] - timing.hindsight
    scores = timing.scores(fused, steps.seen.rested)
    firsts = np.array([announcer.first.step for announcer in announcers.values()], int)
    scores[decoded < firsts[owners]] = timing.viterbi.closing_scores()
    memory = np.array([announcer.memory for announcer in announcers.values()])
    leaders = timing.viterbi.run(memory, owners, decoded, scores)
    for announcer, own in zip(announcers.values(), memory, strict=True):
        announcer.memory = own
    return leaders
