"""Millions of lines of numbers, read and written without a Python object for each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from meshcorr._support.decoding import decode
from meshcorr.errors import InputError

_BLOCK = 2**21  # bytes at a time
_COMPILED_FROM = 2**21  # bytes; less is parsed before Numba would have started
_BLANK = np.isin(np.arange(256), list(b" \t\v\f"))
_COMMENT = re.compile(rb"(?<!\.)#.*")
_WINDOWS_NOT_FINITE = re.compile(rb"[-+]?(nan\(\w+\)|1\.#(QNAN|SNAN|IND|INF)0*)")


@dataclass(frozen=True)
class Rows:
    """Rows of numbers of any lengths, end to end in `values`."""

    values: np.ndarray
    counts: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def table(self) -> np.ndarray | None:
        """The rows as a table, if they are all of one length."""
        even = len(self.counts) and not np.ptp(self.counts)
        return self.values.reshape(len(self.counts), self.counts[0]) if even else None

    def columns(self, first: int, stop: int, what: str) -> np.ndarray:
        """Numbers `first` to `stop` of every row, as a table."""
        short = np.flatnonzero(self.counts < stop)
        if len(short):
            raise InputError(
                f"{what} {short[0]} has {self.counts[short[0]]} numbers, where {stop} are needed"
            )
        if self.table is not None:
            return self.table[:, first:stop]
        return self.values[self.starts[:, None] + np.arange(first, stop)]


@dataclass(frozen=True)
class Lines:
    """The stretches `data[start:stop]` of a text."""

    data: bytes
    starts: np.ndarray
    stops: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | np.ndarray) -> "Lines":
        return Lines(self.data, self.starts[rows], self.stops[rows])

    def __iter__(self) -> Iterator[bytes]:
        return map(self.data.__getitem__, map(slice, self.starts.tolist(), self.stops.tolist()))

    @cached_property
    def initials(self) -> np.ndarray:
        return np.frombuffer(self.data, np.uint8)[self.starts]

    def statements(self, keyword: bytes) -> tuple[np.ndarray, "Lines"]:
        """Which lines have this as their first word, and what follows it on them."""
        chars, rows = np.frombuffer(self.data, np.uint8), np.flatnonzero(self.initials == keyword[0])
        for offset in range(1, len(keyword)):
            rows = rows[chars.take(self.starts[rows] + offset, mode="clip") == keyword[offset]]
        after, stops = self.starts[rows] + len(keyword), self.stops[rows]
        whole = (after == stops) | ((after < stops) & _BLANK[chars.take(after, mode="clip")])
        return rows[whole], Lines(self.data, after[whole], stops[whole])


def read_utf8(path: Path) -> bytes:
    data = path.read_bytes()
    return data if data.isascii() else decode(data).encode()


def content_lines(data: bytes) -> Lines:
    """The lines that are neither blank nor comments, without their indentation."""
    chars, found = np.frombuffer(data, np.uint8), []
    for first in range(0, len(chars), _BLOCK):
        block = chars[first : first + _BLOCK]
        found.append(first + np.flatnonzero((block == ord("\n")) | (block == ord("\r"))))
    stops = np.concatenate([*found, [len(data)]])
    lines = Lines(data, np.append(0, stops[:-1] + 1), stops)
    lines = lines[lines.starts < lines.stops]
    starts, stops, indented = lines.starts, lines.stops, np.flatnonzero(_BLANK[lines.initials])
    while len(indented) > 100:
        starts[indented] += 1
        indented = indented[starts[indented] < stops[indented]]
        indented = indented[_BLANK[chars[starts[indented]]]]
    starts[indented] = stops[indented] - [len(line.lstrip()) for line in lines[indented]]
    return lines[(starts < stops) & (chars.take(starts, mode="clip") != ord("#"))]


def parse_rows(lines: Lines, what: str) -> Rows:
    """The numbers, as float64, on lines that each describe a `what`. A '#' starts a comment."""
    return parse_words(lines, what, b"")[0]


def parse_words(lines: Lines, what: str, joiner: bytes) -> tuple[Rows, np.ndarray]:
    """As `parse_rows` where one word may join numbers, as 1//3 does 1, 0 and 3; and each line's words."""
    ends = np.cumsum(lines.stops - lines.starts + 1)
    if len(lines) == 0 or ends[-1] < _COMPILED_FROM:
        split = [(_COMMENT.sub(b"", line) if b"#" in line else line).split() for line in lines]
        words = np.array([len(row) for row in split], dtype=np.int64)
        if joiner:
            split = [joiner.join(row).split(joiner) if row else row for row in split]
        counts = np.array([len(row) for row in split], dtype=np.int64)
        numbers = [number for row in split for number in row]
        return Rows(_floats(numbers, np.arange(len(numbers)), counts, what), counts), words

    from meshcorr._support.threads import in_threads
    from meshcorr.io.formats.decimals import scan

    cuts = np.searchsorted(ends, np.arange(_BLOCK, ends[-1], _BLOCK))
    blocks = zip(np.split(lines.starts, cuts), np.split(lines.stops, cuts), strict=True)
    parts = in_threads(scan, [(lines.data, starts, stops, joiner) for starts, stops in blocks])
    values, counts, words = (np.concatenate([part[k] for part in parts]) for k in range(3))
    first = 0
    for own, _, _, left in parts:
        places = first + left[:, 0]
        values[places] = _floats(list(Lines(lines.data, left[:, 1], left[:, 2])), places, counts, what)
        first += len(own)
    return Rows(values, counts), words


