"""Maps from local evidence alone: recognise a patch of a anywhere on b, at any scale, and grow it outwards.

Nothing here depends on either shape as a whole, so it finds parts, and is not misled by limbs that are fused.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from meshcorr._support.threads import in_threads
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.lattice import NODES, PATCH, RAYS, SCALE_STEP, Lattice
from meshcorr.matching.auto.search.defects import weighted
from meshcorr.matching.auto.search.patches import BEYOND, VERTEX, seat, settle, spread

# The rings of a's stars that are compared, about 0.06, 0.1 and 0.18 from the seed, and the sites within those.
_RINGS, _SEED_SITES = np.array([5, 8, 11]), 56
# What it costs a ray to be missing on b, in squared units of its offset, and a site, as a length.
_MISSING_RAY, _MISSING_SITE = 0.25, 0.04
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
"""In the order of `_measure`, which explains them."""


class Growth(NamedTuple):
    """a's patches as they lie on b."""

    motions: np.ndarray  # (nodes, 4, 3)
    feet: np.ndarray  # (p, 8) see `patches`
    scale: float
    misfits: np.ndarray  # (p,) at each site
    terms: dict[str, float]
    backward: np.ndarray  # for each site of b, the site of a that lies nearest
    covered: np.ndarray  # and whether that is a counterpart


def grow(pair: Pair) -> list[Growth]:
    """The best maps that grow from single patches, best first."""
    a, b = in_threads(lambda shape: shape.lattice, [(pair.a,), (pair.b,)])
    settings = pair.settings
    intact = a.stars[:NODES, :, _RINGS, 6].mean(axis=(1, 2))
    seeds = np.flatnonzero(intact >= min(0.85, np.median(intact)))[: settings.seeds]

    def from_seeds(some: np.ndarray) -> list[Growth]:
        places = zip(some, *_recognise(a, b, some, _shifts(pair), settings.placements), strict=True)
        return [growth for place in places for growth in _from_seed(pair, *place)]

    def best(batches: list[list[Growth]]) -> list[Growth]:
        return sorted(
            (each for batch in batches for each in batch), key=lambda each: growth_defect(pair, each)
        )

    def to_the_end(growths: list[Growth]) -> list[Growth]:
        return [_settled(pair, *growth[:3], settings.sweeps[1]) for growth in growths]

    pool = best(in_threads(from_seeds, [(some,) for some in np.array_split(seeds, min(4, len(seeds)))]))
    leaders = best(
        in_threads(to_the_end, [(distinct_growths(pair, pool, settings.settled)[k::4],) for k in range(4)])
    )
    stocks = distinct_growths(pair, leaders, settings.stocks)
    grafted = in_threads(_grafted, [(pair, stock, leaders + pool) for stock in stocks])
    return best([leaders, grafted])


def _node_images(pair: Pair, growths: list[Growth]) -> np.ndarray:
    """The site of b (c, nodes) under each node."""
    return pair.b.lattice.cell[np.array([each.feet[:NODES, VERTEX] for each in growths], int)]


def distinct_growths(pair: Pair, growths: list[Growth], count: int) -> list[Growth]:
    if not growths:
        return []
    images, left, chosen = _node_images(pair, growths), np.ones(len(growths), bool), []
    while left.any() and len(chosen) < count:
        chosen.append(growths[k := left.argmax()])
        left &= pair.b.lattice.distances[images[k], images].mean(axis=1) > pair.settings.finalist_gap
    return chosen


