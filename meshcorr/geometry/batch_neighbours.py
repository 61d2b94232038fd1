"""Nearest neighbours, both ways, within each of many pairs of small sets."""

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr._support.lanes import WIDTH, least, lesser, load, padded, repeat, store, tile_product

# A coordinate of the points that fill up a set, which are then nobody's nearest.
_FAR = 1e15
# Added to each squared distance. With a zero, the index would make a denormal, which a process may flush.
_LEAST = 1e-30


def nearest_in_batch(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For centred sets x (c, m, d) and y (c, n, d), the nearest row of the other: int32 (c, m) and (c, n).

    One of the two may lack the first axis. Squared distances that differ by less than max(m, n) / 2²² of
    their size count as tied. Sets whose `.mT` is contiguous float32 are not copied.
    """
    sets = [padded(rows.mT if rows.ndim == 3 else rows.T[None], _FAR) for rows in (x, y)]
    count, sizes = max(map(len, sets)), [each.shape[2] for each in sets]
    forward, backward = (np.empty((count, size), np.float32) for size in sizes)
    left, right = (np.ones((size // WIDTH, x.shape[-1] + 2, WIDTH), np.float32) for size in sizes)
    low_bits = (1 << (max(sizes) - 1).bit_length()) - 1
    tags = np.append(np.arange(max(sizes)), ~low_bits).astype(np.int32).view(np.float32)
    so_far = np.empty((sizes[1], WIDTH), np.float32)
    _search(sets[0], sets[1], tags, left, right, so_far, forward, backward)
    return (
        np.minimum(forward.view(np.int32)[:, : x.shape[-2]] & low_bits, y.shape[-2] - 1),
        np.minimum(backward.view(np.int32)[:, : y.shape[-2]] & low_bits, x.shape[-2] - 1),
    )


@kernel()
def _pack(sets: np.ndarray, c: int, factor: float, slot: int, panels: np.ndarray) -> None:
    """Lay set c, times `factor`, in panels of WIDTH points, with their squared lengths in row `slot`."""
    _, dimensions, size = sets.shape
    for p in range(len(panels)):
        source, target = c * dimensions * size + WIDTH * p, WIDTH * p * panels.shape[1]
        square = load(sets, source) * 0
        for axis in range(dimensions):
            row = load(sets, source + axis * size)
            square += row * row
            store(panels, target + WIDTH * axis, row * factor)
        store(panels, target + WIDTH * slot, square)


@kernel()
def _search(
    x: np.ndarray,
    y: np.ndarray,
    tags: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    so_far: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
) -> None:
    """Each least squared distance, with the index in place of its lowest bits: one minimum finds both.

    `tags` holds the bits of each index, and last a mask of the bits that are kept.
    """
    dimensions, depth, kept = x.shape[1], left.shape[1], repeat(tags, len(tags) - 1)
    for c in range(len(forward)):
        # |x - y|² = [x, |x|², 1] · [-2y, 1, |y|²]
        if c < len(x):
            _pack(x, c, 1.0, dimensions, left)
        if c < len(y):
            _pack(y, c, -2.0, dimensions + 1, right)
        for j in range(len(so_far)):
            store(so_far, WIDTH * j, np.inf)
        for i in range(0, x.shape[2], WIDTH):
            own, found = load(tags, i), c * x.shape[2] + i
            store(forward, found, np.inf)
            best = load(forward, found)
            for j in range(0, y.shape[2], WIDTH):
                tile = tile_product(left, i * depth, right, j * depth, WIDTH, depth)
                for r in range(WIDTH):
                    squares, at = (tile[r] + _LEAST) & kept, WIDTH * (j + r)
                    best = lesser(squares | repeat(tags, j + r), best)
                    store(so_far, at, lesser(squares | own, load(so_far, at)))
            store(forward, found, best)
        for j in range(len(so_far)):
            backward[c, j] = least(load(so_far, WIDTH * j))[0]
