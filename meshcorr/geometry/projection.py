"""Closest points on a surface, found by walking along it so that they never jump to another limb."""

import numpy as np
from numba import njit


def interpolate(values: np.ndarray, corners: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """Vertex values (n, ...) at points given by their triangles' corners (p, 3) and weights (p, 3)."""
    return np.einsum("pc,pc...->p...", barycentric, values[corners])


def heaviest_corner(corners: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """The vertex (p,) with the largest weight in each point."""
    return corners[np.arange(len(corners)), barycentric.argmax(axis=1)]


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _squared_distance(x: np.ndarray, i: int | np.uint64, y: np.ndarray, j: int) -> float:
    total = 0.0
    for axis in range(x.shape[1]):
        total += (x[np.uint64(i), axis] - y[np.uint64(j), axis]) ** 2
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


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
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
    start, ring = rings
    squared_sides = np.empty(faces.shape)
    for f in range(len(faces)):
        for side, (tail, head) in enumerate(((0, 1), (0, 2), (1, 2))):
            squared_sides[f, side] = _squared_distance(vertices, faces[f, tail], vertices, faces[f, head])
    found, barycentric = np.empty(len(points), np.int64), np.empty((len(points), 3))
    gaps, measured = np.empty(len(vertices)), np.full(len(vertices), -1, np.int32)
    visited, tried = np.full(len(vertices), -1, np.int32), np.full(len(faces), -1, np.int32)
    for p in range(len(points)):
        least, best, s, t, centre = 1e300, ring[start[seeds[p]]], 0.0, 0.0, seeds[p]
        while centre >= 0:
            visited[centre] = p
            for slot in range(start[centre], start[centre + 1]):
                face = np.uint64(ring[slot])
                if tried[face] == p:
                    continue
                tried[face] = p
                i, j, k = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
                for vertex in (i, j, k):
                    if measured[vertex] != p:
                        measured[vertex], gaps[vertex] = p, _squared_distance(vertices, vertex, points, p)
                uu, vv, ww = squared_sides[face, 0], squared_sides[face, 1], squared_sides[face, 2]
                gap, u, v = _on_triangle(uu, vv, ww, gaps[i], gaps[j], gaps[k])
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
