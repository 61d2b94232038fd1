"""Shapes that have lost some faces to be matched, such as a lid or a scanner's bridges, and the way back."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from meshcorr.geometry.sampling import path_graph
from meshcorr.geometry.surface import SurfacePoints, Triangulation
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.method import WorkingMap
from meshcorr.mesh.topology import compact


class Cut(NamedTuple):
    rows: np.ndarray  # the faces of the uncut shape that are left
    members: np.ndarray  # and its vertices
    stand_in: np.ndarray  # for each of its vertices, the nearest of the cut shape
    is_skin: np.ndarray  # and whether it takes that one's match, as on a bridge, or has none, as on a lid
    side: int = 0  # 0 if the shape is a, and 1 if it is b

    def restored(self, found: WorkingMap) -> WorkingMap:
        """A map of the cut shape, on the uncut one."""
        found = found.reversed() if self.side else found
        found = replace(
            found,
            forward=SurfacePoints(*(each[self.stand_in] for each in found.forward)),
            backward=found.backward._replace(faces=self.rows[found.backward.faces]),
            confidence=(found.confidence[0][self.stand_in] * self.is_skin, found.confidence[1]),
        )
        return found.reversed() if self.side else found


def cut_down(shape: Pyramid, rows: np.ndarray, is_skin: bool) -> tuple[Pyramid, Cut]:
    """The shape with only these connected faces. `is_skin` is said of the vertices that it loses."""
    whole = shape.surface
    members, faces, number = compact(whole.faces[rows], len(whole.vertices))
    graph = path_graph(whole.vertices, whole.faces)
    stand_in = number[dijkstra(graph, indices=members, return_predecessors=True, min_only=True)[2]]
    curvature = shape.curvature and shape.curvature._replace(integrals=shape.curvature.integrals[members])
    cut = Cut(rows, members, stand_in, (number >= 0) | is_skin)
    return Pyramid(Triangulation(whole.vertices[members], faces), curvature), cut
