"""Connectivity and elementary measures of triangle meshes, manifold or not."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components


def sides(faces: np.ndarray) -> np.ndarray:
    """Directed sides (3m, 2). Row 3f + c is the side of face f opposite its corner c."""
    return faces[:, [1, 2, 2, 0, 0, 1]].reshape(-1, 2)


def edge_table(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Undirected edges (e, 2), the edge of each side (m, 3), and the number of faces on each edge (e,)."""
    tail, head = sides(faces).T
    base = faces.max() + 1
    keys = np.minimum(tail, head) * base + np.maximum(tail, head)
    keys, edge_of_side, uses = np.unique(keys, return_inverse=True, return_counts=True)
    return np.stack(np.divmod(keys, base), axis=1), edge_of_side.reshape(-1, 3), uses


def twin_sides(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two sides, as rows of `sides`, of every edge that has exactly two faces."""
    _, edge_of_side, uses = edge_table(faces)
    paired = np.flatnonzero(uses[edge_of_side.ravel()] == 2)
    paired = paired[np.argsort(edge_of_side.ravel()[paired], kind="stable")]
    return paired[::2], paired[1::2]


def vertex_rings(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(start, ring), such that ring[start[v]:start[v + 1]] are the faces around vertex v."""
    offsets = np.arange(0, faces.size + 1, 3)
    incidence = sp.csr_array((np.ones(faces.size, bool), faces.ravel(), offsets), (len(faces), count)).tocsc()
    return incidence.indptr.astype(np.int64), incidence.indices.astype(np.int64)


def components(pairs: np.ndarray, count: int) -> np.ndarray:
    """The label of each of `count` nodes' connected component, given the linked pairs (e, 2)."""
    graph = sp.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return connected_components(graph, directed=False)[1]


def area_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each face's normal (m, 3), as long as the face's area."""
    origin = vertices[faces[:, 0]]
    return np.cross(vertices[faces[:, 1]] - origin, vertices[faces[:, 2]] - origin) / 2


def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return np.linalg.norm(area_vectors(vertices, faces), axis=1)


def sum_at_vertices(values: np.ndarray, faces: np.ndarray, count: int) -> np.ndarray:
    """For each vertex, the sum of the values (m, ...) on the faces around it."""
    offsets = np.arange(0, faces.size + 1, 3)
    return sp.csc_array((np.ones(faces.size), faces.ravel(), offsets), (count, len(faces))) @ values


def vertex_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """A third of the area of the faces around each vertex."""
    return sum_at_vertices(face_areas(vertices, faces) / 3, faces, len(vertices))


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors along the last axis at unit length; zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Area-weighted unit normals (n, 3)."""
    return unit(sum_at_vertices(area_vectors(vertices, faces), faces, len(vertices)))


def compact(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The used vertices, the faces renumbered to them, and each old vertex's new number or -1."""
    used = np.flatnonzero(np.bincount(faces.ravel(), minlength=count))
    renumber = np.full(count, -1)
    renumber[used] = np.arange(len(used))
    return used, renumber[faces], renumber


def proper_faces(faces: np.ndarray) -> np.ndarray:
    """Indices of the faces with three different corners, each once, ordered by their corners."""
    low, middle, high = np.sort(faces, axis=1).T
    first_edge = low * (faces.max(initial=0) + 1) + middle
    order = np.lexsort((high, first_edge))
    repeated = np.zeros(len(faces), bool)
    repeated[1:] = (np.diff(first_edge[order]) == 0) & (np.diff(high[order]) == 0)
    return order[~repeated & ((low != middle) & (middle != high))[order]]
