"""A cloud as a table of text: a point on each line, perhaps with its normal and colour."""

import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh.formats import materials
from meshcorr.mesh.formats.frame import frame_comment, named_frame
from meshcorr.mesh.formats.text import content_lines, parse_rows, read_utf8, write_rows
from meshcorr.mesh.mesh import Mesh, check_cloud_size

_NUMBER = re.compile(rb"[-+]?(\.?\d[\d.]*(e[-+]?\d+)?|nan.*|inf|1\.#.*)", re.IGNORECASE)
_ERROR_CELL = re.compile(rb"#(?:N/A\b|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL)!)")  # a spreadsheet's
_HEADINGS = {
    "vertices": ("x y z", "easting northing elevation"),
    "normals": ("nx ny nz", "normalx normaly normalz"),
    "colours": ("r g b", "red green blue", "rf gf bf"),
}


def read(path: Path, textures: bool) -> dict[str, Any]:
    data = _ERROR_CELL.sub(b"nan", read_utf8(path))  # as a comment, it would renumber the points
    first = _first_point(data[: 2**16])
    if first is None:
        raise InputError("has no line that starts with three numbers, x, y and z")
    preamble = data[:first].decode(errors="replace")
    lines = content_lines(_spaced(data, first))
    lines = lines[int(np.searchsorted(lines.starts, first)) :]
    check_cloud_size(len(lines))
    rows = parse_rows(lines, "point")
    if rows.table is None:
        odd = np.flatnonzero(rows.counts != rows.counts[0])[0]
        raise InputError(f"point {odd} has {rows.counts[odd]} numbers, where the first has {rows.counts[0]}")
    table = rows.columns(0, max(rows.counts[0], 3), "point")
    fields = _by_heading(table, preamble) or _by_content(table, path.suffix.lower())
    if "colours" in fields:
        fields["colours"] = materials.unit_colours(fields["colours"])
    return fields | named_frame(preamble)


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


def _by_heading(table: np.ndarray, preamble: str) -> dict[str, Any]:
    """The columns that the last line above the numbers names, if it names x, y and z."""
    for line in reversed(preamble.lower().splitlines()):
        line = re.sub(r"\(.*?\)|\[.*?\]|[\"#/_\ufeff]", "", line).strip()
        cells = re.split(r"[,;\t]", line) if re.search(r"[,;\t]", line) else line.split()
        names = [cell.replace(" ", "") for cell in cells if cell.strip()]
        unnamed = table.shape[1] - len(names)  # a first column of row numbers often has no heading
        fields = {
            field: table[:, [unnamed + names.index(name) for name in wanted]]
            for field, choices in _HEADINGS.items()
            for wanted in map(str.split, choices)
            if set(wanted) <= set(names) and (unnamed == 0 or (unnamed == 1 and _numbers_rows(table)))
        }
        if "vertices" in fields:
            return fields
    return {}


def _by_content(table: np.ndarray, suffix: str) -> dict[str, Any]:
    """Without headings, columns of unit vectors are normals, and those that could be colours are colours."""
    table = table[:, 1:] if _numbers_rows(table) else table
    fields, others = {"vertices": table[:, :3]}, table[:, 3:]
    if suffix in (".xyzn", ".xyzrgb") and others.shape[1] == 3:
        return fields | {"normals" if suffix == ".xyzn" else "colours": others}
    sample = np.nan_to_num(others[:: 1 + len(others) // 10_000])
    free = list(range(others.shape[1]))
    for start in free[:-2]:
        lengths = np.linalg.norm(sample[:, start : start + 3], axis=1)
        if lengths.any() and (np.abs(lengths[lengths > 0] - 1) < 0.02).all():
            fields["normals"], free = others[:, start : start + 3], free[:start] + free[start + 3 :]
            break
    # Scanners put an intensity before the colour; a column that follows it is a constant alpha.
    last_is_alpha = bool(free) and not np.ptp(sample[:, free[-1]])
    for start in free if last_is_alpha else reversed(free):
        given = sample[:, start : start + 3]
        whole = (given == given.round()).all()
        if {start + 1, start + 2} <= set(free) and given.min() >= 0 and given.max() <= (255 if whole else 1):
            fields["colours"] = others[:, start : start + 3]
            break
    return fields


def _numbers_rows(table: np.ndarray) -> bool:
    """Whether the first column just counts the rows, with at least x, y and z after it."""
    return (
        table.shape[1] > 3 and len(table) > 3 and table[0, 0] in (0, 1) and (np.diff(table[:, 0]) == 1).all()
    )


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
