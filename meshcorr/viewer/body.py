"""A mesh or cloud as the triangles that the window and the page draw."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import welded_surface
from meshcorr.mesh.reduce import decimate
from meshcorr.mesh.topology import compact, components, face_areas, sides
from meshcorr.mesh.winding import wind_outwards
from meshcorr.render.strays import without_strays
from meshcorr.render.tiles import tiles


class Body(NamedTuple):
    """Triangles scaled into the unit ball, strays aside. `origin` is the user's vertex that each shows."""

    vertices: np.ndarray
    faces: np.ndarray
    origin: np.ndarray
    centre: np.ndarray
    radius: float

    @classmethod
    def of(cls, mesh: Mesh, most: int | None = None) -> "Body":
        """With `most`, there are no more vertices than that, and at most about twice as many faces."""
        if mesh.is_cloud:
            vertices, faces, origin = tiles(mesh.vertices, most // 4) if most else tiles(mesh.vertices)
        else:
            welded = welded_surface(mesh)
            vertices, faces, origin = welded.vertices, welded.faces, welded.origin
        framed = vertices[np.isfinite(without_strays(mesh.vertices, mesh.faces)[origin, 0])]
        centre = (framed.min(axis=0) + framed.max(axis=0)) / 2
        radius = float(np.linalg.norm(framed - centre, axis=1).max())
        vertices = (vertices - centre) / radius
        if most:
            vertices, faces, kept = _reduced(vertices, faces, most)
            origin = origin[kept]
        return cls(vertices, wind_outwards(vertices, faces), origin, centre, radius)

    def placed(self, points: np.ndarray) -> np.ndarray:
        """Points (..., 3) in the user's coordinates, in those of `vertices`."""
        return (points - self.centre) / self.radius


def _reduced(vertices: np.ndarray, faces: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fewer vertices, their faces, and the old vertex nearest to each."""
    kept = np.arange(len(vertices))
    if len(vertices) > most:
        # No decimation can keep more pieces than there are vertices to share, so shreds go first.
        piece = components(sides(faces), len(vertices))[faces[:, 0]]
        largest = np.argsort(-np.bincount(piece, face_areas(vertices, faces)))[: most // 4]
        kept, faces, _ = compact(faces[np.isin(piece, largest)], len(vertices))
        few, faces, _ = decimate(vertices[kept], faces, most)
        vertices, kept = few, kept[KDTree(vertices[kept], balanced_tree=False).query(few)[1]]
    if len(faces) > 2.1 * most:  # only if many faces share each edge
        faces = faces[np.argsort(-face_areas(vertices, faces))[: 2 * most]]
    return vertices, faces, kept
