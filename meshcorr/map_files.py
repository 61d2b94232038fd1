"""Maps as files: meshcorr's own .npz, and the plain text and arrays that other tools read and write.

A text map has one row for each vertex of A: the vertex of B; or the vertex of A and then that of B; or
a face of B and three barycentric weights. One below the first index means that there is no counterpart.
Files written here start with a comment that says whether they count from 0 or 1, and which meshes they
are for. For any other the caller must say what it counts from, since most maps are valid both ways.
"""

import io
import re
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr._support.tables import (
    is_missing,
    is_target_first,
    number,
    read_array,
    read_matlab,
    read_rows,
    read_text,
    without_totals,
)
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.io import MeshLike, as_mesh
from meshcorr.io.formats.text import write_rows
from meshcorr.mesh import Mesh

FORMAT_VERSION = 2
# A spreadsheet may have split the line into cells.
_HEADER = re.compile(
    r"# meshcorr map\W+format (\d+)\W+([01])-based\W+from (\w+) into (\w+)(?: near ([-+.e\d ]+))?"
)


def write_map(
    match: Correspondence, path: PathLike, *, base: int = 0, barycentric: bool = False, extend: bool = False
) -> None:
    """Write a map as text, with a row for each vertex of A.

    Args:
        match: The map from A, the source, into B, the target.
        path: The file to write.
        base: Whether indices count from 0 or 1. A vertex outside `match.overlap` gets `base - 1`.
        barycentric: Write faces of B and weights on their corners, in place of vertices of B.
        extend: Give a vertex outside the overlap the nearest thing that B has.
    """
    _check_base(base)
    a, b, is_matched = match.source, match.target, match.overlap | extend
    row = "a face of B and the weights of its corners" if barycentric else "a vertex of B"
    summary = " ".join(f"{value:.9g}" for value in (*_summary(a, False), *_summary(b, barycentric)))
    header = (
        f"# meshcorr map, format {FORMAT_VERSION}, {base}-based, from {a.fingerprint[:12]} into "
        f"{b.fingerprint[:12]} near {summary}: for each vertex of A, {row}, or {base - 1} for none\n"
    )
    indices = np.where(is_matched, match.faces if barycentric else match.vertex_map, -1) + base
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(header.encode())
        if barycentric:
            table = np.column_stack([indices, (match.barycentric * is_matched[:, None]).round(9)])
            write_rows(file, table, joiner="," if Path(path).suffix.lower() == ".csv" else " ")
        else:
            write_rows(file, indices)


def read_map(path: PathLike, source: MeshLike, target: MeshLike, base: int | None = None) -> Correspondence:
    """The map from `source` into `target` in an .npz, .npy, .mat or text file.

    A file that meshcorr wrote for these meshes the other way round is inverted, and one that it wrote for
    others is refused.

    Args:
        path: The file to read.
        source: Shape A, in any form that `align` takes.
        target: Shape B, in any form that `align` takes.
        base: Whether a file from another tool counts from 0 or 1.
    """
    a, b, suffix = as_mesh(source), as_mesh(target), Path(path).suffix.lower()
    if suffix == ".npz":
        try:
            return Correspondence.load(path, a, b)
        except InputError as error:
            try:
                return Correspondence.load(path, b, a).inverse
            except InputError:
                raise error from None
    if suffix in (".npy", ".mat"):
        return _from_table(path, _array_table(path, len(a.vertices)), a, b, base)
    text = read_text(path)
    if not (header := _HEADER.search(text, 0, 400)):
        return _from_table(path, _text_table(path, text), a, b, base)

    if int(header[1]) > FORMAT_VERSION:
        raise InputError(f"{path}: format version {int(header[1])} needs a newer meshcorr")
    table, base = _text_table(path, text), int(header[2])
    fits = _fits(header, a, b, table.shape[1] == 4)
    if not all(fits) and all(_fits(header, b, a, table.shape[1] == 4)):
        return _from_table(path, table, b, a, base, is_stated=True).inverse
    if not all(fits):
        raise InputError(
            f"{path}: was made for a different mesh than {(b if fits[0] else a).name}. If that has only been "
            f"moved or reshaped, delete the map's first line and pass --index-base {base}, or base= in Python"
        )
    return _from_table(path, table, a, b, base, is_stated=True)


def _summary(mesh: Mesh, by_faces: bool) -> np.ndarray:
    """A random blend (3,) of the vertices. Unlike a digest it survives the rounding of a text file.

    An error in each vertex moves it by about that error, and another mesh or order by about the mesh's size.
    """
    vertices = np.nan_to_num(mesh.vertices, posinf=0, neginf=0)
    vertices = np.einsum("fcd,c->fd", vertices[mesh.corners], [0.2, 0.3, 0.5]) if by_faces else vertices
    weights = np.random.RandomState(0).standard_normal(len(vertices))  # its stream never changes
    return weights @ vertices / np.linalg.norm(weights)


