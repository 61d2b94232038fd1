"""Labels on vertices."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr._support.tables import number, read_array, read_rows, words, write_rows
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.mesh import Mesh
from meshcorr.render.paint import NO_COUNTERPART

_HEADINGS = {"label", "labels", "class", "segment", "part", "region", "name"}
_NO_LABEL = ["", "NA", "#N/A"]


def transfer_labels(match: Correspondence, labels: Any) -> np.ndarray:
    """Labels of any type on the source's vertices, as labels on the target's. They are never blended.

    What has no counterpart gets no label: -1 among integers, "" among strings, as in `match.push`.

    Args:
        match: The map from A, the source, into B, the target.
        labels: A label for each vertex of the source.
    """
    return match.push(np.asarray(labels), kind="label")


def label_colours(match: Correspondence, labels: np.ndarray) -> np.ndarray:
    """Colours (m, 3) on the target: one for each of the source's labels, and grey for no counterpart."""
    from matplotlib.colors import hsv_to_rgb

    k = np.unique(labels, return_inverse=True)[1]
    colours = hsv_to_rgb(np.column_stack([k * 0.618034 % 1, 0.75 - 0.3 * (k % 2), 0.95 - 0.15 * (k % 3)]))
    return match.push(colours, kind="label", fill=NO_COUNTERPART)


def read_labels(path: PathLike, mesh: Mesh) -> np.ndarray:
    """A label for each vertex, (n,), from an .npy file or from text with one to a line.

    A table may have a heading, and a column that numbers the vertices. Labels are integers if all are
    written as such, and otherwise strings. NA is no label, and is read as -1 or "".

    Args:
        path: The file to read.
        mesh: The mesh that the labels belong to.
    """
    count = len(mesh.vertices)
    if Path(path).suffix.lower() == ".npy":
        labels = read_array(path)
        labels = labels.ravel() if labels.size in (1, *labels.shape) else labels
        if labels.ndim != 1:
            raise InputError(f"{path}: has shape {labels.shape}, where labels have one value to a vertex")
    else:
        labels = _text_labels(path, count)
    if len(labels) != count:
        raise InputError(f"{path}: has {len(labels):,} labels, but {mesh.name} has {count:,} vertices")
    return labels


def _text_labels(path: PathLike, count: int) -> np.ndarray:
    rows = [cells for _, cells in read_rows(path, spaces=False, comments=False, empty=True) if cells]
    rows = [row for row in rows if not row[0].startswith("# ")]  # "#ff0000" is a label
    width = max((k + 1 for row in rows for k, cell in enumerate(row) if cell), default=1)
    heading, rows = _headed([(row + [""] * width)[:width] for row in rows], count)
    while len(rows) > count and not any(rows[-1]):
        rows.pop()
    if len(rows) > count:
        rows = [row for row in rows if any(row)]
    if len(rows) != count:
        return np.zeros(len(rows))

    pairs = [row[0].split(maxsplit=1) for row in rows] if width == 1 else []
    if (
        pairs
        and {len(pair) for pair in pairs} == {2}
        and _vertex_order([pair[0] for pair in pairs]) is not None
    ):
        heading, rows = [], pairs
    columns = [list(column) for column in zip(*rows, strict=True)]
    titled = [k for k, title in enumerate(heading) if _is_heading(title)]
    own = titled[0] if len(titled) == 1 else len(columns) - 1
    orders = (_vertex_order(column) for k, column in enumerate(columns) if k != own)
    order = next((order for order in orders if order is not None), None)
    is_numbered = any("vertex" in words(title) for k, title in enumerate(heading) if k != own)
    if (len(titled) != 1 and len(columns) > 1 + (order is not None)) or (is_numbered and order is None):
        raise InputError(
            f"{path}: has several columns; head one of them `label`, and let any other name each vertex once"
        )
    labels = _typed(np.array([unicodedata.normalize("NFC", cell) for cell in columns[own]], dtype=str))
    return labels if order is None else labels[order]


def _is_heading(title: str) -> bool:
    parts = words(title)
    return bool(_HEADINGS.intersection(parts)) and len(parts) < 3 and not re.search(r"\d", title)


def _headed(rows: list[list[str]], count: int) -> tuple[list[str], list[list[str]]]:
    """The heading, if any, and the rows below it. One that could pass for a label must not shift the rest."""
    for k, row in enumerate(rows[:10]):
        for column, title in enumerate(row):
            is_once = _is_heading(title) and sum(other[column] == title for other in rows) == 1
            if is_once and (len(rows) - k > count or len(row) > 1 or title.lower() in _HEADINGS):
                return row, rows[k + 1 :]
    extra = max(len(rows) - count, 0)
    is_worded = all(number(row[-1]) is None and row[-1] not in _NO_LABEL for row in rows[:extra])
    if extra and (is_worded and any(number(cell) is not None for cell in rows[-1])):
        return rows[extra - 1], rows[extra:]
    return [], rows


def _vertex_order(cells: list[str]) -> np.ndarray | None:
    """The rows in the order of their vertices, if the cells name each vertex once, from 0 or from 1."""
    values = np.array([number(cell) for cell in cells], dtype=float)
    order = np.argsort(values)
    is_complete = values.min() in (0, 1) and (np.diff(values[order]) == 1).all()
    return order if is_complete else None


def _typed(cells: np.ndarray) -> np.ndarray:
    """Integers, if all are written as such. "007" is a name, but "3.0" is how NumPy and pandas write 3."""
    labels, inverse = np.unique(np.where(np.isin(cells, _NO_LABEL), "", cells), return_inverse=True)
    given = labels[labels != ""]
    is_numeric = all(re.fullmatch(r"0|-?[1-9]\d{0,14}|-?\d{1,9}\.\d+(e\+0\d)?", label) for label in given)
    if len(given) and is_numeric and all(float(label).is_integer() for label in given):
        labels = np.array([int(float(label or -1)) for label in labels])
    return labels[inverse]


def write_labels(labels: np.ndarray, path: PathLike) -> None:
    """Write one label for each vertex, as .npy, or as text with NA for an empty one.

    Args:
        labels: Integers or strings (n,).
        path: The file to write. Any suffix but .npy gives text.
    """
    if Path(path).suffix.lower() != ".npy":
        write_rows(path, (["NA" if label in ("", None) else label] for label in labels.tolist()))
        return
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.save(file, labels, allow_pickle=False)
