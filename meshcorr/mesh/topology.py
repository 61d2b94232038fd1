"""Connectivity and elementary measures of triangle meshes, manifold or not."""

import numpy as np
import scipy.sparse as sp

from meshcorr._support.kernel import kernel

# What `side_partners` gives for a side that is alone on its edge, and for one of three or more.
ON_RIM, ON_JUNCTION = -1, -2


def sides(faces: np.ndarray) -> np.ndarray:
    """Directed sides (3m, 2). Row 3f + c is the side of face f opposite its corner c."""
    return faces.take([1, 2, 2, 0, 0, 1], axis=1).reshape(-1, 2)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """The Euclidean length of each vector along the last axis."""
    if vectors.shape[-1] != 3:
        return np.sqrt(np.einsum("...x,...x->...", vectors, vectors))
    x, y, z = vectors[..., 0], vectors[..., 1], vectors[..., 2]  # twice as fast along so short an axis
    with np.errstate(over="ignore"):
        return np.sqrt(x * x + y * y + z * z)


def side_lengths(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The length (m, 3) of the side opposite each corner."""
    found = np.empty(faces.shape)
    _measure_sides(_coordinates(vertices), _indices(faces), found)
    return found


def edge_table(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Undirected edges (e, 2), the edge of each side (m, 3), and the number of faces on each edge (e,)."""
    tail, head = sides(faces).T
    base = faces.max() + 1
    keys = np.minimum(tail, head) * base + np.maximum(tail, head)
    keys, edge_of_side, uses = np.unique(keys, return_inverse=True, return_counts=True)
    return np.stack(np.divmod(keys, base), axis=1), edge_of_side.reshape(-1, 3), uses


def side_partners(faces: np.ndarray) -> np.ndarray:
    """For each row of `sides`, the other side on its edge, or ON_RIM, or ON_JUNCTION."""
    tail, head = sides(_indices(faces)).T
    count, partner = faces.max(initial=0) + 1, np.full(faces.size, ON_RIM)
    _pair_sides(*_group(np.minimum(tail, head), count), np.maximum(tail, head), np.full(count, -1), partner)
    return partner


def twin_sides(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two sides, as rows of `sides`, of every edge that has exactly two faces."""
    partner = side_partners(faces)
    first = np.flatnonzero(partner > np.arange(len(partner)))
    return first, partner[first]


def vertex_rings(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(start, ring), such that ring[start[v]:start[v + 1]] are the faces around vertex v."""
    start, corners = _group(_indices(faces).ravel(), count)
    corners //= 3
    return start, corners


def components(cells: np.ndarray, count: int) -> np.ndarray:
    """The label of each of `count` nodes' connected component, given linked pairs (e, 2) or faces (m, 3).

    Components are numbered in order of their lowest nodes.
    """
    label = np.arange(count)
    _label_components(_indices(cells), label)
    return label


def area_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each face's normal (m, 3), as long as the face's area."""
    normals = np.empty((len(faces), 3))
    _cross_sides(_coordinates(vertices), _indices(faces), normals)
    return normals


def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return lengths(area_vectors(vertices, faces))


def sum_at_vertices(values: np.ndarray, faces: np.ndarray, count: int) -> np.ndarray:
    """For each vertex, the sum of the values (m, ...) on the faces around it."""
    offsets = np.arange(0, faces.size + 1, 3)
    return sp.csc_array((np.ones(faces.size), faces.ravel(), offsets), (count, len(faces))) @ values


def sum_by(label: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    """For each label, of at least `count`, the sum of the values (n, d) that have it."""
    return np.stack([np.bincount(label, column, count) for column in values.T], axis=1)


def vertex_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """A third of the area of the faces around each vertex."""
    return np.bincount(faces.ravel(), (face_areas(vertices, faces) / 3).repeat(3), len(vertices))


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors along the last axis at unit length; zero stays zero."""
    return vectors / np.maximum(lengths(vectors)[..., None], 1e-30)


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Area-weighted unit normals (n, 3)."""
    return unit(sum_at_vertices(area_vectors(vertices, faces), faces, len(vertices)))


def compact(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The used vertices, the faces renumbered to them, and each old vertex's new number or -1."""
    used = np.flatnonzero(np.bincount(faces.ravel(), minlength=count))
    renumber = np.full(count, -1)
    renumber[used] = np.arange(len(used))
    return used, renumber[faces], renumber


def distinct_rows(rows: np.ndarray, key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal rows (n, d), in order of `key` (n,), and the set of every row.

    The key is any function of a row. Sorting one column is several times faster than sorting them all,
    which is left for the different rows that share a key.
    """
    order = np.argsort(key)
    key, is_new = key[order], np.ones(len(rows), bool)
    is_new[1:] = key[1:] != key[:-1]
    tied = np.flatnonzero(~is_new)
    if len(clashes := tied[(rows[order[tied]] != rows[order[tied - 1]]).any(axis=1)]):
        run = np.cumsum(is_new)
        mixed = np.flatnonzero(np.isin(run, run[clashes]))
        order[mixed] = order[mixed[np.lexsort((*rows[order[mixed]].T, run[mixed]))]]
        is_new[tied] = (rows[order[tied]] != rows[order[tied - 1]]).any(axis=1)
    group = np.empty(len(rows), np.int64)
    group[order] = np.cumsum(is_new) - 1
    return (order if is_new.all() else np.minimum.reduceat(order, np.flatnonzero(is_new))), group


def proper_faces(faces: np.ndarray) -> np.ndarray:
    """Indices of the faces with three different corners, each once, ordered by their corners."""
    (a, b, c), count = _indices(faces).T, int(faces.max(initial=0)) + 1
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    middle, room = a + b + c - low - high, min(count, 2**62 // count**2)
    key = (low * count + middle) * room + high * room // count
    first = distinct_rows(np.stack([low, middle, high], axis=1), key)[0]
    return first[((low != middle) & (middle != high))[first]]


def _indices(array: np.ndarray) -> np.ndarray:
    """The one layout that the kernels are compiled for. They allocate nothing, which compiles faster."""
    return np.require(array, np.int64, ["C", "W"])


def _coordinates(vertices: np.ndarray) -> np.ndarray:
    return np.require(vertices, np.float64, ["C", "W"])


def _group(keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(start, members), such that members[start[k]:start[k + 1]] are the positions of key k, ascending."""
    start, members = np.zeros(count + 1, np.int64), np.empty(len(keys), np.int64)
    np.cumsum(np.bincount(keys, minlength=count), out=start[1:])
    _scatter(keys, start.copy(), members)
    return start, members


@kernel()
def _scatter(keys: np.ndarray, free: np.ndarray, members: np.ndarray) -> None:
    for position in range(len(keys)):
        members[free[keys[position]]] = position
        free[keys[position]] += 1


@kernel()
def _pair_sides(
    start: np.ndarray, members: np.ndarray, high: np.ndarray, latest: np.ndarray, partner: np.ndarray
) -> None:
    for low in range(len(start) - 1):
        for slot in range(start[low], start[low + 1]):
            side = members[slot]
            earlier, latest[high[side]] = latest[high[side]], slot
            if earlier < start[low]:
                continue
            other = members[earlier]
            if partner[other] == ON_RIM:
                partner[side], partner[other] = other, side
                continue
            if partner[other] >= 0:
                partner[partner[other]] = ON_JUNCTION
            partner[side] = partner[other] = ON_JUNCTION


@kernel()
def _label_components(cells: np.ndarray, parent: np.ndarray) -> None:
    """Union-find in which a node's parent is never above it, so one ascending pass labels them all."""
    for cell in range(len(cells)):
        root = -1
        for corner in range(cells.shape[1]):
            node = cells[cell, corner]
            while parent[node] != node:
                parent[node] = parent[parent[node]]
                node = parent[node]
            if root < 0:
                root = node
            elif node < root:
                parent[root], root = node, node
            else:
                parent[node] = root
    count = 0
    for node in range(len(parent)):
        if parent[node] == node:
            parent[node], count = count, count + 1
        else:
            parent[node] = parent[parent[node]]


@kernel()
def _cross_sides(vertices: np.ndarray, faces: np.ndarray, normals: np.ndarray) -> None:
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            normals[face, axis] = (
                (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
                - (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            ) / 2


@kernel()
def _measure_sides(vertices: np.ndarray, faces: np.ndarray, found: np.ndarray) -> None:
    for face in range(len(faces)):
        for corner in range(3):
            tail, head, square = faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3], 0.0
            for axis in range(3):
                step = vertices[tail, axis] - vertices[head, axis]
                square += step * step
            found[face, corner] = np.sqrt(square)
