"""One pair's events: early ones and their revisions, final ones, and motion that was no action."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from action_recognition.arbiter.decoding import Segment
from action_recognition.arbiter.judge import Judge
from action_recognition.arbiter.outputs import ActionEvent
from action_recognition.arbiter.recent import Moment, Recent
from action_recognition.arbiter.spotting import Spotter
from action_recognition.arbiter.unexplained import Unexplained
from action_recognition.arbiter.verdicts import Verdict
from action_recognition.base.labels import UNKNOWN
from action_recognition.qtc.episodes import Ending
from action_recognition.qtc.observations import Observations
from action_recognition.qtc.steps import Place, Run
from action_recognition.recognizers.protocol import NO_ACTION, NOW

_KEPT_EPISODES = 64
_SURE = 0.9  # the confidence that the second look needs to overrule the decoder


class EarlyRule(NamedTuple):
    """When an action that is under way is announced."""

    confidence: float = 0.8
    hold: float = 0.5  # seconds for which label and confidence must have held


class Announcer:
    """Follows one run, from `first` on. To an empty model, every episode is unknown."""

    def __init__(self, run: Run, first: Place, judge: Judge, rule: EarlyRule) -> None:
        self.run, self.judge, self._rule = run, judge, rule
        self.lost_steps = 0
        self.memory = judge.timing.viterbi.blank_memory(first.step)
        self.recent = Recent(judge)
        self.first = first
        self._spotter = Spotter(judge.timing)
        self._unexplained = Unexplained(judge.manifest.norms.reach)
        self.numbers: Counter[int] = Counter()  # of the next action, by episode
        self._announced: ActionEvent | None = None
        self._announced_at = 0
        self._steady = NO_ACTION, first.step  # what is believed with confidence, and since when

    @property
    def start(self) -> int:
        """Of the action that is under way, as far as is known."""
        unsettled = self._spotter.unsettled
        return unsettled[-1].start if unsettled else self._steady[1]

    def push(self, moment: Moment, leaders: Sequence[int]) -> list[ActionEvent]:
        self.recent.push(moment)
        decoded = moment.place.step - self.judge.timing.hindsight
        events = []
        if decoded >= self.first.step:
            events += self._finals(self._spotter.push(decoded, leaders, moment.rested))
        events += self._follow_belief(moment)
        self._unexplained.push(moment.place, moment.distance)
        if self._unexplained.is_waiting:
            busy = [each.start for each in self._spotter.unsettled]
            busy += [self._announced_at] if self._announced else []
            events += map(self._whole, self._unexplained.take(min([decoded, *busy])))
        return events

    def close(self, ending: Ending) -> list[ActionEvent]:
        """The last steps have no hindsight, so they are decoded from what was believed then."""
        timing, last = self.judge.timing, self.recent.last.place
        pending = self.recent.between(last.step + 1 - timing.hindsight, last.step + 1)
        believed = np.array([each.evidence.fused[each.row] for each in pending])
        scores = timing.scores(believed, np.array([each.rested for each in pending]), NOW)
        steps = np.arange(pending[0].place.step, last.step + 2)
        scores = np.vstack([scores, timing.viterbi.closing_scores()])
        leaders = timing.viterbi.run(self.memory[None], 0 * steps, steps, scores)
        events = self._finals(self._spotter.close(steps.tolist(), leaders.tolist()))
        events += [self._withdrawn()] if self._announced else []
        events += map(self._whole, self._unexplained.close())
        recent = self._stamp(last.step - timing.hindsight)
        return [x._replace(interrupted=ending != Ending.REST and x.end > recent) for x in events]

    def _finals(self, settled: Sequence[Segment]) -> list[ActionEvent]:
        """A span that the second look rejects is just motion, unless it was announced."""
        events = []
        for column, start, stop in settled:
            verdict = self.recent.verdict(start, stop, self.judge.timing.longest_steps[column])
            later = None  # the announcement, if it is the next action's
            if stop <= self._announced_at - self.judge.timing.hindsight:
                later, self._announced = self._announced, None
            if self._announced or verdict.label != UNKNOWN:
                events.append(self._event(verdict, start, stop, final=True))
            self._announced = later
        return events

    def _follow_belief(self, moment: Moment) -> list[ActionEvent]:
        """Announce a steady belief, revise what was announced, or withdraw it."""
        now, timing, unsettled = moment.place.step, self.judge.timing, self._spotter.unsettled
        column = moment.likeliest if moment.belief >= self._rule.confidence else NO_ACTION
        if column != self._steady[0]:
            self._steady = column, now
        announced = self._announced
        is_given_up = moment.likeliest == NO_ACTION and not unsettled
        if announced and is_given_up and now > self._announced_at + timing.hindsight:
            return [self._withdrawn()]
        if column == NO_ACTION or now - self._steady[1] < self._rule.hold * timing.rate:
            return []
        label = self.judge.labels[column - 1]
        # The belief is about the next action if the best path has left one behind.
        is_next = unsettled and unsettled[0].stop <= now - timing.hindsight
        if is_next or label == (announced.label if announced else UNKNOWN):
            return []
        verdict = self.recent.verdict_so_far(self.start)
        if verdict.label != label:
            return []
        self._announced = self._event(verdict, self.start, now + 1, final=False)
        self._announced_at = self._announced_at if announced else self._steady[1]
        return [self._announced]

    def _whole(self, span: tuple[int, int]) -> ActionEvent:
        """Motion in which no action was spotted may still be one as a whole."""
        timing, (start, stop) = self.judge.timing, span
        verdict = self.recent.verdict(start, stop, timing.horizon)
        if verdict.label != UNKNOWN and verdict.confidence >= _SURE:
            column = 1 + self.judge.labels.index(verdict.label)
            if timing.least_steps[column] <= stop - start <= timing.longest_steps[column]:
                self._spotter.settle_until(stop)
                return self._event(verdict, start, stop, final=True)
        return self._event(verdict.refused(), start, stop, final=True)

    def _withdrawn(self) -> ActionEvent:
        start, stop = self._announced_at, self.recent.last.place.step + 1
        verdict = self.recent.verdict(start, stop, self.judge.timing.horizon)
        return self._event(verdict.refused(), start, stop, final=True)

    def _stamp(self, step: int) -> int:
        period = self.judge.manifest.settings.tracking.period
        return self.first.stamp + (step - self.first.step) * period

    def _event(self, verdict: Verdict, start: int, stop: int, *, final: bool) -> ActionEvent:
        moments, run = self.recent.between(start, stop), self.run
        if self._announced:
            episode, number = self._announced.episode, self._announced.number
        else:
            episode = moments[len(moments) // 2].place.episode
            number = self.numbers[episode]
            self.numbers[episode] += 1
            if len(self.numbers) > _KEPT_EPISODES:
                del self.numbers[min(self.numbers)]
        if final:
            self._announced = None
            self._unexplained.explain(start, stop)
        return ActionEvent(
            pair=run.pair,
            track=run.track,
            episode=episode,
            number=number,
            final=final,
            label=verdict.label,
            best=verdict.best,
            confidence=verdict.confidence,
            start=self._stamp(start),
            end=self._stamp(stop - 1),
            decided=self.recent.last.place.stamp,
            revision=self.judge.manifest.revision,
            missing=self.recent.missing(moments),
            lost_steps=self.lost_steps,
            problem=moments[-1].problem,
            trajector=run.trajector,
            landmark=run.landmark,
        )


def _seen_in(moments: Sequence[Moment]) -> Observations:
    return Observations.of_table(np.array([x.evidence.seen[x.row] for x in moments]))