def _grafted(pair: Pair, stock: Growth, donors: list[Growth]) -> Growth:
    """A map with some of its limbs taken from others. A grown map is best near its seed, and strays at joints."""
    a, b, settings = pair.a.lattice, pair.b.lattice, pair.settings
    images, nodes = _node_images(pair, donors), len(a.nearest)
    charges = np.array(
        [each.misfits[:nodes] + _MISSING_SITE * (each.feet[:nodes, BEYOND] > 0) for each in donors]
    )
    alike = np.abs(np.log([each.scale / stock.scale for each in donors])) < 0.3
    tried = np.zeros(len(donors), bool)
    for _ in range(settings.grafting_rounds):
        gaps = b.distances[_node_images(pair, [stock]), images] / stock.scale
        own = stock.misfits[:nodes] + _MISSING_SITE * (stock.feet[:nodes, BEYOND] > 0)
        gains, taken = _best_scions(a.distances, (own - charges) * alike[:, None], gaps, settings.seam_cost)
        trials = [stock := _settled(pair, stock.motions.copy(), stock.feet.copy(), stock.scale, 2)]
        for k in np.argsort(-gains * ~tried)[: settings.grafts]:
            sites = taken[k][a.distances[:nodes].argmin(axis=0)]
            motions = np.where(taken[k, :, None, None], donors[k].motions, stock.motions)
            feet = np.where(sites[:, None], donors[k].feet, stock.feet)
            trials.append(_settled(pair, motions, feet, stock.scale, 8))
            tried[k] = True
        stock = min(trials, key=lambda each: growth_defect(pair, each))
    return _settled(pair, *stock[:3], settings.sweeps[1])


