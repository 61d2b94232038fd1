"""Maps from local evidence alone: recognise a patch of a anywhere on b, at any scale, and grow it outwards.

Nothing here depends on either shape as a whole, so it finds parts.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.lattice import NODES, PATCH, RAYS, SCALE_STEP, Lattice
from meshcorr.matching.auto.proposals.patches import BEYOND, VERTEX, seat, settle, spread
from meshcorr.matching.auto.proposals.race import estimated
from meshcorr.matching.auto.proposals.sample_maps import SampleMaps, concatenate, distinct, inverses, unpinned
from meshcorr.matching.auto.refine.elastic import SCALE_LIMITS

# The rings of a's stars that are compared, about 0.06, 0.1 and 0.18 from the seed, and the sites in them.
_RINGS, _SEED_SITES = np.array([5, 8, 11]), 56
# Of a ray's offset and its normal.
_STAR_WEIGHTS = np.array([1, 1, 1, 0.5, 0.5, 0.5], np.float32)


class _Layout(NamedTuple):
    """a's patches as they lie on b: see `patches`."""

    motions: np.ndarray  # (nodes, 4, 3)
    feet: np.ndarray  # (p, 8)
    scale: float


def grow(pair: Pair) -> SampleMaps:
    """The most promising maps that grow from single patches."""
    a, _ = in_threads(lambda shape: shape.lattice, [(pair.a,), (pair.b,)])
    settings, sought = pair.settings, _stars_at_each_scale(pair)
    intact = a.stars[:NODES, :, _RINGS, 6].mean(axis=(1, 2))
    seeds = np.flatnonzero(intact >= np.median(intact))[: settings.seeds]

    def from_seeds(some: np.ndarray) -> tuple[list[_Layout], SampleMaps, np.ndarray]:
        places = zip(some, *_recognise(pair, some, sought), strict=True)
        layouts = [layout for place in places for layout in _from_seed(pair, *place)]
        return layouts, (maps := _on_samples(pair, layouts)), estimated(pair, maps)

    batches = [(some,) for some in np.array_split(seeds, min(4, len(seeds)))]
    layouts, maps, estimates = zip(*in_threads(from_seeds, batches), strict=True)
    pool = list(chain(*layouts))
    among = pair.a.sketch, pair.b.sketch, concatenate(maps), np.concatenate(estimates)
    rows = distinct(*among, settings.survivors, settings.same_map)
    return _on_samples(pair, in_threads(_settled, [(pair, pool[row], settings.sweeps) for row in rows]))


def _settled(pair: Pair, layout: _Layout, sweeps: int) -> _Layout:
    """The layout after some sweeps of sliding, which change its arrays in place."""
    a, limits = pair.a.lattice, (pair.scale, pair.scale) if pair.scale else SCALE_LIMITS
    patches, radian = np.ascontiguousarray(a.nearest[:, :PATCH]), pair.settings.shell_radian
    scale = settle(*layout, limits, sweeps, patches, a.points, pair.b.lattice.surface, radian)
    return layout._replace(scale=scale)


def _on_samples(pair: Pair, layouts: list[_Layout]) -> SampleMaps:
    a, b, lattice = pair.a.sketch, pair.b.sketch, pair.a.lattice
    placed = np.unique(lattice.nearest[:, :PATCH])
    sites = placed[lattice.distances[: len(a.samples), placed].argmin(1)]
    feet = np.array([each.feet[sites] for each in layouts])
    forward = pair.b.sample_of(feet[..., VERTEX].astype(int))
    return unpinned(forward, inverses(a, b, forward, feet[..., BEYOND] == 0, pair.settings.rim_gap / 2))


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
    gaps += (
        pair.known.gaps[seeds][:, None, None, pair.b.sample_of(b.vertices)] ** 2 * pair.settings.hint_weight
    )
    chosen = np.argpartition(gaps.min(axis=2).reshape(len(seeds), -1), count - 1)[:, :count]
    rays, sites = np.divmod(chosen, len(b.points))
    return rays, sites, SCALE_STEP ** shifts[gaps[np.arange(len(seeds))[:, None], rays, :, sites].argmin(-1)]


def _from_seed(
    pair: Pair, seed: int, rays: np.ndarray, sites: np.ndarray, scales: np.ndarray
) -> list[_Layout]:
    a, b, settings = pair.a.lattice, pair.b.lattice, pair.settings
    rotations = _frames(a, seed, 0).T @ _frames(b, sites, rays)
    shifts = b.points[sites, :3] - scales[:, None] * (a.points[seed, :3] @ rotations)
    motions, starts = np.concatenate([rotations, shifts[:, None]], axis=1), b.vertices[sites]
    patch, given = a.nearest[seed, :_SEED_SITES:2].copy(), (a.points, b.surface, settings.shell_radian)
    misfits = seat(motions, scales, starts, patch, _parents(a, patch), *given, settings.missing_site)
    images = scales[:, None, None] * (a.points[patch[::4], :3] @ motions[:, :3]) + motions[:, 3:]

    patches = np.ascontiguousarray(a.nearest[:, :PATCH])
    order = a.nearest[seed][a.nearest[seed] < len(patches)]
    parents = _parents(a, order)
    found: list[_Layout] = []
    while len(found) < settings.grown and np.isfinite(misfits[k := misfits.argmin()]):
        misfits[np.linalg.norm(images - images[k], axis=2).mean(axis=1) <= 0.05 * scales[k]] = np.inf
        placed, feet = np.empty((len(patches), 4, 3)), np.full((len(a.points), 8), -1.0)
        placed[order[0]], feet[order[0], VERTEX] = motions[k], starts[k]
        scale = pair.scale or float(np.clip(scales[k], *SCALE_LIMITS))
        spread(placed, feet, scale, order, parents, patches, *given)
        found.append(_settled(pair, _Layout(placed, feet, scale), settings.sweeps // 6))
    return found


def _frames(shape: Lattice, sites: np.ndarray | int, rays: np.ndarray | int) -> np.ndarray:
    ahead, up = shape.directions[sites, rays], shape.points[sites, 3:]
    return np.stack([ahead, np.cross(up, ahead), up], axis=-2)


def _parents(shape: Lattice, order: np.ndarray) -> np.ndarray:
    """For sites in order, the nearest one before each; the first is its own."""
    gaps = shape.distances.take(order, axis=0).take(order, axis=1)
    return order[np.where(np.tri(len(order), k=-1, dtype=bool), gaps, np.inf).argmin(axis=1)]
