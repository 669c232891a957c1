"""One recognizer as a stage: states in, hypotheses out."""

from collections.abc import Callable, Sequence

from action_recognition.arbiter.hypotheses import Hypothesis
from action_recognition.model.model import Model
from action_recognition.qtc.states import QtcState
from action_recognition.recognizers.protocol import Reviewer
from action_recognition.recognizers.runs import Runs
from action_recognition.scene.scene import MAX_STREAMS


class RecognizerStage:
    """`models` gives the model of a revision, or None if that is not at hand."""

    def __init__(self, name: str, models: Callable[[str], Model | None]) -> None:
        self.name = name
        self._models = models
        self._open: dict[tuple[str, str], tuple[int, Sequence[str], Runs]] = {}

    def push(self, state: QtcState) -> Hypothesis | None:
        """One hypothesis for each step."""
        step = state.step
        if state.compressed:
            return None
        entry = self._open.pop(step.stream, None)
        if state.ending:
            return None
        if entry is None or entry[0] != step.episode:
            model = self._models(step.revision)
            if not model or not (recognizer := model.recognizer(self.name)):
                return Hypothesis(step, self.name)
            assert not isinstance(recognizer, Reviewer), "the arbiter consults those"
            entry = step.episode, recognizer.labels, Runs(recognizer, model.manifest.norms.horizon)
        self._open[step.stream] = entry
        if len(self._open) > MAX_STREAMS:  # an end mark was lost
            del self._open[next(iter(self._open))]
        _, labels, runs = entry
        evidence = runs.push(state)
        return Hypothesis(step, self.name, labels, runs.starts, evidence)
