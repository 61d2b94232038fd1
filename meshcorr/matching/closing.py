"""A second opinion on a scan full of holes, whose distances and limbs the holes distort."""

import numpy as np
from scipy.spatial import KDTree

from meshcorr.correspondence import DOUBTFUL_BELOW
from meshcorr.geometry.holes import fill_holes
from meshcorr.geometry.surface import Triangulation
from meshcorr.matching.guidance import NO_LANDMARKS, Guidance, guidance
from meshcorr.matching.prepared import Prepared, prepare
from meshcorr.matching.refinement import on_samples
from meshcorr.matching.registration import concatenate, unpinned
from meshcorr.matching.search import SAME_MAP, search, separation
from meshcorr.matching.vote import OTHER_MAP, Verdict, finalist, vote
from meshcorr.mesh.topology import vertex_areas

# A scan has this share of its samples along a boundary. A clean cut has fewer, and would not do: capped, a
# half passes for a whole.
RIDDLED = 0.25
SPACING = 0.035


def reconsider(a: Prepared, b: Prepared, verdict: Verdict, known: Guidance) -> Verdict:
    """The verdict, or if it is doubtful and a is riddled, a surer one that is found with the holes closed."""
    if verdict.score >= DOUBTFUL_BELOW or a.sketch.on_rim.mean() < RIDDLED:
        return verdict
    (whole_a, into_a, out_of_a), (whole_b, into_b, out_of_b) = _closed(a), _closed(b)
    nothing = guidance(whole_a, whole_b, NO_LANDMARKS)
    second = vote(whole_a, whole_b, *search(whole_a, whole_b, nothing), nothing)
    if second.score <= verdict.score:
        return verdict
    forward, backward, _ = on_samples(whole_a, whole_b, second.winner.maps)
    chosen = unpinned(out_of_b[forward[:, into_a]], out_of_a[backward[:, into_b]])
    maps = concatenate([chosen, on_samples(a, b, verdict.winner.maps), verdict.runners_up])
    gaps = separation(a, b, maps, 0)
    if gaps[1] <= SAME_MAP:  # the first is then the more exact
        return verdict
    others = maps.take(np.flatnonzero(gaps > OTHER_MAP)[:2])
    return Verdict(finalist(a, b, chosen, known), second.margin, others)


def _closed(shape: Prepared) -> tuple[Prepared, np.ndarray, np.ndarray]:
    """The shape without holes, the sample of it for each of the shape's own, and the reverse."""
    vertices, faces = fill_holes(shape.surface.vertices, shape.surface.faces, SPACING)
    mass = vertex_areas(vertices, faces)
    whole = prepare(Triangulation((vertices - mass @ vertices / mass.sum()) / np.sqrt(mass.sum()), faces))
    nearest = KDTree(shape.surface.vertices).query(vertices[whole.sample_vertices])[1]
    return whole, whole.sample_of(shape.sample_vertices), shape.sample_of(nearest)
