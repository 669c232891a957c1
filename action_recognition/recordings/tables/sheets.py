"""Delimited text as people save it: finds the delimiter, the header and the wanted columns."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from action_recognition.base.errors import InputError
from action_recognition.recordings.tables.cells import NumberReader

MAX_LINES = 5_000_000
MAX_BYTES = 2**30
MAX_LINES_ABOVE_HEADER = 100

_DELIMITERS = ",;\t|"
_GZIP_MAGIC = b"\x1f\x8b"
_SAVE_AS_UTF8 = "is not UTF-8 text. Save it as 'CSV UTF-8'"


class _Header(NamedTuple):
    lines_above: int
    delimiter: str
    titles: list[str]


class Sheet:
    """The rows of a table, reduced to the wanted columns."""

    def __init__(
        self, path: Path, lines: Iterator[str], titles: Mapping[str, str], required: Sequence[str]
    ) -> None:
        self._path = path
        top = _top(lines)
        self._header = _find_header(path, top, [titles[name] for name in required])
        self._reader = csv.reader(
            itertools.chain(top[self._header.lines_above + 1 :], lines),
            delimiter=self._header.delimiter,
            skipinitialspace=True,
            strict=True,
        )
        self._line = self._header.lines_above + 1
        self._places = {name: self._place_of(title) for name, title in titles.items()}
        usual_mark = "," if self._header.delimiter == ";" else "."
        self.numbers = NumberReader(usual_mark, lambda: self._line, self.error)

    def error(self, complaint: str, line: int | None = None) -> InputError:
        """An error about `line`, by default the row last read."""
        return InputError(f"{self._path}, line {line or self._line}: {complaint}.")

    def rows(self) -> Iterator[list[str]]:
        """Each row's cells in the order of the wanted columns; "" for an absent column."""
        titles = self._header.titles
        places = list(self._places.values())
        for row in self._records():
            if row == titles:  # Files joined end to end repeat their header.
                continue
            if len(row) > len(titles) and "".join(row[len(titles) :]).strip():
                raise self.error(
                    f"{row[-1][:60]!r} lies beyond the header's {len(titles)} columns. Name every "
                    f"column, and put quotes around cells that hold {self._header.delimiter!r}"
                )
            # The last padding cell is the one that absent columns, at place -1, read.
            row.extend([""] * (max(len(titles) - len(row), 0) + 1))
            cells = [row[place] for place in places]
            if "".join(cells).strip():
                yield cells
        self.numbers.check_decimal_mark()

    def _records(self) -> Iterator[list[str]]:
        first_line = self._header.lines_above + 2
        self._line = first_line
        try:
            for record in self._reader:
                yield record
                self._line = first_line + self._reader.line_num
        except csv.Error as error:
            raise self.error(f"the row cannot be read ({error}). Check its quotes") from None

    def _place_of(self, wanted: str) -> int:
        titles = self._header.titles
        alike = [place for place, title in enumerate(titles) if _key(title) == _key(wanted)]
        places = [place for place in alike if titles[place].strip() == wanted] or alike
        if len(places) > 1:
            raise self.error(f"{len(places)} columns are called {wanted!r}. Rename all but one")
        return places[0] if places else -1


@contextmanager
def open_sheet(
    path: Path, *, names: Sequence[str], required: Sequence[str], columns: Mapping[str, str] = {}
) -> Iterator[Sheet]:
    """Open a table for the columns `names`. `columns` gives the file's own titles for some."""
    for name in columns:
        if name not in names:
            raise InputError(f"There is no column {name!r} to map. Use one of: {', '.join(names)}.")
    titles = {name: columns.get(name, name) for name in names}
    with _open_lines(path, check_size=True) as lines:
        yield Sheet(path, lines, titles, list(dict.fromkeys([*required, *columns])))


def has_columns(path: Path, *titles: str) -> bool:
    """Whether it is a table with these titles. Only its top is read, and never a pipe's."""
    if not path.is_file():
        return False
    try:
        with _open_lines(path, check_size=False) as lines:
            _find_header(path, _top(lines), titles)
    except InputError:
        return False
    return True


def _top(lines: Iterator[str]) -> list[str]:
    return list(itertools.islice(lines, MAX_LINES_ABOVE_HEADER + 1))


@contextmanager
def _open_lines(path: Path, *, check_size: bool) -> Iterator[Iterator[str]]:
    try:
        with path.open("rb") as file:
            content = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file
            if check_size:
                _check_size(path, content)
                content.seek(0)
            with io.TextIOWrapper(content, encoding="utf-8-sig", newline="") as lines:
                yield lines
    except UnicodeDecodeError:
        raise InputError(f"{path} {_SAVE_AS_UTF8}.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is a damaged or cut-short gzip file. Copy it again.") from None
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror or error}. Give the path of a table file."
        ) from None


def _check_size(path: Path, content: io.BufferedIOBase) -> None:
    """Counting is far quicker than parsing, so an oversized table is refused early."""
    size = lines = 0
    while block := content.read(2**20):
        size += len(block)
        lines += block.count(b"\n") or block.count(b"\r")
        if lines > MAX_LINES or size > MAX_BYTES:
            raise InputError(
                f"{path} is over the limit of {MAX_LINES:,} lines or {MAX_BYTES / 2**30:g} GiB "
                "of text. Split it into several tables."
            )


def _find_header(path: Path, top: Sequence[str], required: Sequence[str]) -> _Header:
    """The first line that has all the required titles, under any delimiter."""
    if any("\0" in line for line in top):
        raise InputError(f"{path} {_SAVE_AS_UTF8}.")
    candidates = []
    for header in _possible_headers(top):
        keys = {_key(title) for title in header.titles}
        missing = [title for title in required if _key(title) not in keys]
        if not missing:
            return header
        candidates.append((header, missing))
    if not candidates:
        raise InputError(f"{path} is empty. It needs the columns {_listed(required)}.")
    header, missing = min(candidates, key=lambda pair: (len(pair[1]), -len(pair[0].titles)))
    raise InputError(
        f"{path}, line {header.lines_above + 1}: no column {_listed(missing)} among "
        f"{_listed(header.titles[:30])}. Name the columns so in a header row, separated by commas, "
        "semicolons or tabs. --column maps a trial or scene table's other titles."
    )


def _possible_headers(top: Sequence[str]) -> Iterator[_Header]:
    for (lines_above, line), delimiter in itertools.product(enumerate(top), _DELIMITERS):
        try:
            titles = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            continue
        if "".join(titles).strip():
            yield _Header(lines_above, delimiter, titles)


def _key(title: str) -> str:
    """What is left of a title without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", title.casefold()) or title


def _listed(titles: Iterable[str]) -> str:
    return ", ".join(repr(title[:60]) for title in titles)
