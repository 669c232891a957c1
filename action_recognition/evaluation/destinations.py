"""Refuses, before any training, an output that could not or must not be written."""

import os
from collections.abc import Sequence
from pathlib import Path

from action_recognition.base.errors import InputError
from action_recognition.recordings.bags.folders import METADATA

_FIGURES = ("f1", "calibration", "learning-curve", "stable-*", "confusion-*", "timeline-*")


def old_figures(folder: Path) -> list[Path]:
    """The files that an earlier evaluation would have left there."""
    patterns = [f"{name}.{kind}" for name in _FIGURES for kind in ("svg", "pdf")]
    return sorted(file for pattern in patterns for file in folder.glob(pattern))


def check_destinations(
    files: Sequence[Path], folder: Path | None, inputs: Sequence[Path], *, replace: bool
) -> None:
    """`folder` is that of the figures. An input is safe even with `replace`."""
    outputs = [*files, *([folder] if folder else [])]
    try:
        for file in [*files, *(old_figures(folder) if folder else [])]:
            _check_not_input(file, inputs)
            _check_file(file, replace=replace)
        if folder:
            _check_not_input(folder, inputs)
            _check_folder(folder, folder)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name another output.") from None
    places = [output.resolve() for output in outputs]
    for file in files:
        if sum(place.is_relative_to(file.resolve()) for place in places) > 1:
            raise InputError(f"{file} is named for two outputs. Give each its own path.")


def _check_not_input(output: Path, inputs: Sequence[Path]) -> None:
    for path in inputs:
        whole = path.parent if path.name == METADATA else path
        if output.resolve().is_relative_to(whole.resolve()):
            raise InputError(f"{output} would change the input {path}. Name another output.")


def _check_file(file: Path, *, replace: bool) -> None:
    if file.exists() and not file.is_file():
        raise InputError(f"{file} is a folder or a device. Name a file.")
    if file.exists() and file.stat().st_size and not replace:
        raise InputError(f"{file} already exists. Name another output, or give --force.")
    _check_folder(file.parent, file)


def _check_folder(folder: Path, output: Path) -> None:
    nearest = next(x for x in (folder, *folder.absolute().parents) if os.path.lexists(x))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(
            f"{output} cannot be written: {nearest} is no writable folder. Name another output."
        )
