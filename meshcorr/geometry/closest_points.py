"""The closest point anywhere on a user's mesh."""

import igl
import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import face_areas


class ClosestPoints:
    """A search tree over those faces of a mesh that are finite and have an area."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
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
        if len(points) == 0:
            return np.zeros(0, dtype=np.int64), np.zeros((0, 3))
        _, found, closest = self._tree.squared_distance(self.mesh.vertices, self._faces, points)
        faces = self._searched[found]
        weights = np.maximum(self.in_plane(faces, closest), 0)
        return faces, weights / weights.sum(axis=1, keepdims=True)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """How far (p,) each point is from the surface."""
        return np.sqrt(self._tree.squared_distance(self.mesh.vertices, self._faces, points)[0])

    def in_plane(self, faces: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The weights (p, 3) of points projected onto their faces' planes, which may be negative."""
        a, b, c = self.mesh.vertices[self.mesh.faces[faces].T]
        normal = np.cross(b - a, c - a)
        areas = [(np.cross(p - points, q - points) * normal).sum(axis=1) for p, q in ((b, c), (c, a), (a, b))]
        return np.column_stack(areas) / np.square(normal).sum(axis=1, keepdims=True)
