"""Populations as the network sees them, with the true map between every two members."""

from pathlib import Path

import numpy as np

from assets.pairs import FAMILIES, KINSHIPS, draw, draw_damage, trimmed
from assets.populations import population, vertices_at
from assets.variation import Random
from meshcorr import Mesh
from meshcorr._support.threads import serial_blas
from meshcorr.benchmark.damage import cut, damage
from meshcorr.matching.auto.prepare.shape import pyramid, working_copy
from meshcorr.matching.auto.prior.belief import READ
from meshcorr.matching.auto.prior.invariants import Invariants, invariants


@serial_blas()
def example(seed: int, cache: Path) -> dict[str, np.ndarray]:
    """The `Invariants` of k members, some of them damaged, and what the network should say of them.

    `truth` (2, k, k, s) is the sample of the second member at each sample of the first, or -1; and then the
    same for the opposite place, if the kind is `symmetric`. `lid` is (k, s). `spreads` (k, c, r) are c
    choices of the samples that the network reads.
    """
    random = np.random.default_rng([1, seed])
    family = draw(FAMILIES, random)
    # A random design teaches most by being new, and a body by being seen in many pairs.
    count = 5 if family in ("person", "quadruped") else 3
    members, reflection = population(family, count, draw(KINSHIPS, random), random, cache)
    seen, origins, cells = [], [], []
    for vertices, faces, _ in members:
        kind = draw_damage(family, random) if random.random() < 0.75 else ""
        if kind == "overlap":
            scan = cut(vertices, faces, random, random.uniform(0.45, 0.8))
        else:
            scan = damage(vertices, faces, kind, random)
        surface = working_copy(Mesh(*trimmed(scan, random)))
        shape = pyramid(surface)
        seen.append(invariants(shape.fine, shape.coarsened, shape.sketch))
        origins.append(scan.origin[surface.origin[shape.sample_vertices]])
        cells.append(np.append(np.append(shape.sample_of(surface.nearest), -1)[scan.stand_in], -1))
    places = np.concatenate([member.place[origin] for member, origin in zip(members, origins, strict=True)])
    places, lid = np.r_[places, places * (1 if reflection is None else reflection)], np.array(origins) < 0
    found = [
        cell[vertices_at(places, member)].reshape(2, count, -1)
        for member, cell in zip(members, cells, strict=True)
    ]
    return {
        **{
            name: np.array(each, np.float16)
            for name, each in zip(Invariants._fields, zip(*seen, strict=True), strict=True)
        },
        "truth": np.where(lid[:, None], -1, np.stack(found, axis=2)).astype(np.int16),
        "lid": lid,
        "spreads": np.array([_spreads(each.distances, random) for each in seen], np.int16),
        "symmetric": np.array(reflection is not None),
        "family": np.array(family),
    }


def _spreads(distances: np.ndarray, random: Random, count: int = 24) -> np.ndarray:
    """Sets (count, r) of farthest points. Other ones each time keep a shape from being learnt by heart."""
    favour = random.uniform(0.85, 1.15, (count, len(distances))).astype(np.float32)
    rows, gaps = np.empty((count, READ), int), favour * distances[random.integers(len(distances), size=count)]
    for k in range(READ):
        rows[:, k] = gaps.argmax(axis=1)
        gaps = np.minimum(gaps if k else np.inf, favour * distances[rows[:, k]])
    return rows
