"""A mesh made ready for training."""

from dataclasses import dataclass

import numpy as np

from meshcorr.evaluation.geodesic_error import DIAMETER
from meshcorr.geometry.sampling import farthest_points, path_graph
from meshcorr.geometry.surface import Surface
from meshcorr.io import MeshLike
from meshcorr.learn.embedding import WORKING_VERTICES


@dataclass(frozen=True, eq=False)
class Template:
    """A working copy, the evenly spread vertices over which the losses sum, and distances to them."""

    surface: Surface
    samples: np.ndarray
    """(S,): vertices of the user's mesh."""
    table: np.ndarray
    """(working vertices, S) float32, on the scale where the largest is 2.27."""
    mirror: np.ndarray | None = None
    """(n,): for each of the user's vertices its twin on the other side, if the mesh is known to have one."""

    @classmethod
    def from_mesh(cls, mesh: MeshLike | Surface, samples: int = 1000) -> "Template":
        """The template of a mesh, with its distances to evenly spread samples.

        Args:
            mesh: A path, a `Mesh`, or a shape in any other form that `align` takes.
            samples: The number of samples.
        """
        surface = mesh if isinstance(mesh, Surface) else Surface.from_mesh(mesh, WORKING_VERTICES)
        # The losses blur distances far more than these paths lengthen them, so exact ones would gain nothing.
        chosen, distances = farthest_points(path_graph(surface.vertices, surface.faces), samples)
        table = distances.T
        largest = table[np.isfinite(table)].max()
        return cls(surface, surface.origin[chosen], np.minimum(table / largest, 1, order="C") * DIAMETER)

    def distances(self, vertices: np.ndarray) -> np.ndarray:
        """(..., S): from the user's vertices (...) to the samples.

        Args:
            vertices: Indices of any shape, counted from 0.
        """
        return self.table[self.surface.nearest[vertices]]


def stretch(source: Template, target: Template, vertex_map: np.ndarray) -> float:
    """By what share of their mean a map changes geodesic distances."""
    before, rows = source.distances(source.samples), target.distances(vertex_map[source.samples])
    after = rows[:, rows.argmin(1)]
    return float(abs(before / before.mean() - after / after.mean()).mean())
