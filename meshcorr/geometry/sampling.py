"""Evenly spread samples of a surface, and quick distances from them."""

import numpy as np
import scipy.sparse as sp
from numba import njit

from meshcorr.mesh.topology import edge_table, sides, twin_sides


def path_graph(vertices: np.ndarray, faces: np.ndarray) -> sp.csr_array:
    """Symmetric lengths (n, n) of the edges, and of the straight paths across pairs of faces.

    The added paths make shortest paths depend far less on the triangulation than edges alone do.
    """
    first, second = twin_sides(faces)
    apexes = np.stack([faces.ravel()[first], faces.ravel()[second]], axis=1)
    tail, head = sides(faces)[first].T
    edge = vertices[head] - vertices[tail]
    length = np.linalg.norm(edge, axis=1) + 1e-30
    offset = vertices[apexes.T] - vertices[tail]
    along = (offset * edge).sum(axis=2) / length
    height = np.sqrt(np.maximum(np.square(offset).sum(axis=2) - along**2, 1e-30))
    crossing = (along * height[::-1]).sum(axis=0) / height.sum(axis=0)
    straight = (crossing > 0) & (crossing < length)

    edges = edge_table(faces)[0]
    pairs = np.concatenate([edges, np.sort(apexes[straight], axis=1)])
    lengths = np.concatenate(
        [
            np.linalg.norm(vertices[edges[:, 0]] - vertices[edges[:, 1]], axis=1),
            np.hypot(along[0] - along[1], height.sum(axis=0))[straight],
        ]
    )
    once = np.unique(pairs @ [len(vertices), 1], return_index=True)[1]
    graph = sp.csr_array((lengths[once] + 1e-12, tuple(pairs[once].T)), (len(vertices),) * 2)
    return sp.csr_array(graph + graph.T, dtype=np.float32)


def farthest_points(graph: sp.csr_array, count: int, first: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` vertices (k,), each the farthest from those before, and their distances (k, n) to all."""
    count = min(count, graph.shape[0])
    return _farthest_points(
        graph.indptr.astype(np.int32), graph.indices.astype(np.int32), graph.data, count, first
    )


@njit(cache=True, nogil=True)
def _farthest_points(
    start: np.ndarray, neighbour: np.ndarray, length: np.ndarray, count: int, first: int
) -> tuple[np.ndarray, np.ndarray]:
    size = len(start) - 1
    samples, distances = np.empty(count, np.int64), np.full((count, size), np.inf, np.float32)
    gap = np.full(size, np.inf, np.float32)
    queue, queued = np.empty(size + 1, np.int32), np.zeros(size, np.bool_)
    for sample in range(count):
        samples[sample] = first if sample == 0 else gap.argmax()
        row = distances[sample]
        # On even meshes a plain queue revisits few vertices, and is quicker than Dijkstra's heap.
        row[samples[sample]], queue[0], head, tail = 0, samples[sample], 0, 1
        while head != tail:
            u = queue[head]
            head = 0 if head == size else head + 1
            queued[u] = False
            for slot in range(start[u], start[u + 1]):
                v, distance = neighbour[slot], row[u] + length[slot]
                if distance < row[v]:
                    row[v] = distance
                    if not queued[v]:
                        queued[v], queue[tail] = True, v
                        tail = 0 if tail == size else tail + 1
        for v in range(size):
            gap[v] = min(gap[v], row[v])
    return samples, distances
