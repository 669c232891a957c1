"""Keeps a recording in memory, so that it can be played again without reading its file."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice

from action_recognition.base.readings import Reading

_CHUNK = 10_000  # readings


class KeptReadings:
    """Packed, since as Python objects they would take ten times the room."""

    def __init__(self, readings: Iterable[Reading]) -> None:
        remaining = iter(readings)
        self._chunks = []
        while chunk := list(islice(remaining, _CHUNK)):
            self._chunks.append(zlib.compress(pickle.dumps(chunk), level=1))

    def __iter__(self) -> Iterator[Reading]:
        for chunk in self._chunks:
            yield from pickle.loads(zlib.decompress(chunk))
