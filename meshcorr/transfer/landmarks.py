"""Landmarks: finding them on a mesh, pairing two sets, and carrying them across a map."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from meshcorr.correspondence import Correspondence, corner_points
from meshcorr.errors import InputError
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.projection import interpolate
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.io import MeshLike, as_mesh
from meshcorr.mesh import Mesh
from meshcorr.transfer.landmark_set import OTHER_SPACE, Landmarks, paired_rows

# Distances from the surface, as shares of the diagonal of the mesh's bounding box.
_TYPICAL_GAP = 0.02  # for the median landmark; beyond it they belong to another mesh
_NEGLIGIBLE_GAP = 0.001
_LARGEST_GAP = 0.05  # for any one; beyond it there is a warning
_ABSURD_GAP = 0.5  # beyond it a position is a code for "missing", or a sum
_TORN = 8  # how many times its usual stretch a map gives a face before it counts as torn there
_SAME_UNITS = 5  # two specimens that differ in size by more than this may be in different units


class Located(NamedTuple):
    """Which landmarks (p,) are on a mesh, their points there, and the mesh's units if either names them."""

    rows: np.ndarray
    points: SurfacePoints
    units: str | None


def locate(landmarks: Landmarks, mesh: Mesh, other: Mesh | None = None) -> Located:
    """Where the placed landmarks lie on the mesh.

    They are refused if they fit the `other` mesh far better, as happens when two specimens are mixed up.
    """
    if landmarks.points is None:
        _check_vertices(landmarks, mesh)
    rows = np.flatnonzero(landmarks.placed)
    if len(rows) == 0:
        raise InputError(f"{landmarks.origin}: none of its landmarks has been placed")
    if landmarks.points is None:
        return Located(
            rows, SurfacePoints(*corner_points(mesh, np.asarray(landmarks.indices)[rows])), mesh.units
        )

    closest = ClosestPoints(mesh)
    diagonal = np.linalg.norm(np.ptp(mesh.vertices[np.isfinite(mesh.vertices).all(axis=1)], axis=0))
    # The origin and (-1, -1, -1) are codes for "missing" too, but only the mesh can tell them from places.
    is_code = (landmarks.points[rows] == 0).all(axis=1) | (landmarks.points[rows] == -1).all(axis=1)
    sure = rows if is_code.all() else rows[~is_code]
    points, units = _in_frame(landmarks, sure, closest, float(diagonal), other)
    gaps = closest.distances(points[rows]) / diagonal
    usual = np.median(gaps[np.isin(rows, sure)])
    is_absent = (gaps > _ABSURD_GAP) | (is_code & (gaps > max(3 * usual, _NEGLIGIBLE_GAP)))
    for chosen, fate in (
        (is_absent, "taken as not placed"),
        (~is_absent & (gaps > _LARGEST_GAP), "moved onto it"),
    ):
        if far := [landmarks.labels[k] for k in rows[chosen]]:
            warnings.warn(
                f"{landmarks.origin}: far from {mesh.name}, and {fate}: {', '.join(far[:10])}", stacklevel=3
            )
    rows = rows[~is_absent]
    return Located(rows, SurfacePoints(*closest(points[rows])), units)


def _check_vertices(landmarks: Landmarks, mesh: Mesh) -> None:
    for label, index in zip(landmarks.labels, np.asarray(landmarks.indices), strict=True):
        if not -1 <= index < len(mesh.vertices):
            raise InputError(
                f"{landmarks.origin}: landmark {label} is vertex {index} counting from 0, "
                f"but {mesh.name} has vertices 0 to {len(mesh.vertices) - 1}"
            )
        if index >= 0 and not np.isfinite(mesh.vertices[index]).all():
            raise InputError(f"{landmarks.origin}: landmark {label} is on a non-finite vertex of {mesh.name}")


def _in_frame(
    landmarks: Landmarks, rows: np.ndarray, closest: ClosestPoints, diagonal: float, other: Mesh | None
) -> tuple[np.ndarray, str | None]:
    """The positions (L, 3) in the mesh's axes and units, and those units, given that `rows` lie on it."""
    mesh = closest.mesh

    def gaps_of(points: np.ndarray) -> np.ndarray:
        return closest.distances(points[rows]) / diagonal

    # Slicer takes a mesh that names nothing to be in LPS and mm, and says mm whatever it is really in.
    readings = [
        (landmarks.positions(mesh.space or "LPS"), mesh.units or landmarks.units),
        (landmarks.positions(mesh.space or "LPS", mesh.units or "mm"), mesh.units or "mm"),
    ]
    points, units = min(
        readings, key=lambda one: min(np.median(gaps_of(one[0] * s)) for s in (1, OTHER_SPACE))
    )
    gaps, turned = gaps_of(points), gaps_of(points * OTHER_SPACE)
    if other is not None and np.median(gaps) > _NEGLIGIBLE_GAP:
        elsewhere = ClosestPoints(other).distances(landmarks.positions(other.space or "LPS")[rows])
        if np.median(elsewhere) / diagonal < np.median(gaps) / 5:
            raise InputError(f"{landmarks.origin}: the landmarks lie on {other.name}, not on {mesh.name}")
    fits_turned = np.median(turned) < _TYPICAL_GAP and turned.mean() < gaps.mean() / 5 - 1e-4
    if fits_turned and landmarks.space and not mesh.space:
        warnings.warn(
            f"{mesh.name} does not say whether it is in LPS or RAS; it is taken to be in RAS, "
            f"where {landmarks.origin} lies on it",
            stacklevel=4,
        )
        return points * OTHER_SPACE, units
    if fits_turned or np.median(gaps) > _TYPICAL_GAP:
        cause = (
            "they would with x and y negated, so one is in LPS and the other in RAS"
            if fits_turned
            else "are they another mesh's, or in other units?"
        )
        raise InputError(
            f"{landmarks.origin}: the landmarks do not lie on {mesh.name} "
            f"(typically {np.median(gaps):.1%} of its size away); {cause}"
        )
    return points, units


