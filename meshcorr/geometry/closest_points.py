"""The closest point anywhere on a user's mesh."""

import igl
import numpy as np
from scipy.spatial import KDTree

from meshcorr.errors import InputError
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import face_areas


class ClosestPoints:
    """A search tree over those faces of a mesh that are finite and have an area.

    On a cloud it is over the finite points, and a point's "face" is its index, as in `Mesh.corners`.
    """

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        if mesh.is_cloud:
            self._searched = np.flatnonzero(np.isfinite(mesh.vertices).all(axis=1))
            if len(self._searched) == 0:
                raise InputError(f"{mesh.name}: has no point with finite coordinates")
            self._tree = KDTree(mesh.vertices[self._searched], balanced_tree=False)
            return
        finite = mesh.finite_faces
        areas = face_areas(mesh.vertices, mesh.faces[finite])
        self._searched = finite[areas > 1e-14 * areas.sum()]
        if len(self._searched) == 0:
            raise InputError(f"{mesh.name}: has no area: every face is collapsed or has a non-finite corner")
        self._faces = mesh.faces[self._searched]
        self._tree = igl.AABB()
        self._tree.init(mesh.vertices, self._faces)

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The face (p,) and barycentric weights (p, 3) closest to each of the finite points (p, 3)."""
        faces, closest = self.points(points)
        if self.mesh.is_cloud:
            return faces, np.tile([1.0, 0, 0], (len(faces), 1))
        weights = np.maximum(self.in_plane(faces, closest), 0)
        return faces, weights / weights.sum(axis=1, keepdims=True)

    def points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same face (p,), and the position (p, 3) on it."""
        if len(points) == 0:
            return np.zeros(0, dtype=np.int64), np.zeros((0, 3))
        if self.mesh.is_cloud:
            found = self._searched[self._tree.query(points)[1]]
            return found, self.mesh.vertices[found]
        _, found, closest = self._tree.squared_distance(self.mesh.vertices, self._faces, points)
        return self._searched[found], closest

    def distances(self, points: np.ndarray) -> np.ndarray:
        """How far (p,) each point is from the surface."""
        return np.linalg.norm(self.points(points)[1] - points, axis=1)

    def in_plane(self, faces: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The weights (p, 3) of points projected onto their faces' planes, which may be negative."""
        a, b, c = self.mesh.vertices[self.mesh.faces[faces].T]
        normal = np.cross(b - a, c - a)
        areas = [(np.cross(p - points, q - points) * normal).sum(axis=1) for p, q in ((b, c), (c, a), (a, b))]
        return np.column_stack(areas) / np.square(normal).sum(axis=1, keepdims=True)
