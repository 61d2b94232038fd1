"""Polygons and strips to triangles, without new vertices, and back for writing."""

import numpy as np

from meshcorr.errors import InputError
from meshcorr.io.formats.compiled import for_steps
from meshcorr.mesh.mesh import Mesh, Polygons, check_size

_LARGEST_CLIPPED = 500  # corners; ear clipping is at least quadratic
_BLOCK = 2**13  # polygons at a time, whose corners then stay in the cache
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
    if len(indices) and (indices.min() < 0 or indices.max() >= len(vertices)):
        outside = np.flatnonzero((indices < 0) | (indices >= len(vertices)))
        face = np.searchsorted(starts, outside[0], side="right") - 1
        raise InputError(
            f"face {face + base} uses vertex {indices[outside[0]] + base}, "
            f"outside {base}..{len(vertices) - 1 + base}"
        )
    if (sizes == 3).all():
        return np.arange(len(indices)).reshape(-1, 3), np.arange(len(sizes))
    polygon = np.repeat(np.arange(len(sizes)), pieces)
    second = ranges(starts + 1, pieces)
    corners = np.column_stack([starts[polygon], second, second + 1])

    points = np.ascontiguousarray(vertices, dtype=np.float64)
    folded, normals = _folded(points, indices[corners], pieces)
    folded = folded[sizes[folded] <= _LARGEST_CLIPPED]
    if len(folded):
        # Each ring is seen along the axis that its normal is nearest to, from the side that it points to.
        counts, normals = sizes[folded].astype(np.int64), normals[:, folded]
        axis = np.repeat(np.abs(normals).argmax(axis=0), counts)
        side = np.sign(normals[axis, np.repeat(np.arange(len(folded)), counts)])
        rings = indices[ranges(starts[folded], counts)]
        x, y = points[rings, (axis + 1) % 3], side * points[rings, (axis + 2) % 3]
        clipped = for_steps(_clip_ears, 2 * (counts**3).sum())(x, y, counts)
        rows = ranges((np.cumsum(pieces) - pieces)[folded], pieces[folded])
        corners[rows] = starts[polygon[rows], None] + clipped
    return corners, polygon


def unstrip(indices: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The (m, 3) triangles, all wound alike, of strips that are given end to end."""
    pieces = np.maximum(sizes - 2, 0)
    check_size(face_count=int(pieces.sum()))
    first, odd = ranges(np.cumsum(sizes) - sizes, pieces), ranges(np.zeros_like(sizes), pieces) % 2
    return indices[np.column_stack([first, first + 1 + odd, first + 2 - odd])]


def with_strips(
    indices: np.ndarray, sizes: np.ndarray, strips: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Polygons (indices, sizes) followed by the triangles of strips, less those that only turn a strip."""
    triangles = unstrip(strips, lengths)
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    return np.append(indices, triangles), np.append(sizes, np.full(len(triangles), 3))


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


def split_seams(indices: np.ndarray, uv: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each of `count` vertices one UV, by appending copies of those whose corners differ.

    Returns the corners' new indices, the vertex that each new vertex copies, and the new vertices' UVs.
    """
    points = np.ascontiguousarray(uv, dtype=np.float64).view(np.complex128)[:, 0]
    own = np.zeros(count, dtype=np.complex128)
    own[indices[::-1]] = points[::-1]
    seam = np.flatnonzero(own[indices] != points)
    seam = seam[np.lexsort([points.imag[seam], points.real[seam], indices[seam]])]
    fresh = np.ones(len(seam), dtype=bool)
    fresh[1:] = (np.diff(indices[seam]) != 0) | (np.diff(points[seam]) != 0)
    split = indices.copy()
    split[seam] = count + np.cumsum(fresh) - 1
    table = np.append(own, points[seam[fresh]]).view(np.float64).reshape(-1, 2)
    return split, np.append(np.arange(count), indices[seam[fresh]]), table


def _folded(vertices: np.ndarray, fans: np.ndarray, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which polygons have a triangle in their fan that faces against their normal, and all normals (3, p)."""
    normals, folded, ends = np.empty((3, len(pieces))), np.zeros(len(pieces), dtype=bool), np.cumsum(pieces)
    for first in range(0, len(pieces), _BLOCK):
        block = pieces[first : first + _BLOCK]
        owner = np.repeat(np.arange(len(block)), block)
        a, b, c = vertices.take(fans[ends[first] - block[0] :][: len(owner)].T, axis=0)
        own = np.cross(b - a, c - a).T
        total = np.array([np.bincount(owner, part, len(block)) for part in own])
        normals[:, first : first + _BLOCK] = total
        folded[first + owner[(own * total.take(owner, axis=1)).sum(axis=0) < 0]] = True
    return np.flatnonzero(folded), normals


def _clip_ears(x: np.ndarray, y: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Triangles (m, 3) for anticlockwise rings that are given end to end, each counted from its own start."""

    def turn(a: int, b: int, c: int) -> float:
        return (x[b] - x[a]) * (y[c] - y[a]) - (y[b] - y[a]) * (x[c] - x[a])

    triangles, start, row = np.empty((len(x) - 2 * len(sizes), 3), dtype=np.int64), 0, 0
    for size in sizes:
        left, tries = list(range(start, start + size)), 0
        while len(left) > 3 and tries < len(left):  # a polygon that crosses itself may have no ear
            a, b, c, k = left[0], left[1], left[2], 3
            ear = turn(a, b, c) > 0
            while ear and k < len(left):
                ear, k = min(turn(a, b, left[k]), turn(b, c, left[k]), turn(c, a, left[k])) < 0, k + 1
            left.append(left.pop(0))
            tries += 1
            if ear:
                triangles[row] = a - start, left.pop(0) - start, c - start
                row, tries = row + 1, 0
        for k in range(1, len(left) - 1):
            triangles[row] = left[0] - start, left[k] - start, left[k + 1] - start
            row += 1
        start += size
    return triangles
