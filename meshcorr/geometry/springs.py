"""Nodes that springs join: what the deformations of a mesh's own vertices and of its cage have in common."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from meshcorr.geometry.laplacian import edge_laplacian
from meshcorr.geometry.spectrum import factorise


class SpringNet:
    """k nodes with `mass` (k,), and springs along `edges` (e, 2) with `stiffness` (e,)."""

    def __init__(self, mass: np.ndarray, edges: np.ndarray, stiffness: np.ndarray) -> None:
        self.mass, self.edges, self.stiffness = mass, edges, stiffness

    def spans(self, values: np.ndarray) -> np.ndarray:
        """The differences (e, ...) of values (k, ...) along the edges."""
        return values[self.edges[:, 0]] - values[self.edges[:, 1]]

    def on_springs(self, values: np.ndarray) -> np.ndarray:
        """The means (e, ...) of values (k, ...) at the ends of each edge."""
        return (values[self.edges[:, 0]] + values[self.edges[:, 1]]) / 2

    def incidence(self, sign: int = 1, weights: np.ndarray | float = 1.0) -> sp.csc_array:
        """The matrix (k, e) of `sums`, with a weight for each edge."""
        entries = np.outer(np.broadcast_to(weights, len(self.edges)), [1.0, sign]).ravel()
        starts = np.arange(0, self.edges.size + 1, 2)
        return sp.csc_array((entries, self.edges.ravel(), starts), (len(self.mass), len(self.edges)))

    def sums(self, values: np.ndarray, sign: int = 1) -> np.ndarray:
        """For each node, the sum of its edges' values (e, d), times `sign` where it is the second end."""
        return self.incidence(sign) @ values

    def laplacian(self, factors: np.ndarray | float = 1.0) -> sp.csr_array:
        """The stiffness matrix (k, k), with each edge's weight times its factor."""
        return edge_laplacian(self.edges, self.stiffness * factors, len(self.mass))

    def solver(
        self, grip: np.ndarray, factors: np.ndarray | None = None
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Takes `forces + grip * goals` (k, d) to the positions where the springs and the goals balance."""
        laplacian = self._laplacian if factors is None else self.laplacian(factors)
        return factorise(laplacian + sp.diags_array(grip))

    @cached_property
    def _laplacian(self) -> sp.csr_array:
        return self.laplacian()


def contacts(
    points: np.ndarray, loose: np.ndarray, fixed: np.ndarray, piece: np.ndarray, slack: float
) -> np.ndarray:
    """Pairs (t, 2) of a `loose` node and the nearest `fixed` one, to tie pieces together.

    Each `piece` (k,) is tied by its nodes that are within `slack` of being its nearest.
    """
    if not len(loose):
        return np.zeros((0, 2), np.int64)
    gap, nearest = KDTree(points[fixed]).query(points[loose])
    least = np.full(piece.max() + 1, np.inf)
    np.minimum.at(least, piece[loose], gap)
    return np.column_stack([loose, fixed[nearest]])[gap <= least[piece[loose]] + slack]
