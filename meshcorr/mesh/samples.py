"""From a point cloud as scanned to some thousands of even, quiet samples of its surface."""

import numpy as np
from scipy.spatial import KDTree

from meshcorr._support.kernel import njit
from meshcorr._support.threads import thread_count
from meshcorr.errors import InputError
from meshcorr.mesh.topology import lengths, sum_by, unit

FEWEST_POINTS = 200
# This share of the points is kept, up to MOST_SAMPLES. Larger clouds are first averaged in about CUBES cubes.
KEPT, MOST_SAMPLES, CUBES = 0.6, 12_000, 40_000
NEIGHBOURS = 16
# An outlier is this many times as far from its nearest points as its neighbours are from theirs, or ...
LONELY = 2.2
# ... this many times as far as is typical, among points that fill a volume.
SCATTERED = 3.0
# Thickness is the least spread of some neighbouring points over their greatest. It is about 0.6 in a volume.
SHEET, VOLUME = 0.25, 0.42
# A cloud is flat if it spreads less than this share of its width across its plane.
FLAT = 0.02


def even_samples(points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Samples (s, 3) of distinct points (n, 3), their mean normals (s, 3), and their spacing (s,).

    Outliers are dropped and noise is removed. The spacing is the root of the area that a sample stands for.
    """
    _check_not_flat(points, 0.0)
    rows, weight = np.hstack([points, normals]) if normals.any() else points, np.ones(len(points))
    if len(points) > 1.5 * CUBES:
        few = points[np.random.default_rng(0).choice(len(points), CUBES // 2, replace=False)]
        # A surface cuts about three cubes for the area of two of their faces.
        edge = np.sqrt(1.5 * _inliers(few, np.ones(len(few)))[1] / CUBES)
        rows, weight = _merged(rows, weight, _cubes(points, edge))
    kept, area = _inliers(rows[:, :3], weight)
    rows, weight = _thinned(rows[kept], weight[kept], area)
    check_enough(len(rows), FEWEST_POINTS // 4)
    gaps, near = _neighbours(rows[:, :3])
    noise = 0.0
    if not _are_two_sheets(rows, near) and (wide := _through_noise(rows[:, :3], near)) is not None:
        rows[:, :3], noise = _pressed_flat(rows[:, :3], wide)
        kept, area = _inliers(rows[:, :3], np.ones(len(rows)))
        rows = _thinned(rows[kept], weight[kept], area)[0]
        gaps, near = _neighbours(rows[:, :3])
    _check_not_flat(rows[:, :3], noise)
    spacing = np.sqrt(_cell_areas(gaps))[near].mean(axis=1)
    # Where two sheets are close, neighbours come from both, and the samples seem denser than they are.
    spacing = np.maximum(spacing, np.median(spacing))
    return rows[:, :3], rows[:, 3:] if normals.any() else np.zeros((len(rows), 3)), spacing


def check_enough(count: int, fewest: int = FEWEST_POINTS) -> None:
    if count < fewest:
        raise InputError(
            f"the point cloud is too sparse to match: it needs at least {FEWEST_POINTS} distinct points on "
            "its surface, and a few thousand for a shape with limbs"
        )


def _check_not_flat(points: np.ndarray, noise: float) -> None:
    least, middle, most = np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(points.T))))
    if least < max(FLAT * middle, 1.5 * noise, 1e-4 * most):
        raise InputError(
            "the point cloud is too flat to match: it lies in a plane or along a line, "
            "where one place looks like any other"
        )


def _neighbours(points: np.ndarray, count: int = NEIGHBOURS) -> tuple[np.ndarray, np.ndarray]:
    """The distances and indices (n, count + 1) of each point itself and its nearest others."""
    tree = KDTree(points, balanced_tree=False)
    return tree.query(points, min(count + 1, len(points)), workers=thread_count())


def _cell_areas(gaps: np.ndarray) -> np.ndarray:
    return np.pi * np.square(gaps[:, -1]) / (gaps.shape[1] - 1)


def _local_axes(points: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each neighbourhood (n, k, 3) in its own principal axes, least first; its thickness; and its normal."""
    offsets = points.take(near, axis=0)
    offsets -= np.einsum("pkx->px", offsets)[:, None] / near.shape[1]
    spread, axes = np.linalg.eigh(offsets.mT @ offsets)
    return offsets @ axes, np.sqrt(np.abs(spread[:, 0]) / (spread[:, 2] + 1e-300)), axes[:, :, 0]


def _inliers(points: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """Indices of the points that lie on a surface, and its area. Each stands for `weight` of the scan's."""
    kept = np.arange(len(points))
    for _ in range(3):  # outliers hide each other
        check_enough(len(kept), FEWEST_POINTS // 2)
        gaps, near = _neighbours(points[kept])
        apart = gaps[:, 1:5].mean(axis=1) / np.sqrt(weight[kept])
        is_outlier = apart > LONELY * np.median(apart[near], axis=1)
        typical = np.quantile(apart, 0.5, weights=weight[kept], method="inverted_cdf")
        if len(sparse := np.flatnonzero(apart > SCATTERED * typical)):
            thickness = np.full(len(kept), np.nan)
            thickness[sparse] = _local_axes(points[kept], near[sparse])[1]
            is_outlier[sparse] |= np.nanmedian(thickness[near[sparse]], axis=1) > VOLUME
        kept, area = kept[~is_outlier], float(_cell_areas(gaps[~is_outlier]).sum())
        if is_outlier.mean() < 0.01:
            break
    return kept, area


def _cubes(points: np.ndarray, edge: float) -> np.ndarray:
    """A label for the cube that each point is in."""
    low, key = points.min(), np.zeros(len(points), np.int64)
    edge = max(edge, (points.max() - low) / 2**20)
    for column in points.T:
        key = key << 21 | ((column - low) / edge).astype(np.int64)
    return np.unique(key, return_inverse=True)[1]


def _merged(rows: np.ndarray, weight: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total = np.bincount(label, weight)
    return sum_by(label, rows * weight[:, None]) / total[:, None], total


def _thinned(rows: np.ndarray, weight: np.ndarray, area: float) -> tuple[np.ndarray, np.ndarray]:
    """The means in discs of one radius, which thins dense parts and leaves sparse ones as they are."""
    # Discs of radius r leave about n / (1 + n r² / (0.75 area)) of n random points.
    radius = np.sqrt(0.75 * area * (1 / min(KEPT * len(rows), MOST_SAMPLES) - 1 / len(rows)))
    # Where a part is far denser than the rest, the pairs within a disc would be too many to list.
    rows, weight = _merged(rows, weight, _cubes(rows[:, :3], radius / 3))
    pairs = KDTree(rows[:, :3], balanced_tree=False).query_pairs(radius, output_type="ndarray")
    # Given normals tell the two sides of a thin part from one another.
    pairs = pairs[np.einsum("px,px->p", rows[pairs[:, 0], 3:], rows[pairs[:, 1], 3:]) >= 0]
    leader = np.arange(len(rows))
    _claim(pairs[np.argsort(pairs[:, 0])], leader)
    return _merged(rows, weight, np.unique(leader, return_inverse=True)[1])


@njit(cache=True, nogil=True)
def _claim(pairs: np.ndarray, leader: np.ndarray) -> None:
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        if leader[first] == first and leader[second] == second:
            leader[second] = first


def _are_two_sheets(rows: np.ndarray, near: np.ndarray) -> bool:
    """Whether given normals, in the columns after the points, show a thick layer to be a thin solid."""
    if rows.shape[1] == 3:
        return False
    near = near[:: max(len(near) // 500, 1)]
    local, _, across = _local_axes(rows[:, :3], near)
    facing = np.einsum("pkx,px->pk", rows[near, 3:], across)
    return bool(abs(np.vdot(unit(facing), unit(local[:, :, 0]))) > 0.5 * len(near))


def _through_noise(points: np.ndarray, near: np.ndarray) -> np.ndarray | None:
    """Neighbourhoods (n, k) wide enough for the surface to show through the noise; None if `near` will do.

    Noise looks thinner in a wider neighbourhood, where a thin limb looks thicker.
    """
    few, tree, chosen = slice(None, None, max(len(points) // 500, 1)), KDTree(points), None
    thickness = np.quantile(_local_axes(points, near[few])[1], 0.25)
    for count in (2 * NEIGHBOURS, 4 * NEIGHBOURS, 8 * NEIGHBOURS):
        if thickness < SHEET or count > len(points) / 10:
            break
        wider = np.quantile(_local_axes(points, tree.query(points[few], count)[1])[1], 0.25)
        if wider < thickness:
            chosen, thickness = count, wider
    if thickness > VOLUME:
        raise InputError(
            "the point cloud is too sparse or too noisy to match: its points fill a volume, not a surface"
        )
    return None if chosen is None else tree.query(points, chosen)[1]


def _pressed_flat(points: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, float]:
    """The points moved onto paraboloids through their neighbours (n, k), and the noise so removed."""
    local, _, normals = _local_axes(points, near)
    height = local[:, :, :1]
    _, u, v = (local / lengths(local[:, -1] - local[:, 0])[:, None, None]).transpose(2, 0, 1)
    terms = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=2)
    misfit = (height - terms @ np.linalg.solve(terms.mT @ terms + 1e-6 * np.eye(6), terms.mT @ height))[
        ..., 0
    ]
    variance = np.square(misfit).sum(axis=1) / (misfit.shape[1] - 6)
    noise = np.quantile(variance, 0.4)
    # Where the misfit is well above the noise it is the shape's own, as on a hand, and must stay.
    share = np.minimum(np.square(1.2 * noise / (variance + 1e-300)), 1)
    return points - (share * misfit[:, 0])[:, None] * normals, float(np.sqrt(noise))