def _floats(numbers: list[bytes], places: np.ndarray, counts: np.ndarray, what: str) -> np.ndarray:
    """The values of words that have these places in rows of these lengths."""
    values = []
    for number in numbers:
        try:
            values.append(float(number or 0))
        except ValueError:
            if not _WINDOWS_NOT_FINITE.fullmatch(number):
                row = np.searchsorted(np.cumsum(counts), places[len(values)], side="right")
                hint = "; use spaces between numbers and a point for decimals" if b"," in number else ""
                word = number[:30].decode(errors="replace")
                raise InputError(f"{what} {row} has {word!r}, which is not a number{hint}") from None
            values.append(np.nan)
    return np.array(values)


def whole_numbers(values: np.ndarray, what: str) -> np.ndarray:
    """Parsed numbers as int64, given that they are whole."""
    integers = values.astype(np.int64)
    if values.dtype.kind == "f" and len(wrong := values[integers != values]):
        raise InputError(f"{what} is {wrong[0]}, which is not a whole number")
    return integers


def write_rows(
    file: BinaryIO, table: np.ndarray, start: str = "", joiner: str = " ", sizes: np.ndarray | None = None
) -> None:
    """Write a line for each row: `start`, then the shortest digits that read back as its numbers.

    Whole numbers have no decimal point. With `sizes`, line k holds the next `sizes[k]` rows.
    """
    import orjson  # for its printing of arrays, which is ten times as fast as `repr`

    table = table[:, None] if table.ndim == 1 else table
    ends = np.arange(len(table) + 1) if sizes is None else np.append(0, np.cumsum(sizes))
    kind, width = np.float64 if table.dtype.kind == "f" else np.int64, table.shape[1]
    for first in range(0, len(ends) - 1, 2**15):
        bounds = ends[first : first + 2**15 + 1]
        numbers = np.ascontiguousarray(table[bounds[0] : bounds[-1]], dtype=kind).ravel()
        text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
        if kind is np.float64 and (numbers == np.round(numbers)).any():
            text = text.replace(b".0,", b",")
        if not np.isfinite(numbers).all():
            text = text.replace(b"null", b"%r") % tuple(numbers[~np.isfinite(numbers)].tolist())
        chars = np.frombuffer(bytearray(text), np.uint8)
        commas = np.flatnonzero(chars == ord(",")).reshape(-1, width)
        chars[commas[:, :-1]], chars[commas[:, -1]] = ord(joiner[0]), ord(" ")
        chars[commas[bounds[1:] - bounds[0] - 1, -1]] = ord("\n")
        text = chars[:-1].tobytes()
        for old, new in (joiner[0], joiner), ("\n", "\n" + start):
            text = text if old == new else text.replace(old.encode(), new.encode())
        file.write(start.encode() + text + b"\n")