def transfer_landmarks(match: Correspondence, landmarks: Landmarks) -> Landmarks:
    """Landmarks on the source, as positions and nearest vertices on the target, with their names.

    Positions are carried from within their triangles, not from the nearest vertex. A landmark on a part
    that the target lacks is not placed, and is named in the result's `unplaced`.

    Args:
        match: The map from A, the source, into B, the target.
        landmarks: Positions or vertices on the source.
    """
    return carry(match, landmarks, locate(landmarks, match.source, match.target))


def carry(match: Correspondence, landmarks: Landmarks, located: Located) -> Landmarks:
    """`transfer_landmarks`, given what `locate` found on the source."""
    units = carried_units(located, match.target, match.scale)
    if match.bijection:
        points = match.bijection.carry(match.source, located.points)
        return on_surface(match.target, landmarks, Located(located.rows, points, units))
    source, corners = match.source, match.source.corners[located.points.faces]
    weights = located.points.barycentric * match.overlap[corners]
    kept = weights.sum(axis=1) >= 0.5
    corners, weights = corners[kept], weights[kept] / weights[kept].sum(axis=1, keepdims=True)
    if not source.is_cloud and kept.any():
        # Where the map tears a face, the blend of its corners' matches is near none of them.
        shared = source.faces[match.overlap[source.faces].any(axis=1)]
        stretch = _perimeters(match.points, shared).sum() / _perimeters(source.vertices, shared).sum()
        torn = _perimeters(match.points, corners) > _TORN * stretch * _perimeters(source.vertices, corners)
        weights = np.where(torn[:, None], np.eye(3)[weights.argmax(axis=1)], weights)
    points = SurfacePoints(*ClosestPoints(match.target)(interpolate(match.points, corners, weights)))
    return on_surface(match.target, landmarks, Located(located.rows[kept], points, units))


def carried_units(located: Located, target: Mesh, scale: float) -> str | None:
    """The units of landmarks on the target: its own, or those of the source if it is of a like size."""
    return target.units or (located.units if 1 / _SAME_UNITS < scale < _SAME_UNITS else None)


def on_surface(mesh: Mesh, landmarks: Landmarks, located: Located) -> Landmarks:
    """The landmarks at the given points of the mesh. Those that have none are not placed."""
    points, indices = np.full((len(landmarks), 3), np.nan), np.full(len(landmarks), -1)
    corners, weights = mesh.corners[located.points.faces], located.points.barycentric
    # A vertex may be named through a face whose other corners are not finite.
    points[located.rows] = np.einsum(
        "pc,pcd->pd", weights, np.where(weights[..., None] > 0, mesh.vertices[corners], 0)
    )
    distances = np.linalg.norm(mesh.vertices[corners] - points[located.rows, None], axis=2)
    indices[located.rows] = corners[
        np.arange(len(corners)), np.nan_to_num(distances, nan=np.inf).argmin(axis=1)
    ]
    origin = f"landmarks on {mesh.name}"
    return replace(
        landmarks, points=points, indices=indices, space=mesh.space, origin=origin, units=located.units
    )


def _perimeters(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    corners = np.where(np.isfinite(vertices), vertices, np.nan)[faces]
    return np.nansum(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2), axis=1)


def landmark_pairs(a: MeshLike, on_a: Landmarks, b: MeshLike, on_b: Landmarks) -> np.ndarray:
    """Two sets of landmarks as the vertex pairs (L, 2) that `align` takes.

    They are paired by name if one set has all the names of the other, and otherwise in order. A pair is
    left out if either was not placed, or if it falls on the same vertex as an earlier one.

    Args:
        a: Shape A, in any form that `align` takes.
        on_a: The landmarks on A.
        b: Shape B.
        on_b: The landmarks on B.
    """
    rows = paired_rows(on_a, on_b)
    meshes, vertices = (as_mesh(a), as_mesh(b)), []
    for mesh, other, landmarks in zip(meshes, meshes[::-1], (on_a, on_b), strict=True):
        vertices.append(np.asarray(on_surface(mesh, landmarks, locate(landmarks, mesh, other)).indices))
    pairs, dropped = [], []
    taken: set[tuple] = set()
    for i, j in rows:
        if vertices[0][i] >= 0 and vertices[1][j] >= 0:
            pair = vertices[0][i], vertices[1][j]
            places = {(side, *meshes[side].vertices[pair[side]]) for side in (0, 1)}
            if places & taken:
                dropped.append(on_a.labels[i])
            else:
                pairs.append(pair)
                taken |= places
    if dropped:
        warnings.warn(
            f"on the same vertex as an earlier landmark, and left out: {', '.join(dropped)}", stacklevel=2
        )
    if not pairs:
        raise InputError(f"no landmark is placed in both {on_a.origin} and {on_b.origin}")
    return np.array(pairs, dtype=np.int64)
