"""A mesh made ready for training."""

from dataclasses import dataclass

import numpy as np

from meshcorr.evaluation.geodesic_error import DIAMETER
from meshcorr.geometry.cache import cached_geodesics
from meshcorr.geometry.sampling import farthest_points, path_graph
from meshcorr.geometry.surface import Surface
from meshcorr.learn.embedding import WORKING_VERTICES
from meshcorr.mesh import MeshLike


@dataclass(frozen=True, eq=False)
class Template:
    """A working copy, the evenly spread vertices over which the losses sum, and exact distances to them."""

    surface: Surface
    samples: np.ndarray
    """(S,): vertices of the user's mesh."""
    table: np.ndarray
    """(working vertices, S) float32, on the scale where the largest is 2.27."""

    @classmethod
    def from_mesh(cls, mesh: MeshLike, samples: int = 1000) -> "Template":
        surface = Surface.from_mesh(mesh, WORKING_VERTICES)
        chosen = farthest_points(path_graph(surface.vertices, surface.faces), samples)[0]
        table = cached_geodesics((surface.vertices, surface.faces), chosen).T
        largest = table[np.isfinite(table)].max()
        return cls(surface, surface.origin[chosen], np.minimum(table / largest, 1, order="C") * DIAMETER)

    def distances(self, vertices: np.ndarray) -> np.ndarray:
        """(..., S): from the user's vertices (...) to the samples."""
        return self.table[self.surface.nearest[vertices]]
