"""A cloud as a table of text: a point on each line, perhaps with its normal and colour."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr._support.decoding import decode
from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.io.formats.cloud_columns import by_content, by_heading
from meshcorr.io.formats.frame import frame_comment, named_frame
from meshcorr.io.formats.text import Lines, Rows, content_lines, parse_rows, read_utf8, write_rows
from meshcorr.mesh.mesh import Mesh, check_cloud_size

_NUMBER = re.compile(rb"[-+]?(\.?\d[\d.]*(e[-+]?\d+)?|nan.*|inf|1\.#.*)", re.IGNORECASE)
_ERROR_CELL = re.compile(rb"#(?:N/A\b|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL)!)")  # a spreadsheet's
_FEWEST_POINTS = 200  # that a surface is built from


def read(path: Path, textures: bool) -> dict[str, Any]:
    preamble, lines = _split(read_utf8(path))
    check_cloud_size(len(lines))
    rows = parse_rows(lines, "point")
    table = _table(_without_counts(rows, preamble) if path.suffix.lower() == ".pts" else rows)
    first_row = next(iter(lines[:1])).split()[: table.shape[1]]
    fields = by_heading(table, preamble) or by_content(table, first_row, path)
    if "colours" in fields:
        is_deep = (fields["colours"] > 256).any()  # 16 bits, as they come from LAS
        fields["colours"] = (
            fields["colours"] / 65535 if is_deep else materials.unit_colours(fields["colours"])
        )
    return fields | named_frame(preamble)


def starts_as_cloud(path: Path) -> bool:
    """Whether a text has more rows of bare numbers than notes or landmarks do, and is not a map."""
    with suppress(InputError, OSError), path.open("rb") as file:
        preamble, lines = _split(decode(file.read(2**17)).encode())
        table = _table(parse_rows(lines[:_FEWEST_POINTS], "point"))
        return len(table) == _FEWEST_POINTS and "# meshcorr" not in preamble
    return False


def _split(data: bytes) -> tuple[str, Lines]:
    """The text before the points, and their lines."""
    data = _ERROR_CELL.sub(b"nan", data)  # as a comment, it would renumber the points
    first = _first_point(data[: 2**16])
    if first is None:
        raise InputError("has no line that starts with three numbers, x, y and z")
    preamble = data[:first].decode(errors="replace")
    if re.match(r"(?i)\s*ncols\s", preamble):
        raise InputError("is an Esri grid of heights, and not a cloud; export it as XYZ")
    lines = content_lines(_spaced(data, first))
    return preamble, lines[int(np.searchsorted(lines.starts, first)) :]


def _without_counts(rows: Rows, preamble: str) -> Rows:
    """Leica's .pts has the number of points above each of its scans."""
    if not (stated := re.fullmatch(r"\s*(\d{1,18})\s*", preamble)):
        return rows
    is_count = rows.counts == 1
    promised, found = int(stated[1]) + rows.values[rows.starts[is_count]].sum(), (~is_count).sum()
    if not promised <= found:
        raise InputError(f"truncated: it announces {promised:,.0f} points, and has {found:,}")
    return Rows(rows.values[np.repeat(~is_count, rows.counts)], rows.counts[~is_count])


def _table(rows: Rows) -> np.ndarray:
    if len(odd := np.flatnonzero(rows.counts != rows.counts[:1])):
        raise InputError(
            f"point {odd[0]} has {rows.counts[odd[0]]} numbers, where the first has {rows.counts[0]}"
        )
    return rows.columns(0, rows.counts.max(initial=3), "point")


def _first_point(head: bytes) -> int | None:
    """Where the points start. A line with two numbers for x, y and z is a faulty point and not a title."""
    for line in re.finditer(rb"[^\r\n]+", head):
        words = re.split(rb'[\s,;"]+', line[0].strip(b' \t,;"'))[:3]
        numbers = sum(bool(_NUMBER.fullmatch(word)) for word in words)
        if len(words) == 3 and numbers > 1 and not words[0].startswith((b"#", b"//")):
            return line.start()
    return None


def _spaced(data: bytes, first: int) -> bytes:
    """The text with spaces between its numbers and points for decimals, whichever it had."""
    if not any(mark in data for mark in (b",", b";", b'"')):
        return data
    line = re.split(rb"[\r\n#]", data[first : first + 2**12])[0]
    # Commas are decimal if the line has three fields without them.
    fields = [field for field in re.split(rb'[\s;"]+', line) if field]
    decimal = len(fields) >= 3 and not any(field.startswith(b",") or field.endswith(b",") for field in fields)
    return data.translate(bytes.maketrans(b',;"', b".  " if decimal else b"   "))


def write(mesh: Mesh, file: BinaryIO, paths: list[Path]) -> None:
    columns = {"x y z": mesh.vertices}
    if mesh.normals is not None:
        columns["nx ny nz"] = mesh.normals
    if mesh.colours is not None:
        columns["red green blue"] = materials.colour_bytes(mesh.colours)
    file.write(frame_comment(mesh, "# {}\n").encode())
    if len(columns) > 1:
        file.write(f"# {' '.join(columns)}\n".encode())
    write_rows(file, np.hstack(list(columns.values())))
