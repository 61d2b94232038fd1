"""One shape's patches as they lie on another, and how implausibly."""

from typing import NamedTuple

import numpy as np
from numba import njit

from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.lattice import NODES, PATCH, Lattice
from meshcorr.matching.auto.search.defects import weighted
from meshcorr.matching.auto.search.patches import BEYOND, VERTEX, settle

SCALE_LIMITS = 0.25, 4.0
TERMS = (
    "misfit",
    "longer",
    "shorter",
    "doubled",
    "skipped",
    "crowded",
    "absent",
    "absent twice",
    "absent detail",
    "plain misfit",
    "both lack",
    "resized",
)
"""In the order of `_measure`, which explains them. They share one pass over the sites."""


class Growth(NamedTuple):
    """a's patches as they lie on b."""

    motions: np.ndarray  # (nodes, 4, 3)
    feet: np.ndarray  # (p, 8) see `patches`
    scale: float
    misfits: np.ndarray  # (p,) at each site
    terms: dict[str, float]
    backward: np.ndarray  # for each site of b, the site of a that lies nearest
    covered: np.ndarray  # and whether that is a counterpart


def settled(pair: Pair, motions: np.ndarray, feet: np.ndarray, scale: float, sweeps: int) -> Growth:
    """The layout after some sweeps of sliding, which change `motions` and `feet` in place."""
    a, b = pair.a.lattice, pair.b.lattice
    patches, radian = np.ascontiguousarray(a.nearest[:, :PATCH]), pair.settings.patch_radian
    limits = (pair.scale, pair.scale) if pair.scale else SCALE_LIMITS
    scale, misfits = settle(motions, feet, scale, limits, sweeps, patches, a.points, b.surface, radian)
    terms, backward, covered = _measure(a, b, feet, misfits, scale)
    return Growth(motions, feet, scale, misfits, dict(zip(TERMS, terms, strict=True)), backward, covered)


def growth_defect(pair: Pair, growth: Growth) -> float:
    """The weighted terms, and what it costs to miss any landmarks."""
    a, b, (on_a, on_b) = pair.a.lattice, pair.b.lattice, pair.known.on_surfaces.T
    defect = float(weighted(growth.terms, pair.settings.growth_weights))
    if len(on_a):
        landed = growth.feet[a.distances[a.cell[on_a], :NODES].argmin(axis=1), VERTEX].astype(int)
        defect += (
            pair.settings.growth_miss * np.maximum(b.distances[b.cell[landed], b.cell[on_b]] - 0.1, 0).mean()
        )
    return defect


def node_images(pair: Pair, growths: list[Growth]) -> np.ndarray:
    """The site of b (c, nodes) under each node."""
    return pair.b.lattice.cell[np.array([each.feet[:NODES, VERTEX] for each in growths], int)]


def distinct_growths(pair: Pair, growths: list[Growth], count: int) -> list[Growth]:
    """The first `count` of the maps that differ from all before them."""
    if not growths:
        return []
    images, left = node_images(pair, growths), np.ones(len(growths), bool)
    chosen: list[Growth] = []
    while left.any() and len(chosen) < count:
        chosen.append(growths[k := left.argmax()])
        left &= pair.b.lattice.distances[images[k], images].mean(axis=1) > pair.settings.finalist_gap
    return chosen


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _measure(
    a: Lattice, b: Lattice, feet: np.ndarray, misfits: np.ndarray, scale: float
) -> tuple[tuple[float, ...], np.ndarray, np.ndarray]:
    """The terms, and the map back. Lengths are a's, and terms are in proportion to the area laid.

    misfit: of the patches. longer, shorter: the change of distances between nodes. doubled: the share of
    nodes on which a distant one lands. skipped: the area of b that is left bare where a has no rim to explain
    it. crowded: the log ratio of the area covered to that laid. absent: the share of a that lies beyond b's
    rim; then its square, and the same by intricacy. plain misfit: the misfit, counting for more on flat skin.
    both lack: what the better covered shape lacks. resized: the squared log scale.
    """
    on_a, on_b, count = a.distances, b.distances, len(b.distances)
    image, seen = np.full(len(feet), -1), np.zeros(count, np.bool_)
    gap, source = np.full(count, 9.0, np.float32), np.zeros(count, np.int32)
    laid, absent, misfit, detail, plain = 1e-9, 1e-9, 0.0, 0.0, 0.0
    for i in range(len(feet)):
        if feet[i, BEYOND] > 0:
            absent, detail = absent + a.area[i], detail + a.area[i] * a.intricacy[i]
        elif misfits[i] > 0:
            image[i], laid, misfit = (
                b.cell[int(feet[i, VERTEX])],
                laid + a.area[i],
                misfit + a.area[i] * misfits[i],
            )
            plain += a.area[i] * misfits[i] / (0.3 + a.intricacy[i])
            if a.on_rim[i] or not seen[image[i]]:
                # The rim has a head start, so that it claims all that lies beyond it.
                seen[image[i]], row, lead = True, on_b[image[i]], np.float32(0.03 * scale * a.on_rim[i])
                for j in range(count):
                    source[j] = max(source[j], np.int32(i) if row[j] - lead < gap[j] else np.int32(0))
                    gap[j] = min(gap[j], row[j] - lead)
    covered, skipped = 1e-3, 0.0
    for j in range(count):
        if seen[j] or (gap[j] < 0.05 * scale and not a.on_rim[source[j]]):
            covered += b.area[j] / scale**2
        elif not a.on_rim[source[j]]:
            skipped += b.area[j] / scale**2
        seen[j] = seen[j] or not a.on_rim[source[j]]
    longer, shorter, doubled, nodes = 0.0, 0.0, 0.0, 1e-9
    for i in range(len(a.nearest)):
        if image[i] >= 0:
            nodes, farthest = nodes + 1, 0.0
            for j in range(i):
                if image[j] >= 0:
                    distance = on_b[image[i], image[j]] / scale
                    longer += min(max(distance - on_a[i, j], 0), 0.3)
                    shorter += min(max(on_a[i, j] - distance, 0), 0.3)
                    farthest = max(farthest, on_a[i, j] * (distance < 0.06))
            doubled += farthest > 0.22
    share, pairs = laid / (laid + absent), nodes**2 / 2
    crowded = abs(np.log(covered / (laid + 1e-3)))
    terms = (
        share * misfit / laid,
        share * longer / pairs,
        share * shorter / pairs,
        share * doubled / nodes,
        min(skipped, 1.0),
        share * crowded,
        1 - share,
        (1 - share) ** 2,
        detail,
        share * plain / laid,
        min(1 - share, max(1 - covered * scale**2, 0.0)),
        np.log(scale) ** 2,
    )
    return terms, source, seen
