"""Draws each pair for RViz: the trails, the line between the objects, and the label."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from geometry_msgs.msg import Point
from rclpy.node import Node
from visualization_msgs.msg import Marker, MarkerArray

from action_recognition.arbiter.outputs import ActionEvent, Beliefs
from action_recognition.base.labels import UNKNOWN
from action_recognition.base.readings import Vector
from action_recognition.nodes.conversions import set_point
from action_recognition.qtc.states import EpisodeStates, QtcState
from action_recognition.qtc.steps import Steps
from action_recognition.tracking.vectors import between

_TRAIL = 150  # states
_LIFETIME = 5  # seconds
_ORANGE, _BLUE, _GREY, _WHITE = (0.9, 0.6, 0.0), (0.0, 0.45, 0.7), (0.6, 0.6, 0.6), (1.0, 1.0, 1.0)


@dataclass
class _Drawing:
    states: deque[QtcState] = field(default_factory=lambda: deque(maxlen=_TRAIL))
    text: str = ""
    changed_at: float = 0.0


class Markers:
    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(MarkerArray, "markers", 10)
        self._drawings: dict[tuple[str, str], _Drawing] = {}
        self._published_at = 0.0
        self._states = EpisodeStates()

    def follow(self, steps: Steps, fused: Beliefs, events: Iterable[ActionEvent]) -> None:
        if not self._publisher.get_subscription_count():
            self._states = EpisodeStates()
            return
        for state in self._states.push(steps):
            drawing = self._changed(state.step.stream)
            if drawing.states and drawing.states[-1].step.episode != state.step.episode:
                drawing.states.clear()
            drawing.states.append(state)
        said = [
            (x.step.stream, x.verdict.label, x.verdict.confidence) for x in fused.hypotheses(steps)
        ]
        for stream, label, confidence in said + [
            ((x.pair, x.track), x.label, x.confidence) for x in events
        ]:
            self._changed(stream).text = label if label == UNKNOWN else f"{label} {confidence:.0%}"

    def publish(self) -> None:
        since, self._published_at = self._published_at, time.monotonic()
        self._drawings = {
            stream: drawing
            for stream, drawing in self._drawings.items()
            if since - drawing.changed_at < _LIFETIME
        }
        changed = [x for x in self._drawings.values() if x.changed_at >= since and x.states]
        if changed:
            markers = [marker for drawing in changed for marker in _draw(drawing)]
            self._publisher.publish(MarkerArray(markers=markers))

    def _changed(self, stream: tuple[str, str]) -> _Drawing:
        drawing = self._drawings.get(stream) or self._drawings.setdefault(stream, _Drawing())
        drawing.changed_at = time.monotonic()
        return drawing


def _draw(drawing: _Drawing) -> Iterator[Any]:
    states, last = drawing.states, drawing.states[-1]
    size = max(math.dist(state.trajector, state.landmark) for state in states) or 1.0
    lines = [
        ([state.trajector for state in states], _ORANGE),
        ([state.landmark for state in states], _BLUE),
        ([last.trajector, last.landmark], _GREY),
    ]
    for number, (points, colour) in enumerate(lines):
        line = _marker(last, number, Marker.LINE_STRIP, colour)
        line.scale.x = size / 100
        line.points = _points([points[0], *points])  # RViz refuses a line of one point
        yield line
    text = _marker(last, len(lines), Marker.TEXT_VIEW_FACING, _WHITE)
    text.scale.z, text.text = size / 12, drawing.text or UNKNOWN
    set_point(text.pose.position, between(last.trajector, last.landmark, 0.5))
    yield text


def _marker(state: QtcState, number: int, kind: int, colour: Vector) -> Any:
    """With no stamp, RViz draws it whatever clock the input runs on."""
    marker = Marker(ns="/".join(filter(None, state.step.stream)) or "pair", id=number, type=kind)
    marker.header.frame_id = state.frame or "map"
    marker.color.r, marker.color.g, marker.color.b, marker.color.a = (*colour, 1.0)
    marker.lifetime.sec = _LIFETIME
    return marker


def _points(positions: Iterable[Vector]) -> list[Any]:
    return [Point(x=x, y=y, z=z) for x, y, z in positions]
