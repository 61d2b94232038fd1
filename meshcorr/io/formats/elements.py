"""Tables whose entries are numbers and lists of numbers, as PLY and binary OFF store them."""

from dataclasses import dataclass, field

import numpy as np

from meshcorr.errors import InputError
from meshcorr.io.formats.compiled import for_steps
from meshcorr.io.formats.polygons import ranges
from meshcorr.io.formats.text import Lines, Rows, parse_rows, whole_numbers


@dataclass
class Element:
    """A table in a file. Each property has a type and, if it is a list, the type of its length."""

    name: str
    count: int
    properties: dict[str, tuple[np.dtype, np.dtype | None]] = field(default_factory=dict)
    data: dict[str, Rows] = field(default_factory=dict)

    def table(self, *choices: str) -> np.ndarray | None:
        """The first of several space-separated sets of properties that is present, as columns."""
        for names in map(str.split, choices):
            if all(name in self.data and self.properties[name][1] is None for name in names):
                return np.column_stack([self.data[name].values for name in names])
        return None

    def read_text(self, lines: Lines, position: int) -> int:
        """Fill in `data` from the lines at `position`; returns where the next element starts."""
        if position + self.count > len(lines):
            raise self._truncated()
        rows = parse_rows(lines[position : position + self.count], self.name)
        if rows.table is None or not self._read_columns(rows.table):
            self._read_rows(rows)
        return position + self.count

    def _read_columns(self, table: np.ndarray) -> bool:
        """The usual case, in which each list is as long in every entry; returns whether it is that."""
        column = 0
        for name, (_, length) in self.properties.items():
            count = 1
            if length is not None:
                if column == table.shape[1] or (table[:, column] != table[0, column]).any():
                    return False
                count, column = whole_numbers(table[:1, column], "the length of a list").item(), column + 1
            if not 0 <= count <= table.shape[1] - column:
                raise self._truncated()
            self._fill(name, table[:, column : column + count])
            column += count
        return True

    def _read_rows(self, rows: Rows) -> None:
        cursor, ends = rows.starts, rows.starts + rows.counts
        for name, (_, length) in self.properties.items():
            counts = np.ones(self.count, dtype=np.int64)
            if length is not None and (cursor < ends).all():
                counts = whole_numbers(rows.values[cursor], "the length of a list")
                cursor = cursor + 1
            if (counts < 0).any() or (counts > ends - cursor).any():
                raise self._truncated()
            self.data[name] = Rows(rows.values[ranges(cursor, counts)], counts)
            cursor = cursor + counts
        if np.ptp(ends - cursor):  # the header's counts have put rows of another element here
            raise self._truncated()

    def read_binary(self, data: bytes, position: int) -> int:
        """Fill in `data` from the bytes at `position`; returns where the next element starts."""
        # Nearly always each list is as long as in the first entry, which makes the element a plain table.
        layout: list[tuple[str, np.dtype, tuple[int]]] = []
        first = self._list_lengths(data, position, 1)[0].tolist()
        for (name, (kind, length)), count in zip(self.properties.items(), first, strict=True):
            layout += [] if length is None else [(f"{name} length", length, (1,))]
            layout += [(name, kind, (count,))]
        entry = np.dtype(layout)
        if position + self.count * entry.itemsize <= len(data):
            table = np.frombuffer(data, entry, self.count, position)
            if all((table[name] == table[name][0]).all() for name, *_ in layout if name.endswith(" length")):
                for name in self.properties:
                    self._fill(name, table[name])
                return position + table.nbytes

        lengths = self._list_lengths(data, position, self.count)
        widths, prefixes = self._sizes()
        ends = position + np.cumsum(lengths * widths + prefixes).reshape(lengths.shape)
        for column, (name, (kind, _)) in enumerate(self.properties.items()):
            counts = lengths[:, column]
            at_every_byte = np.ndarray(max(len(data) - kind.itemsize + 1, 0), kind, data, strides=1)
            places = np.repeat(ends[:, column], counts) + kind.itemsize * ranges(-counts, counts)
            self.data[name] = Rows(at_every_byte[places], counts)
        return int(ends[-1, -1])

    def _fill(self, name: str, columns: np.ndarray) -> None:
        self.data[name] = Rows(columns.reshape(-1), np.broadcast_to(columns.shape[1], self.count))

    def _sizes(self) -> np.ndarray:
        """(2, properties): the bytes in a value, and in the length of a list or 0."""
        pairs = self.properties.values()
        return np.array(
            [(kind.itemsize, 0 if size is None else size.itemsize) for kind, size in pairs]
        ).T.copy()

    def _list_lengths(self, data: bytes, position: int, count: int) -> np.ndarray:
        """(count, properties): how many values each property has in each of the first entries."""
        widths, prefixes = self._sizes()
        if position + count * int((prefixes + widths * (prefixes == 0)).sum()) > len(data):
            raise self._truncated()
        big = any(length is not None and length.str[0] == ">" for _, length in self.properties.values())
        lengths = np.ones((count, len(widths)), dtype=np.int64)
        walk = for_steps(_walk, 16 * lengths.size)
        if not walk(np.frombuffer(data, np.uint8), position, widths, prefixes, big, lengths):
            raise self._truncated()
        return lengths

    def _truncated(self) -> InputError:
        return InputError(f"truncated or damaged: it lacks some of the {self.count:,} '{self.name}' entries")


def _walk(
    data: np.ndarray, at: int, widths: np.ndarray, prefixes: np.ndarray, big: bool, lengths: np.ndarray
) -> bool:
    """Step through the entries, noting the lengths of their lists; returns whether all are there."""
    for entry in range(len(lengths)):
        for column in range(len(widths)):
            prefix = prefixes[column]
            if at + prefix > len(data):
                return False
            if prefix:
                length = 0
                for k in range(prefix):
                    length = min(256 * length + int(data[at + (k if big else prefix - 1 - k)]), len(data))
                lengths[entry, column] = length
            at += prefix + lengths[entry, column] * widths[column]
    return at <= len(data)


def list_bytes(lists: list[tuple[np.ndarray, np.ndarray]], length: np.dtype) -> np.ndarray:
    """The bytes of an element whose properties are all lists, each given as its lengths and its values."""
    count, parts, widths = len(lists[0][0]), [], []
    for lengths, values in lists:
        parts += [lengths.astype(length).view(np.uint8), values.view(np.uint8)]
        widths += [np.broadcast_to(length.itemsize, count), lengths * values.itemsize]
    if not np.ptp(lists[0][0]):
        return np.hstack([part.reshape(count, -1) for part in parts])
    owner = np.repeat(np.tile(np.arange(len(parts), dtype=np.uint8), count), np.column_stack(widths).ravel())
    raw = np.empty(len(owner), dtype=np.uint8)
    for k, part in enumerate(parts):
        raw[owner == k] = part
    return raw


def narrowest_exact(values: np.ndarray) -> np.ndarray:
    """Floats as little-endian float32 if that loses nothing, and as float64 if it would."""
    with np.errstate(over="ignore"):
        narrow = values.astype("<f4")
    return narrow if ((narrow == values) | np.isnan(values)).all() else values.astype("<f8", copy=False)
