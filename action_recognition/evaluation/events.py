"""Scores the actions found in a continuous recording against its labels."""

from collections.abc import Sequence
from typing import NamedTuple

from action_recognition.arbiter.outputs import ActionEvent
from action_recognition.base.labels import UNKNOWN
from action_recognition.recordings.labels.spans import Span

MIN_OVERLAP = 0.3


class EventMatch(NamedTuple):
    """Final events with a known label, and spans. Each is in exactly one of the three."""

    right: list[tuple[ActionEvent, Span]]
    false: list[ActionEvent]
    missed: list[Span]

    @property
    def f1(self) -> float:
        wrong = len(self.false) + len(self.missed)
        return 2 * len(self.right) / (2 * len(self.right) + wrong) if self.right else 0.0


def overlap(event: ActionEvent, span: Span) -> float:
    """The share of their union that both cover."""
    shared = min(event.end, span.end) - max(event.start, span.start)
    return max(0, shared) / max(1, max(event.end, span.end) - min(event.start, span.start))


def match_events(events: Sequence[ActionEvent], spans: Sequence[Span]) -> EventMatch:
    """An event is right if it has a span's label and overlaps it by at least MIN_OVERLAP.

    A span makes only one event right: the greatest overlaps are matched first.
    """
    found = [event for event in events if event.final and event.label != UNKNOWN]
    wanted = [span for span in spans if span.label != UNKNOWN]
    candidates = sorted(
        (-share, event_index, span_index)
        for event_index, event in enumerate(found)
        for span_index, span in enumerate(wanted)
        if event.label == span.label and (share := overlap(event, span)) >= MIN_OVERLAP
    )
    span_of: dict[int, int] = {}
    taken = set()
    for _, event_index, span_index in candidates:
        if event_index not in span_of and span_index not in taken:
            span_of[event_index] = span_index
            taken.add(span_index)
    return EventMatch(
        [(found[event], wanted[span]) for event, span in sorted(span_of.items())],
        [event for index, event in enumerate(found) if index not in span_of],
        [span for index, span in enumerate(wanted) if index not in taken],
    )
