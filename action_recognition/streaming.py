"""The nodes' stages, wired in one process."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from action_recognition.arbiter.outputs import ActionEvent, FusedHypothesis
from action_recognition.arbiter.stage import ArbiterStage
from action_recognition.model.model import Model
from action_recognition.model.shelf import Shelf
from action_recognition.qtc.stage import QtcStage
from action_recognition.qtc.states import QtcState
from action_recognition.recognizers.registry import RECOGNIZERS
from action_recognition.recognizers.stage import Hypothesis, RecognizerStage
from action_recognition.scene.inputs import Inputs
from action_recognition.tracking.readings import Reading

Output: TypeAlias = QtcState | Hypothesis | FusedHypothesis | ActionEvent


class Pipeline:
    """Gives everything that the nodes would publish for the same readings."""

    def __init__(self, model: Model, inputs: Inputs | None = None) -> None:
        self._shelf = Shelf()
        self._shelf.keep(model)
        self.qtc = QtcStage(inputs or Inputs(), model.manifest.encoding)
        self._recognizers = [RecognizerStage(name, self._shelf.get) for name in RECOGNIZERS]
        self._arbiter = ArbiterStage(self._shelf.get)

    def push(self, reading: Reading) -> list[Output]:
        states = self.qtc.push(reading)
        return self._recognize(states) if states else []

    def flush(self) -> list[Output]:
        """End the open episodes, since no more readings will come."""
        return self._recognize(self.qtc.flush())

    def run(self, readings: Iterable[Reading]) -> Iterator[Output]:
        for reading in readings:
            yield from self.push(reading)
        yield from self.flush()

    def use(self, model: Model, renew_before: int = 0) -> list[Output]:
        """Take `model` at each pair's next episode. Episodes begun before the stamp end now."""
        self._shelf.keep(model)
        return self._recognize(self.qtc.use(model.manifest.encoding, renew_before))

    def _recognize(self, states: list[QtcState]) -> list[Output]:
        outputs: list[Output] = []
        for state in states:
            outputs.append(state)
            for recognizer in self._recognizers:
                if (hypothesis := recognizer.push(state)) and hypothesis.labels:
                    outputs.append(hypothesis)
                    outputs += self._arbiter.push_hypothesis(hypothesis)
            outputs += self._arbiter.push_state(state)
        return outputs


def final_events(outputs: Iterable[Output]) -> Iterator[ActionEvent]:
    return (output for output in outputs if isinstance(output, ActionEvent) and output.final)
