"""Trial tables: one row for each moment, holding both objects' positions."""

import functools
import gzip
import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from action_recognition.base.arrays import Floats, Ints
from action_recognition.base.atomic_files import replacing
from action_recognition.base.errors import InputError
from action_recognition.base.trials import LANDMARK, TRAJECTOR, Track, Trial
from action_recognition.recordings.origins import linked_runs
from action_recognition.recordings.tables.cells import read_text, seconds_cell, text_cell
from action_recognition.recordings.tables.grouping import Group, Grouping, Identity
from action_recognition.recordings.tables.positions import mark_unseen
from action_recognition.recordings.tables.sheets import Sheet, open_sheet

_TEXTS = ("trial", "subject", "label")
COORDINATES = tuple(f"{role}_{axis}" for role in (TRAJECTOR, LANDMARK) for axis in "xyz")
_REQUIRED = ("t", *(name for name in COORDINATES if not name.endswith("_z")))
COLUMNS = (*_TEXTS, "t", *COORDINATES)

logger = logging.getLogger(__name__)


def read_trials(path: Path, *, columns: Mapping[str, str] = {}) -> list[Trial]:
    """Read a table's trials, in order of first appearance. A stream is one trial with no name.

    `columns` maps names in `COLUMNS` to the file's own titles.
    """
    with open_sheet(path, names=COLUMNS, required=_REQUIRED, columns=columns) as sheet:
        groups = _read_groups(sheet)
    if not groups:
        raise InputError(f"{path} has a header but no rows. Export it again with its data.")
    if len(groups[-1].stamps) == 1 and len(groups) > 1 and not groups[-1].identity.label:
        name = groups.pop().identity.name
        logger.warning(
            "%s: left out %r, a last trial of one row, like a row of totals.", path, name
        )
    positions = [np.frombuffer(group.coordinates).reshape(-1, 2, 3) for group in groups]
    for side in (0, 1):
        mark_unseen([both[:, side] for both in positions])
    is_stream = len(groups) == 1 and not groups[0].identity.label
    trials = []
    for number, (group, both) in enumerate(zip(groups, positions, strict=True), start=1):
        stamps = np.frombuffer(group.stamps, dtype=np.int64)
        trials.append(
            Trial(
                trajector=Track(stamps, both[:, 0]),
                landmark=Track(stamps, both[:, 1]),
                name=group.identity.name or ("" if is_stream else str(number)),
                subject=group.identity.subject,
                label=group.identity.label,
            )
        )
    return trials if any(group.identity.name for group in groups) else linked_runs(trials)


def _read_groups(sheet: Sheet) -> list[Group]:
    grouping = Grouping(sheet)
    number, nanoseconds = sheet.numbers.number, sheet.numbers.nanoseconds
    identity_of = functools.cache(lambda *cells: Identity(*map(read_text, cells)))
    for name, subject, label, time, *coordinates in sheet.rows():
        if not time.strip() and not "".join(coordinates).strip():
            continue  # A note between or below the rows.
        stamp = nanoseconds(time, "t")
        group = grouping.group_of(identity_of(name, subject, label), stamp)
        group.stamps.append(stamp)
        group.coordinates.extend(
            [
                number(cell, column) if cell else math.nan
                for cell, column in zip(coordinates, COORDINATES, strict=True)
            ]
        )
    return grouping.groups


def write_trials(path: Path, trials: Iterable[Trial]) -> None:
    write_table(path, _table(list(trials)))


def write_table(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Write cells, gzipped if `path` ends in .gz. The file appears whole or not at all."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with (
        replacing(path, through_link=True) as partial,
        opener(partial, "wt", encoding="utf-8", newline="") as file,
    ):
        file.writelines(",".join(cells) + "\n" for cells in rows)


def _table(trials: Sequence[Trial]) -> Iterator[list[str]]:
    identities = _distinct_identities(trials)
    texts = [place for place in range(len(_TEXTS)) if any(each[place] for each in identities)]
    has_z = any(
        np.nan_to_num(track.positions[:, 2]).any()
        for trial in trials
        for track in (trial.trajector, trial.landmark)
    )
    axes = [place for place, name in enumerate(COORDINATES) if has_z or name in _REQUIRED]
    yield [*(_TEXTS[place] for place in texts), "t", *(COORDINATES[place] for place in axes)]
    for trial, identity in zip(trials, identities, strict=True):
        lead = [text_cell(identity[place]) for place in texts]
        stamps, coordinates = _shared_rows(trial)
        for stamp, row in zip(stamps.tolist(), coordinates[:, axes], strict=True):
            numbers = ["" if math.isnan(value) else repr(value) for value in row.tolist()]
            yield [*lead, seconds_cell(stamp), *numbers]


def _distinct_identities(trials: Sequence[Trial]) -> list[Identity]:
    """Number the trials that would otherwise run together when they are read back."""
    identities: list[Identity] = []
    subjects_of: dict[str, set[str]] = {}
    for number, trial in enumerate(trials, start=1):
        name = trial.name or (str(number) if len(trials) > 1 else "")
        # An empty subject would be read as repeating the one above.
        while name in subjects_of and (not trial.subject or trial.subject in subjects_of[name]):
            name += f"_{number}"
        subjects_of.setdefault(name, set()).add(trial.subject)
        identities.append(Identity(name, trial.subject, trial.label))
    return identities


def _shared_rows(trial: Trial) -> tuple[Ints, Floats]:
    """Stamps (rows,) and coordinates (rows, 6). Tracks stamped apart get rows of their own."""
    trajector, landmark = trial.trajector, trial.landmark
    if np.array_equal(trajector.stamps, landmark.stamps):
        return trajector.stamps, np.hstack([trajector.positions, landmark.positions])
    stamps = np.concatenate([trajector.stamps, landmark.stamps])
    coordinates = np.full((len(stamps), 6), np.nan)
    coordinates[: len(trajector.stamps), :3] = trajector.positions
    coordinates[len(trajector.stamps) :, 3:] = landmark.positions
    order = np.argsort(stamps, kind="stable")
    return stamps[order], coordinates[order]
