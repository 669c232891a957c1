"""Runs one recognizer."""

from collections.abc import Iterable
from typing import Any

from action_recognition import msg
from action_recognition.nodes.base import StageNode
from action_recognition.nodes.conversions import fill_hypothesis, read_state
from action_recognition.nodes.model_client import ModelClient, StateGate
from action_recognition.pipeline.recognizer_stage import RecognizerStage
from action_recognition.qtc.states import QtcState


class RecognizerNode(StageNode):
    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self._handled = self._abstained = 0
        self._models = ModelClient(self, [name], lambda *_: self._gate.release())
        self._stage = RecognizerStage(name, self._models.shelf.get)
        self._gate = StateGate(self._models.shelf.get, self._on_state)
        self._message = msg.Hypothesis()
        self._hypotheses = self.output(msg.Hypothesis, f"hypotheses/{name}")
        self._states = self.input(msg.QtcState, "qtc", lambda x: self._gate.push(read_state(x)))

    def tick(self) -> None:
        self._models.tick()
        self._gate.release()

    def status(self) -> tuple[Iterable[str], dict[str, object]]:
        return self._models.problems, {
            "revision": self._models.revision,
            "trained": self._models.shelf.latest.manifest.knows(self.role),
            "steps abstained from": self._abstained,
        }

    def progress(self, request: Any, response: Any) -> None:
        response.ready = self._models.is_ready and self._states.get_publisher_count() > 0
        response.revision, response.states = self._models.revision, self._handled

    def _on_state(self, state: QtcState) -> None:
        self._handled += 1
        if hypothesis := self._stage.push(state):
            self._abstained += not hypothesis.labels
            horizon = self._models.shelf.latest.manifest.norms.horizon
            self._hypotheses.publish(fill_hypothesis(self._message, hypothesis, horizon))
