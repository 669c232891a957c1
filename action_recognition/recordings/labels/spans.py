"""Labelled stretches of a recording."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from action_recognition.base.errors import InputError
from action_recognition.recordings.bags.bag import Bag
from action_recognition.recordings.tables.cells import read_text, seconds_cell, text_cell
from action_recognition.recordings.tables.sheets import open_sheet
from action_recognition.recordings.tables.trial_tables import write_table

LABEL_TYPE = "std_msgs/msg/String"


class Span(NamedTuple):
    """When an action took place, in nanoseconds."""

    start: int
    end: int
    label: str
    subject: str = ""
    trajector: str = ""  # the objects' names; an empty one leaves the choice open
    landmark: str = ""

    @property
    def names(self) -> tuple[str, str]:
        return self.trajector, self.landmark


def read_spans(path: Path, *, origin: int = 0) -> list[Span]:
    """Read a label table, in seconds after `origin` (nanoseconds). It may have no rows."""
    spans = []
    with open_sheet(path, names=Span._fields, required=Span._fields[:3]) as sheet:
        for start, end, *texts in sheet.rows():
            span = Span(
                origin + sheet.numbers.nanoseconds(start, "start"),
                origin + sheet.numbers.nanoseconds(end, "end"),
                *map(read_text, texts),
            )
            if span.end <= span.start:
                raise sheet.error(
                    f"the end {end!r} is not after the start {start!r}. "
                    "Give both in seconds on the same clock"
                )
            if not span.label:
                raise sheet.error("the label is empty. Name the action, or delete the row")
            if span.trajector and span.trajector == span.landmark:
                raise sheet.error(
                    f"{span.trajector!r} is both trajector and landmark. Name two objects"
                )
            spans.append(span)
    return spans


def write_spans(path: Path, spans: Iterable[Span]) -> None:
    rows = [
        [seconds_cell(start), seconds_cell(end), *map(text_cell, texts)]
        for start, end, *texts in spans
    ]
    width = None if any(any(row[-2:]) for row in rows) else -2
    write_table(path, [row[:width] for row in (Span._fields, *rows)])


def spans_from_topic(bag: Bag, topic: str) -> list[Span]:
    """Spans in receive time: a string starts one, and the next other string or "" ends it."""
    found = bag.topics[bag.find(topic)].type
    if found != LABEL_TYPE:
        raise InputError(f"{bag.path}: {topic} is {found}. Name a {LABEL_TYPE} topic for labels.")
    spans = []
    start, label = bag.start, ""
    for _, _, received, message in bag.messages([topic]):
        if message.data.strip() != label:
            spans.append(Span(start, received, label))
            start, label = received, message.data.strip()
    spans.append(Span(start, bag.end, label))
    return [span for span in spans if span.label and span.end > span.start]
