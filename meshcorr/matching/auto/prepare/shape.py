"""All that the default matcher derives from one mesh alone."""

from typing import NamedTuple

import numpy as np

from meshcorr.geometry.shell import ElasticShell
from meshcorr.geometry.surface import Coarsened, Triangulation
from meshcorr.matching.auto.prepare.limbs import Limbs, find_limbs
from meshcorr.matching.auto.prepare.sketch import Sketch, sketch
from meshcorr.matching.auto.search.proposals import unbent

FINE_VERTICES, COARSE_VERTICES = 3500, 1000
# A shape with more of its samples along a boundary may be a part of the other.
OPEN = 0.03


class Prepared(NamedTuple):
    """A shape as samples for the search, a coarse mesh for the vote, and a fine one for the map."""

    surface: Triangulation
    reduction: Coarsened
    fine: ElasticShell
    coarse: ElasticShell
    sketch: Sketch
    limbs: Limbs
    unbent: np.ndarray
    coarse_vertex: np.ndarray  # for each vertex of the surface

    @property
    def is_open(self) -> bool:
        return bool(self.sketch.on_rim.mean() > OPEN)

    @property
    def rank(self) -> tuple[float, float]:
        """The more open shape of two is matched into the other; so swapping them only swaps the result."""
        return float(self.sketch.on_rim.mean()), float(self.sketch.distances.mean())

    @property
    def sample_vertices(self) -> np.ndarray:
        """The vertex of the surface at each sample."""
        return self.reduction.fine_vertex[self.sketch.samples]

    def sample_of(self, vertices: np.ndarray) -> np.ndarray:
        """The sample that stands for each of these vertices of the surface."""
        return self.sketch.cell[self.coarse_vertex[vertices]]


def prepare(surface: Triangulation) -> Prepared:
    reduction = Coarsened(surface.vertices, surface.faces, COARSE_VERTICES)
    coarse = ElasticShell(reduction)
    samples = sketch(coarse)
    coarse_vertex = reduction.vertex_near(reduction.feet)
    return Prepared(
        surface,
        reduction,
        ElasticShell(surface),
        coarse,
        samples,
        find_limbs(samples),
        unbent(samples),
        coarse_vertex,
    )
