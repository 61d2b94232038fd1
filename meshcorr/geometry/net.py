"""Any mesh or cloud as one connected graph with a Laplacian, for solving on the user's own vertices."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from meshcorr.geometry.laplacian import SLIVER, edge_weights
from meshcorr.geometry.springs import SpringNet, contacts
from meshcorr.mesh.clean import distinct_points
from meshcorr.mesh.topology import components, proper_faces, vertex_areas

SLACKEST = 0.05  # the least stiffness of an edge, and that of a piece's ties together; an edge has about 0.6
CLOUD_NEIGHBOURS = 6


class Net(SpringNet):
    """A node at each position of the vertices (n, 3), joined by the faces' edges or to its neighbours.

    Vertices at one position stay apart if they differ in `side` (n,). Each piece is tied where it comes
    nearest to the main one, which has the most area that is `wanted` (n,). One that has none is tied to
    whichever has some, as an eye is to a head that is a piece of its own.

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
            edges, stiffness = edge_weights(points, self.faces, SLIVER)
            mass = vertex_areas(points, self.faces)
        else:
            gaps, near = KDTree(points).query(points, np.arange(min(CLOUD_NEIGHBOURS + 1, count)) + 1)
            edges = np.column_stack([np.arange(count).repeat(near.shape[1] - 1), near[:, 1:].ravel()])
            self.faces, stiffness = faces, np.full(len(edges), 2 / CLOUD_NEIGHBOURS)
            mass = np.minimum(gaps[:, -1], 3 * np.median(gaps[:, -1])) ** 2 * np.pi / CLOUD_NEIGHBOURS
        self.size = np.sqrt(mass.sum())
        self.points, mass = points / self.size, mass / mass.sum() + 1e-6 / count
        self.piece = piece = components(edges, count)
        areas, slack = np.bincount(piece, mass * wanted[self.origin]), np.sqrt(mass.mean()) / 2
        is_main = piece == areas.argmax()
        is_wanted = is_main | (areas[piece] > 0)
        ties = np.vstack(
            [
                contacts(self.points, np.flatnonzero(loose), np.flatnonzero(fixed), piece, slack)
                for loose, fixed in ((is_wanted & ~is_main, is_main), (~is_wanted, is_wanted))
            ]
        )
        tied = piece[ties[:, 0]]
        stiffness = np.append(stiffness.clip(SLACKEST), SLACKEST / np.bincount(tied)[tied])
        super().__init__(mass, np.vstack([edges, ties]), stiffness)

    def smoother(self, reach: np.ndarray | float, trust: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Blurs values (k, d) over a `reach` (e,), and continues them over the nodes of no `trust` (k,)."""
        grip = self.mass * trust
        solve = self.solver(grip, np.square(reach))
        return lambda values: solve(grip[:, None] * values)

    def patches(self, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The connected patch (k,) of each marked node, or -1; and rows (patch, unmarked node beside it)."""
        ends, patch = marked[self.edges], np.full(len(marked), -1)
        label = components(self.edges[ends.all(axis=1)], len(marked))
        patch[marked] = np.unique(label[marked], return_inverse=True)[1]
        border = ends[:, 0] != ends[:, 1]
        inner, outer = np.where(ends[border, :1], self.edges[border], self.edges[border, ::-1]).T
        return patch, np.column_stack([patch[inner], outer])
