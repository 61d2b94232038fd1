"""Colours and labels on vertices."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr._support.tables import number, read_array, read_rows, words, write_rows
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.mesh import Mesh
from meshcorr.render.paint import NO_COUNTERPART
from meshcorr.transfer.texture import sample, uv_at

_HEADINGS = {"label", "labels", "class", "segment", "part", "region", "name"}
_NO_LABEL = ["", "NA", "#N/A"]


def transfer_colours(match: Correspondence) -> Mesh:
    """The target with the source's vertex colours or, if it has none, those of its texture."""
    source, back = match.source, match.inverse
    if source.colours is not None:
        colours = match.push(source.colours)
    elif source.uv is not None and source.texture is not None:
        colours = sample(source.texture, uv_at(source.uv, back.faces, back.barycentric)) / 255
    else:
        raise InputError(f"{source.name}: has neither vertex colours nor a texture image")
    return replace(match.target, colours=colours, uv=None, texture=None)


def transfer_labels(match: Correspondence, labels: Any) -> np.ndarray:
    """Labels of any type on the source's vertices, as labels on the target's. They are never blended.

    What has no counterpart gets no label: -1 among integers, "" among strings, as in `match.push`.
    """
    return match.push(labels, kind="label")


def labelled_mesh(match: Correspondence, labels: np.ndarray) -> Mesh:
    """The target, with a colour for each of the source's labels, and grey where it has no counterpart."""
    from matplotlib.colors import hsv_to_rgb

    k = np.unique(labels, return_inverse=True)[1]
    colours = hsv_to_rgb(np.column_stack([k * 0.618034 % 1, 0.75 - 0.3 * (k % 2), 0.95 - 0.15 * (k % 3)]))
    return replace(match.target, colours=match.push(colours, kind="label", fill=NO_COUNTERPART), texture=None)


def read_labels(path: PathLike, mesh: Mesh) -> np.ndarray:
    """A label for each vertex, (n,), from an .npy file or from text with one to a line.

    A heading and a first column that numbers the rows are passed over. Labels are integers if all are
    written as such, and otherwise strings. NA is no label, and is read as -1 or "".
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
    while len(rows) > count and not any(rows[-1]):
        rows.pop()
    width = max((k + 1 for row in rows for k, cell in enumerate(row) if cell), default=1)
    rows = [(row + [""] * width)[:width] for row in rows]
    if len(rows) > count:
        rows = [row for row in rows if any(row)]
    rows = rows[_heading_rows(rows, count) :]
    for base in 0, 1:
        pairs = (row if len(row) > 1 else row[0].split(maxsplit=1) for row in rows)
        numbered = [pair[1:] for k, pair in enumerate(pairs, base) if len(pair) == 2 and number(pair[0]) == k]
        if len(numbered) == len(rows):
            rows = numbered
            break
    if len(rows) == count and any(len(row) > 1 for row in rows):
        raise InputError(f"{path}: has several columns; give one label to a line, in the vertices' order")
    labels, inverse = np.unique(np.array([row[0] for row in rows], dtype=str), return_inverse=True)
    labels = np.where(np.isin(labels, _NO_LABEL), "", labels)
    # "007" is a name, but "3.0" is how NumPy and pandas write the integer.
    is_whole = [
        re.fullmatch(r"0|-?[1-9]\d{0,15}|-?\d+\.\d+(e\+\d\d?)?", label)
        and float(label) % 1 == 0
        and abs(float(label)) < 2**53
        for label in labels
        if label
    ]
    if is_whole and all(is_whole):
        labels = np.array([int(float(label or -1)) for label in labels])
    return labels[inverse]


def _heading_rows(rows: list[list[str]], count: int) -> int:
    """How many rows come before the labels. A heading that could pass for a label must not shift them."""
    last = [row[-1] for row in rows]
    for k, title in enumerate(last[:10]):
        if (
            set(words(title)) & _HEADINGS
            and len(words(title)) < 3
            and number(title) is None
            and last.count(title) == 1
        ):
            return k + 1 if len(rows) - k - 1 == count or title.lower() in _HEADINGS else 0
    extra = max(len(rows) - count, 0)
    is_worded = all(number(cell) is None and cell not in _NO_LABEL for cell in last[:extra])
    return extra if rows and is_worded and number(last[-1]) is not None else 0


def write_labels(labels: np.ndarray, path: PathLike) -> None:
    """Write one label for each vertex, as .npy, or as text with NA for an empty one."""
    if Path(path).suffix.lower() != ".npy":
        write_rows(path, (["NA" if label in ("", None) else label] for label in labels.tolist()))
        return
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.save(file, labels, allow_pickle=False)
