"""A second opinion on a scan full of holes, whose distances and limbs the holes distort."""

import numpy as np
from scipy.spatial import KDTree

from meshcorr.correspondence import DOUBTFUL_BELOW
from meshcorr.geometry.holes import faired, span_holes
from meshcorr.geometry.surface import Triangulation
from meshcorr.matching.auto.prepare.shape import Prepared, prepare
from meshcorr.matching.auto.refine.stages import on_samples
from meshcorr.matching.auto.search.guidance import NO_LANDMARKS, Guidance, guidance
from meshcorr.matching.auto.search.race import SAME_MAP, search, separation
from meshcorr.matching.auto.search.registration import concatenate, unpinned
from meshcorr.matching.auto.select.vote import OTHER_MAP, Verdict, finalist, vote
from meshcorr.mesh.topology import face_areas, vertex_areas

# A scan has this share of its samples along a boundary. A clean cut has fewer, and would not do: capped, a
# half passes for a whole.
RIDDLED = 0.25
SPACING = 0.035


def reconsider(a: Prepared, b: Prepared, verdict: Verdict, known: Guidance) -> Verdict:
    """The verdict or, if it is doubtful and only a is riddled, a surer one found with a's holes closed."""
    if verdict.score >= DOUBTFUL_BELOW or not b.sketch.on_rim.mean() < RIDDLED <= a.sketch.on_rim.mean():
        return verdict
    patches = span_holes(a.surface.vertices, a.surface.faces)
    if face_areas(a.surface.vertices, patches).sum() > 1:  # more guess than scan
        return verdict
    whole, into_whole, out_of_whole = _closed(a, patches)
    nothing = guidance(whole, b, NO_LANDMARKS)
    second = vote(whole, b, *search(whole, b, nothing), nothing)
    if second.score <= verdict.score:
        return verdict
    forward, backward, _ = on_samples(whole, b, second.winner.maps)
    chosen = unpinned(forward[:, into_whole], out_of_whole[backward])
    maps = concatenate([chosen, on_samples(a, b, verdict.winner.maps), verdict.runners_up])
    gaps = separation(a, b, maps, 0)
    if gaps[1] <= SAME_MAP:  # the first is then the more exact
        return verdict
    others = maps.take(np.flatnonzero(gaps > OTHER_MAP)[:2])
    return Verdict(finalist(a, b, chosen, known), second.margin, others)


def _closed(shape: Prepared, patches: np.ndarray) -> tuple[Prepared, np.ndarray, np.ndarray]:
    """The shape without holes, the sample of it for each of the shape's own, and the reverse."""
    vertices, faces = faired(shape.surface.vertices, shape.surface.faces, patches, SPACING)
    mass = vertex_areas(vertices, faces)
    whole = prepare(Triangulation((vertices - mass @ vertices / mass.sum()) / np.sqrt(mass.sum()), faces))
    nearest = KDTree(shape.surface.vertices).query(vertices[whole.sample_vertices])[1]
    return whole, whole.sample_of(shape.sample_vertices), shape.sample_of(nearest)
