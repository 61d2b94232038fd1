"""How far to trust a vertex map, from nothing but the map and its two shapes.

A wrong map strains or tears the surface, turns part of it over, or leaves much of it bare. One that is
flipped as a whole may do none of that, so it is also held against the rivals that flipping it gives.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import eigsh
from scipy.spatial import KDTree

from meshcorr.geometry.cells import Cells

# Lengths are at unit area.
PATCH = 0.12  # the radius within which a change of pose is about rigid
TEAR = 0.085  # how much farther apart than they were two neighbours land, across a tear
REACH = 0.06  # how near to a match a cell must be to count as covered
ELSEWHERE = 0.3  # how far from the map a rival must lie, on average, to be another map
GIRTH_RADII, GIRTH_WEIGHT = (0.08, 0.2), 0.6
SAMPLES, ANCHORS, ROUNDS = 200, 64, 6

LIMITS = {
    "distortion": 0.4,  # of distances along the surface, as a share of their mean
    "strain": 0.65,  # what no similarity explains of a patch's image, as a share of its size
    "tears": 0.06,  # the share of links that are torn over the squared strain, plus half that turned over
    "bare": 0.45,  # the share of the area that the scale calls for which no match is near
    "round trip": 0.08,  # the mean gap
    "rival": 0.12,  # by what share the map's cost exceeds that of its best rival
    "symmetry": 0.85,  # for a mirrored map, how well a shape's relief correlates with its mirror image's
}
"""The value of each fault at which a map is as likely wrong as right."""


class Judgement(NamedTuple):
    """`score` is in [0, 1], and below 0.5 for a doubtful map. `scale` is length on b for a unit on a."""

    score: float
    mirrored: bool
    scale: float


class _Part(NamedTuple):
    """Some of a shape's cells, at unit area."""

    positions: np.ndarray
    shares: np.ndarray
    distances: np.ndarray

    @classmethod
    def of(cls, shape: Cells, chosen: np.ndarray) -> "_Part":
        area = shape.area[chosen].sum()
        positions, distances = shape.vertices[shape.centre[chosen]], shape.distances[np.ix_(chosen, chosen)]
        positions = (positions - positions.mean(axis=0)) / np.sqrt(area)
        return cls(positions, shape.area[chosen] / area, (distances / np.sqrt(area)).astype(np.float32))

    def spread(self, count: int) -> np.ndarray:
        """Cells, drawn evenly by area."""
        return np.searchsorted(np.cumsum(self.shares), (np.arange(count) + 0.5) / count)

    def around(self, radius: float) -> np.ndarray:
        """Gaussian weights (k, k) on the area around each cell."""
        return np.exp(-np.square(self.distances / radius)) * self.shares


def judge(a: Cells, b: Cells, forward: np.ndarray, backward: np.ndarray | None = None) -> Judgement:
    """Judge the map that takes vertex i of a to vertex forward[i] of b, or to none where that is -1.

    `backward` is the inverse, if it was found in its own right. The work does not grow with the number of
    vertices. A mirrored map is doubtful if either shape is its own mirror image, pose aside.
    """
    faults, mirrored, scale = faults_of(a, b, forward, backward)
    worst = max(max(value, 0) / LIMITS[name] for name, value in faults.items())
    return Judgement(round(1 / (1 + worst**4), 3), mirrored, scale)


