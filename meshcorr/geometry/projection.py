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
def _on_triangle(
    vertices: np.ndarray, i: int, j: int, k: int, point: np.ndarray
) -> tuple[float, float, float]:
    """Squared distance to triangle (i, j, k), and the weights of j and k at the closest point."""
    uu = uv = vv = up = vp = pp = 0.0
    for axis in range(vertices.shape[1]):
        origin = vertices[i, axis]
        u, v, p = vertices[j, axis] - origin, vertices[k, axis] - origin, point[axis] - origin
        uu, uv, vv, up, vp, pp = uu + u * u, uv + u * v, vv + v * v, up + u * p, vp + v * p, pp + p * p
    det = uu * vv - uv * uv
    s, t = vv * up - uv * vp, uu * vp - uv * up
    if s >= 0 and t >= 0 and s + t <= det and det > 1e-12 * uu * vv:
        return pp - (s * up + t * vp) / det, s / det, t / det
    s, t = min(max(up / (uu + 1e-30), 0.0), 1.0), min(max(vp / (vv + 1e-30), 0.0), 1.0)
    ww, wp = uu - 2 * uv + vv, vp - up - uv + uu
    r = min(max(wp / (abs(ww) + 1e-30), 0.0), 1.0)
    on_u, on_v = pp - s * (2 * up - s * uu), pp - t * (2 * vp - t * vv)
    on_w = pp - 2 * up + uu - r * (2 * wp - r * ww)
    if on_u <= on_v and on_u <= on_w:
        return on_u, s, 0.0
    return (on_v, 0.0, t) if on_v <= on_w else (on_w, 1 - r, r)


@njit(cache=True, nogil=True, fastmath=True)
def walk_to_closest(
    vertices: np.ndarray,
    faces: np.ndarray,
    rings: tuple[np.ndarray, np.ndarray],
    points: np.ndarray,
    seeds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The face (p,) and barycentric weights (p, 3) locally closest to each of the points (p, d).

    Each walk starts at its seed vertex and moves for as long as a face that touches the present one is
    closer. The vertices (n, d) may lie in any dimension; `rings` comes from `vertex_rings`.
    """
    start, ring = rings
    found, barycentric = np.empty(len(points), np.int64), np.empty((len(points), 3))
    tried = np.full(len(faces), -1, np.int32)
    for p in range(len(points)):
        point, around = points[p], (seeds[p], seeds[p], seeds[p])
        least, best, s, t = 1e300, -1, 0.0, 0.0
        while True:
            before = best
            for vertex in around:
                for slot in range(start[vertex], start[vertex + 1]):
                    face = ring[slot]
                    if tried[face] != p:
                        tried[face] = p
                        gap, u, v = _on_triangle(
                            vertices, faces[face, 0], faces[face, 1], faces[face, 2], point
                        )
                        if gap < least:
                            least, best, s, t = gap, face, u, v
            if best == before:
                break
            around = (faces[best, 0], faces[best, 1], faces[best, 2])
        found[p] = best
        barycentric[p, 0], barycentric[p, 1], barycentric[p, 2] = max(1 - s - t, 0.0), s, t
    return found, barycentric
