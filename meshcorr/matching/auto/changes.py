"""What may be done to two shapes before they are matched, and how a map of the results is carried back."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from meshcorr.geometry.sampling import path_graph
from meshcorr.geometry.surface import SurfacePoints, Triangulation
from meshcorr.matching.auto.prepare.shape import Pyramid, reversed_corners
from meshcorr.matching.method import Arrays, WorkingMap
from meshcorr.mesh.topology import compact


class Swap:
    """a and b have changed places."""

    def restored(self, found: WorkingMap) -> WorkingMap:
        return found.reversed()

    def on_samples(self, maps: Arrays, undo: bool) -> Arrays:
        return maps[::-1]


class Reflection:
    """b has become its mirror image."""

    def restored(self, found: WorkingMap) -> WorkingMap:
        return replace(found, forward=reversed_corners(found.forward), mirrored=True)

    def on_samples(self, maps: Arrays, undo: bool) -> Arrays:
        return maps


class Cut(NamedTuple):
    """a has lost some faces, such as a lid or a scanner's bridges."""

    whole: Pyramid
    rest: Pyramid
    rows: np.ndarray  # the faces of the whole that are left
    members: np.ndarray  # and its vertices
    stand_in: np.ndarray  # for each of its vertices, the nearest of the rest
    is_skin: np.ndarray  # and whether it takes that one's match, as on a bridge, or has none, as on a lid

    @classmethod
    def of(cls, shape: Pyramid, rows: np.ndarray, is_skin: bool) -> "Cut":
        """Leaving only these connected faces. `is_skin` is said of the vertices that are lost."""
        whole = shape.surface
        members, faces, number = compact(whole.faces[rows], len(whole.vertices))
        graph = path_graph(whole.vertices, whole.faces)
        stand_in = number[dijkstra(graph, indices=members, return_predecessors=True, min_only=True)[2]]
        curvature = shape.curvature and shape.curvature._replace(integrals=shape.curvature.integrals[members])
        rest = Pyramid(Triangulation(whole.vertices[members], faces), curvature)
        return cls(shape, rest, rows, members, stand_in, (number >= 0) | is_skin)

    def restored(self, found: WorkingMap) -> WorkingMap:
        return replace(
            found,
            forward=SurfacePoints(*(each[self.stand_in] for each in found.forward)),
            backward=found.backward._replace(faces=self.rows[found.backward.faces]),
            confidence=(found.confidence[0][self.stand_in] * self.is_skin, found.confidence[1]),
        )

    def on_samples(self, maps: Arrays, undo: bool) -> Arrays:
        """Maps (c, s) and (c, t) of the whole as maps of the rest, or the reverse."""
        on_rest = self.rest.sample_of(self.stand_in[self.whole.sample_vertices])
        there, back = (on_rest, self.samples_on_whole) if undo else (self.samples_on_whole, on_rest)
        return maps[0][:, there], back[maps[1]]

    @property
    def samples_on_whole(self) -> np.ndarray:
        """The sample of the whole at each sample of the rest."""
        return self.whole.sample_of(self.members[self.rest.sample_vertices])


Change = Swap | Reflection | Cut
