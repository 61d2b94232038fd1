"""Colours and labels on vertices."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr._support.tables import number, read_array, read_rows, write_rows
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.mesh import Mesh
from meshcorr.transfer.texture import sample, uv_at

_HEADINGS = {"label", "labels", "class", "segment", "part", "region", "name"}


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
    """Labels of any type on the source's vertices, as labels on the target's. They are never blended."""
    return match.push(labels, kind="label")


def labelled_mesh(mesh: Mesh, labels: np.ndarray, classes: np.ndarray) -> Mesh:
    """The mesh with each vertex in the colour of its label's place in the sorted `classes`."""
    from matplotlib.colors import hsv_to_rgb

    k = np.arange(len(classes))
    palette = hsv_to_rgb(np.column_stack([k * 0.618034 % 1, 0.75 - 0.3 * (k % 2), 0.95 - 0.15 * (k % 3)]))
    return replace(mesh, colours=palette[np.searchsorted(classes, labels)], uv=None, texture=None)


def read_labels(path: PathLike, mesh: Mesh) -> np.ndarray:
    """A label for each vertex, (n,), from an .npy file or from text with one to a line.

    A heading and a first column that numbers the rows are passed over. Labels are integers if all are
    written as such, and otherwise strings.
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
    rows = [cells for _, cells in read_rows(path, spaces=False, comments=False)]
    rows = [row for row in rows if not row[0].startswith("# ")]  # "#ff0000" is a label
    if len(rows) == count + 1:
        heading = rows[0][-1]
        if heading.lower() in _HEADINGS or (number(heading) is None and number(rows[-1][-1]) is not None):
            rows = rows[1:]
    for base in 0, 1:
        pairs = (row if len(row) > 1 else row[0].split(maxsplit=1) for row in rows)
        numbered = [pair[1:] for k, pair in enumerate(pairs, base) if len(pair) == 2 and pair[0] == str(k)]
        if len(numbered) == len(rows):
            rows = numbered
            break
    if len(rows) == count and any(len(row) > 1 for row in rows):
        raise InputError(f"{path}: has several columns; give one label to a line, in the vertices' order")
    labels = np.array([row[0] for row in rows], dtype=str)
    try:
        integers = labels.astype(np.int64)
    except (ValueError, OverflowError):
        return labels
    return integers if (integers.astype(str) == labels).all() else labels


def write_labels(labels: np.ndarray, path: PathLike) -> None:
    """Write one label for each vertex, as .npy, .csv or plain lines."""
    suffix = Path(path).suffix.lower()
    if suffix == ".csv":
        write_rows(path, ([label] for label in labels.tolist()))
        return
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        if suffix == ".npy":
            np.save(file, labels, allow_pickle=False)
        else:
            file.write("".join(f"{label}\n" for label in labels.tolist()).encode())
