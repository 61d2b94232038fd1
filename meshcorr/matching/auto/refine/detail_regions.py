"""The places where a working copy has lost the most, cut from the user's own surfaces as small shapes."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from meshcorr.geometry.sampling import path_graph
from meshcorr.geometry.surface import Coarsened, Surface, Triangulation
from meshcorr.matching.auto.prepare.shape import COARSE_VERTICES, Pyramid, pyramid
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.lifting import torn_faces
from meshcorr.matching.method import WorkingMap
from meshcorr.mesh.topology import compact, components, face_areas, lengths

# The most of the user's vertices at which the gap to the working copy is measured.
MOST_PROBES = 100_000
# A sketch needs more vertices than it has modes.
FEWEST_VERTICES = 150


class Regions(NamedTuple):
    """On the vertices (n,) of one working copy."""

    label: np.ndarray  # the region that each is in or next to, or -1
    outwardness: np.ndarray  # 0 where the detail is, and 1 at the far side of the margin around it


class CloseUp(Pyramid):
    """Some `rows` of the faces of a working copy's `detail`, whose vertices are `members`, at unit area.

    It was cut where its counterpart was, so it is matched as a whole.
    """

    def __init__(self, shape: Surface, rows: np.ndarray) -> None:
        self.members, faces, _ = compact(shape.projected.faces[rows], len(shape.detail))
        vertices = shape.detail[self.members]
        vertices = (vertices - vertices.mean(axis=0)) / np.sqrt(face_areas(vertices, faces).sum())
        self.whole, self.rows, self.reduced = shape, rows, Coarsened(vertices, faces, COARSE_VERTICES)
        super().__init__(Triangulation(self.reduced.vertices, self.reduced.faces))

    @property
    def is_open(self) -> bool:
        return False

    @property
    def detail_vertices(self) -> np.ndarray:
        """The vertex of the whole shape's detail at each of the coarse mesh's."""
        return self.members[self.reduced.fine_vertex[self.coarsened.fine_vertex]]

    def vertex_for(self, working: np.ndarray) -> np.ndarray:
        """The vertex here for each of some vertices of the whole working copy, or -1 for one elsewhere."""
        wanted, own = self.whole.fine_vertex[working], self.members
        place = np.searchsorted(own, wanted).clip(max=len(own) - 1)
        return np.where(own[place] == wanted, self.reduced.vertex_near(self.reduced.feet)[place], -1)


def find_regions(a: Surface, b: Surface, found: WorkingMap, settings: Settings) -> list[Regions]:
    """Small regions of a and their images on b, around the detail of either. The neediest is number 0."""
    need = np.maximum(_lost(a), b.sample(_lost(b), found.forward))
    cores = np.flatnonzero(need > settings.lost_detail)
    faces = a.faces[~torn_faces(a, b.sample(b.vertices, found.forward), found.scale)]
    graph, margin = path_graph(a.vertices, faces), settings.detail_margin
    outwardness = np.minimum(dijkstra(graph, indices=cores, min_only=True, limit=2 * margin) / margin, 2)
    is_inside, count = outwardness < 1, len(need)
    piece = components(faces[is_inside[faces].any(axis=1)], count)
    on_b = piece[a.vertex_near(found.backward)]

    is_fit = np.ones(count, bool)
    for shape, pieces, confidence in zip((a, b), (piece, on_b), found.confidence, strict=True):
        area, unshared = (
            np.bincount(pieces, pyramid(shape).fine.mass * x, count) for x in (1, confidence == 0)
        )
        is_fit &= (area < settings.largest_region) & (unshared < 0.05 * area)
    worth = np.bincount(piece[cores], (need * pyramid(a).fine.mass)[cores], count) * is_fit
    chosen = np.argsort(-worth, kind="stable")[: min(settings.detail_regions, np.count_nonzero(worth))]
    label = np.full(count, -1)
    label[chosen] = np.arange(len(chosen))
    return [Regions(label[piece], outwardness), Regions(label[on_b], a.sample(outwardness, found.backward))]


def cut_out(shape: Surface, regions: Regions) -> dict[int, np.ndarray]:
    """The faces of the largest piece of the detail within each region, if it has enough vertices to match."""
    label = regions.label[shape.vertex_near(shape.feet)]
    label[shape.sample(regions.outwardness, shape.feet) >= 1] = -1
    faces = shape.projected.faces
    first, second, third = label[faces.T]
    inside, cuts = np.flatnonzero((first >= 0) & (first == second) & (first == third)), {}
    for number in np.flatnonzero(np.bincount(first[inside])).tolist():
        rows = inside[first[inside] == number]
        piece = components(faces.take(rows, axis=0), len(label))
        largest = np.bincount(own := piece[faces[rows, 0]]).argmax()
        if np.count_nonzero(piece == largest) >= FEWEST_VERTICES:
            cuts[number] = rows[own == largest]
    return cuts


def _lost(shape: Surface) -> np.ndarray:
    """The gap (n,) between the detail and the working copy around each vertex, over its mean."""
    some = slice(None, None, len(shape.detail) // MOST_PROBES + 1)
    gaps = lengths(shape.detail[some] - shape.projected.vertices[some])
    corners, count = shape.faces[shape.feet.faces[some]].ravel(), len(shape.vertices)
    probes = np.bincount(corners, minlength=count)
    gap = np.bincount(corners, gaps.repeat(3), count) / np.maximum(probes, 1)
    gap = pyramid(shape).fine.smooth(gap[:, None], 0.02)[:, 0]
    return gap / (gap.mean() + 1e-12)
