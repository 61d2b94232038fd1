"""The matcher's own maps within a population, as the corrector sees them, and how far each has slid."""

from itertools import combinations
from pathlib import Path

import numpy as np

from assets.pairs import FAMILIES, KINSHIPS, draw, trimmed
from assets.populations import PEOPLE, Individual, population, vertices_at
from meshcorr import Mesh, Settings
from meshcorr._support.threads import serial_blas
from meshcorr.benchmark.damage import Damaged, damage
from meshcorr.geometry.projection import walk_to_closest
from meshcorr.geometry.surface import Surface, SurfacePoints, Triangulation
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import pyramid, working_copy
from meshcorr.matching.auto.refine.clues import Sighting, clues, sightings
from meshcorr.matching.auto.refine.correction import jacobians
from meshcorr.matching.auto.refine.stages import on_surfaces, pressed
from meshcorr.matching.auto.search import problems, search
from meshcorr.mesh.topology import lengths

# fmt: off
ODDS = {name: odds / 3 for name, odds in FAMILIES.items()} | {
    "quadruped": 20, "person": 24, "head": 7, "face": 7, "person_hand": 2, "tooth": 8, "vertebra": 5,
    "bone": 4,
}
# fmt: on
DAMAGES = {"": 80, "cut": 9, "holes": 4, "noise": 7}
# A match that is farther off has not slid, but gone astray. A map with many such teaches nothing.
SLID, LEAST_SLID = 0.15, 0.6


@serial_blas()
def example(seed: int, cache: Path) -> dict[str, np.ndarray]:
    """The `Clues` of k members and of m maps from them.

    `source` (m,) is each map's member, `slide` (m, s) the truth, and `weight` (m, s) how well it is known.
    """
    random = np.random.default_rng([3, seed])
    family = draw(ODDS, random)
    kinship = "other" if family in ("head", "face") else draw(KINSHIPS, random)
    members = population(family, 4 if family in (*PEOPLE, "quadruped") else 3, kinship, random, cache).members
    scans = [damage(*member[:2], draw(DAMAGES, random), random) for member in members]
    copies = [working_copy(Mesh(*trimmed(scan, random))) for scan in scans]
    shapes, rows = list(map(pyramid, copies)), []
    for both in combinations(range(len(shapes)), 2):
        best = search(problems(Pair.of(shapes[both[0]], shapes[both[1]], Settings(moves=())), False))[0]
        both = both if best.pair.a is shapes[both[0]] else both[::-1]
        pair = best.pair
        seen = sightings(*pressed(pair, on_surfaces(pair, best.maps), False))
        for (i, j), (own, other) in (both, seen), (both[::-1], seen[::-1]):
            vertices, true = _true_images(members[i], members[j], scans[i], scans[j])
            found = _slide(own, copies[i], copies[j], vertices, copies[j].frame(true))
            rows.append((i, *clues(own, other)[3:], *found))
    fields = zip(("source", "scalars", "vectors", "slide", "weight"), zip(*rows, strict=True), strict=True)
    return {name: np.array(each) for name, each in fields} | {
        "distances": np.array([each.sketch.distances for each in shapes], np.float16),
        "bearings": np.array([each.invariants.bearings for each in shapes], np.float16),
        "area": np.array([each.sketch.area for each in shapes]),
        "family": np.array(family),
    }


def _true_images(
    a: Individual, b: Individual, scan_a: Damaged, scan_b: Damaged
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (p,) of a's scan that have a counterpart on b's, and where that is (p, 3), within a face."""
    near = vertices_at(places := a.place[scan_a.origin], b)
    kept, mesh = np.flatnonzero((near >= 0) & (scan_b.stand_in[near] >= 0)), Triangulation(*b[:2])
    there = walk_to_closest(b.place[:, :3].copy(), mesh.faces, mesh.rings, places[kept, :3], near[kept], 1)
    return kept, mesh.sample(mesh.vertices, SurfacePoints(*there))


def _slide(
    seen: Sighting, a: Surface, b: Surface, vertices: np.ndarray, true: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The field (s,) that best takes these vertices' images to their true ones, and its weights (s,)."""
    feet = SurfacePoints(*(each[a.fine_index[vertices]] for each in a.feet))
    misses, near = true - a.sample(b.sample(b.vertices, seen.way.points), feet), a.nearest[vertices]
    kept = (lengths(misses) < SLID) & seen.way.shared[near]
    maps, cells = jacobians(seen)[near[kept]], seen.shape.coarse_vertex[near[kept]]
    wanted = (np.linalg.solve(maps, misses[kept, :, None])[..., 0] * seen.stencil.frames[cells]).sum(axis=1)
    carriers, counts = seen.stencil.carriers[cells], seen.stencil.bumps[cells].sum(axis=0)
    field = np.zeros(len(counts), np.complex64)
    for _ in range(3):  # one round would blur it
        field += carriers.T.conj() @ (wanted - carriers @ field) / (counts + 0.3)
    return field, (counts * len(counts) / (len(kept) + 1)).clip(0, 2) * (kept.sum() > LEAST_SLID * len(kept))
