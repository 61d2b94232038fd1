"""Evenly spread samples of a surface, and quick distances from them."""

from itertools import cycle

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order

from meshcorr._support.kernel import kernel
from meshcorr._support.lanes import WIDTH, lesser, load, store, total
from meshcorr.mesh.topology import edge_table, lengths, sides, twin_sides

# Stands for infinity, which cannot be subtracted from itself.
_UNREACHED = np.float32(1e30)


def path_graph(vertices: np.ndarray, faces: np.ndarray) -> sp.csr_array:
    """Symmetric lengths (n, n) of the edges, and of the straight paths across pairs of faces.

    The added paths make shortest paths depend far less on the triangulation than edges alone do.
    """
    first, second = twin_sides(faces)
    apexes = np.stack([faces.ravel()[first], faces.ravel()[second]], axis=1)
    tail, head = sides(faces)[first].T
    origin = vertices.take(tail, axis=0)
    edge, offset = vertices.take(head, axis=0) - origin, vertices.take(apexes.T, axis=0) - origin
    length = lengths(edge) + 1e-30
    along = np.einsum("kex,ex->ke", offset, edge) / length
    height = np.sqrt(np.maximum(lengths(offset) ** 2 - along**2, 1e-30))
    crossing = (along * height[::-1]).sum(axis=0) / height.sum(axis=0)
    straight = (crossing > 0) & (crossing < length)

    edges = edge_table(faces)[0]
    tail, head = np.concatenate([edges, apexes[straight]]).T
    across = np.hypot(along[0] - along[1], height.sum(axis=0))[straight]
    spans = np.concatenate([lengths(np.subtract(*vertices.take(edges.T, axis=0))), across]) + 1e-12
    once = np.unique(np.minimum(tail, head) * len(vertices) + np.maximum(tail, head), return_index=True)[1]
    places = np.append(tail[once], head[once]), np.append(head[once], tail[once])
    return sp.csr_array((np.tile(spans[once], 2).astype(np.float32), places), (len(vertices),) * 2)


def farthest_points(graph: sp.csr_array, count: int, first: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` vertices (k,), each the farthest from those before, and their distances (k, n) to all."""
    samples = farthest_vertices(graph, count, first)
    return samples, _distances(graph, samples)


def farthest_vertices(graph: sp.csr_array, count: int, first: int = 0) -> np.ndarray:
    """The same without the distances."""
    size = graph.shape[0]
    samples, gaps = np.empty(min(count, size), np.int64), np.full(size, np.inf, np.float32)
    queue, queued = np.empty(size + 1, np.int32), np.zeros(size, bool)
    samples[0] = first
    _spread_samples(*_links(graph), samples, gaps, queue, queued)
    return samples


def bell(distances: np.ndarray, reach: float) -> np.ndarray:
    """Gaussian weights, from 1 at no distance to nearly 0 far past `reach`; never so small as to be slow."""
    weights = np.square(distances / reach)
    return np.exp(np.negative(weights, out=weights).clip(-30, 0, out=weights), out=weights)


def _links(graph: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return graph.indptr.astype(np.int32), graph.indices.astype(np.int32), graph.data


def _distances(graph: sp.csr_array, sources: np.ndarray) -> np.ndarray:
    """Shortest paths (k, n) from all the sources at once, by sweeps towards and away from a few of them."""
    size, links = graph.shape[0], _links(graph)
    graph = sp.csr_array(
        (np.ones(graph.nnz), links[1], links[0]), graph.shape
    )  # as the searches would copy it
    distances = np.full((size, len(sources) + -len(sources) % WIDTH), _UNREACHED, np.float32)
    distances[sources, np.arange(len(sources))] = 0
    changed, visited = np.zeros(size, np.int64), np.full(size, -1)
    orders = []
    for source in sources[:4]:
        reached = breadth_first_order(graph, source, return_predecessors=False)
        order = np.concatenate([reached, np.flatnonzero(np.bincount(reached, minlength=size) == 0)])
        orders += [order[::-1].copy(), order]
    for sweep, order in enumerate(cycle(orders)):
        if not _sweep(*links, order, sweep * size, changed, visited, distances):
            break
    distances = np.ascontiguousarray(distances.T[: len(sources)])
    distances[distances == _UNREACHED] = np.inf
    return distances


@kernel()
def _spread_samples(
    start: np.ndarray,
    neighbour: np.ndarray,
    length: np.ndarray,
    samples: np.ndarray,
    gaps: np.ndarray,
    queue: np.ndarray,
    queued: np.ndarray,
) -> None:
    """Fill in the samples after the first. Each visits only the vertices to which it is the nearest yet."""
    size = len(gaps)
    for k in range(len(samples) - 1):
        # On even meshes a plain queue revisits few vertices, and is quicker than Dijkstra's heap.
        gaps[samples[k]], queue[0], head, tail = 0, samples[k], 0, 1
        while head != tail:
            u = queue[head]
            head = 0 if head == size else head + 1
            queued[u] = False
            for slot in range(start[u], start[u + 1]):
                v, distance = neighbour[slot], gaps[u] + length[slot]
                if distance < gaps[v]:
                    gaps[v] = distance
                    if not queued[v]:
                        queued[v], queue[tail] = True, v
                        tail = 0 if tail == size else tail + 1
        widest = np.float32(-1)
        for v in range(size):
            if gaps[v] > widest:
                widest, samples[k + 1] = gaps[v], v


@kernel()
def _sweep(
    start: np.ndarray,
    neighbour: np.ndarray,
    length: np.ndarray,
    order: np.ndarray,
    time: int,
    changed: np.ndarray,
    visited: np.ndarray,
    distances: np.ndarray,
) -> bool:
    """Shorten each vertex's distances (n, k) through the neighbours that changed since its last visit."""
    width, is_shorter = distances.shape[1], False
    for v in order:
        time += 1
        gain = load(distances, 0) * 0
        for slot in range(start[v], start[v + 1]):
            u, step = neighbour[slot], length[slot]
            if changed[u] > visited[v]:
                for block in range(width // WIDTH):
                    old = load(distances, v * width + WIDTH * block)
                    new = lesser(load(distances, u * width + WIDTH * block) + step, old)
                    store(distances, v * width + WIDTH * block, new)
                    gain += old - new
        visited[v] = time
        if total(gain) > 0:
            changed[v], is_shorter = time, True
    return is_shorter
