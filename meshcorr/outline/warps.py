"""Maps of the plane that are stored at pixels: reading them, inverting them, and taking out their folds."""

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from meshcorr._support.kernel import njit

_LEAST_AREA, _RESTORED_AREA = 0.02, 0.06
_MOST_SWEEPS = 400


def pixel_grid(size: int) -> np.ndarray:
    """The identity map, (size, size, 2)."""
    return np.indices((size, size), np.float32)[::-1].transpose(1, 2, 0).copy()


def interpolate(warp: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A map (h, w, 2) at points (n, 2), bilinearly, and continued linearly beyond its border."""
    corner = np.clip(np.floor(points), 0, np.array(warp.shape[1::-1]) - 2).astype(int)
    (x, y), (s, t) = corner.T, (points - corner).T[..., None]
    return (1 - t) * ((1 - s) * warp[y, x] + s * warp[y, x + 1]) + t * (
        (1 - s) * warp[y + 1, x] + s * warp[y + 1, x + 1]
    )


def invert(warp: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The places (n, 2) that a map without folds takes to `points`."""
    width = warp.shape[1]
    nearest = KDTree(warp.reshape(-1, 2), balanced_tree=False).query(points, k=8)[1].ravel()
    # Newton's method from several pixels, since the nearest may lie across a gap that the map has closed.
    places, goals = (
        np.stack([nearest % width, nearest // width], axis=1).astype(float),
        points.repeat(8, axis=0),
    )
    for _ in range(20):
        here = interpolate(warp, places)
        jacobian = (
            np.stack([interpolate(warp, places + step) - here for step in 0.01 * np.eye(2)], axis=2) * 100
        )
        places += np.clip((np.linalg.pinv(jacobian) @ (goals - here)[..., None])[..., 0], -2, 2)
    misfit = np.linalg.norm(interpolate(warp, places) - goals, axis=1).reshape(-1, 8)
    return places.reshape(-1, 8, 2)[np.arange(len(points)), misfit.argmin(axis=1)]


def folded(warp: np.ndarray) -> np.ndarray:
    """For each cell between four pixels, (h − 1, w − 1), whether the map turns any corner of it over."""
    across, down = np.diff(warp, axis=1), np.diff(warp, axis=0)
    areas = [
        a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
        for a in (across[:-1], across[1:])
        for b in (down[:, :-1], down[:, 1:])
    ]
    return np.min(areas, axis=0) <= 0


def unfold(warp: np.ndarray, levels: int = 3) -> None:
    """Move the pixels of a map (h, w, 2), in place and no more than is needed, until no cell is turned over.

    Wide folds are opened on coarser grids first, where the correction has less far to spread.
    """
    if levels > 1 and min(warp.shape[:2]) > 32:
        coarse = warp[::2, ::2] / 2
        correction = -coarse
        unfold(coarse, levels - 1)
        correction += coarse
        if correction.any():
            places = np.indices(warp.shape[:2]) / 2
            for axis in range(2):
                warp[..., axis] += 2 * map_coordinates(correction[..., axis], places, order=1, mode="nearest")
    _open_cells(warp, _MOST_SWEEPS)


@njit(cache=True, nogil=True, fastmath=True)
def _open_cells(warp: np.ndarray, sweeps: int) -> None:
    """Project, cell by cell, each corner's triangle onto a small positive area, revisiting what moved."""
    height, width = warp.shape[:2]
    queued = np.ones((height - 1) * (width - 1), np.bool_)
    cells, following, count = np.arange(len(queued)), np.empty(len(queued), np.int64), len(queued)
    for _ in range(sweeps):
        waiting = 0
        for cell in cells[:count]:
            queued[cell], moved = False, False
            y, x = divmod(cell, width - 1)
            for corner in range(4):
                y0, x0 = y + corner // 2, x + corner % 2
                y1, x1 = 2 * y + 1 - y0, 2 * x + 1 - x0
                sign = (x1 - x0) * (y1 - y0)
                ax, ay = warp[y0, x1, 0] - warp[y0, x0, 0], warp[y0, x1, 1] - warp[y0, x0, 1]
                bx, by = warp[y1, x0, 0] - warp[y0, x0, 0], warp[y1, x0, 1] - warp[y0, x0, 1]
                area = sign * (ax * by - ay * bx)
                if area < _LEAST_AREA:
                    gradient = ax * ax + ay * ay + bx * bx + by * by + (ax - bx) ** 2 + (ay - by) ** 2
                    step, moved = sign * 1.5 * (_RESTORED_AREA - area) / (gradient + 0.01), True
                    warp[y0, x1, 0] += step * by
                    warp[y0, x1, 1] -= step * bx
                    warp[y1, x0, 0] -= step * ay
                    warp[y1, x0, 1] += step * ax
                    warp[y0, x0, 0] += step * (ay - by)
                    warp[y0, x0, 1] += step * (bx - ax)
            if moved:
                for i in range(max(y - 1, 0), min(y + 2, height - 1)):
                    for other in range(
                        i * (width - 1) + max(x - 1, 0), i * (width - 1) + min(x + 2, width - 1)
                    ):
                        if not queued[other]:
                            queued[other], following[waiting] = True, other
                            waiting += 1
        cells, following, count = following, cells, waiting
