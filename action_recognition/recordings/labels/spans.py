"""Labelled stretches of a recording."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from action_recognition.base.errors import InputError
from action_recognition.recordings.bags.bag import Bag
from action_recognition.recordings.tables.cells import read_text, seconds_cell, text_cell
from action_recognition.recordings.tables.sheets import open_sheet
from action_recognition.recordings.tables.trial_tables import write_table

_REQUIRED = ("start", "end", "label")
LABEL_TYPE = "std_msgs/msg/String"


class Span(NamedTuple):
    """When an action took place, in nanoseconds."""

    start: int
    end: int
    label: str
    subject: str = ""


def read_spans(path: Path, *, origin: int = 0) -> list[Span]:
    """Read a table `start,end,label[,subject]`, in seconds after `origin` (nanoseconds)."""
    spans = []
    with open_sheet(path, names=(*_REQUIRED, "subject"), required=_REQUIRED) as sheet:
        for start, end, label, subject in sheet.rows():
            span = Span(
                origin + sheet.numbers.nanoseconds(start, "start"),
                origin + sheet.numbers.nanoseconds(end, "end"),
                read_text(label),
                read_text(subject),
            )
            if span.end <= span.start:
                raise sheet.error(
                    f"the end {end!r} is not after the start {start!r}. "
                    "Give both in seconds on the same clock"
                )
            if not span.label:
                raise sheet.error("the label is empty. Name the action, or delete the row")
            spans.append(span)
    if not spans:
        raise InputError(f"{path} has a header but no rows. Add one for each action.")
    return spans


def write_spans(path: Path, spans: Iterable[Span]) -> None:
    rows = [
        [seconds_cell(start), seconds_cell(end), text_cell(label), text_cell(subject)]
        for start, end, label, subject in spans
    ]
    write_table(path, [Span._fields, *rows])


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
