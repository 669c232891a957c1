"""Labelled stretches of a recording."""

from pathlib import Path
from typing import NamedTuple

from action_recognition.errors import InputError
from action_recognition.recordings.cells import read_text
from action_recognition.recordings.sheets import open_sheet

_REQUIRED = ("start", "end", "label")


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
