"""All that the default matcher derives from one shape alone."""

from copy import copy
from dataclasses import replace
from typing import TypeVar

import numpy as np

from meshcorr.geometry.shell import SCALE_REACH, ElasticShell
from meshcorr.geometry.surface import Coarsened, Surface, SurfacePoints, Triangulation
from meshcorr.matching.auto.prepare.grain import Curvature
from meshcorr.matching.auto.prepare.lattice import Lattice, lattice
from meshcorr.matching.auto.prepare.limbs import find_limbs
from meshcorr.matching.auto.prepare.sketch import sketch
from meshcorr.matching.auto.prior.invariants import FLIP, Invariants, invariants
from meshcorr.mesh import Mesh

FINE_VERTICES, COARSE_VERTICES = 3500, 1000
# A shape with more of its samples along a boundary may be a part of the other. A neck has about as many.
OPEN = 0.015
_Shape = TypeVar("_Shape", bound=Triangulation)


class Pyramid:
    """A shape as samples for the search, a coarse mesh for the energy, and a fine one for the map."""

    _invariants: Invariants | None = None

    def __init__(self, surface: Triangulation, curvature: Curvature | None = None) -> None:
        self.surface, self.curvature = surface, curvature
        self.coarsened = Coarsened(surface.vertices, surface.faces, COARSE_VERTICES)
        self.fine, self.coarse = ElasticShell(surface), ElasticShell(self.coarsened)
        self.sketch = sketch(self.coarse)
        self.limbs = find_limbs(self.sketch)
        self.coarse_vertex = self.coarsened.vertex_near(self.coarsened.feet)  # for each fine vertex
        self._grains: dict[float, np.ndarray] = {}
        self._lattice: Lattice | None = None
        self._mirror_image: Pyramid | None = None

    @property
    def invariants(self) -> Invariants:
        """Made on first use: most close-ups do not need them."""
        if self._invariants is None:
            self._invariants = invariants(self.fine, self.coarsened, self.sketch)
        return self._invariants

    @property
    def lattice(self) -> Lattice:
        """Made on first use: only parts need it."""
        if self._lattice is None:
            self._lattice = lattice(self.fine, self.coarsened, int(self.sketch.samples[0]))
        return self._lattice

    @property
    def mirror_image(self) -> "Pyramid":
        """The reflected shape. Vertices and faces keep their numbers; each face's corners are reversed."""
        if self._mirror_image is None:
            image, own = copy(self), self.sketch
            image.surface, image.coarsened = _reflected(self.surface), _reflected(self.coarsened)
            image.coarsened.feet = reversed_corners(self.coarsened.feet)
            image.coarsened.projected = _reflected(self.coarsened.projected)
            image.fine = self.fine.moved_onto(image.surface)
            image.coarse = self.coarse.moved_onto(image.coarsened)
            image.sketch = replace(
                own,
                positions=own.positions * FLIP,
                normals=own.normals * FLIP,
                tangents=own.tangents[::-1] * FLIP,
                slopes=own.slopes[::-1],
                bearings=own.bearings[:, ::-1],
            )
            image.limbs, image._lattice = self.limbs._replace(attitude=self.limbs.attitude * FLIP), None
            image._invariants = self.invariants.reflected()
            self._mirror_image = image
        return self._mirror_image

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
        return self.coarsened.fine_vertex[self.sketch.samples]

    def grain(self, size: float) -> np.ndarray:
        """On the surface (n, 2), at radii times `size`; 0 for a close-up, whose curvature is not known."""
        if size not in self._grains:
            self._grains[size] = (
                self.curvature.grain(self.fine, size) if self.curvature else 0 * self.fine.relief()
            )
        return self._grains[size]

    def warm_up(self, size: float | None) -> None:
        """Make what the fine shell will need, once the search is over: more of it if its `size` is known."""
        self.fine.relief()
        if size:
            self.grain(size)
            self.fine.factor(SCALE_REACH)

    def sample_of(self, vertices: np.ndarray) -> np.ndarray:
        """The sample that stands for each of these vertices of the surface."""
        return self.sketch.cell[self.coarse_vertex[vertices]]


def working_copy(mesh: Mesh, warn: bool = True) -> Surface:
    """A mesh's working copy at the default matcher's resolution, with its pyramid made."""
    surface = Surface(mesh, FINE_VERTICES, even=True, warn=warn)
    pyramid(surface)
    return surface


def pyramid(surface: Surface) -> Pyramid:
    """The pyramid of a working copy, which keeps it."""
    if "pyramid" not in surface.derived:
        # Workers are sent the bare triangulation, without the user's mesh behind it.
        bare = Triangulation(surface.vertices, surface.faces)
        surface.derived["pyramid"] = Pyramid(bare, Curvature.of(surface))
    return surface.derived["pyramid"]


def reversed_corners(points: SurfacePoints) -> SurfacePoints:
    """Points on a shape as points on its mirror image, or the reverse."""
    return SurfacePoints(points.faces, points.barycentric[:, ::-1].copy())


def _reflected(shape: _Shape) -> _Shape:
    image = copy(shape)  # the operators and the rings stay as they are
    image.vertices, image.normals = shape.vertices * FLIP, shape.normals * FLIP
    image.faces = shape.faces[:, ::-1].copy()
    return image
