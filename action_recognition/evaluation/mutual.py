"""Labels with no direction, such as walking together: written both ways, and scored once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from action_recognition.arbiter.outputs import ActionEvent
from action_recognition.evaluation.events import overlap
from action_recognition.recordings.labels.spans import Span

Item = TypeVar("Item", ActionEvent, Span)

_SAME_TIME = 0.9  # intersection over union


def mutual_labels(tables: Iterable[Sequence[Span]]) -> frozenset[str]:
    """The labels of which most spans have a twin on the reversed pair. One may be chance."""
    votes: Counter[str] = Counter()
    for spans in tables:
        named = defaultdict(list)
        for span in spans:
            if all(span.names):
                named[span.label, span.trajector, span.landmark].append(span)
        for (label, trajector, landmark), own in named.items():
            others = named.get((label, landmark, trajector), [])
            for span in own:
                votes[label] += 1 if any(overlap(span, x) >= _SAME_TIME for x in others) else -1
    return frozenset(label for label, lead in votes.items() if lead > 0)


def _undirected(item: ActionEvent | Span) -> tuple[str, ...]:
    return item.label, *sorted((item.trajector, item.landmark))


def merge_mutual(items: Iterable[Item], mutual: Collection[str]) -> list[tuple[Item, list[Item]]]:
    """Join those of one mutual label that overlap on a pair or its reverse. Each with its parts."""
    groups: list[list[Item]] = []
    latest: dict[tuple[str, ...], list[Item]] = {}
    for item in sorted(items, key=lambda each: each.start):
        key = _undirected(item)
        if key in latest and item.start < max(part.end for part in latest[key]):
            latest[key].append(item)
            continue
        groups.append([item])
        if item.label in mutual and item.trajector and item.landmark:
            latest[key] = groups[-1]
    return [
        (max(parts, key=lambda part: part.end)._replace(start=parts[0].start), parts)
        for parts in groups
    ]