@njit(cache=True, nogil=True, fastmath=True)
def _best_scions(
    distances: np.ndarray, savings: np.ndarray, gaps: np.ndarray, seam_cost: float
) -> tuple[np.ndarray, np.ndarray]:
    count, nodes = savings.shape
    gains, taken = np.full(count, -1e9), np.zeros((count, nodes), np.bool_)
    near = np.exp(-np.square(distances[:nodes, :nodes] / 0.15)).astype(np.float64)
    for k in range(count):
        worth = savings[k] * np.minimum(gaps[k] / 0.08, 1.0)
        centre = (near @ worth).argmax()
        order, total = np.argsort(distances[centre, :nodes]), 0.0
        last = 0
        for n in range(nodes * 2 // 3):
            total += worth[order[n]]
            seam = 0.0
            for m in range(n, n + 5):
                seam += gaps[k, order[m]] / 5
            if n >= 3 and total - seam_cost * seam > gains[k]:
                gains[k], last = total - seam_cost * seam, n
        taken[k, order[: last + 1]] = True
    return gains, taken


def growth_defect(pair: Pair, growth: Growth) -> float:
    return float(weighted(growth.terms, pair.settings.growth_weights))


def laid_along(
    pair: Pair, images: np.ndarray, beyond: np.ndarray, vertices: np.ndarray, scale: float, sweeps: int
) -> Growth:
    """a's patches laid on b by another map, given its `images` (p, 6) of the sites and b's vertices there."""
    a = pair.a.lattice
    patches = a.nearest[:, :PATCH]
    feet = np.column_stack([images, vertices, beyond])
    motions = np.zeros((len(patches), 4, 3))
    lifted = [
        x[:, :3] + pair.settings.patch_radian * k * x[:, 3:] for x, k in ((a.points, 1), (images, scale))
    ]
    motions[:, :3] = best_rotation(
        *(np.hstack([x[patches, :3], y[patches]]) for x, y in zip((a.points, images), lifted, strict=True))
    )
    return _settled(pair, motions, feet, scale, sweeps)


def _shifts(pair: Pair) -> np.ndarray:
    """The scales to try, as powers of SCALE_STEP: from a sixth of b's area to all, or a little more if b is open."""
    if pair.scale:
        return np.array([np.clip(round(np.log(pair.scale) / np.log(SCALE_STEP)), -5, 3)])
    return np.arange(-5, 2 if pair.b.is_open else 1)


def _recognise(
    a: Lattice, b: Lattice, seeds: np.ndarray, shifts: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each seed, the rays, sites and scales (seeds, count) at which b's stars are most like its own."""
    own = a.stars[seeds][:, :, _RINGS]
    own = np.stack([np.roll(own, turn, axis=1) for turn in range(RAYS)], axis=1)
    other = np.stack([b.stars[:, :, _RINGS + shift] for shift in shifts])
    weights = np.array([1, 1, 1, 0.5, 0.5, 0.5], np.float32)
    x, y = own[..., :6] * weights, other[..., :6] * weights
    # The squared distance over the rays that both have, as one product.
    left = np.concatenate(
        [-2 * x, np.vecdot(x, x)[..., None] - _MISSING_RAY * own[..., 6:], own[..., 6:]], -1
    )
    right = np.concatenate([y, other[..., 6:], np.vecdot(y, y)[..., None]], -1)
    gaps = left.reshape(len(seeds) * RAYS, -1) @ right.reshape(len(shifts) * len(b.points), -1).T
    gaps = gaps.reshape(len(seeds), RAYS, len(shifts), -1)
    chosen = np.argpartition(gaps.min(axis=2).reshape(len(seeds), -1), count)[:, :count]
    rays, sites = np.divmod(chosen, len(b.points))
    return rays, sites, SCALE_STEP ** shifts[gaps[np.arange(len(seeds))[:, None], rays, :, sites].argmin(-1)]


def _from_seed(
    pair: Pair, seed: int, rays: np.ndarray, sites: np.ndarray, scales: np.ndarray
) -> list[Growth]:
    a, b, settings = pair.a.lattice, pair.b.lattice, pair.settings
    rotations = _frames(a, seed, 0).T @ _frames(b, sites, rays)
    shifts = b.points[sites, :3] - scales[:, None] * (a.points[seed, :3] @ rotations)
    motions, starts = np.concatenate([rotations, shifts[:, None]], axis=1), b.vertices[sites]
    patch, given = a.nearest[seed, :_SEED_SITES:2].copy(), (a.points, b.surface, settings.patch_radian)
    misfits = seat(motions, scales, starts, patch, _parents(a, patch), *given, _MISSING_SITE)
    images = scales[:, None, None] * (a.points[patch[::4], :3] @ motions[:, :3]) + motions[:, 3:]

    patches = np.ascontiguousarray(a.nearest[:, :PATCH])
    order = a.nearest[seed][a.nearest[seed] < len(patches)]
    parents, found = _parents(a, order), []
    while len(found) < settings.grown and np.isfinite(misfits[k := misfits.argmin()]):
        misfits[np.linalg.norm(images - images[k], axis=2).mean(axis=1) <= 0.05 * scales[k]] = np.inf
        placed, feet = np.empty((len(patches), 4, 3)), np.full((len(a.points), 8), -1.0)
        placed[order[0]], feet[order[0], VERTEX] = motions[k], starts[k]
        scale = pair.scale or float(np.clip(scales[k], 0.25, 4))
        spread(placed, feet, scale, order, parents, patches, *given)
        found.append(_settled(pair, placed, feet, scale, settings.sweeps[0]))
    return found


def _frames(shape: Lattice, sites: np.ndarray | int, rays: np.ndarray | int) -> np.ndarray:
    ahead, up = shape.directions[sites, rays], shape.points[sites, 3:]
    return np.stack([ahead, np.cross(up, ahead), up], axis=-2)


def _parents(shape: Lattice, order: np.ndarray) -> np.ndarray:
    """For sites in order, the nearest one before each; the first is its own."""
    gaps = shape.distances[order][:, order]
    return order[np.where(np.tri(len(order), k=-1, dtype=bool), gaps, np.inf).argmin(axis=1)]


def _settled(pair: Pair, motions: np.ndarray, feet: np.ndarray, scale: float, sweeps: int) -> Growth:
    a, b = pair.a.lattice, pair.b.lattice
    patches, radian = np.ascontiguousarray(a.nearest[:, :PATCH]), pair.settings.patch_radian
    limits = (pair.scale, pair.scale) if pair.scale else (0.25, 4.0)
    scale, misfits = settle(motions, feet, scale, limits, sweeps, patches, a.points, b.surface, radian)
    terms, backward, covered = _measure(a, b, feet, misfits, scale)
    return Growth(motions, feet, scale, misfits, dict(zip(TERMS, terms, strict=True)), backward, covered)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _measure(
    a: Lattice, b: Lattice, feet: np.ndarray, misfits: np.ndarray, scale: float
) -> tuple[tuple[float, ...], np.ndarray, np.ndarray]:
    """The terms, and the map back. Lengths are a's, and each term is in proportion to the area that b has.

    misfit: of the patches. longer, shorter: the change of distances between nodes. doubled: the share of nodes
    on which a distant one lands. skipped: the area of b that is left bare where a has no rim to explain it.
    crowded: the log ratio of the area covered to that laid. absent: the share of a that lies beyond b's rim.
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
                    source[j] = i if row[j] - lead < gap[j] else source[j]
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
