"""Millions of lines of numbers, read and written at the speed of NumPy's parser."""

import codecs
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh.formats.polygons import ranges


@dataclass(frozen=True)
class Rows:
    """Rows of numbers of any lengths, end to end in `values`."""

    values: np.ndarray
    counts: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    def columns(self, first: int, stop: int, what: str) -> np.ndarray:
        """Numbers `first` to `stop` of every row, as a table."""
        short = np.flatnonzero(self.counts < stop)
        if len(short):
            raise InputError(
                f"{what} {short[0]} has {self.counts[short[0]]} numbers, where {stop} are needed"
            )
        return self.values[self.starts[:, None] + np.arange(first, stop)]


def content_lines(data: bytes) -> list[bytes]:
    """The lines that are neither blank nor comments, stripped."""
    lines = map(bytes.strip, data.removeprefix(codecs.BOM_UTF8).splitlines())
    return [line for line in lines if line and line[0] != 35]  # 35 is '#'


def parse_rows(lines: list[bytes], what: str) -> Rows:
    """The numbers, as float64, on lines that each describe a `what`. A '#' starts a comment."""
    if lines and lines[0].partition(b"#")[0].strip():
        try:
            table = np.loadtxt(lines, ndmin=2)
            if len(table) == len(lines):
                return Rows(table.ravel(), np.full(len(table), table.shape[1]))
        except ValueError:
            pass  # the rows differ in length, or hold something else: both are sorted out below
    counts = np.array([len(line.partition(b"#")[0].split()) for line in lines], dtype=np.int64)
    rows = Rows(np.empty(counts.sum()), counts)
    starts = rows.starts
    for count in np.unique(counts[counts > 0]):
        group = np.flatnonzero(counts == count)
        try:
            table = np.loadtxt([lines[row] for row in group.tolist()])
        except ValueError:
            raise InputError(_first_bad_number(lines, what)) from None
        rows.values[ranges(starts[group], counts[group])] = table.ravel()
    return rows


def _first_bad_number(lines: list[bytes], what: str) -> str:
    for row, line in enumerate(lines):
        for word in line.partition(b"#")[0].split():
            try:
                float(word)
            except ValueError:
                hint = "; use spaces between numbers and a point for decimals" if b"," in word else ""
                return f"{what} {row} has {word[:30].decode(errors='replace')!r}, which is not a number{hint}"
    return f"a {what} holds something other than numbers"


def whole_numbers(values: np.ndarray, what: str) -> np.ndarray:
    """Parsed numbers as int64, given that they are whole."""
    integers = values.astype(np.int64)
    wrong = values[integers != values]
    if len(wrong):
        raise InputError(f"{what} is {wrong[0]}, which is not a whole number")
    return integers


def write_table(file: BinaryIO, line: str, table: np.ndarray) -> None:
    """Write `line % row` for every row. "%r" gives the shortest digits that read back exactly."""
    for start in range(0, len(table), 50_000):
        block = table[start : start + 50_000]
        file.write((f"{line}\n" * len(block) % tuple(block.ravel().tolist())).encode())


def write_polygons(file: BinaryIO, start: str, corner: str, sizes: np.ndarray, table: np.ndarray) -> None:
    """Write a line for each polygon: `start`, in which {} is its size, then `corner % row` for its rows."""
    ends = np.cumsum(sizes)
    lines = {size: start.format(size) + f" {corner}" * size + "\n" for size in np.unique(sizes).tolist()}
    for first in range(0, len(sizes), 50_000):
        block = sizes[first : first + 50_000]
        rows = table[ends[first] - block[0] : ends[first + len(block) - 1]]
        file.write(("".join(map(lines.__getitem__, block.tolist())) % tuple(rows.ravel().tolist())).encode())
