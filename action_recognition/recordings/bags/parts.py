"""One file of a bag, whatever its format."""

import heapq
import logging
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias

logger = logging.getLogger(__name__)


class Channel(NamedTuple):
    """A topic as one file describes it."""

    topic: str
    type: str
    serialization: str  # cdr or ros1
    definition: str  # Empty where the file holds none.
    is_idl: bool = False


class Record(NamedTuple):
    received: int
    channel: Channel
    data: bytes


# Reads a file from its start, giving each channel and each message as it meets them.
Scan: TypeAlias = Callable[[], Iterator[Channel | Record]]


class Part(NamedTuple):
    counts: Mapping[Channel, int]
    start: int  # Start and end mean nothing in a file without messages.
    end: int
    records: Callable[[Collection[Channel]], Iterator[Record]]  # In receive order.


class DamageError(Exception):
    """A file cannot be read beyond this point."""


@contextmanager
def as_damage() -> Iterator[None]:
    """On bad bytes, rosbags and its decompressors raise errors of many unrelated kinds."""
    try:
        yield
    except Exception as error:
        raise DamageError(str(error).rstrip(".") or type(error).__name__) from error


def merge_in_order(sources: Iterable[tuple[int, Iterator[Record]]]) -> Iterator[Record]:
    """Merge sorted sources, each left untouched until its start time, so that few hold memory."""

    def held_back(start: int, records: Iterator[Record]) -> Iterator[tuple[int, Record | None]]:
        yield start, None
        for record in records:
            yield record.received, record

    sources = list(sources)
    if len(sources) == 1:
        return sources[0][1]
    merged = heapq.merge(*(held_back(*source) for source in sources), key=lambda pair: pair[0])
    return (record for _, record in merged if record is not None)


def scanned_part(path: Path, scan: Scan) -> Part:
    """A file with no usable index: what `scan` gives before any damage, which is warned of."""
    counts: Counter[Channel] = Counter()
    start, end = 2**63, 0
    try:
        for item in scan():
            if isinstance(item, Channel):
                counts.setdefault(item, 0)
            else:
                counts[item.channel] += 1
                start, end = min(start, item.received), max(end, item.received)
    except DamageError as damage:
        if not counts.total():
            raise
        logger.warning(
            "%s is cut short or damaged (%s). Using its first %d messages, which cover %.1f s; "
            "any later ones are lost.",
            *(path, damage, counts.total(), (end - start) / 1e9),
        )

    def records(channels: Collection[Channel]) -> Iterator[Record]:
        wanted = (item for item in scan() if isinstance(item, Record) and item.channel in channels)
        # Counting stops the scan short of the damage.
        readable = range(sum(counts[channel] for channel in channels))
        return _sorted_on_disk((record for _, record in zip(readable, wanted, strict=False)))

    return Part(counts, start, end, records)


def _sorted_on_disk(records: Iterable[Record]) -> Iterator[Record]:
    numbers: dict[Channel, int] = {}
    rows = (
        (time, numbers.setdefault(channel, len(numbers)), data) for time, channel, data in records
    )
    with closing(sqlite3.connect("")) as spool:  # No name: a temporary file, deleted on closing.
        spool.execute("CREATE TABLE records (time, channel, data)")
        spool.executemany("INSERT INTO records VALUES (?, ?, ?)", rows)
        channels = list(numbers)
        for time, number, data in spool.execute("SELECT * FROM records ORDER BY time, rowid"):
            yield Record(time, channels[number], data)
