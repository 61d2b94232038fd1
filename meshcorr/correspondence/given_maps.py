"""One direction of a map in the forms that other tools give it: vertices, points on faces, a soft matrix."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from meshcorr.correspondence.point_maps import (
    PointMap,
    closest_from,
    corner_points,
    point_map,
    round_trip_confidence,
    usable_vertex,
)
from meshcorr.correspondence.pulling import as_array
from meshcorr.errors import InputError
from meshcorr.geometry.areas import area_of_vertices
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import are_finite, distinct_points
from meshcorr.mesh.topology import lengths


def given_map(given: Any, a: Mesh, b: Mesh) -> PointMap:
    """The map from a into b, with a confidence of 0 where there is no counterpart, and some that have one.

    It is given as vertices (n,), as faces (n,) and weights (n, 3), or as a matrix (n, m).
    """
    if isinstance(given, tuple | list) and len(given) == 2 and as_array(given[1], "weights").ndim == 2:
        found = _on_faces(as_array(given[0], "faces"), as_array(given[1], "weights"), a, b)
    elif (array := given if sp.issparse(given) else as_array(given, "a vertex map")).ndim == 2:
        found = _at_peaks(array, a, b)
    else:
        indices = _checked_indices(array, a, b, "vertices", len(b.vertices))
        found = PointMap(indices, *corner_points(b, indices), 1.0 * (indices >= 0))
    confidence = found.confidence * are_finite(a.vertices)
    if not confidence.any():
        raise InputError(f"none of the {len(a.vertices)} vertices of {a.name} has a match")
    return found._replace(confidence=confidence)


def _checked_indices(indices: np.ndarray, a: Mesh, b: Mesh, what: str, count: int) -> np.ndarray:
    if indices.shape != (len(a.vertices),) or indices.dtype.kind not in "iu":
        raise InputError(
            f"a vertex map needs one integer for each of the {len(a.vertices)} vertices of {a.name}, "
            f"not {indices.dtype} of shape {indices.shape}"
        )
    if len(bad := np.flatnonzero((indices < -1) | (indices >= count))):
        raise InputError(
            f"vertex {bad[0]} maps to {indices[bad[0]]}, but {b.name} has {what} 0 to {count - 1}, "
            "and -1 stands for none"
        )
    return indices.astype(np.int64)


def given_points(faces: Any, weights: Any, mesh: Mesh) -> PointMap:
    """Any number of points on a mesh, as faces (p,) and weights (p, 3). A face of -1 is no point."""
    faces, count = as_array(faces, "faces"), len(mesh.corners)
    if faces.ndim != 1 or faces.dtype.kind not in "iu" or ((faces < -1) | (faces >= count)).any():
        raise InputError(f"faces must be a list of integers, and {mesh.name} has faces 0 to {count - 1}")
    return _weighted(faces.astype(np.int64), as_array(weights, "weights"), mesh)


def _on_faces(faces: np.ndarray, weights: np.ndarray, a: Mesh, b: Mesh) -> PointMap:
    return _weighted(
        _checked_indices(faces, a, b, "points" if b.is_cloud else "faces", len(b.corners)), weights, b
    )


def _weighted(faces: np.ndarray, weights: np.ndarray, b: Mesh) -> PointMap:
    if weights.shape != (len(faces), 3) or weights.dtype.kind not in "iuf":
        raise InputError(
            f"the weights must be numbers of shape ({len(faces)}, 3), not {weights.dtype} {weights.shape}"
        )
    weights = np.where(faces[:, None] >= 0, weights, [1.0, 0, 0])
    # They may have been rounded to two decimals.
    proper = (weights > -1e-3).all(axis=1) & (np.abs(weights.sum(axis=1) - 1) < 2e-2)
    if not proper.all():
        raise InputError(
            f"the weights in row {proper.argmin() + 1} of {len(faces)} must be at least 0 and sum to 1"
        )
    weights = np.maximum(weights, 0)
    is_matched = (faces >= 0) & (are_finite(b.vertices)[b.corners[faces]] | (weights == 0)).all(axis=1)
    return point_map(b, faces, weights / weights.sum(axis=1, keepdims=True), 1.0 * is_matched)


def _at_peaks(matrix: Any, a: Mesh, b: Mesh) -> PointMap:
    """Each row's mean over the faces around its peak. The mean of a whole row may lie between two limbs."""
    matrix = _checked_matrix(matrix, a, b)
    peaks = usable_vertex(b)[matrix.argmax(axis=1)]
    around = _neighbourhoods(b)[peaks]
    around.data = matrix[around.tocoo().coords].astype(float)
    positions = np.nan_to_num(b.vertices - b.vertices[peaks[0]], posinf=0, neginf=0)
    # In the matrix's own precision, or the product would copy it.
    terms = np.column_stack([positions, are_finite(b.vertices)]).astype(np.result_type(matrix.dtype, "f4"))
    near, whole = around @ np.column_stack([positions, np.ones(len(positions))]), matrix @ terms
    means = np.divide(near[:, :3], near[:, 3:], out=positions[peaks], where=near[:, 3:] > 0)
    elsewhere = lengths(whole[:, :3] / np.where(whole[:, 3:] > 0, whole[:, 3:], 1) - means)
    confidence = round_trip_confidence(elsewhere / np.sqrt(area_of_vertices(b.vertices, b.faces).sum()))
    return point_map(b, *closest_from(b, peaks, means + b.vertices[peaks[0]]), confidence * (whole[:, 3] > 0))


def _checked_matrix(matrix: Any, a: Mesh, b: Mesh) -> Any:
    shape = (len(a.vertices), len(b.vertices))
    if matrix.shape != shape or matrix.dtype.kind not in "biuf":
        hints = {
            shape[::-1]: "; transpose it",
            (shape[0], 1): "; flatten it if it holds vertices",
            (shape[0], 3): "; weights go with their faces, as one pair (faces, weights)",
        }
        raise InputError(
            f"a soft map needs a row for each of the {shape[0]} vertices of {a.name} and a column for each "
            f"of the {shape[1]} of {b.name}, not {matrix.dtype} of shape {matrix.shape}"
            + hints.get(matrix.shape, "")
            * (matrix.shape != shape)
        )
    matrix = sp.csr_array(matrix) if sp.issparse(matrix) else matrix
    if not 0 <= matrix.min() <= matrix.max() < np.inf:
        raise InputError("a soft map must be finite and not negative; take the softmax of each row of scores")
    return matrix


def _neighbourhoods(mesh: Mesh) -> sp.csr_array:
    """Nonzero (m, m) where two finite vertices are at corners of one face."""
    position = distinct_points(mesh.vertices)[1]
    finite, corners = np.flatnonzero(position >= 0), position[mesh.corners]
    rows, columns = np.nonzero(corners >= 0)
    copies = sp.csr_array((np.ones(len(finite)), (finite, position[finite])), (len(position),) * 2)
    on_face = sp.csr_array(
        (np.ones(len(rows)), (rows, corners[rows, columns])), (len(corners), len(position))
    )
    return sp.csr_array(copies @ (on_face.T @ on_face) @ copies.T)
