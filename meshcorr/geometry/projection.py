"""Closest points on a surface, found by walking along it so that they never jump to another limb."""

import numpy as np
from numba import njit


def interpolate(values: np.ndarray, corners: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """Vertex values (n, ...) at points given by their triangles' corners (p, 3) and weights (p, 3)."""
    rows = np.ascontiguousarray(values, dtype=float).reshape(len(values), -1)
    return _blend(rows, np.ascontiguousarray(corners), barycentric).reshape(len(corners), *values.shape[1:])


@njit(cache=True, nogil=True, fastmath=True)
def _blend(rows: np.ndarray, corners: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    blended = np.zeros((len(corners), rows.shape[1]))
    for p in range(len(corners)):
        for corner in range(3):
            for column in range(rows.shape[1]):
                blended[p, column] += barycentric[p, corner] * rows[corners[p, corner], column]
    return blended


def heaviest_corner(corners: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """The vertex (p,) with the largest weight in each point."""
    return corners[np.arange(len(corners)), barycentric.argmax(axis=1)]


@njit(cache=True, nogil=True, fastmath=True, _nrt=False)
def _squared_distance(x: np.ndarray, i: int, y: np.ndarray, j: int, axes: tuple[int, ...]) -> float:
    total, left, right = x.dtype.type(0), x[np.uint64(i)], y[np.uint64(j)]
    for axis in range(len(axes)):
        total += (left[axis] - right[axis]) * (left[axis] - right[axis])
    return total


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _on_triangle(
    uu: float, vv: float, ww: float, pp: float, qq: float, rr: float
) -> tuple[float, float, float]:
    """Squared distance to a triangle (i, j, k), and the weights of j and k at the closest point.

    It needs only the squared sides ij, ik and jk, and the squared distances to i, j and k.
    """
    uv, up, vp, wq = (uu + vv - ww) / 2, (pp + uu - qq) / 2, (pp + vv - rr) / 2, (qq + ww - rr) / 2
    det = uu * vv - uv * uv
    s, t = vv * up - uv * vp, uu * vp - uv * up
    if s >= 0 and t >= 0 and s + t <= det and det > 1e-12 * uu * vv:
        return pp - (s * up + t * vp) / det, s / det, t / det
    s, t = min(max(up / (uu + 1e-30), 0.0), 1.0), min(max(vp / (vv + 1e-30), 0.0), 1.0)
    r = min(max(wq / (ww + 1e-30), 0.0), 1.0)
    on_u, on_v, on_w = pp - s * (2 * up - s * uu), pp - t * (2 * vp - t * vv), qq - r * (2 * wq - r * ww)
    if on_u <= on_v and on_u <= on_w:
        return on_u, s, 0.0
    return (on_v, 0.0, t) if on_v <= on_w else (on_w, 1 - r, r)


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
    # A tuple's length is known when the kernel is compiled, so the loops over it unroll.
    return _walk(vertices, faces, *rings, points, seeds, corners, (0,) * vertices.shape[1])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _walk(
    vertices: np.ndarray,
    faces: np.ndarray,
    start: np.ndarray,
    ring: np.ndarray,
    points: np.ndarray,
    seeds: np.ndarray,
    corners: int,
    axes: tuple[int, ...],
) -> tuple[np.ndarray, np.ndarray]:
    squared_sides = np.empty(faces.shape)
    for f in range(len(faces)):
        for side, (tail, head) in enumerate(((0, 1), (0, 2), (1, 2))):
            squared_sides[f, side] = _squared_distance(
                vertices, faces[f, tail], vertices, faces[f, head], axes
            )
    found, barycentric = np.empty(len(points), np.int64), np.empty((len(points), 3))
    visited = np.full(len(vertices), -1, np.int32)
    for p in range(len(points)):
        least, best, s, t, centre = 1e300, ring[start[seeds[p]]], 0.0, 0.0, seeds[p]
        while centre >= 0:
            visited[centre] = p
            for slot in range(start[centre], start[centre + 1]):
                face = np.uint64(ring[slot])
                # Measuring a corner again costs less than the branch that would spare it.
                pp = _squared_distance(vertices, faces[face, 0], points, p, axes)
                qq = _squared_distance(vertices, faces[face, 1], points, p, axes)
                rr = _squared_distance(vertices, faces[face, 2], points, p, axes)
                uu, vv, ww = squared_sides[face, 0], squared_sides[face, 1], squared_sides[face, 2]
                gap, u, v = _on_triangle(uu, vv, ww, pp, qq, rr)
                if gap < least:
                    least, best, s, t = gap, ring[slot], u, v
            heaviest, centre = 0 if 1 - s - t >= max(s, t) else 1 if s >= t else 2, -1
            for turn in range(corners):
                if visited[faces[best, (heaviest + turn) % 3]] != p:
                    centre = faces[best, (heaviest + turn) % 3]
                    break
        found[p] = best
        barycentric[p, 0], barycentric[p, 1], barycentric[p, 2] = max(1 - s - t, 0.0), s, t
    return found, barycentric
