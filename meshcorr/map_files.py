"""Maps as files: meshcorr's own .npz, and the plain text that other tools read and write.

A text map has one row for each vertex of A: the vertex of B; or the vertex of A and then that of B; or
a face of B and three barycentric weights. Files written here start with a comment that says whether
they count from 0 or 1. For any other the caller must say, since most maps are valid both ways.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr._support.tables import number, read_array, read_rows
from meshcorr.correspondence import Correspondence, point_map
from meshcorr.errors import InputError
from meshcorr.mesh import MeshLike, as_mesh
from meshcorr.mesh.formats.text import write_table

FORMAT_VERSION = 1
_HEADER = re.compile(rb"# meshcorr map, format (\d+), ([01])-based, from (\w+) into (\w+)")


def write_map(match: Correspondence, path: PathLike, *, base: int = 0, barycentric: bool = False) -> None:
    """Write the map from A into B as text: vertices of B, or with `barycentric` its faces and weights."""
    _check_base(base)
    row = "a face of B and the weights of its corners" if barycentric else "a vertex of B"
    header = (
        f"# meshcorr map, format {FORMAT_VERSION}, {base}-based, from {match.source.fingerprint[:12]} into "
        f"{match.target.fingerprint[:12]}: for each vertex of A, {row}\n"
    )
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(header.encode())
        if barycentric:
            line = "%d,%.9g,%.9g,%.9g" if Path(path).suffix.lower() == ".csv" else "%d %.9g %.9g %.9g"
            write_table(file, line, np.column_stack([match.faces + base, match.barycentric]))
        else:
            write_table(file, "%d", match.vertex_map + base)


def read_map(path: PathLike, source: MeshLike, target: MeshLike, base: int | None = None) -> Correspondence:
    """The map from `source` into `target` in an .npz, .npy or text file.

    A file that meshcorr wrote for these meshes the other way round is inverted. `base` is what a file
    from another tool counts from.
    """
    a, b = as_mesh(source), as_mesh(target)
    if Path(path).suffix.lower() == ".npz":
        try:
            return Correspondence.load(path, a, b)
        except InputError as error:
            try:
                return Correspondence.load(path, b, a).inverse
            except InputError:
                raise error from None
    header = _header(path)
    if header and a.fingerprint != b.fingerprint:
        made_for = header[3].decode(), header[4].decode()
        if made_for == (b.fingerprint[:12], a.fingerprint[:12]):
            return read_map(path, b, a, base).inverse

    table, base = _read_table(path, len(a.vertices), base)
    if table.shape[1] != 4:
        return Correspondence.from_vertex_map(a, b, _vertex_map(path, table, len(b.vertices), base))
    faces, weights = _indices(path, table[:, 0], len(b.faces), base, "face"), table[:, 1:]
    proper = (weights > -1e-3).all(axis=1) & (np.abs(weights.sum(axis=1) - 1) < 2e-2)
    if not proper.all():
        raise InputError(f"{path}: the weights in row {proper.argmin() + 1} must be at least 0 and sum to 1")
    weights = np.maximum(weights, 0)
    points = point_map(b, faces, weights / weights.sum(axis=1, keepdims=True), np.ones(len(faces)))
    match = Correspondence.from_vertex_map(a, b, points.vertex_map)
    return replace(match, forward=points._replace(confidence=match.confidence))


def read_vertex_map(
    path: PathLike, source_count: int, target_count: int, base: int | None = None
) -> np.ndarray:
    """The 0-based vertex of B for each vertex of A, (source_count,), in a text or .npy file."""
    table, base = _read_table(path, source_count, base)
    return _vertex_map(path, table, target_count, base)


def _check_base(base: int) -> None:
    if base not in (0, 1):
        raise InputError(f"indices count from 0 or 1, not from {base!r}")


def _header(path: PathLike) -> re.Match[bytes] | None:
    with Path(path).open("rb") as file:
        header = _HEADER.search(file.read(200))
    if header and int(header[1]) > FORMAT_VERSION:
        raise InputError(f"{path}: format version {int(header[1])} needs a newer meshcorr")
    return header


def _read_table(path: PathLike, count: int, base: int | None) -> tuple[np.ndarray, int]:
    """The file's numbers, with a row for each of `count` vertices, and what its indices count from."""
    if header := _header(path):
        base = int(header[2])
    if Path(path).suffix.lower() == ".npy":
        table = read_array(path)
        if table.dtype.kind not in "iuf" or table.ndim not in (1, 2):
            raise InputError(f"{path}: holds {table.dtype} of shape {table.shape}, not indices")
        table = np.atleast_2d(table).astype(float)
    else:
        table = _text_table(path)
    if len(table) == 1:
        table = table.T
    if len(table) != count:
        raise InputError(
            f"{path}: has {len(table):,} rows, but the mesh that it should map from has {count:,} vertices"
        )
    if base is None:
        raise InputError(
            f"{path}: does not say whether it counts from 0 or 1 (its indices span "
            f"{table[:, 0].min():.0f}..{table[:, 0].max():.0f}); pass --index-base 0 or 1, or base= in Python"
        )
    _check_base(base)
    return table, base


def _text_table(path: PathLike) -> np.ndarray:
    rows: list[list[float | None]] = []
    for line, cells in read_rows(path):
        values = [number(cell) for cell in cells]
        if not rows and all(value is None for value in values):
            continue  # a heading
        if None in values:
            raise InputError(f"{path}, line {line}: {cells[values.index(None)][:30]!r} is not a number")
        if rows and len(values) != len(rows[0]):
            raise InputError(
                f"{path}, line {line}: has {len(values)} numbers, and earlier rows {len(rows[0])}"
            )
        rows.append(values)
    return np.array(rows, dtype=float)


def _vertex_map(path: PathLike, table: np.ndarray, target_count: int, base: int) -> np.ndarray:
    if table.shape[1] > 2:
        raise InputError(f"{path}: has {table.shape[1]} columns, where a vertex map has one or two")
    indices = _indices(path, table[:, -1], target_count, base, "vertex")
    if table.shape[1] == 1:
        return indices
    sources = _indices(path, table[:, 0], len(table), base, "vertex")
    if len(np.unique(sources)) < len(sources):
        raise InputError(f"{path}: its first column must name each vertex of the first mesh once")
    return indices[np.argsort(sources)]


def _indices(path: PathLike, column: np.ndarray, count: int, base: int, what: str) -> np.ndarray:
    valid = (column == np.round(column)) & (column >= base) & (column < count + base)
    if not valid.all():
        row = valid.argmin()
        raise InputError(
            f"{path}: row {row + 1} has {what} {column[row]:.10g}, which is not a whole number "
            f"in {base}..{count - 1 + base} ({base}-based)"
        )
    return column.astype(np.int64) - base
