"""The arbiter's work on one episode: a fused hypothesis at each step, and the events."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from action_recognition.arbiter.hypotheses import Hypothesis
from action_recognition.arbiter.outputs import ActionEvent, FusedHypothesis
from action_recognition.arbiter.spotting import Spotter, Stretch
from action_recognition.arbiter.verdicts import Judge, Verdict, Vote
from action_recognition.base.labels import UNKNOWN
from action_recognition.base.readings import SECOND
from action_recognition.model.model import Model
from action_recognition.qtc.episodes import Ending
from action_recognition.qtc.states import Observations, QtcState
from action_recognition.recognizers.protocol import FINISHED, ONGOING, score_sequences
from action_recognition.recognizers.registry import OUTLINE, RECOGNIZERS, REVIEWERS
from action_recognition.recognizers.runs import Runs

_WITHDRAW_TIME = 2 * SECOND  # with no action in sight, an early event is then closed as unknown


class EarlyRule(NamedTuple):
    """When an action that is under way is announced."""

    confidence: float = 0.8
    hold: float = 0.5  # seconds for which label and confidence must have held


class _Moment(NamedTuple):
    state: QtcState
    hypotheses: Mapping[str, Hypothesis]


class EpisodeArbiter:
    """With a model that knows nothing, every episode is one unknown action."""

    def __init__(self, first: QtcState, model: Model, rule: EarlyRule) -> None:
        self.episode = first.step.episode
        self.expected = tuple(filter(model.manifest.knows, RECOGNIZERS))
        self._rule = rule
        self._labels = model.labels
        self._reach = model.manifest.norms.reach
        horizon = model.manifest.norms.horizon
        self._judge = Judge(model) if model.labels else None
        self._runs = Runs(self._judge.outline, horizon) if self._judge else None
        self._spotter = Spotter[_Moment](horizon, self._judge.motion_credit if self._judge else 0)
        self._reviewers = {name: x for name in REVIEWERS if (x := model.recognizer(name))}
        # Enough for the longest action, and for the longest wait until it is settled.
        self._states: deque[QtcState] = deque(maxlen=4 * horizon)
        self._moment = _Moment(first, {})
        self._outline: Hypothesis | None = None
        self._next_index = self._lost_steps = self._finals = 0
        # Where the motion began that no final event has accounted for; None if one has.
        self._unexplained: int | None = first.step.stamp
        self._was_near = False
        self._announced: ActionEvent | None = None
        self._last_in_sight = self._now = 0
        self._steady: tuple[str, int] | None = None  # a confident label, and since when

    def outline_of(self, state: QtcState) -> Hypothesis | None:
        """The arbiter's own evidence. It can be worked out while the recognizers work on theirs."""
        if self._runs and (self._outline is None or self._outline.step != state.step):
            evidence = self._runs.push(state)
            self._outline = Hypothesis(
                state.step, OUTLINE, self._labels, self._runs.starts, evidence
            )
        return self._outline

    def push(
        self, state: QtcState, hypotheses: Mapping[str, Hypothesis]
    ) -> list[FusedHypothesis | ActionEvent]:
        step = state.step
        self._now = step.stamp + state.delay
        events = []
        if step.index != self._next_index:
            self._lost_steps += max(0, step.index - self._next_index)
            events += self._finals_of(self._spotter.close(at_boundary=False))
        self._next_index = step.index + 1
        own = self.outline_of(state)
        if not self._judge or not own:
            self._moment = _Moment(state, {})
            return [FusedHypothesis(step, 0, (), Verdict())]
        self._moment = _Moment(state, {**hypotheses, OUTLINE: own})
        self._states.append(state)
        misfits = dict(zip(own.starts, self._judge.misfit(own.evidence).tolist(), strict=True))
        events += self._finals_of(self._spotter.push(state, misfits, self._moment))
        leader = self._spotter.leader
        start = own.starts[0] if leader is None else leader
        verdict = self._verdict(self._moment, start, ONGOING)
        if leader is None:
            verdict = verdict.refused()
        events += self._follow_early_event(verdict) + self._follow_proximity(state)
        return [FusedHypothesis(step, start, self._labels, verdict), *events]

    def close(self, ending: Ending, delay: int) -> list[ActionEvent]:
        last_stamp = self._moment.state.step.stamp
        self._now = max(self._now, last_stamp + delay)
        events = self._finals_of(self._spotter.close(at_boundary=ending != Ending.RENEWED))
        events += self._account_for_the_rest()
        return [
            event._replace(interrupted=ending != Ending.REST and event.end == last_stamp)
            for event in events
        ]

    def _follow_early_event(self, verdict: Verdict) -> list[ActionEvent]:
        now = self._moment.state.step.stamp
        if verdict.label != UNKNOWN or self._spotter.has_unsettled:
            self._last_in_sight = now
        elif self._announced and now - self._last_in_sight > _WITHDRAW_TIME:
            return self._account_for_the_rest()
        if verdict.label == UNKNOWN or verdict.confidence < self._rule.confidence:
            self._steady = None
            return []
        if not self._steady or self._steady[0] != verdict.label:
            self._steady = verdict.label, now
        is_stable = now - self._steady[1] >= self._rule.hold * SECOND
        if self._announced or not is_stable or (start := self._spotter.next_start) is None:
            return []
        self._announced = self._event(verdict, self._moment, start, final=False)
        return [self._announced]

    def _follow_proximity(self, state: QtcState) -> list[ActionEvent]:
        """An encounter is over when the objects part, though they never come to rest."""
        distance = state.measures.distance
        if not self._was_near and distance < 0.9 * self._reach:
            self._was_near = True
            if self._finals:
                self._unexplained = state.step.stamp
        elif self._was_near and distance > self._reach and not self._spotter.is_busy:
            self._was_near = False
            return self._account_for_the_rest()
        return []

    def _account_for_the_rest(self) -> list[ActionEvent]:
        """Close an open early event, or motion that held no known action, as unknown."""
        start = self._announced.start if self._announced else self._unexplained
        if start is None:
            return []
        own = self._moment.hypotheses.get(OUTLINE)
        verdict = self._verdict(self._moment, own.starts[0], FINISHED) if own else Verdict()
        return [self._event(verdict.refused(), self._moment, start, final=True)]

    def _finals_of(self, settled: list[tuple[Stretch, _Moment]]) -> list[ActionEvent]:
        return [
            self._event(
                self._verdict(moment, stretch.start, FINISHED),
                moment,
                stretch.start_stamp,
                final=True,
            )
            for stretch, moment in settled
        ]

    def _verdict(self, moment: _Moment, start: int, phase: int) -> Verdict:
        assert self._judge is not None
        votes = {
            name: Vote(each.labels, each.evidence[each.starts.index(start)])
            for name, each in moment.hypotheses.items()
            if start in each.starts
        }
        if phase == FINISHED:
            votes |= self._reviews(start, moment.state.step.index)
        verdict = self._judge.verdict(votes, moment.state.step.index - start + 1, phase)
        verdict = verdict._replace(missing=tuple(x for x in self.expected if x not in votes))
        return verdict.refused() if moment.state.problem else verdict

    def _reviews(self, start: int, end: int) -> dict[str, Vote]:
        states = [state for state in self._states if start <= state.step.index <= end]
        if len(states) <= end - start:  # too long to be one action, and no longer all here
            return {}
        return {
            name: Vote(reviewer.labels, score_sequences(reviewer, [Observations.of(states)])[0])
            for name, reviewer in self._reviewers.items()
        }

    def _event(self, verdict: Verdict, moment: _Moment, start: int, *, final: bool) -> ActionEvent:
        step = moment.state.step
        event = ActionEvent(
            pair=step.pair,
            track=step.track,
            episode=step.episode,
            number=self._finals,
            final=final,
            label=verdict.label,
            best=verdict.best,
            confidence=verdict.confidence,
            start=start,
            end=step.stamp,
            decided=self._now,
            revision=step.revision,
            missing=verdict.missing,
            lost_steps=self._lost_steps,
            problem=moment.state.problem,
            trajector=step.objects[0],
            landmark=step.objects[1],
        )
        if final:
            self._finals += 1
            self._announced = self._unexplained = None
        return event