def _fits(header: re.Match[str], a: Mesh, b: Mesh, by_faces: bool) -> list[bool]:
    """Whether each mesh is the one that a text map was made for, but for rounding."""
    noted, fits = [number(word) for word in (header[5] or "").split()], []
    for mesh, digest, near, faces in (a, header[3], noted[:3], False), (b, header[4], noted[3:], by_faces):
        fit = mesh.fingerprint.startswith(digest)
        if not fit and len(near) == 3 and None not in near:
            size = np.ptp(mesh.vertices[np.isfinite(mesh.vertices).all(axis=1)], axis=0).max()
            fit = np.allclose(_summary(mesh, faces), np.array(near), rtol=0, atol=2e-4 * size)
        fits.append(fit)
    return fits


def _check_base(base: int) -> None:
    if base not in (0, 1):
        raise InputError(f"indices count from 0 or 1, not from {base!r}")


def _array_table(path: PathLike, count: int) -> np.ndarray:
    if Path(path).suffix.lower() == ".npy":
        table = read_array(path)
    else:
        arrays = {name: array for name, array in read_matlab(path).items() if count in array.shape}
        if len(arrays) != 1:
            raise InputError(
                f"{path}: must hold one array with an entry for each of {count:,} vertices, "
                f"and holds {len(arrays)}: {', '.join(arrays):.100}".rstrip(": ")
            )
        (table,) = arrays.values()
    if table.dtype.kind not in "iuf" or table.ndim not in (1, 2):
        raise InputError(f"{path}: holds {table.dtype} of shape {table.shape}, not indices")
    return np.atleast_2d(table).astype(float)


def _text_table(path: PathLike, text: str) -> np.ndarray:
    """The numbers (rows, columns), with NaN for cells that say that they have none."""
    body = text.partition("\n")[2] if text.startswith("# ") else text
    if re.fullmatch(r"\s*[-+\d][-+\d.eE \t\n]*", body):  # as programs write them: many times faster
        with suppress(ValueError):
            return np.loadtxt(io.StringIO(body), ndmin=2)
    heading: list[str] = []
    rows: list[list[float | None]] = []
    for line, cells in without_totals(read_rows(path)):
        values = [np.nan if is_missing(cell) else number(cell) for cell in cells]
        if not rows and None in values and number(cells[0]) is None:
            heading = cells
            continue
        if None in values:
            raise InputError(f"{path}, line {line}: {cells[values.index(None)][:30]!r} is not a number")
        if len(values) == 1 and len(rows[0] if rows else heading) == 2:
            values.append(np.nan)  # a vertex of A, and an empty cell for its match
        if rows and len(values) != len(rows[0]):
            raise InputError(
                f"{path}, line {line}: has {len(values)} numbers, and earlier rows {len(rows[0])}"
            )
        rows.append(values)
    table = np.array(rows, dtype=float).reshape(len(rows), -1 if rows else 1)
    return table[:, ::-1] if is_target_first(heading) else table


def _from_table(
    path: PathLike, table: np.ndarray, a: Mesh, b: Mesh, base: int | None, is_stated: bool = False
) -> Correspondence:
    table = table.T if len(table) == 1 else table
    if len(table) != len(a.vertices):
        raise InputError(f"{path}: has {len(table):,} rows, but {a.name} has {len(a.vertices):,} vertices")
    if table.shape[1] not in (1, 2, 4):
        raise InputError(f"{path}: has {table.shape[1]} columns, where a map has one, two or four")
    column = np.nan_to_num(table[:, 0 if table.shape[1] == 4 else -1], nan=-1)
    if base is None:
        raise InputError(
            f"{path}: does not say whether it counts from 0 or 1 (its indices span "
            f"{column.min():.0f}..{column.max():.0f}); pass --index-base 0 or 1, or base= in Python"
        )
    _check_base(base)
    count, what = (len(b.corners), "face") if table.shape[1] == 4 else (len(b.vertices), "vertex")
    indices = _indices(path, np.where(column == -1, base - 1, column), count, base, what, lowest=-1)
    if indices.max() < 0:
        raise InputError(f"{path}: no vertex has a match")
    if (
        base == 1
        and not is_stated
        and indices.max() == count - 2
        and 0 < (column == 0).sum() <= np.bincount(indices[indices >= 0]).max()
    ):
        warnings.warn(
            f"{path}: 0 is taken to mean no match, but it spans 0..{count - 1}; does it count from 0?",
            stacklevel=3,
        )
    if table.shape[1] == 4:
        try:
            return Correspondence.from_vertex_map(a, b, (indices, table[:, 1:]))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if table.shape[1] == 2:
        sources = _indices(path, table[:, 0], len(table), base, "vertex", lowest=0)
        if len(np.unique(sources)) < len(sources):
            raise InputError(f"{path}: its first column must name each vertex of the first mesh once")
        indices = indices[np.argsort(sources)]
    return Correspondence.from_vertex_map(a, b, indices)


def _indices(path: PathLike, column: np.ndarray, count: int, base: int, what: str, lowest: int) -> np.ndarray:
    valid = (column == np.round(column)) & (column >= lowest + base) & (column < count + base)
    if not valid.all():
        row = valid.argmin()
        raise InputError(
            f"{path}: row {row + 1} has {what} {column[row]:.10g}, which is not a whole number "
            f"in {base}..{count - 1 + base} ({base}-based)"
        )
    return column.astype(np.int64) - base