def faults_of(
    a: Cells, b: Cells, forward: np.ndarray, backward: np.ndarray | None = None
) -> tuple[dict[str, float], bool, float]:
    """Those of the faults in LIMITS that apply to the map, whether it is mirrored, and its scale."""
    collapsed = {"bare": np.inf}, False, b.size / a.size
    # Of a map that is given at some vertices only, any one of them may stand for its cell.
    standing, matched = a.centre.copy(), np.flatnonzero(forward >= 0)
    standing[a.of_vertex[matched]] = matched
    a = a._replace(centre=np.where(forward[a.centre] >= 0, a.centre, standing))
    inside = np.flatnonzero(forward[a.centre] >= 0)
    if len(inside) < 3:
        return collapsed
    part, size, ends = _Part.of(a, inside), np.sqrt(a.area[inside].sum()), forward[a.centre[inside]]
    landing, images = b.of_vertex[ends], b.vertices[ends] - b.vertices[ends[0]]
    scale = _scale(part, images) / size
    if not scale > 0:
        return collapsed

    samples = part.spread(SAMPLES)
    before = part.distances[samples]
    after = b.distances[np.ix_(landing[samples], landing)] / (scale * size)
    strain, turned = _patch_fit(part, images)
    # The cells of the larger shape limit how finely tears and gaps can be seen.
    unit = max(a.size * scale, b.size)
    gaps = b.distances[landing]
    covered = gaps.min(axis=0) < REACH * unit
    torn = _torn_share(a, b, inside, landing, np.where(covered, inside[gaps.argmin(axis=0)], -1), scale, unit)
    faults = {
        "distortion": np.mean((np.abs(after - before) @ part.shares) / (before @ part.shares)),
        "strain": strain,
        "tears": torn / max(strain, 0.2) ** 2 + min(turned, 1 - turned) / 2,
        "bare": 1 - b.area[covered].sum() / (scale * size) ** 2,
    }
    if backward is not None and (returns := backward[ends] >= 0).any():
        gap = a.distances[inside, a.of_vertex[backward[ends]]] * scale / unit
        faults["round trip"] = np.average(gap[returns], weights=part.shares[returns])
    if b.area[covered].sum() > 0.9 * b.area.sum() and scale * size > 0.8 * b.size:  # b is matched whole
        faults["rival"] = _rival_lead(part, _whole(b), landing)
    if mirrored := turned > 0.5:
        # This fault is no small error that grows, so its score falls more steeply.
        symmetry = max(_symmetry(_whole(a)), _symmetry(_whole(b)))
        faults["symmetry"] = LIMITS["symmetry"] * (symmetry / LIMITS["symmetry"]) ** 3
    return {name: float(value) for name, value in faults.items()}, mirrored, float(scale)


def _whole(shape: Cells) -> _Part:
    return _Part.of(shape, np.arange(len(shape.area)))


def _scale(part: _Part, images: np.ndarray) -> float:
    """The median stretch of the chords between cells that are near, but not so near that noise counts."""
    samples = part.spread(SAMPLES)
    along = part.distances[samples]
    rows, others = np.nonzero(
        (along > 0.1) & (along < max(0.3, np.quantile(along, 0.25, method="higher") * 1.01))
    )
    if not len(rows):
        rows, others = np.nonzero(along > 0)
    before, after = (np.linalg.norm(x[samples[rows]] - x[others], axis=1) for x in (part.positions, images))
    return float(np.median(after / np.maximum(before, 1e-12)))


def _patch_fit(part: _Part, images: np.ndarray) -> tuple[float, float]:
    """The mean strain of patches, and the share of them that fit their images only if reflected.

    A patch counts towards that share as far as it is curved. So no normals are needed, and the winding of
    the faces does not matter.
    """
    along = part.distances[part.spread(SAMPLES)]
    radius = np.maximum(PATCH, np.sort(along, axis=1)[:, min(8, along.shape[1] - 1), None])
    weights = (along <= radius) * part.shares
    weights /= weights.sum(axis=1, keepdims=True)
    x, y = (np.sqrt(weights)[..., None] * (p - (weights @ p)[:, None]) for p in (part.positions, images))
    sizes = np.linalg.norm(x, axis=(1, 2)) * np.linalg.norm(y, axis=(1, 2))
    covariance = x.mT @ y / np.maximum(sizes, 1e-9 * sizes.max() + 1e-300)[:, None, None]
    singular = np.linalg.svd(covariance, compute_uv=False)
    strain = np.sqrt(np.maximum(1 - singular.sum(axis=1) ** 2, 0)).mean()
    turned = np.mean(singular[:, 2] * (np.linalg.det(covariance) < 0)) / (singular[:, 2].mean() + 1e-4)
    return float(strain), float(turned)


