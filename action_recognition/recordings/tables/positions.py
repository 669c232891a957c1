"""What holds for the positions of every kind of table."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from action_recognition.base.arrays import Floats
from action_recognition.base.errors import InputError
from action_recognition.base.trials import Track
from action_recognition.tracking.tracker import RARE_PERIOD


def mark_unseen(parts: Sequence[Floats]) -> None:
    """In one object's (rows, 3) arrays, make incomplete rows NaN. A z that is never given is 0."""
    has_z = any(np.isfinite(positions[:, 2]).any() for positions in parts)
    for positions in parts:
        if not has_z:
            positions[:, 2] = 0.0
        positions[~np.isfinite(positions).all(axis=1)] = np.nan


def check_period(path: Path, tracks: Iterable[Track]) -> None:
    intervals = np.concatenate([track.intervals for track in tracks])
    if len(intervals) and (period := np.median(intervals)) > RARE_PERIOD:
        raise InputError(
            f"{path} has rows {period:.3g} s apart, and motion is read only from rows up to "
            f"{RARE_PERIOD} s apart. Give t in seconds."
        )
