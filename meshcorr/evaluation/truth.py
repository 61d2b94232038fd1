"""Ground truth as data sets publish it: points named on each mesh, or pairs of vertices."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.storage import PathLike
from meshcorr._support.tables import number, plain_name, read_matlab, read_rows, read_text
from meshcorr.errors import InputError
from meshcorr.io import MeshLike, as_mesh
from meshcorr.mesh import Mesh
from meshcorr.transfer.landmark_files import READ_SUFFIXES, read_index_pairs, read_landmarks
from meshcorr.transfer.landmarks import landmark_pairs

KEYPOINT_SUFFIXES = (".vts", ".mat", ".json")


def read_truth(
    paths: PathLike | Sequence[PathLike], source: MeshLike, target: MeshLike, base: int | None = None
) -> np.ndarray:
    """True pairs (k, 2) of a vertex of A and a vertex of B, counted from 0.

    Args:
        paths: A's and B's files for `read_keypoints` or `read_landmarks`, one JSON file that has both meshes,
            or one text file of index pairs.
        source: Shape A, in any form that `align` takes.
        target: Shape B, in any form that `align` takes.
        base: Whether a file of index pairs counts from 0 or 1. Only such a file needs it.
    """
    a, b = as_mesh(source), as_mesh(target)
    files = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    suffix = files[0].suffix.lower() if files else ""
    if len(files) == 1 and suffix not in KEYPOINT_SUFFIXES:
        return _index_pairs(files[0], a, b, base)
    if are_landmark_files(files):
        first, second = (
            read_landmarks(path, base or 0, on.name) for path, on in zip(files, (a, b), strict=True)
        )
        return landmark_pairs(a, first, b, second)
    if len(files) != 2 and not (len(files) == 1 and suffix == ".json" and _has_meshes(_read_json(files[0]))):
        raise InputError(
            "ground truth is two files of keypoints (A's, then B's), one JSON file with both meshes' "
            "keypoints, or one file of index pairs"
        )
    on_a, on_b = read_keypoints(files[0], a), read_keypoints(files[-1], b)
    if suffix == ".vts" and len(on_a) != len(on_b):
        raise InputError(
            f"{files[0]} has {len(on_a)} template points and {files[-1]} has {len(on_b)}: "
            "they are of different templates, or one is cut short"
        )
    if not len(pairs := shared_keypoints(on_a, on_b)):
        raise InputError(f"{a.name} and {b.name} have no keypoint name in common")
    return pairs


def are_landmark_files(paths: Sequence[Path]) -> bool:
    """Whether these are A's and B's landmark files, and not keypoints or index pairs."""
    suffixes = {path.suffix.lower() for path in paths}
    if len(paths) != 2 or not suffixes <= set(READ_SUFFIXES):
        return False
    return all(path.suffix.lower() != ".json" or "markups" in _read_json(path) for path in paths)


def shared_keypoints(on_a: dict[str, int], on_b: dict[str, int]) -> np.ndarray:
    """Rows (vertex of A, vertex of B) for the names that both have, however capitalised, in B's order."""
    plain_a, plain_b = ({plain_name(name): vertex for name, vertex in on.items()} for on in (on_a, on_b))
    if len(plain_a) == len(on_a) and len(plain_b) == len(on_b):
        on_a, on_b = plain_a, plain_b
    pairs = [(on_a[name], vertex) for name, vertex in on_b.items() if name in on_a]
    return np.array(pairs, int).reshape(-1, 2)


def read_keypoints(path: PathLike, mesh: MeshLike) -> dict[str, int]:
    """The vertex, counted from 0, of each named point of one mesh.

    - .vts: line k is the vertex of template point k, from 1; there may be more or fewer than vertices.
    - .mat: SHREC'20's `points` (names) and `verts` (from 1).
    - .json: {name: vertex}, or {mesh: {name: vertex}} with the mesh's file name less its suffix; from 0.

    Args:
        path: A file in one of those formats.
        mesh: The mesh that the points are on.
    """
    mesh, suffix = as_mesh(mesh), Path(path).suffix.lower()
    if suffix not in KEYPOINT_SUFFIXES:
        raise InputError(f"{path}: keypoints are read from {', '.join(KEYPOINT_SUFFIXES)} files")
    if suffix == ".json":
        named, base = _json_points(path, mesh), 0
    else:
        named, base = (_template_points if suffix == ".vts" else _shrec_points)(path), 1
    if not named:
        raise InputError(f"{path}: has no points")
    last = len(mesh.vertices) - 1 + base
    for name, vertex in named.items():
        if type(vertex) not in (int, float) or not base <= vertex <= last or vertex % 1:
            raise InputError(
                f"{path}: point {name!r} is at {vertex!r:.30}, but {mesh.name} has vertices {base} to {last}"
            )
    return {name: int(vertex) - base for name, vertex in named.items()}


def _index_pairs(path: Path, a: Mesh, b: Mesh, base: int | None) -> np.ndarray:
    if base is None:
        raise InputError(
            f"{path}: does not say whether it counts from 0 or 1; pass --truth-base, or base= in Python"
        )
    pairs = read_index_pairs(path, base)
    for column, mesh in zip(pairs.T, (a, b), strict=True):
        if (outside := (column < 0) | (column >= len(mesh.vertices))).any():
            raise InputError(
                f"{path}: pair {outside.argmax() + 1} has vertex {column[outside][0] + base}, but "
                f"{mesh.name} has vertices {base} to {len(mesh.vertices) - 1 + base}"
            )
    return pairs


def _template_points(path: PathLike) -> dict[str, Any]:
    points: dict[str, Any] = {}
    for line, cells in read_rows(path):
        if len(cells) != 1 or (vertex := number(cells[0])) is None:
            raise InputError(f"{path}, line {line}: expected one vertex number, not {' '.join(cells)[:30]!r}")
        points[str(len(points) + 1)] = int(vertex) if vertex.is_integer() else vertex
    return points


def _shrec_points(path: PathLike) -> dict[str, Any]:
    arrays = read_matlab(path)
    try:
        names, vertices = (arrays[key].ravel().astype(float) for key in ("points", "verts"))
        entries = [(f"{name:g}", float(vertex)) for name, vertex in zip(names, vertices, strict=True)]
    except (KeyError, ValueError, TypeError):
        raise InputError(f"{path}: is not a MATLAB file with equally long `points` and `verts`") from None
    return _named_once(path, entries)


def _json_points(path: PathLike, mesh: Mesh) -> dict[str, Any]:
    content = _read_json(path)
    if _has_meshes(content):
        name = mesh.name if mesh.name in content else Path(mesh.name).stem
        if name not in content:
            raise InputError(f"{path}: has no mesh {name!r}, only {', '.join(content):.200}")
        content = content[name]
    return {
        name: int(vertex) if isinstance(vertex, str) and vertex.isdecimal() else vertex
        for name, vertex in content.items()
        if vertex is not None  # a point that this mesh lacks
    }


def _has_meshes(content: dict[str, Any]) -> bool:
    return bool(content) and all(isinstance(value, dict) for value in content.values())


def _read_json(path: PathLike) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path), object_pairs_hook=lambda entries: _named_once(path, entries))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: is not JSON ({error})") from None
    if not isinstance(content, dict):
        raise InputError(f'{path}: expected names and vertices, as in {{"nose": 12}}')
    return content


def _named_once(path: PathLike, entries: list[tuple[str, Any]]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name, value in entries:
        if name in named:
            raise InputError(f"{path}: names {name!r} twice")
        named[name] = value
    return named
