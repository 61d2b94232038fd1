"""Closest points on a surface, found by walking along it so that they never jump to another limb."""

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr._support.lanes import WIDTH, Lanes, if_less, lane, least, lesser, load, total

_LANE_NUMBERS = np.tile(np.arange(WIDTH), (7, 1))


def interpolate(values: np.ndarray, corners: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """Vertex values (n, ...) at points given by their triangles' corners (p, 3) and weights (p, 3)."""
    rows = np.ascontiguousarray(values, dtype=float).reshape(len(values), -1)
    blended = np.empty((len(corners), rows.shape[1]))
    _blend(rows, np.ascontiguousarray(corners), barycentric, blended)
    return blended.reshape(len(corners), *values.shape[1:])


@kernel(fastmath=True)
def _blend(rows: np.ndarray, corners: np.ndarray, barycentric: np.ndarray, blended: np.ndarray) -> None:
    for p in range(len(corners)):
        i, j, k = corners[p, 0], corners[p, 1], corners[p, 2]
        u, v, w = barycentric[p, 0], barycentric[p, 1], barycentric[p, 2]
        for column in range(rows.shape[1]):
            blended[p, column] = u * rows[i, column] + v * rows[j, column] + w * rows[k, column]


def heaviest_corner(corners: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """The vertex (p,) with the largest weight in each point."""
    u, v, w = barycentric.T
    heaviest = (u < np.maximum(v, w)) * (1 + (v < w))
    return corners.take(heaviest + np.arange(0, corners.size, 3))


@kernel(fastmath=True)
def _squared_distance(x: np.ndarray, i: int, y: np.ndarray, j: int, axes: tuple[int, ...]) -> float:
    square, whole = x.dtype.type(0), len(axes) - len(axes) % WIDTH
    if whole:
        step = load(x, i * len(axes)) - load(y, j * len(axes))
        squares = step * step
        for block in range(1, whole // WIDTH):
            step = load(x, i * len(axes) + WIDTH * block) - load(y, j * len(axes) + WIDTH * block)
            squares += step * step
        square = total(squares)
    for axis in range(whole, len(axes)):
        gap = x[np.uint64(i), axis] - y[np.uint64(j), axis]
        square += gap * gap
    return square


@kernel()
def _on_segment(along: Lanes, length: Lanes, start: Lanes) -> tuple[Lanes, Lanes]:
    """Squared distance to a segment, and the share of the way along it, from squares and a dot product."""
    share = lesser(if_less(along, 0, 0, along) / (length + 1e-30), 1)
    return start - share * (2 * along - share * length), share


@kernel()
def _on_triangles(squares: np.ndarray) -> tuple[Lanes, Lanes, Lanes]:
    """Squared distances to WIDTH triangles (i, j, k), and the weights of j and k at the closest points.

    It needs only six rows of squares: of the sides ij, ik and jk, and of the distances to i, j and k.
    """
    uu, vv, ww = load(squares, 0), load(squares, WIDTH), load(squares, 2 * WIDTH)
    pp, qq, rr = load(squares, 3 * WIDTH), load(squares, 4 * WIDTH), load(squares, 5 * WIDTH)
    uv, up, vp = (uu + vv - ww) * 0.5, (pp + uu - qq) * 0.5, (pp + vv - rr) * 0.5
    (on_u, u), (on_v, v) = _on_segment(up, uu, pp), _on_segment(vp, vv, pp)
    on_w, w = _on_segment((qq + ww - rr) * 0.5, ww, qq)
    gap, u, v = lesser(on_v, on_u), if_less(on_v, on_u, 0, u), if_less(on_v, on_u, v, 0)
    gap, u, v = lesser(on_w, gap), if_less(on_w, gap, 1 - w, u), if_less(on_w, gap, w, v)

    det, flat = uu * vv - uv * uv, 1e-12 * uu * vv
    divisor = if_less(flat, det, det, 1)
    s, t = (vv * up - uv * vp) / divisor, (uu * vp - uv * up) / divisor
    margin = if_less(flat, det, lesser(lesser(s, t), 1 - s - t), -1)
    # In full, so that it is a true distance even where a sliver's weights are mostly rounding.
    within = pp + s * (s * uu + 2 * (t * uv - up)) + t * (t * vv - 2 * vp)
    return if_less(margin, 0, gap, within), if_less(margin, 0, u, s), if_less(margin, 0, v, t)


def walk_to_closest(
    vertices: np.ndarray,
    faces: np.ndarray,
    rings: tuple[np.ndarray, np.ndarray],
    points: np.ndarray,
    seeds: np.ndarray,
    corners: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The face (p,) and barycentric weights (p, 3) locally closest to each of the points (p, d).

    Each walk starts at its seed vertex, and moves for as long as a face is closer around the present
    face's nearest corner (`corners` = 1) or around any of its corners (3, which is harder to trap).
    The vertices (n, d) may lie in any dimension; `rings` comes from `vertex_rings`.
    """
    vertices, points = np.ascontiguousarray(vertices), np.ascontiguousarray(points, vertices.dtype)
    found, barycentric = np.empty(len(points), np.int64), np.empty((len(points), 3))
    scratch = (
        np.empty(faces.shape, vertices.dtype),
        _LANE_NUMBERS.astype(vertices.dtype),
        np.full(len(vertices), -1, np.int32),
    )
    # A tuple's length is known when the kernel is compiled, so the loops over it unroll.
    axes, seeds = (0,) * vertices.shape[1], np.ascontiguousarray(seeds, np.int64)
    _walk(vertices, faces, *rings, points, seeds, corners, axes, *scratch, found, barycentric)
    return found, barycentric


@kernel()
def _walk(
    vertices: np.ndarray,
    faces: np.ndarray,
    start: np.ndarray,
    ring: np.ndarray,
    points: np.ndarray,
    seeds: np.ndarray,
    corners: int,
    axes: tuple[int, ...],
    squared_sides: np.ndarray,
    squares: np.ndarray,
    visited: np.ndarray,
    found: np.ndarray,
    barycentric: np.ndarray,
) -> None:
    """`squares` has the rows that `_on_triangles` reads, and then one of the lanes' numbers."""
    for f in range(len(faces)):
        for side in range(3):
            tail, head = faces[f, side // 2], faces[f, min(side + 1, 2)]
            squared_sides[f, side] = _squared_distance(vertices, tail, vertices, head, axes)
    for p in range(len(points)):
        closest, best, s, t, centre = np.inf, ring[start[seeds[p]]], 0.0, 0.0, seeds[p]
        while centre >= 0:
            visited[centre] = p
            for first in range(start[centre], start[centre + 1], WIDTH):
                count = min(WIDTH, start[centre + 1] - first)
                for slot in range(count):
                    face = np.uint64(ring[np.uint64(first + slot)])
                    # Measuring a corner again costs less than the branch that would spare it.
                    for k in range(3):
                        squares[k, slot] = squared_sides[face, k]
                        squares[3 + k, slot] = _squared_distance(vertices, faces[face, k], points, p, axes)
                gaps, u, v = _on_triangles(squares)
                gap, slot = least(if_less(load(squares, 6 * WIDTH), count, gaps, np.inf))
                if gap < closest and slot < count:
                    closest, best, s, t = gap, ring[first + slot], lane(u, slot), lane(v, slot)
            heaviest, centre = 0 if 1 - s - t >= max(s, t) else 1 if s >= t else 2, -1
            for turn in range(corners):
                if visited[faces[best, (heaviest + turn) % 3]] != p:
                    centre = faces[best, (heaviest + turn) % 3]
                    break
        found[p], whole = best, max(s + t, 1.0)
        barycentric[p, 0], barycentric[p, 1], barycentric[p, 2] = max(1 - s - t, 0.0), s / whole, t / whole
