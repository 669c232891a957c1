"""The arbiter as a stage: it matches each state with the recognizers' hypotheses for it."""

from collections import Counter, deque
from collections.abc import Callable
from typing import TypeAlias

from action_recognition.arbiter.episode import EarlyRule, EpisodeArbiter
from action_recognition.arbiter.hypotheses import Hypothesis
from action_recognition.arbiter.outputs import ActionEvent, FusedHypothesis
from action_recognition.model.model import Model
from action_recognition.qtc.episodes import Ending
from action_recognition.qtc.states import QtcState, Step
from action_recognition.scene.scene import MAX_STREAMS

Output: TypeAlias = FusedHypothesis | ActionEvent
_Key: TypeAlias = tuple[int, int]

_MAX_WAITING = 1000  # states, and hypotheses of each recognizer
_CAUGHT_UP = 20  # a late recognizer is waited for again once it is within this many states


class ArbiterStage:
    """States leave in the order they came, each once its hypotheses are in or given up on.

    `models` gives the model of a revision, or None if that is not at hand.
    """

    def __init__(
        self, models: Callable[[str], Model | None], rule: EarlyRule | None = None
    ) -> None:
        self.late: set[str] = set()
        self.missed: Counter[str] = Counter()  # steps that were fused without each recognizer
        self.handled = 0
        self._models = models
        self._rule = rule or EarlyRule()
        self._states: deque[QtcState] = deque()
        self._recent: deque[_Key] = deque(maxlen=_CAUGHT_UP)
        self._hypotheses: dict[str, dict[_Key, Hypothesis]] = {}
        self._open: dict[tuple[str, str], EpisodeArbiter] = {}
        self._awaited: list[str] = []

    @property
    def awaited(self) -> list[str]:
        """The recognizers that hold up the oldest state."""
        return self._awaited if self._states else []

    def push_state(self, state: QtcState) -> list[Output]:
        self._states.append(state)
        return self.give_up_on(self.awaited) if len(self._states) > _MAX_WAITING else self._drain()

    def push_hypothesis(self, hypothesis: Hypothesis) -> list[Output]:
        name, key = hypothesis.recognizer, _key(hypothesis.step)
        if key in self._recent:
            self.late.discard(name)
            return []
        waiting = self._hypotheses.setdefault(name, {})
        waiting[key] = hypothesis
        if len(waiting) > _MAX_WAITING:
            del waiting[next(iter(waiting))]
        return self._drain()

    def give_up_on(self, names: list[str]) -> list[Output]:
        """Carry on without these recognizers until they have caught up."""
        self.late.update(names)
        return self._drain()

    def _drain(self) -> list[Output]:
        outputs: list[Output] = []
        while self._states:
            state = self._states[0]
            outputs += self._open_episode(state)
            if state.ending:
                outputs += self._close(state.step.stream, state.ending, state.delay)
            elif not state.compressed:
                episode = self._open[state.step.stream]
                key = _key(state.step)
                self._awaited = [name for name in episode.expected if self._must_wait(name, key)]
                if self._awaited:
                    episode.outline_of(state)
                    break
                outputs += episode.push(state, self._take(episode.expected, key))
                self._recent.append(key)
            self._states.popleft()
            self.handled += 1
        return outputs

    def _must_wait(self, name: str, key: _Key) -> bool:
        waiting = self._hypotheses.get(name, {})
        if name in self.late or key in waiting:
            return False
        # Hypotheses come in order, so one for a later state means that this one never will.
        return not waiting or not any(_key(state.step) in waiting for state in self._states)

    def _take(self, names: tuple[str, ...], key: _Key) -> dict[str, Hypothesis]:
        taken = {}
        for name in names:
            waiting = self._hypotheses.get(name, {})
            if key not in waiting:
                self.missed[name] += 1
                continue
            self.late.discard(name)
            while (oldest := next(iter(waiting))) != key:
                del waiting[oldest]
            taken[name] = waiting.pop(key)
        return taken

    def _open_episode(self, state: QtcState) -> list[ActionEvent]:
        """Episodes whose end mark was lost end here, as interrupted."""
        stream = state.step.stream
        known = self._open.get(stream)
        if state.ending or state.compressed or (known and known.episode == state.step.episode):
            return []
        events = self._close(stream, Ending.INTERRUPTED)
        if len(self._open) >= MAX_STREAMS:
            events += self._close(next(iter(self._open)), Ending.INTERRUPTED)
        model = self._models(state.step.revision) or Model()
        self._open[stream] = EpisodeArbiter(state, model, self._rule)
        return events

    def _close(self, stream: tuple[str, str], ending: Ending, delay: int = 0) -> list[ActionEvent]:
        episode = self._open.pop(stream, None)
        return episode.close(ending, delay) if episode else []


def _key(step: Step) -> _Key:
    return step.episode, step.index
