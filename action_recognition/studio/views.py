"""The system's outputs, as the page is told of them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from action_recognition.arbiter.outputs import ARBITER, ActionEvent
from action_recognition.base.readings import SECOND
from action_recognition.learning.teaching.sketches import Sketch
from action_recognition.model.manifest import Manifest
from action_recognition.pipeline.commentary import Remark
from action_recognition.qtc.states import QtcState
from action_recognition.recognizers.registry import RECOGNIZERS

View: TypeAlias = dict[str, Any]

_LIKELIEST = 8  # labels of a belief; the page has room for no more


def output_view(output: Remark, manifest: Manifest) -> View:
    if isinstance(output, QtcState):
        project = manifest.settings.plane.project
        return {
            "type": "state",
            "symbols": output.symbols,
            "positions": [project(output.trajector), project(output.landmark)],
            "episode": str(output.step.episode),  # too large for a JavaScript number
            "ended": bool(output.ending),
            "problem": output.problem,
        }
    if isinstance(output, ActionEvent):
        return {
            "type": "action",
            "key": f"{output.episode}/{output.number}",
            "stream": [output.pair, output.track],
            "final": output.final,
            "label": output.label,
            "best": output.best,
            "confidence": output.confidence,
            "duration": (output.end - output.start) / SECOND,
        }
    if output.recognizer == ARBITER:
        return {
            "type": "fusion",
            "label": output.verdict.label,
            "confidence": output.verdict.confidence,
            "shares": _shares(output.labels, output.verdict.probabilities),
        }
    return {
        "type": "belief",
        "recognizer": output.recognizer,
        "shares": _shares(output.labels, output.verdict.probabilities),
    }


def library_view(sketches: Iterable[Sketch]) -> View:
    return {
        "type": "library",
        "recognizers": RECOGNIZERS,
        "demonstrations": [sketch._asdict() for sketch in sketches],
    }


def notice(text: str, *, is_error: bool = False) -> View:
    return {"type": "notice", "text": text, "error": is_error}


def _shares(labels: Sequence[str], probabilities: Sequence[float]) -> list[tuple[str, float]]:
    pairs = zip(labels, probabilities, strict=False)
    shares = [(label, round(share, 3)) for label, share in pairs if math.isfinite(share)]
    return sorted(shares, key=lambda pair: -pair[1])[:_LIKELIEST]
