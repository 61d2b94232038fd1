"""The last step of the default matcher: unfolding its map on the user's own faces.

A quarter of the folds or more are not on the working copies, but come of carrying the map to finer meshes.
"""

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.correspondence import PointMap, point_map
from meshcorr.geometry.map_folds import Skin, unfolded
from meshcorr.geometry.surface import Surface

# On a finer mesh a fold spans more faces than single vertices can undo, and trying takes a second.
MOST_VERTICES = 200_000


def without_folds(
    a: Surface, b: Surface, forward: PointMap, backward: PointMap, scale: float, mirrored: bool
) -> tuple[PointMap, PointMap]:
    """Both directions of a map between the meshes of two working copies, which `scale` relates."""
    if any(each.mesh.is_cloud or len(each.body.vertices) > MOST_VERTICES for each in (a, b)):
        return forward, backward
    skins = in_threads(Skin.of, [(each.body.vertices, each.body.faces) for each in (a, b)])
    forward, backward = in_threads(
        _one_way,
        [(a, b, *skins, forward, scale, mirrored), (b, a, *skins[::-1], backward, 1 / scale, mirrored)],
    )
    return forward, backward


def _one_way(
    a: Surface, b: Surface, own: Skin, other: Skin, found: PointMap, scale: float, mirrored: bool
) -> PointMap:
    welded_face = np.zeros(len(b.mesh.faces), np.int64)
    welded_face[b.body.face_origin] = np.arange(len(other.faces))
    origin, faces = a.body.origin, found.faces[a.body.origin]
    weights = _reordered(
        found.barycentric[origin], b.body.index[b.mesh.faces[faces]], other.faces[welded_face[faces]]
    )
    new_faces, new_weights = unfolded(
        own, other, (welded_face[faces], weights), found.confidence[origin] > 0, scale, mirrored
    )
    moved = np.flatnonzero(np.append((new_weights != weights).any(axis=1), False)[a.body.index])
    new_faces, new_weights = new_faces[a.body.index[moved]], new_weights[a.body.index[moved]]
    faces, weights = found.faces.copy(), found.barycentric.copy()
    faces[moved] = b.body.face_origin[new_faces]
    weights[moved] = _reordered(new_weights, other.faces[new_faces], b.body.index[b.mesh.faces[faces[moved]]])
    return point_map(b.mesh, faces, weights, found.confidence)


def _reordered(weights: np.ndarray, corners: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Weights (p, 3) on some corners, as weights on the same corners in the wanted order."""
    first, second, third = (np.where(wanted == corners[:, [k]], weights[:, [k]], 0) for k in range(3))
    return first + second + third
