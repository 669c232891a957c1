"""Scene tables: one row for each object and time."""

import functools
import logging
from array import array
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from action_recognition.base.errors import InputError
from action_recognition.base.trials import Track
from action_recognition.recordings.tables.cells import read_text
from action_recognition.recordings.tables.positions import check_period, mark_unseen
from action_recognition.recordings.tables.sheets import Sheet, has_columns, open_sheet
from action_recognition.recordings.tables.trial_tables import COORDINATES

_REQUIRED = ("t", "id", "x", "y")
COLUMNS = (*_REQUIRED, "z", "trial", "yaw", "qx", "qy", "qz", "qw")
_MANY_REPEATS = 0.25  # of all rows

logger = logging.getLogger(__name__)


def is_scene_table(path: Path, columns: Mapping[str, str] = {}) -> bool:
    """Whether the header is nearer a scene table's than a trial table's. It may lack a column."""

    def has_any(*names: str) -> bool:
        return any(name in columns or has_columns(path, name) for name in names)

    return not has_any(*COORDINATES) and has_any("id", "x", "y")


def read_objects(path: Path, *, columns: Mapping[str, str] = {}) -> dict[str, Track]:
    """Each object's track in order of time, by id. The order of the rows makes no difference.

    `columns` maps names in `COLUMNS` to the file's own titles.
    """
    with open_sheet(path, names=COLUMNS, required=_REQUIRED, columns=columns) as sheet:
        rows = _read_rows(sheet)
    if not rows:
        raise InputError(f"{path} has a header but no rows. Export it again with its data.")
    objects = {}
    for name, (times, coordinates) in sorted(rows.items()):
        order = np.argsort(times, kind="stable")
        positions = np.frombuffer(coordinates).reshape(-1, 3)[order]
        mark_unseen([positions])
        objects[name] = Track(np.frombuffer(times, dtype=np.int64)[order], positions)
    check_period(path, objects.values())
    _warn_of_repeats(path, objects)
    return objects


def _read_rows(sheet: Sheet) -> "dict[str, tuple[array[int], array[float]]]":
    rows: dict[str, tuple[array[int], array[float]]] = defaultdict(lambda: (array("q"), array("d")))
    number, text_of = sheet.numbers.number, functools.cache(read_text)
    first_trial = ""
    for time, cell, x, y, z, trial, *_ in sheet.rows():
        if not (time + x + y + z).strip():
            continue  # A note between or below the rows.
        stamp = sheet.numbers.nanoseconds(time, "t")
        if not (name := text_of(cell)):
            raise sheet.error("the id is empty. Name the object in every row")
        first_trial = first_trial or text_of(trial)
        if text_of(trial) not in ("", first_trial):
            raise sheet.error(
                f"trial {trial!r} follows {first_trial!r}, but a scene table is one recording. "
                "Save each trial as a table, and list them in a manifest"
            )
        stamps, coordinates = rows[name]
        stamps.append(stamp)
        coordinates.extend((number(x, "x"), number(y, "y"), number(z or "nan", "z")))
    return rows


def _warn_of_repeats(path: Path, objects: Mapping[str, Track]) -> None:
    """Sorting by time would silently mix two recordings, or two objects of one id."""
    for name, track in objects.items():
        repeats = int((np.diff(track.stamps) == 0).sum())
        if repeats > _MANY_REPEATS * len(track.stamps):
            logger.warning(
                "%s: %d rows of %r repeat a time, and only the first of each counts. Give each "
                "object its own id, and each recording its own table.",
                *(path, repeats, name),
            )
            return
