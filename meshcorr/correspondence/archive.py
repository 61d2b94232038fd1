"""The .npz file of a map: its meshes, then both directions of the map and of each alternative."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from meshcorr._support.storage import PathLike, read_archive, write_archive
from meshcorr.correspondence.point_maps import LEAST_CONFIDENCE, PointMap
from meshcorr.errors import InputError
from meshcorr.io.archive import APPEARANCE, mesh_arrays, mesh_from_arrays
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import weld
from meshcorr.mesh.topology import edge_table, face_areas

if TYPE_CHECKING:
    from meshcorr.geometry.bijection.chart import Bijection

FORMAT_VERSION = 3
"""It adds the charts of one-to-one maps. A file without any is written as version 2, which more can open."""
ROLES, DIRECTIONS = ("source", "target"), ("forward", "backward")
NEAR_RIM = 0.03
"""At unit area: how far a mesh's rim can be from that of the coarser copy which was matched."""

Arrays = dict[str, np.ndarray]


class SavedMap(NamedTuple):
    """What the file holds of one map."""

    forward: PointMap
    backward: PointMap
    score: float
    mirrored: bool
    scale: float
    bijection: "Bijection | None" = None


def write_maps(path: PathLike, source: Mesh, target: Mesh, maps: Sequence[SavedMap]) -> None:
    """Save maps between the same two meshes."""
    *directions, scores, mirrored, scales, bijections = zip(*maps, strict=True)
    arrays: dict[str, Any] = {"scores": np.array(scores, float), "mirrored": np.array(mirrored, bool)}
    arrays["scales"] = np.array(scales, float)
    for role, mesh in zip(ROLES, (source, target), strict=True):
        arrays |= mesh_arrays(mesh, role, without=APPEARANCE)
    for direction, point_maps in zip(DIRECTIONS, directions, strict=True):
        for field in PointMap._fields:
            arrays[f"{direction}_{field}"] = [getattr(each, field) for each in point_maps]
    if any(bijections):
        from meshcorr.correspondence.bijection_archive import bijection_arrays

        arrays["crossings"] = np.array([len(each.crossings) if each else 0 for each in bijections])
        for number in np.flatnonzero(arrays["crossings"]):
            arrays |= bijection_arrays(bijections[number], f"charts_{number}")
    write_archive(path, "correspondence", FORMAT_VERSION if any(bijections) else 2, arrays, compress=False)


def read_maps(path: PathLike) -> tuple[Mesh, Mesh, list[SavedMap]]:
    """The source, the target and the maps in a file of any version."""
    arrays = read_archive(path, "correspondence", FORMAT_VERSION)
    a, b = (mesh_from_arrays(path, arrays, role) for role in ROLES)
    scores = _column(path, arrays, "scores", "fi")
    forward, backward = (
        _point_maps(path, arrays, "forward", a, b),
        _point_maps(path, arrays, "backward", b, a),
    )
    if arrays["version"] == 1:
        return a, b, _from_version_1(a, b, forward, backward, scores)
    mirrored, scales = _column(path, arrays, "mirrored", "b"), _column(path, arrays, "scales", "f")
    if min(scales) <= 0:
        raise InputError(f"{path}: damaged: a scale is not positive")
    maps = [SavedMap(*each) for each in zip(forward, backward, scores, mirrored, scales, strict=True)]
    if arrays["version"] > 2:
        from meshcorr.correspondence.bijection_archive import bijection_from_arrays

        for number, count in enumerate(_column(path, arrays, "crossings", "i")):
            if count > 0:
                bijection = bijection_from_arrays(path, arrays, f"charts_{number}", count, a, b)
                maps[number] = maps[number]._replace(bijection=bijection)
    return a, b, maps


def _column(path: PathLike, arrays: Arrays, name: str, kinds: str) -> list:
    """One finite entry for each map."""
    column, count = arrays[name], arrays["scores"].size
    if (
        not count
        or column.shape != (count,)
        or column.dtype.kind not in kinds
        or not np.isfinite(column).all()
    ):
        raise InputError(f"{path}: damaged: '{name}' does not have one entry for each map")
    return column.tolist()


def _point_maps(path: PathLike, arrays: Arrays, direction: str, a: Mesh, b: Mesh) -> list[PointMap]:
    fields = [arrays[f"{direction}_{field}"] for field in PointMap._fields]
    limits = (len(b.vertices) - 1, len(b.corners) - 1, 1 + 1e-6, 1)
    for field, limit, kind, tail in zip(fields, limits, "iiff", ((), (), (3,), ()), strict=True):
        fits = field.shape == (arrays["scores"].size, len(a.vertices), *tail) and field.dtype.kind == kind
        if not fits or not ((field >= 0) & (field <= limit)).all():
            raise InputError(f"{path}: damaged: the map does not fit its meshes")
    return [PointMap(*one) for one in zip(*fields, strict=True)]


def _from_version_1(
    a: Mesh, b: Mesh, forward: list[PointMap], backward: list[PointMap], scores: list[float]
) -> list[SavedMap]:
    """Version 1 has no side or scale, and has a confidence of 0 in folds as well as outside the overlap."""
    from meshcorr.correspondence.vertex_maps import similarity_of

    near_rim_a, near_rim_b, maps = _near_rim(a), _near_rim(b), []
    for there, back, score in zip(forward, backward, scores, strict=True):
        there, back = _zero_only_outside(there, a, near_rim_b), _zero_only_outside(back, b, near_rim_a)
        inside = there.confidence > 0
        found = similarity_of(a, b, np.where(inside | ~inside.any(), there.vertex_map, -1))
        maps.append(SavedMap(there, back, score, found.mirrored, found.scale))
    return maps


def _near_rim(mesh: Mesh) -> np.ndarray:
    welded = weld(mesh.vertices, mesh.faces)
    edges, _, uses = edge_table(welded.faces)
    reach = NEAR_RIM * np.sqrt(face_areas(welded.vertices, welded.faces).sum())
    rim = KDTree(welded.vertices[np.unique(edges[uses == 1])])
    return rim.query(np.nan_to_num(mesh.vertices), distance_upper_bound=reach)[0] <= reach


def _zero_only_outside(found: PointMap, source: Mesh, near_rim: np.ndarray) -> PointMap:
    """What had no counterpart was sent to the target's rim."""
    inside = np.isfinite(source.vertices).all(axis=1) & ~near_rim[found.vertex_map]
    return found._replace(
        confidence=np.where(inside & (found.confidence == 0), LEAST_CONFIDENCE, found.confidence)
    )
