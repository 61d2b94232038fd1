"""Polygons to triangles, without new vertices."""

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh.mesh import check_size

_LARGEST_CLIPPED = 500  # corners; ear clipping is at least quadratic


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges start..start + count, end to end."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def triangulate(
    vertices: np.ndarray, indices: np.ndarray, sizes: np.ndarray, base: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Split polygons, given as their 0-based vertex `indices` end to end and their `sizes`.

    Returns the (m, 3) positions in `indices` of the triangles' corners and the (m,) polygon that each
    came from. A polygon is a fan about its first corner, as in other tools, unless that would fold it.
    Messages count from `base`, as the file does.
    """
    pieces = np.maximum(sizes - 2, 0)
    check_size(len(vertices), int(pieces.sum()))
    starts = np.cumsum(sizes) - sizes
    outside = np.flatnonzero((indices < 0) | (indices >= len(vertices)))
    if len(outside):
        face = np.searchsorted(starts, outside[0], side="right") - 1
        raise InputError(
            f"face {face + base} uses vertex {indices[outside[0]] + base}, "
            f"outside {base}..{len(vertices) - 1 + base}"
        )
    polygon = np.repeat(np.arange(len(sizes)), pieces)
    second = ranges(starts + 1, pieces)
    corners = np.column_stack([starts[polygon], second, second + 1])

    split = np.flatnonzero(sizes[polygon] > 3)
    if len(split):
        a, b, c = vertices[indices[corners[split].T]]
        normals = np.cross(b - a, c - a)
        total = np.column_stack([np.bincount(polygon[split], part) for part in normals.T])
        folded = np.unique(polygon[split[np.einsum("ij,ij->i", normals, total[polygon[split]]) < 0]])
        for index in folded[sizes[folded] <= _LARGEST_CLIPPED]:
            ring = vertices[indices[starts[index] : starts[index] + sizes[index]]]
            first = np.searchsorted(polygon, index)
            corners[first : first + pieces[index]] = starts[index] + _clip_ears(ring, total[index])
    return corners, polygon


def _clip_ears(ring: np.ndarray, normal: np.ndarray) -> np.ndarray:
    axis = np.abs(normal).argmax()
    points = (ring[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * ring[:, (axis + 2) % 3]).tolist()

    def turn(a: int, b: int, c: int) -> float:
        return ((points[b] - points[a]).conjugate() * (points[c] - points[a])).imag

    left, triangles, tries = list(range(len(ring))), [], 0
    while len(left) > 3 and tries < len(left):  # a polygon that crosses itself may have no ear
        a, b, c, *others = left
        if turn(a, b, c) > 0 and all(min(turn(a, b, p), turn(b, c, p), turn(c, a, p)) < 0 for p in others):
            triangles.append((a, b, c))
            left, tries = [c, *others, a], 0
        else:
            left, tries = [b, c, *others, a], tries + 1
    return np.array(triangles + [(left[0], left[k], left[k + 1]) for k in range(1, len(left) - 1)])
