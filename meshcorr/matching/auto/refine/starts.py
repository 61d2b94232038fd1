"""Maps between the coarse meshes, from maps between samples, and back."""

import numpy as np

from meshcorr.geometry.neighbours import nearest_both_ways
from meshcorr.geometry.shell import moved_normals
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.prepare.sketch import MODES
from meshcorr.matching.auto.proposals.registration import deformation, join
from meshcorr.matching.auto.proposals.sample_maps import SampleMaps, shared_part, unpinned
from meshcorr.matching.auto.refine.elastic import Maps, OneWay
from meshcorr.matching.auto.settings import Settings


def from_samples(pair: Pair, candidate: SampleMaps) -> Maps:
    """One map between samples, spread smoothly over the coarse meshes."""
    a, b = pair.a, pair.b
    moved_a, rest_b = _smoothly_moved(a, b, candidate, pair.settings)
    moved_b, rest_a = _smoothly_moved(b, a, candidate.reversed(), pair.settings)
    there, back = np.hstack([moved_a, rest_a]), np.hstack([rest_b, moved_b])
    forward, backward = nearest_both_ways(there, back)
    on_a = (shared_part(a.sketch, b.sketch, *candidate[:2], pair.settings)[0] == 1)[a.sketch.cell]
    on_b = (shared_part(b.sketch, a.sketch, *candidate[1::-1], pair.settings)[0] == 1)[b.sketch.cell]
    # What the other shape lacks stays with the rim that it was sent to.
    forward = np.where(on_a, forward, b.sketch.samples[candidate.forward[0]][a.sketch.cell])
    backward = np.where(on_b, backward, a.sketch.samples[candidate.backward[0]][b.sketch.cell])
    return OneWay(b.coarsened.at_vertices(forward), on_a), OneWay(a.coarsened.at_vertices(backward), on_b)


def on_samples(pair: Pair, maps: Maps) -> SampleMaps:
    """Maps between the coarse meshes, as one candidate."""
    a, b = pair.a, pair.b
    forward = b.sketch.cell[b.coarsened.vertex_near(maps[0].points)[a.sketch.samples]]
    backward = a.sketch.cell[a.coarsened.vertex_near(maps[1].points)[b.sketch.samples]]
    return unpinned(forward[None], backward[None])


def _with_normals(moved: np.ndarray, shape: Pyramid, settings: Settings) -> np.ndarray:
    """Positions (n, 3) of the coarse mesh's vertices, beside the normals that they give it."""
    return join(moved, settings.shell_radian * moved_normals(moved, shape.coarsened.faces))


def _smoothly_moved(
    a: Pyramid, b: Pyramid, candidate: SampleMaps, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Position, normal and spectrum on b: as the candidate carries them to a's vertices, and at b's own."""
    spectrum = settings.spectral_weight / 10 * b.sketch.vertex_basis
    turn, coefficients = deformation(
        a.sketch, b.sketch, candidate, spectrum[b.sketch.samples], MODES, settings
    )
    carried = a.sketch.vertex_basis @ coefficients[0]
    moved = _with_normals(carried[:, :3] + a.coarsened.vertices @ turn[0], a, settings)
    return join(moved, carried[:, 3:]), join(_with_normals(b.coarsened.vertices, b, settings), spectrum)
