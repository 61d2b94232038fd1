"""Smooth patches over the holes of a surface."""

import numpy as np
from numba import njit
from scipy.sparse.linalg import spsolve

from meshcorr.geometry.laplacian import edge_laplacian
from meshcorr.mesh.reduce import split_long_edges
from meshcorr.mesh.topology import edge_table, sides

# Spanning a loop takes cubic time, so a longer one first loses every other vertex.
LONGEST_LOOP = 400
# Of a patch's resistance to stretching, against its resistance to bending.
TENSION = 0.05


def boundary_loops(faces: np.ndarray) -> list[np.ndarray]:
    """The vertices around each hole, in the order that a patch's faces take. No loop meets itself."""
    _, edge_of_side, uses = edge_table(faces)
    following: dict[int, list[int]] = {}
    for tail, head in sides(faces)[uses[edge_of_side.ravel()] == 1].tolist():
        following.setdefault(head, []).append(tail)
    loops = []
    for start in following:
        path = [start]
        while following.get(path[-1]):
            if (vertex := following[path[-1]].pop()) in path:
                loops.append(np.array(path[path.index(vertex) :]))
                del path[path.index(vertex) :]
            path.append(vertex)
    return loops


def span_holes(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Faces (p, 3) of least area on the vertices around each hole.

    They may reuse an edge of the surface, so the closed surface need not be manifold.
    """
    return np.vstack([faces[:0], *(loop[_span(vertices[loop])] for loop in boundary_loops(faces))])


def faired(
    vertices: np.ndarray, faces: np.ndarray, patches: np.ndarray, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """The closed surface, subdivided to about `spacing`, with its patches smoothed (Liepa 2003).

    The given vertices come first, unmoved.
    """
    points, closed, parent = split_long_edges(vertices, np.vstack([faces, patches]), spacing)
    free = np.ones(len(points), bool)
    free[closed[parent < len(faces)]] = False
    edges = edge_table(closed)[0]
    laplacian = edge_laplacian(edges, np.ones(len(edges)), len(points))
    energy = (laplacian @ laplacian + TENSION * laplacian).tocsr()[free]
    points = points.copy()
    if free.any():
        points[free] = spsolve(energy[:, free].tocsc(), -energy[:, ~free] @ points[~free])
    return points, closed


def _span(loop: np.ndarray) -> np.ndarray:
    """Triangles (l - 2, 3) on the points (l, 3) of a loop."""
    kept, triangles = np.arange(len(loop)), []
    while len(kept) > LONGEST_LOOP:
        triangles += list(zip(kept[:-2:2], kept[1:-1:2], kept[2::2], strict=True))
        kept = np.union1d(kept[::2], kept[-1])
    apex, chords = _best_apexes(loop[kept]), [(0, len(kept) - 1)]
    for i, j in chords:
        if j - i > 1:
            triangles.append((kept[i], kept[apex[i, j]], kept[j]))
            chords += [(i, apex[i, j]), (apex[i, j], j)]
    return np.array(triangles, np.int64).reshape(-1, 3)


@njit(cache=True, nogil=True, fastmath=True)
def _best_apexes(loop: np.ndarray) -> np.ndarray:
    """For each chord i < j, the third corner of its triangle in the least surface on the points between."""
    count = len(loop)
    cost, apex = np.zeros((count, count)), np.zeros((count, count), np.int64)
    for gap in range(2, count):
        for i in range(count - gap):
            j, least = i + gap, 1e30
            u, v, w = loop[j, 0] - loop[i, 0], loop[j, 1] - loop[i, 1], loop[j, 2] - loop[i, 2]
            for k in range(i + 1, j):
                x, y, z = loop[k, 0] - loop[i, 0], loop[k, 1] - loop[i, 1], loop[k, 2] - loop[i, 2]
                twice_area = np.sqrt((y * w - z * v) ** 2 + (z * u - x * w) ** 2 + (x * v - y * u) ** 2)
                if cost[i, k] + cost[k, j] + twice_area < least:
                    least, apex[i, j] = cost[i, k] + cost[k, j] + twice_area, k
            # All triangulations of a flat hole have one area; short chords break the tie.
            cost[i, j] = least + 0.1 * (u * u + v * v + w * w)
    return apex
