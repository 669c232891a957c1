"""The nodes' stages, wired in one process."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeAlias

from action_recognition.arbiter.hypotheses import Hypothesis
from action_recognition.arbiter.outputs import ActionEvent, FusedHypothesis
from action_recognition.base.errors import InputError
from action_recognition.base.problems import Problems
from action_recognition.base.progress import Progress, silent
from action_recognition.base.readings import Reading
from action_recognition.model.model import Model
from action_recognition.model.revisions import Shelf
from action_recognition.pipeline.arbiter_stage import ArbiterStage
from action_recognition.pipeline.qtc_stage import QtcStage
from action_recognition.pipeline.recognizer_stage import RecognizerStage
from action_recognition.qtc.states import QtcState
from action_recognition.qtc.stream import Encoding
from action_recognition.recognizers.registry import RECOGNIZERS
from action_recognition.recordings.streams import Recording
from action_recognition.scene.inputs import Inputs

Output: TypeAlias = QtcState | Hypothesis | FusedHypothesis | ActionEvent

_BATCH = 128  # states


class Recognition:
    """The recognizers and the arbiter: states in, and everything that follows from them out."""

    def __init__(self, model: Model) -> None:
        self.shelf = Shelf()
        self.shelf.keep(model)
        self._recognizers = [RecognizerStage(name, self.shelf.get) for name in RECOGNIZERS]
        self._arbiter = ArbiterStage(self.shelf.get)

    def push(self, states: Sequence[QtcState]) -> list[Output]:
        # One recognizer after the other, so that each stays in the processor's caches.
        evidence = [list(map(recognizer.push, states)) for recognizer in self._recognizers]
        outputs: list[Output] = []
        for state, *hypotheses in zip(states, *evidence, strict=True):
            outputs.append(state)
            for hypothesis in hypotheses:
                if hypothesis and hypothesis.labels:
                    outputs.append(hypothesis)
                    outputs += self._arbiter.push_hypothesis(hypothesis)
            outputs += self._arbiter.push_state(state)
        return outputs


class Pipeline:
    """Gives everything that the nodes would publish for the same readings."""

    def __init__(self, model: Model, inputs: Inputs | None = None) -> None:
        self.qtc = QtcStage(inputs or Inputs(), model.manifest.encoding, Problems())
        self._recognition = Recognition(model)

    def push(self, reading: Reading) -> list[Output]:
        states = self.qtc.push(reading)
        return self._recognition.push(states) if states else []

    def flush(self) -> list[Output]:
        """End the open episodes, since no more readings will come."""
        return self._recognition.push(self.qtc.flush())

    def run(self, readings: Iterable[Reading]) -> Iterator[Output]:
        for reading in readings:
            yield from self.push(reading)
        yield from self.flush()

    def use(self, model: Model, renew_before: int = 0) -> list[Output]:
        """Take `model` at each pair's next episode. Episodes begun before the stamp end now."""
        self._recognition.shelf.keep(model)
        return self._recognition.push(self.qtc.use(model.manifest.encoding, renew_before))


def encode_recording(
    encoding: Encoding, recording: Recording, progress: Progress = silent
) -> Iterator[list[QtcState]]:
    """A recording's states, in batches. Its problems are warned of, or refused, at its end."""
    stage = QtcStage(recording.inputs, encoding, Problems())
    batch: list[QtcState] = []
    try:
        for reading in progress(recording.readings, f"Reading {recording.path.name}"):
            batch += stage.push(reading)
            if len(batch) >= _BATCH:
                yield batch
                batch = []
    except InputError:
        yield batch  # what came ahead of the damage still counts
        raise
    yield batch + stage.flush()
    recording.conclude(stage.scene, stage.problems, stage.sampled_pairs)


def recognize_recording(
    model: Model, recording: Recording, progress: Progress = silent
) -> Iterator[Output]:
    batches = encode_recording(model.manifest.encoding, recording, progress)
    return chain.from_iterable(map(Recognition(model).push, batches))


def final_events(outputs: Iterable[Output]) -> Iterator[ActionEvent]:
    return (output for output in outputs if isinstance(output, ActionEvent) and output.final)
