"""Reads the INPUTs of a command, each with its --labels."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

from action_recognition.base.errors import InputError
from action_recognition.cli.output import progress

if TYPE_CHECKING:
    from action_recognition.base.trials import Trial
    from action_recognition.recordings.selection import Selection


def with_labels(paths: Sequence[Path], labels: Sequence[str]) -> list[tuple[Path, str]]:
    if len(labels) not in (0, 1, len(paths)):
        raise InputError(
            f"There are {len(paths)} inputs and {len(labels)} --labels. Give one for each."
        )
    return list(zip(paths, cycle(labels or [""])))


def read_inputs(
    paths: Sequence[Path], selection: "Selection", labels: Sequence[str], clock: str
) -> "list[Trial]":
    """The cut trials of tables, labelled recordings and models."""
    from action_recognition.model.store import is_model, load_stored
    from action_recognition.recordings.labels.cutting import Labels, read_cut_trials

    trials: list[Trial] = []
    for path, own in with_labels(paths, labels):
        if is_model(path):
            trials += load_stored(path).demonstrations.values()
        else:
            trials += read_cut_trials(
                path, selection, Labels(own, clock) if own else None, progress
            )
    return trials
