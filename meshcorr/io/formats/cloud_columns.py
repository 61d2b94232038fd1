"""Which columns of a text cloud are its positions, normals and colours."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

_HEADINGS = {
    "vertices": ("x y z", "easting northing elevation"),
    "normals": ("nx ny nz", "normalx normaly normalz"),
    "colours": ("r g b", "red green blue", "rf gf bf"),
}


def by_heading(table: np.ndarray, preamble: str) -> dict[str, Any]:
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


def by_content(table: np.ndarray, first_row: list[bytes], path: Path) -> dict[str, Any]:
    """Without headings, columns of unit vectors are normals, and those most like colours are colours."""
    table = table[:, 1:] if _numbers_rows(table) else table
    fields, others, suffix = {"vertices": table[:, :3]}, table[:, 3:], path.suffix.lower()
    if suffix in (".xyzn", ".xyzrgb") and others.shape[1] == 3:
        return fields | {"normals" if suffix == ".xyzn" else "colours": others}
    sample = np.nan_to_num(others[:: 1 + len(others) // 10_000])
    starts = list(range(others.shape[1] - 2))
    for start in starts:
        lengths = np.linalg.norm(sample[:, start : start + 3], axis=1)
        if lengths.any() and (np.abs(lengths[lengths > 0] - 1) < 0.02).all():
            fields["normals"] = others[:, start : start + 3]
            starts = [other for other in starts if abs(other - start) > 2]
            break
    has_point = np.array([b"." in word for word in first_row[len(first_row) - others.shape[1] :]])
    starts = [k for k in starts if _may_be_colours(sample[:, k : k + 3], has_point[k : k + 3])]
    # Leica's .pts has an intensity before the colour, and other scanners follow it.
    if not (suffix == ".pts" and starts == [0, 1]):
        starts = _likeliest(sample, starts)
    starts = [1] if starts == [0, 1] else starts
    if starts[1:]:
        warnings.warn(f"{path}: is read without colours; head their columns R, G and B", stacklevel=2)
    elif starts:
        fields["colours"] = others[:, starts[0] : starts[0] + 3]
    return fields


def _may_be_colours(values: np.ndarray, has_point: np.ndarray) -> bool:
    """Whether three columns (s, 3) are all fractions, all bytes, or all bytes scaled to 16 bits."""
    if values.min() < 0 or (values != values.round()).any():
        return bool(values.min() >= 0 and values.max() <= 1)
    if has_point.any() != has_point.all():  # CloudCompare writes a colour as 2, and a field as 2.000000
        return False
    if values.max() > 255:
        return bool(values.max() < 2**16 and not ((values % 256).any() and (values % 257).any()))
    # A few small numbers beside a rich column are a class, or the number of a laser's return.
    levels = _levels(values)
    return not ((levels > 1) & (values.max(axis=0) < 32) & (16 * levels < levels.max())).any()


def _likeliest(sample: np.ndarray, starts: list[int]) -> list[int]:
    """The starts of three columns than which no others are clearly more like the channels of one colour.

    Channels rise and fall together or, failing that, at least have about as many levels as each other.
    """
    if len(starts) < 2:
        return starts
    triples = [sample[:, start : start + 3] for start in starts]
    centred = [triple - triple.mean(axis=0) for triple in triples]
    directions = [own / np.maximum(np.linalg.norm(own, axis=0), 1e-30) for own in centred]
    correlation = np.array([(own.T @ own).min().clip(0) for own in directions])
    unevenness = np.array([levels.max() / levels.min() for levels in map(_levels, triples)])
    kept = correlation >= correlation.max() - 0.1 - 2 / np.sqrt(len(sample))
    kept &= unevenness <= 2 * unevenness[kept].min()
    return np.array(starts)[kept].tolist()


def _levels(values: np.ndarray) -> np.ndarray:
    return np.array([len(np.unique(column)) for column in values.T])


def _numbers_rows(table: np.ndarray) -> bool:
    """Whether the first column just counts the rows, with at least x, y and z after it."""
    return (
        table.shape[1] > 3 and len(table) > 3 and table[0, 0] in (0, 1) and (np.diff(table[:, 0]) == 1).all()
    )
