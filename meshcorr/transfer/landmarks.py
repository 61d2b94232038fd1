"""Landmarks: finding them on a mesh, pairing two sets, and carrying them across a map."""

import warnings
from dataclasses import replace

import numpy as np

from meshcorr.correspondence import Correspondence, corner_points
from meshcorr.errors import InputError
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.projection import interpolate
from meshcorr.mesh import Mesh, MeshLike, as_mesh
from meshcorr.transfer.landmark_files import Landmarks

# Distances from the surface, as shares of the diagonal of the mesh's bounding box.
_TYPICAL_GAP = 0.02  # for the median landmark; beyond it they belong to another mesh
_NEGLIGIBLE_GAP = 0.001
_LARGEST_GAP = 0.05  # for any one; beyond it there is a warning
_OTHER_SPACE = np.array([-1, -1, 1])  # between LPS and RAS
_TORN = 8  # how many times its usual stretch a map gives a face before it counts as torn there


def locate(
    landmarks: Landmarks, mesh: Mesh, other: Mesh | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which landmarks were placed (p,), and the faces (p,) and weights (p, 3) where they lie on the mesh.

    They are refused if they fit the `other` mesh far better, as happens when two specimens are mixed up.
    """
    if landmarks.points is None:
        indices = np.asarray(landmarks.indices)
        for label, index in zip(landmarks.labels, indices, strict=True):
            if not -1 <= index < len(mesh.vertices):
                raise InputError(
                    f"{landmarks.origin}: landmark {label} is vertex {index} counting from 0, "
                    f"but {mesh.name} has vertices 0 to {len(mesh.vertices) - 1}"
                )
            if index >= 0 and not np.isfinite(mesh.vertices[index]).all():
                raise InputError(
                    f"{landmarks.origin}: landmark {label} is on a non-finite vertex of {mesh.name}"
                )
        placed = np.flatnonzero(indices >= 0)
    else:
        placed = np.flatnonzero(np.isfinite(landmarks.points).all(axis=1))
    if len(placed) == 0:
        raise InputError(f"{landmarks.origin}: none of its landmarks has been placed")
    if landmarks.points is None:
        return placed, *corner_points(mesh, indices[placed])

    closest, points = ClosestPoints(mesh), _in_axes(landmarks.points[placed], landmarks.space, mesh)
    diagonal = np.linalg.norm(np.ptp(mesh.vertices[np.isfinite(mesh.vertices).all(axis=1)], axis=0))
    gaps, turned = (closest.distances(p) / diagonal for p in (points, points * _OTHER_SPACE))
    if other is not None and np.median(gaps) > _NEGLIGIBLE_GAP:
        elsewhere = ClosestPoints(other).distances(_in_axes(landmarks.points[placed], landmarks.space, other))
        if np.median(elsewhere) / diagonal < np.median(gaps) / 5:
            raise InputError(f"{landmarks.origin}: the landmarks lie on {other.name}, not on {mesh.name}")
    fits_turned = np.median(turned) < _TYPICAL_GAP and turned.mean() < gaps.mean() / 5 - 1e-4
    if fits_turned and landmarks.space and not mesh.space:
        warnings.warn(
            f"{mesh.name} does not say whether it is in LPS or RAS; it is taken to be in RAS, "
            f"where {landmarks.origin} lies on it",
            stacklevel=3,
        )
        points, gaps = points * _OTHER_SPACE, turned
    elif fits_turned or np.median(gaps) > _TYPICAL_GAP:
        cause = (
            "they would with x and y negated, so one is in LPS and the other in RAS"
            if fits_turned
            else "are they another mesh's, or in other units?"
        )
        raise InputError(
            f"{landmarks.origin}: the landmarks do not lie on {mesh.name} "
            f"(typically {np.median(gaps):.1%} of its size away); {cause}"
        )
    if far := [landmarks.labels[k] for k in placed[gaps > _LARGEST_GAP]]:
        warnings.warn(
            f"{landmarks.origin}: far from {mesh.name}, and moved onto it: {', '.join(far[:10])}",
            stacklevel=3,
        )
    return placed, *closest(points)


def _in_axes(points: np.ndarray, space: str | None, mesh: Mesh) -> np.ndarray:
    return points if space in (None, mesh.space or "LPS") else points * _OTHER_SPACE


def transfer_landmarks(match: Correspondence, landmarks: Landmarks) -> Landmarks:
    """Landmarks on the source, as positions and nearest vertices on the target, with their names.

    Positions are carried from within their triangles, not from the nearest vertex.
    """
    return carry(match, landmarks, locate(landmarks, match.source, match.target))


def carry(match: Correspondence, landmarks: Landmarks, located: tuple[np.ndarray, ...]) -> Landmarks:
    """`transfer_landmarks`, given what `locate` found on the source."""
    placed, faces, weights = located
    source, target, closest = match.source, match.target, ClosestPoints(match.target)
    corners = source.faces[faces]
    # Where the map tears a face, the blend of its corners' matches is near none of them.
    stretch = _perimeters(match.points, source.faces).sum() / _perimeters(source.vertices, source.faces).sum()
    torn = _perimeters(match.points, corners) > _TORN * stretch * _perimeters(source.vertices, corners)
    weights = np.where(torn[:, None], np.eye(3)[weights.argmax(axis=1)], weights)
    return on_surface(target, landmarks, placed, *closest(interpolate(match.points, corners, weights)))


def on_surface(
    mesh: Mesh, landmarks: Landmarks, placed: np.ndarray, faces: np.ndarray, weights: np.ndarray
) -> Landmarks:
    """The landmarks, with those that are `placed` at the given points of the mesh."""
    points, indices = np.full((len(landmarks), 3), np.nan), np.full(len(landmarks), -1)
    # A vertex may be named through a face whose other corners are not finite.
    corners = np.where(weights[..., None] > 0, mesh.vertices[mesh.faces[faces]], 0)
    points[placed] = np.einsum("pc,pcd->pd", weights, corners)
    distances = np.linalg.norm(mesh.vertices[mesh.faces[faces]] - points[placed, None], axis=2)
    indices[placed] = mesh.faces[faces, np.nan_to_num(distances, nan=np.inf).argmin(axis=1)]
    origin = f"landmarks on {mesh.name}"
    return replace(landmarks, points=points, indices=indices, space=mesh.space, origin=origin)


def _perimeters(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    corners = np.where(np.isfinite(vertices), vertices, np.nan)[faces]
    return np.nansum(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2), axis=1)


def landmark_pairs(a: MeshLike, on_a: Landmarks, b: MeshLike, on_b: Landmarks) -> np.ndarray:
    """Two sets of landmarks as the vertex pairs (L, 2) that `align` takes.

    They are paired by name if one set has all the names of the other, and otherwise in order. A pair is
    left out if either was not placed, or if it falls on the same vertex as an earlier one.
    """
    names = [set(on.names) for on in (on_a, on_b)]
    unique = len(names[0]) == len(on_a) and len(names[1]) == len(on_b)
    if unique and (names[0] <= names[1] or names[1] <= names[0]):
        rows = [(k, on_b.names.index(name)) for k, name in enumerate(on_a.names) if name in names[1]]
    elif len(on_a) != len(on_b):
        raise InputError(
            f"{on_a.origin} has {len(on_a)} landmarks and {on_b.origin} has {len(on_b)}, "
            "and their names do not say which correspond"
        )
    else:
        rows = [(k, k) for k in range(len(on_a))]
        moved = (x for x, y in zip(on_a.names, on_b.names, strict=False) if x != y and x in names[1])
        if unique and (name := next(moved, None)):
            raise InputError(
                f"{on_a.origin} and {on_b.origin} differ both in their names and in their order "
                f"(see {name!r}); make one of the two agree"
            )

    meshes, vertices = (as_mesh(a), as_mesh(b)), []
    for mesh, other, landmarks in zip(meshes, meshes[::-1], (on_a, on_b), strict=True):
        vertices.append(np.asarray(on_surface(mesh, landmarks, *locate(landmarks, mesh, other)).indices))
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
