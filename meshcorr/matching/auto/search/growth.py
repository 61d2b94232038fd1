"""Maps from local evidence alone: recognise a patch of a anywhere on b, at any scale, and grow it outwards.

Nothing here depends on either shape as a whole, so it finds parts.
"""

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.lattice import NODES, PATCH, RAYS, SCALE_STEP, Lattice
from meshcorr.matching.auto.search.grafting import grafted
from meshcorr.matching.auto.search.layouts import (
    SCALE_LIMITS,
    Growth,
    distinct_growths,
    growth_defect,
    settled,
)
from meshcorr.matching.auto.search.patches import VERTEX, seat, spread

# The rings of a's stars that are compared, about 0.06, 0.1 and 0.18 from the seed, and the sites in them.
_RINGS, _SEED_SITES = np.array([5, 8, 11]), 56
# Of a ray's offset and its normal.
_STAR_WEIGHTS = np.array([1, 1, 1, 0.5, 0.5, 0.5], np.float32)


def grow(pair: Pair) -> list[Growth]:
    """The best maps that grow from single patches, best first."""
    a, _ = in_threads(lambda shape: shape.lattice, [(pair.a,), (pair.b,)])
    settings = pair.settings
    intact = a.stars[:NODES, :, _RINGS, 6].mean(axis=(1, 2))
    seeds = np.flatnonzero(intact >= min(settings.intact_seed, np.median(intact)))[: settings.seeds]
    sought = _stars_at_each_scale(pair)

    def from_seeds(some: np.ndarray) -> list[Growth]:
        places = zip(some, *_recognise(pair, some, sought), strict=True)
        return [growth for place in places for growth in _from_seed(pair, *place)]

    def best(batches: list[list[Growth]]) -> list[Growth]:
        return sorted(
            (each for batch in batches for each in batch), key=lambda each: growth_defect(pair, each)
        )

    def to_the_end(growths: list[Growth]) -> list[Growth]:
        return [settled(pair, *growth[:3], settings.sweeps[1]) for growth in growths]

    pool = best(in_threads(from_seeds, [(some,) for some in np.array_split(seeds, min(4, len(seeds)))]))
    chosen = distinct_growths(pair, pool, settings.settled)
    leaders = best(in_threads(to_the_end, [(chosen[k::4],) for k in range(4)]))
    stocks = distinct_growths(pair, leaders, settings.stocks)
    return best([leaders, in_threads(grafted, [(pair, stock, leaders + pool) for stock in stocks])])


def _shifts(pair: Pair) -> np.ndarray:
    """The scales to try, as powers of SCALE_STEP: from a sixth of b's area to all, or more if b is open."""
    if pair.scale:
        return np.array([np.clip(round(np.log(pair.scale) / np.log(SCALE_STEP)), -5, 3)])
    return np.arange(-5, 2 if pair.b.is_open else 1)


def _stars_at_each_scale(pair: Pair) -> np.ndarray:
    """b's side (scales * sites, d) of the product that `_recognise` takes."""
    shifts, stars = _shifts(pair), pair.b.lattice.stars
    y = stars[..., :6] * _STAR_WEIGHTS
    rays = np.concatenate([y, stars[..., 6:], np.einsum("...k,...k->...", y, y)[..., None]], -1)
    return np.stack([rays.take(_RINGS + shift, axis=2) for shift in shifts]).reshape(len(shifts) * len(y), -1)


def _recognise(
    pair: Pair, seeds: np.ndarray, sought: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each seed, the rays, sites and scales (seeds, count) at which b's stars are most like its own."""
    a, b, shifts, count = pair.a.lattice, pair.b.lattice, _shifts(pair), pair.settings.placements
    own = a.stars[seeds][:, :, _RINGS]
    own = np.stack([np.roll(own, turn, axis=1) for turn in range(RAYS)], axis=1)
    x = own[..., :6] * _STAR_WEIGHTS
    # The squared distance over the rays that both have, as one product.
    left = np.concatenate(
        [-2 * x, np.vecdot(x, x)[..., None] - pair.settings.missing_ray * own[..., 6:], own[..., 6:]], -1
    )
    gaps = left.reshape(len(seeds) * RAYS, -1) @ sought.T
    gaps = gaps.reshape(len(seeds), RAYS, len(shifts), -1)
    if len(landmarks := pair.known.on_surfaces[:8]):
        expected = a.distances[seeds][:, a.cell[landmarks[:, 0]], None, None]
        found = b.distances[b.cell[landmarks[:, 1]], None] / SCALE_STEP ** shifts[:, None]
        gaps += (
            pair.settings.astray * np.square((found - expected) / (1 + 2 * expected)).mean(axis=1)[:, None]
        )
    chosen = np.argpartition(gaps.min(axis=2).reshape(len(seeds), -1), count - 1)[:, :count]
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
    misfits = seat(motions, scales, starts, patch, _parents(a, patch), *given, settings.missing_site)
    images = scales[:, None, None] * (a.points[patch[::4], :3] @ motions[:, :3]) + motions[:, 3:]

    patches = np.ascontiguousarray(a.nearest[:, :PATCH])
    order = a.nearest[seed][a.nearest[seed] < len(patches)]
    parents = _parents(a, order)
    found: list[Growth] = []
    while len(found) < settings.grown and np.isfinite(misfits[k := misfits.argmin()]):
        misfits[np.linalg.norm(images - images[k], axis=2).mean(axis=1) <= 0.05 * scales[k]] = np.inf
        placed, feet = np.empty((len(patches), 4, 3)), np.full((len(a.points), 8), -1.0)
        placed[order[0]], feet[order[0], VERTEX] = motions[k], starts[k]
        scale = pair.scale or float(np.clip(scales[k], *SCALE_LIMITS))
        spread(placed, feet, scale, order, parents, patches, *given)
        found.append(settled(pair, placed, feet, scale, settings.sweeps[0]))
    return found


def _frames(shape: Lattice, sites: np.ndarray | int, rays: np.ndarray | int) -> np.ndarray:
    ahead, up = shape.directions[sites, rays], shape.points[sites, 3:]
    return np.stack([ahead, np.cross(up, ahead), up], axis=-2)


def _parents(shape: Lattice, order: np.ndarray) -> np.ndarray:
    """For sites in order, the nearest one before each; the first is its own."""
    gaps = shape.distances.take(order, axis=0).take(order, axis=1)
    return order[np.where(np.tri(len(order), k=-1, dtype=bool), gaps, np.inf).argmin(axis=1)]
