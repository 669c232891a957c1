"""Writes a file so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from action_recognition.errors import InputError


@contextmanager
def replacing(path: Path, *, through_link: bool = False) -> Iterator[Path]:
    """Gives a file to write, which takes the place of `path` if the block succeeds."""
    target = path.resolve() if through_link else path
    partial = target.parent / f".{os.getpid()}.partial"
    try:
        try:
            yield partial
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror}. Name a file in a writable folder."
        ) from None