def _torn_share(
    a: Cells, b: Cells, inside: np.ndarray, landing: np.ndarray, back: np.ndarray, scale: float, unit: float
) -> float:
    """The share of a's links whose ends land far apart, each beside something that came from far away.

    Stretching, a hole or a scanner's bridge parts neighbours one way only; a limb on the wrong side, both.
    """
    there = np.full(len(a.area), -1)
    there[inside] = landing
    (p, q), (r, s) = a.links[(there[a.links] >= 0).all(axis=1)].T, b.links[(back[b.links] >= 0).all(axis=1)].T
    is_parted = scale * a.distances[back[r], back[s]] - b.distances[r, s] > TEAR * unit
    at_seam = np.bincount(np.r_[r[is_parted], s[is_parted]], minlength=len(b.area)) > 0
    is_parted = b.distances[there[p], there[q]] - scale * a.distances[p, q] > TEAR * unit
    return np.count_nonzero(is_parted & at_seam[there[p]] & at_seam[there[q]]) / max(len(p), 1)


def _rival_lead(a: _Part, b: _Part, landing: np.ndarray) -> float:
    """By what share the map's cost exceeds that of the best of its flips, once all have settled."""
    means = [part.shares @ part.distances @ part.shares for part in (a, b)]
    b = b._replace(distances=b.distances * float(means[0] / means[1]))
    (_, own), *rivals = _settled(a, b, [landing, *(flip[landing] for flip in _flips(b, 3))])
    costs = [cost for found, cost in rivals if a.shares @ b.distances[found, landing] > ELSEWHERE]
    # Costs under a cell's width are all as good as each other.
    return max(own, 0.04) / max(min(costs, default=np.inf), 0.04) - 1


def _symmetry(shape: _Part) -> float:
    """The correlation of the shape's relief with that of its best mirror image along the surface."""
    fine, coarse = (shape.around(radius) for radius in (0.08, 0.16))
    blur = fine / fine.sum(axis=1, keepdims=True) - coarse / coarse.sum(axis=1, keepdims=True)
    relief = np.linalg.norm(blur @ shape.positions, axis=1)
    if relief.std() <= 0.1 * relief.mean():  # as featureless as a ball
        return 1.0
    mirrors = (
        found
        for found, _ in _settled(shape, shape, list(_flips(shape, 4)))
        if _patch_fit(shape, shape.positions[found])[1] > 0.4
    )
    return max(
        (1 - np.mean(np.square(relief - relief[found])) / (2 * relief.var()) for found in mirrors),
        default=0.0,
    )


def _flips(shape: _Part, axes: int) -> Iterator[np.ndarray]:
    """Maps of the shape onto itself that reverse some axes of its classical scaling, which ignores pose."""
    if len(shape.shares) <= 2 * axes:
        return
    gram, root = -np.square(shape.distances, dtype=float), np.sqrt(shape.shares)
    gram -= (gram @ shape.shares)[:, None]
    gram -= shape.shares @ gram
    values, vectors = eigsh(
        gram * root * root[:, None], axes, which="LA", v0=np.cos(np.arange(len(root))), tol=1e-4
    )
    straightened = vectors / root[:, None] * np.sqrt(np.abs(values))
    tree = KDTree(straightened)
    for signs in list(product((1, -1), repeat=axes))[1:]:
        yield tree.query(straightened * signs)[1]


def _settled(a: _Part, b: _Part, maps: list[np.ndarray]) -> Iterator[tuple[np.ndarray, float]]:
    """Each map of cells, matched again and again by girth and distances to anchors, and its final cost."""
    anchors = a.spread(ANCHORS)
    girths = [np.log(np.stack([part.around(r).sum(axis=1) for r in GIRTH_RADII], axis=1)) for part in (a, b)]
    girth_a, girth_b = (GIRTH_WEIGHT * (g - part.shares @ g) for g, part in zip(girths, (a, b), strict=True))
    on_a = np.hstack([a.distances[:, anchors] / np.sqrt(ANCHORS), girth_a], dtype=np.float32)
    for found in maps:
        for _ in range(ROUNDS):
            on_b = np.hstack([b.distances[:, found[anchors]] / np.sqrt(ANCHORS), girth_b], dtype=np.float32)
            squared = on_a @ (-2 * on_b.T) + np.square(on_b).sum(axis=1)
            found = squared.argmin(axis=1)
        gaps = np.sqrt(np.maximum(squared + np.square(on_a).sum(axis=1, keepdims=True), 0))
        yield found, float(a.shares @ gaps.min(axis=1) + b.shares @ gaps.min(axis=0)) / 2
