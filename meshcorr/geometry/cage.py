"""A net of springs that moves a mesh while each small part keeps its shape (Sorkine and Alexa 2007)."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from meshcorr.geometry.laplacian import edge_weights
from meshcorr.geometry.procrustes import turned
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.geometry.springs import SpringNet, contacts
from meshcorr.geometry.surface import Coarsened, SurfacePoints, Triangulation
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import are_finite, distinct_points, standardise
from meshcorr.mesh.topology import components, vertex_areas, vertex_normals

CAGE_VERTICES = 8_000
TIE = 0.02  # the stiffness between separate pieces; an edge has about 0.6
MIRROR = np.array([1.0, 1, -1])  # across the last principal axis, so that a body stays where it is


def blend_matrix(shape: Triangulation, points: SurfacePoints) -> sp.csr_array:
    """The matrix (p, n) that interpolates vertex values at the points."""
    rows = np.arange(0, points.barycentric.size + 1, 3)
    entries = points.barycentric.ravel(), shape.faces[points.faces].ravel(), rows
    return sp.csr_array(entries, (len(points.faces), len(shape.vertices)))


class Cage(SpringNet):
    """The springs of a mesh's reduced body, or its mirror image's, in a frame where it has unit area.

    Attributes:
        body: The welded surface without loose parts, and `faces` its outward faces.
        points: (n, 3) all of the mesh's vertices in the frame.
        origin: (c,) the mesh's vertex at each of the cage's, and `rest` (c, 3) its position.
        edges: (e, 2) the springs, of which the last are the `ties` that hold separate pieces together.
    """

    def __init__(self, mesh: Mesh, mirrored: bool = False, most: int = CAGE_VERTICES) -> None:
        self.body, self.frame, _ = standardise(mesh)
        flip = MIRROR if mirrored else 1
        self.faces = np.ascontiguousarray(self.body.faces[:, :: -1 if mirrored else 1])
        self.points = self.frame(np.where(are_finite(mesh.vertices)[:, None], mesh.vertices, np.nan)) * flip
        self.shape = shape = Coarsened(self.body.vertices * flip, self.faces, most, connect=False)
        self.origin = self.body.origin[shape.fine_vertex]
        self.rest, count = self.points[self.origin], len(self.origin)
        mass = vertex_areas(shape.vertices, shape.faces) + 1e-3 / count

        edges, stiffness = edge_weights(shape.vertices, shape.faces, 20)
        self.ties = ties = _ties(self.rest, components(edges, count), mass)
        stiffness = np.append(stiffness.clip(0.2, 3), np.full(len(ties), TIE))
        super().__init__(mass, np.vstack([edges, ties]), stiffness)
        self._sum, self._difference = (self.incidence(sign, stiffness).tocsr() for sign in (1, -1))
        self._spans = self.spans(self.rest)
        self._weights, self._row = self._carriers(mesh)

    def forces(self, spans: np.ndarray) -> np.ndarray:
        """The right-hand side (c, 3) with which the springs want to be these vectors (e, 3)."""
        return self._difference @ spans

    def similarities(
        self, moved: np.ndarray, normals: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rotation (c, 3, 3) and scale (c,) that take each vertex's surroundings to `moved` (c, 3).

        A rotation leans towards taking the normal at rest to the given one, which turns a fold back over.
        """
        normals = vertex_normals(moved, self.shape.faces) if normals is None else normals
        spans = self.spans(moved)
        before, after = (self._sum @ np.square(x).sum(axis=1) + 1e-18 for x in (self._spans, spans))
        covariance = self._sum @ (spans[:, :, None] * self._spans[:, None]).reshape(-1, 9)
        covariance = covariance.reshape(-1, 3, 3) / np.sqrt(before * after)[:, None, None]
        rotations = nearest_rotation(covariance + normals[:, :, None] * self.shape.normals[:, None])
        return rotations, np.sqrt(after / before)

    def carry(self, values: np.ndarray) -> np.ndarray:
        """Values (c, ...) on the cage, at all of the mesh's vertices. Each loose part has one value."""
        return (self._weights @ values.reshape(len(values), -1))[self._row].reshape(-1, *values.shape[1:])

    def follow(self, moved: np.ndarray, matrices: np.ndarray, detail: np.ndarray | None = None) -> np.ndarray:
        """All of the mesh's vertices (n, 3), with the cage at `moved` and turned by `matrices` (c, 3, 3).

        `detail` (n, 3) is their offsets from the cage before the turn: by default, those at rest.
        """
        detail = self.points - self.carry(self.rest) if detail is None else detail
        return self.carry(moved) + turned(self.carry(matrices), detail)

    def _carriers(self, mesh: Mesh) -> tuple[sp.csr_array, np.ndarray]:
        """Weights on the cage for each vertex of the body and each loose part, and each vertex's row."""
        weights, row = blend_matrix(self.shape, self.shape.feet), self.body.index.copy()
        loose = np.flatnonzero((row < 0) & are_finite(self.points))
        if len(loose):
            position = np.full(len(row), -1)
            first, position[loose] = distinct_points(mesh.vertices[loose])
            faces = position[mesh.faces]
            part = components(faces[(faces >= 0).all(axis=1)], len(first))[position[loose]]
            # A horn is held at its root, not by whatever its tip happens to be near.
            gap, nearest = KDTree(self.rest).query(self.points[loose])
            hold = (gap + np.sqrt(self.mass.mean())) ** -6
            shares = hold / np.bincount(part, hold)[part], (part, nearest)
            row[loose] = weights.shape[0] + part
            weights = sp.vstack([weights, sp.csr_array(shares, (part.max() + 1, len(self.rest)))], "csr")
        return weights, np.maximum(row, 0)


def _ties(vertices: np.ndarray, piece: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Pairs (t, 2) that join each piece to the larger ones, where it comes nearest to them."""
    rank = np.argsort(np.argsort(-np.bincount(piece, mass)))[piece]
    ties = [np.zeros((0, 2), np.int64)]
    for k in range(1, rank.max() + 1):
        own, larger = np.flatnonzero(rank == k), np.flatnonzero(rank < k)
        ties.append(contacts(vertices, own, larger, piece, np.sqrt(mass.mean())))
    return np.vstack(ties)
