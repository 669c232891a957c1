"""The nodes' stages, wired in one process."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from action_recognition.arbiter.outputs import ActionEvent, FusedHypothesis
from action_recognition.arbiter.stage import ArbiterStage
from action_recognition.model.model import Model
from action_recognition.model.shelf import Shelf
from action_recognition.problems import Problems
from action_recognition.progress import Progress, silent
from action_recognition.qtc.stage import QtcStage
from action_recognition.qtc.states import QtcState
from action_recognition.recognizers.registry import RECOGNIZERS
from action_recognition.recognizers.stage import Hypothesis, RecognizerStage
from action_recognition.recordings.streams import Recording
from action_recognition.scene.inputs import Inputs
from action_recognition.tracking.readings import Reading

Output: TypeAlias = QtcState | Hypothesis | FusedHypothesis | ActionEvent


class Pipeline:
    """Gives everything that the nodes would publish for the same readings."""

    def __init__(self, model: Model, inputs: Inputs | None = None) -> None:
        self._shelf = Shelf()
        self._shelf.keep(model)
        self.qtc = QtcStage(inputs or Inputs(), model.manifest.encoding, Problems())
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


def recognize_recording(
    model: Model, recording: Recording, progress: Progress = silent
) -> Iterator[Output]:
    """Everything for a whole recording. Its problems are warned of, or refused, at its end."""
    pipeline = Pipeline(model, recording.inputs)
    yield from pipeline.run(progress(recording.readings, f"Reading {recording.path.name}"))
    recording.conclude(pipeline.qtc.scene, pipeline.qtc.problems, pipeline.qtc.sampled_pairs)


def final_events(outputs: Iterable[Output]) -> Iterator[ActionEvent]:
    return (output for output in outputs if isinstance(output, ActionEvent) and output.final)
