"""Any mesh or cloud as one connected graph with a Laplacian, for solving on the user's own vertices."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from meshcorr.geometry.laplacian import SLIVER, cotangents, edge_laplacian
from meshcorr.geometry.spectrum import factorise
from meshcorr.mesh.clean import distinct_points
from meshcorr.mesh.topology import components, edge_table, proper_faces, vertex_areas

SLACKEST = 0.05  # the least stiffness of an edge, and that of a piece's ties together; an edge has about 0.6
CLOUD_NEIGHBOURS = 6


class Net:
    """A node at each position of the vertices (n, 3), joined by the faces' edges or to its neighbours.

    Vertices at one position stay apart if they differ in `side` (n,). Each piece is tied where it comes
    nearest to the main one, which has the most area that is `wanted` (n,).

    Attributes:
        node: (n,) each vertex's node, or -1 if it is not finite. `origin` (k,) is a vertex at each node.
        points: (k, 3) about their centre, in units of `size`, which is the square root of the area.
        faces: (f, 3) on the nodes, and `piece` (k,) a label for each connected part of them.
        mass: (k,) the nodes' shares of the area.
        edges: (e, 2), ties included, and `stiffness` (e,) their cotangent weights, kept positive.
    """

    def __init__(
        self, vertices: np.ndarray, faces: np.ndarray, wanted: np.ndarray, side: np.ndarray | int = 0
    ) -> None:
        position = distinct_points(vertices)[1]
        finite, self.node = np.flatnonzero(position >= 0), position.copy()
        keys = (position * (np.max(side) + 1) + side)[finite]
        _, first, self.node[finite] = np.unique(keys, return_index=True, return_inverse=True)
        self.origin, faces = finite[first], self.node[faces]
        faces = faces[(faces >= 0).all(axis=1)]
        points, count = vertices[self.origin] - np.median(vertices[self.origin], axis=0), len(first)
        if len(faces):
            self.faces = faces[proper_faces(faces)]
            edges, edge_of_side, _ = edge_table(self.faces)
            halves = cotangents(points, self.faces).clip(-SLIVER, SLIVER).ravel() / 2
            stiffness, mass = np.bincount(edge_of_side.ravel(), halves), vertex_areas(points, self.faces)
        else:
            gaps, near = KDTree(points).query(points, np.arange(min(CLOUD_NEIGHBOURS + 1, count)) + 1)
            edges = np.column_stack([np.arange(count).repeat(near.shape[1] - 1), near[:, 1:].ravel()])
            self.faces, stiffness = faces, np.full(len(edges), 2 / CLOUD_NEIGHBOURS)
            mass = np.minimum(gaps[:, -1], 3 * np.median(gaps[:, -1])) ** 2 * np.pi / CLOUD_NEIGHBOURS
        self.size = np.sqrt(mass.sum())
        self.points, self.mass = points / self.size, mass / mass.sum() + 1e-6 / count
        self.piece = components(edges, count)
        ties, tightness = self._ties(
            self.piece == np.bincount(self.piece, self.mass * wanted[self.origin]).argmax()
        )
        self.edges, self.stiffness = np.vstack([edges, ties]), np.append(stiffness.clip(SLACKEST), tightness)

    def spans(self, values: np.ndarray) -> np.ndarray:
        """The differences (e, ...) of values (k, ...) along the edges."""
        return values[self.edges[:, 0]] - values[self.edges[:, 1]]

    def sums(self, values: np.ndarray, sign: int = 1) -> np.ndarray:
        """For each node, the sum of its edges' values (e, d), times `sign` where it is the second end."""
        entries = (
            np.tile([1.0, sign], len(self.edges)),
            self.edges.ravel(),
            np.arange(0, self.edges.size + 1, 2),
        )
        return sp.csc_array(entries, (len(self.mass), len(self.edges))) @ values

    def laplacian(self, factors: np.ndarray | float = 1.0) -> sp.csr_array:
        """The stiffness matrix (k, k), with each edge's weight times its factor."""
        return edge_laplacian(self.edges, self.stiffness * factors, len(self.mass))

    def smoother(self, reach: np.ndarray | float, trust: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Blurs values (k, d) over a `reach` (e,), and continues them over the nodes of no `trust` (k,)."""
        grip = self.mass * trust
        solve = factorise(self.laplacian(np.square(reach)) + sp.diags_array(grip))
        return lambda values: solve(grip[:, None] * values)

    def patches(self, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The connected patch (k,) of each marked node, or -1; and rows (patch, unmarked node beside it)."""
        ends, patch = marked[self.edges], np.full(len(marked), -1)
        label = components(self.edges[ends.all(axis=1)], len(marked))
        patch[marked] = np.unique(label[marked], return_inverse=True)[1]
        border = ends[:, 0] != ends[:, 1]
        inner, outer = np.where(ends[border, :1], self.edges[border], self.edges[border, ::-1]).T
        return patch, np.column_stack([patch[inner], outer])

    def _ties(self, is_main: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        main, loose = np.flatnonzero(is_main), np.flatnonzero(~is_main)
        if not len(loose):
            return np.zeros((0, 2), np.int64), np.zeros(0)
        gap, nearest = KDTree(self.points[main]).query(self.points[loose])
        piece, least = self.piece[loose], np.full(self.piece.max() + 1, np.inf)
        np.minimum.at(least, piece, gap)
        contact = gap <= least[piece] + np.sqrt(self.mass.mean()) / 2
        ties = np.column_stack([loose, main[nearest]])[contact]
        return ties, SLACKEST / np.bincount(piece[contact])[piece[contact]]
