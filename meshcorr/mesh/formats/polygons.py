"""Polygons to triangles, without new vertices."""

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh.mesh import Mesh, Polygons, check_size

_LARGEST_CLIPPED = 500  # corners; ear clipping is at least quadratic
_SAME_UV = 1e-5  # a tenth of a texel of the largest images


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


def own_polygons(indices: np.ndarray, sizes: np.ndarray, corners: np.ndarray) -> Polygons | None:
    """What `triangulate` split, without its points and lines; None if there were only triangles."""
    if not (sizes > 3).any():
        return None
    if sizes.min() < 3:
        kept = np.repeat(sizes >= 3, sizes)
        indices, sizes, corners = indices[kept], sizes[sizes >= 3], (np.cumsum(kept) - 1)[corners]
    return Polygons(indices, sizes.astype(np.int64), corners)


def faces_to_write(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The vertex indices of the mesh's polygons end to end, their sizes, and a UV for each corner.

    A polygon with a UV seam inside it cannot be written whole, and is given as its triangles.
    """
    indices, uv, polygons = mesh.faces.ravel(), mesh.uv, mesh.polygons
    if polygons is None or not polygons.fit(mesh.faces):
        return indices, np.full(len(mesh.faces), 3), None if uv is None else uv.reshape(-1, 2)
    if uv is None:
        return polygons.indices, polygons.sizes, None
    place = np.empty(len(polygons.indices), dtype=np.int64)  # a triangle's corner at each polygon's corner
    place[polygons.corners.ravel()] = np.arange(len(indices))
    uv, polygon = uv.reshape(-1, 2), polygons.of_face
    torn = np.zeros(len(polygons), dtype=bool)
    torn[polygon[(np.abs(uv[place[polygons.corners]] - mesh.uv) > _SAME_UV).any(axis=(1, 2))]] = True
    sizes = np.repeat(np.where(torn, 3, polygons.sizes), np.where(torn, polygons.sizes - 2, 1))
    in_torn = np.repeat(torn, np.where(torn, 3 * (polygons.sizes - 2), polygons.sizes))
    written = np.empty(len(in_torn), dtype=np.int64)
    written[in_torn] = np.flatnonzero(np.repeat(torn[polygon], 3))
    written[~in_torn] = place[np.repeat(~torn, polygons.sizes)]
    return indices[written], sizes, uv[written]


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
