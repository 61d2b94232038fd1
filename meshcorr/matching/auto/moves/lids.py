"""A closed shape may be a part: a watertight scan of a broken thing has a lid on each break."""

import numpy as np

from meshcorr.matching.auto.changes import Cut
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.mesh.topology import area_vectors, components, lengths, twin_sides, unit

# A face lies in the plane of a lid if it is this near, and its normal has this cosine with the lid's.
NEAR_PLANE, ALONG_PLANE = 0.012, 0.94


def shut_and_opened(pair: Pair) -> list[Pair]:
    """An informed problem, and the same without the lids that the prior sees, if it sees any."""
    assert pair.belief
    opened, chance = pair, 0.0
    for way in pair.belief.ways:
        if way.lid.max() > 0.5 and "opening" in pair.settings.moves:
            rows = _beside_lids(opened.a, way.lid)
            if 2 * len(rows) > len(opened.a.surface.faces):
                opened, chance = opened.cut(Cut.of(opened.a, rows, False)), max(chance, float(way.lid.max()))
        opened = opened.swapped()
    if not chance:
        return [pair]
    charges = {**(pair.charges or {}), "shut, though lidded": -np.log(1.001 - chance)}
    return [opened.informed(), pair._replace(charges=charges)]


def _beside_lids(shape: Pyramid, chances: np.ndarray) -> np.ndarray:
    """The faces that are left, given each sample's chance (s,) of lying on a lid.

    Samples are too coarse for the edge of a lid, and miss the small ones on limbs. Its plane finds both.
    """
    surface, sketch = shape.surface, shape.sketch
    areas = area_vectors(surface.vertices, surface.faces)
    centres, normals = surface.vertices[surface.faces].mean(axis=1), unit(areas)
    chance = chances[shape.sample_of(surface.faces[:, 0])]
    is_lid = np.zeros(len(centres), bool)
    for sample in np.flatnonzero(chances > 0.5):
        # The faces that are surely lid give a steadier plane than a sample on its edge would.
        weights = lengths(areas) * chance**4 * (normals @ sketch.normals[sample] > 0.7) + 1e-30
        normal, height = unit(weights @ normals), centres - weights @ centres / weights.sum()
        is_lid |= (np.abs(height @ normal) < NEAR_PLANE) & (normals @ normal > ALONG_PLANE)
    is_lid |= chance > 0.9
    first, second = (sides // 3 for sides in twin_sides(surface.faces))
    piece = components(np.c_[first, second][~is_lid[first] & ~is_lid[second]], len(is_lid))
    return np.flatnonzero(piece == np.bincount(piece, lengths(areas) * ~is_lid).argmax())
