"""Poses of a map's source, checked, and carried to its target."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from meshcorr.correspondence.pulling import as_array
from meshcorr.errors import InputError
from meshcorr.geometry.deformation_transfer import Coupling, parted_sides
from meshcorr.geometry.pose_transfer import PoseTransfer
from meshcorr.io import as_mesh
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import are_finite, weld
from meshcorr.mesh.mesh import METRES
from meshcorr.mesh.topology import components, sides

if TYPE_CHECKING:
    from meshcorr.correspondence import Correspondence


def deformed(match: "Correspondence", posed: Any, keep_pose: bool) -> np.ndarray:
    """`Correspondence.deform`."""
    posed = posed_vertices(match.source, posed)
    poses = posed.reshape(-1, *posed.shape[-2:])
    transfer = pose_transfer(match, source_sides(match.source, poses), keep_pose)
    result = np.empty((len(poses), *match.target.vertices.shape))
    for pose, vertices in zip(poses, result, strict=True):
        vertices[:] = transfer(pose)
    return result.reshape(*posed.shape[:-2], *match.target.vertices.shape)


def source_sides(source: Mesh, poses: Iterable[np.ndarray]) -> np.ndarray:
    """All that `pose_transfer` needs to know of the poses beforehand."""
    if source.is_cloud:
        raise InputError(f"{source.name}: is a point cloud; poses are carried from a mesh")
    return parted_sides(source.vertices, poses)


def pose_transfer(match: "Correspondence", parted: np.ndarray, keep_pose: bool) -> PoseTransfer:
    """The function from the source's vertices (n, 3) in a pose to the target's (m, 3)."""
    a, b, back = match.source, match.target, match.inverse
    overlap = back.overlap & _is_reached(match)
    if overlap.sum() < 3:
        raise InputError(f"no part of {b.name} has a counterpart on {a.name}")
    shapes = (a.vertices, a.faces), (b.vertices, b.faces)
    coupling = Coupling(*shapes, back.matrix, overlap, match.mirrored, parted)
    return PoseTransfer(coupling, match.scale, keep_pose)


def _is_reached(match: "Correspondence") -> np.ndarray:
    """Which of the target's vertices (m,) are in a piece that the map lands on. An eye only rides along."""
    target = match.target
    if target.is_cloud:
        return np.ones(len(target.vertices), bool)
    welded = weld(target.vertices, target.faces)
    piece = np.append(components(welded.faces, len(welded.vertices)), -1)[welded.index]
    return np.isin(piece, piece[match.vertex_map[match.overlap]])


def posed_vertices(source: Mesh, posed: Any) -> np.ndarray:
    """The source's vertices (..., n, 3) in its own axes and units, from an array, a mesh or several."""
    if isinstance(posed, tuple | list) and posed and all(map(_is_mesh, posed)):
        return np.array([posed_vertices(source, each) for each in posed])
    if _is_mesh(posed):
        mesh = as_mesh(posed)
        name, vertices = mesh.name, _of_mesh(source, mesh)
    else:
        name, vertices = "the pose", as_array(posed, "a pose")
    if vertices.shape[-2:] != source.vertices.shape or vertices.dtype.kind not in "iuf":
        raise InputError(
            f"a pose of {source.name} is an array (..., {len(source.vertices)}, 3) of its vertices, "
            f"not {vertices.dtype} of shape {vertices.shape}"
        )
    if len(lost := np.argwhere(~np.isfinite(vertices).all(axis=-1) & are_finite(source.vertices))):
        *batch, vertex = lost[0]
        name = f"pose {', '.join(map(str, batch))}" if batch else name
        raise InputError(f"{name}: vertex {vertex} is not finite, though it is in {source.name}")
    return vertices


def _is_mesh(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) or hasattr(value, "faces") or hasattr(value, "to_mesh")


def _of_mesh(source: Mesh, mesh: Mesh) -> np.ndarray:
    count, remedy = len(source.vertices), f"a pose must have the vertices of {source.name}, in their order"
    if len(mesh.vertices) != count:
        raise InputError(f"{mesh.name}: has {len(mesh.vertices):,} vertices, not {count:,}; {remedy}")
    if not (mesh.is_cloud or source.is_cloud or np.array_equal(mesh.faces, source.faces)):
        # Each pose's polygons may have been split along other diagonals.
        edges = (np.sort(sides(each.faces), axis=1) @ [count, 1] for each in (mesh, source))
        if np.isin(*edges).mean() < 0.5:
            raise InputError(f"{mesh.name}: is another mesh than {source.name}; {remedy}")
    ratio = METRES[mesh.units] / METRES[source.units] if mesh.units and source.units else 1
    side = -1 if {mesh.space, source.space} == {"LPS", "RAS"} else 1
    return mesh.vertices * ratio * [side, side, 1]
