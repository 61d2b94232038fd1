"""A closed shape may be a part: a watertight scan of a broken thing has a lid on each break."""

import numpy as np

from meshcorr.geometry.cholesky import cholesky, envelope, solve
from meshcorr.geometry.laplacian import edge_laplacian
from meshcorr.matching.auto.changes import Cut
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.mesh.topology import area_vectors, components, lengths, twin_sides, unit

# A face lies in the plane of a lid if it is this near, and its normal has this cosine with the lid's.
NEAR_PLANE, ALONG_PLANE = 0.012, 0.94
REACH, SHARPNESS = 0.05, 12  # of the spreading, which a crease of 45 degrees slows thirtyfold


def shut_and_opened(pair: Pair) -> list[Pair]:
    """An informed problem, and the same without the lids that the prior sees, if it sees any."""
    assert pair.belief
    opened, chance = pair, 0.0
    for way in pair.belief.ways:
        if way.lid.max() > 0.5 and "opening" in pair.settings.moves:
            rows = _beside_lids(opened.a, way.lid)
            if len(rows) < len(opened.a.surface.faces) < 2 * len(rows):
                opened, chance = opened.cut(Cut.of(opened.a, rows, False)), max(chance, float(way.lid.max()))
        opened = opened.swapped()
    if not chance:
        return [pair]
    charges = {**(pair.charges or {}), "shut, though lidded": -np.log(1.001 - chance)}
    return [opened.informed(), pair._replace(charges=charges)]


def _beside_lids(shape: Pyramid, chances: np.ndarray) -> np.ndarray:
    """The faces that are left, given each sample's chance (s,) of lying on a lid.

    Samples miss the small lids on limbs, which lie in the plane of a large one. And they are too coarse for a
    lid's edge, so the chances are spread between faces, though hardly across a crease.
    """
    surface = shape.surface
    vectors, centres = area_vectors(surface.vertices, surface.faces), surface.vertices[surface.faces].mean(1)
    areas, normals = lengths(vectors) + 1e-9, unit(vectors)
    chance = evidence = chances[shape.sample_of(surface.faces[:, 0])]
    for sample in np.flatnonzero(chances > 0.5):
        # The faces that are surely lid give a steadier plane than a sample on its edge would.
        weights = areas * chance**4 * (normals @ shape.sketch.normals[sample] > 0.7) + 1e-30
        normal, height = unit(weights @ normals), centres - weights @ centres / weights.sum()
        in_plane = (np.abs(height @ normal) < NEAR_PLANE) & (normals @ normal > ALONG_PLANE)
        evidence = np.maximum(evidence, in_plane & (areas * (chance - 0.5) @ in_plane > 0))
    links = np.column_stack(twin_sides(surface.faces)) // 3
    ease = REACH**2 * np.exp(SHARPNESS * (np.vecdot(*normals[links.T]) - 1))
    factor = cholesky(envelope(edge_laplacian(links, ease, len(areas))), areas)
    is_skin = solve(factor, evidence[:, None], areas)[:, 0] < 0.5
    piece = components(links[is_skin[links].all(axis=1)], len(areas))
    return np.flatnonzero(piece == np.bincount(piece, areas * is_skin).argmax())
