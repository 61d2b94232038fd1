"""Well-shaped, seeded triangulations of an implicit body: marching cubes, edge collapses, relaxation."""

from typing import Protocol

import igl
import numba
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Triangulation = tuple[np.ndarray, np.ndarray]


class Skin(Protocol):
    """A surface that points can be put back on, and that says how thick the shape is under them."""

    def project(self, points: np.ndarray) -> np.ndarray: ...

    def thickness(self, points: np.ndarray) -> np.ndarray: ...


class Solid(Protocol):
    """A shape given by a signed distance, and the two corners of a box that holds it."""

    bounds: tuple[np.ndarray, np.ndarray]

    def distance(self, points: np.ndarray) -> np.ndarray: ...


def contour(body: Solid, step: float) -> Triangulation:
    """The outer skin by marching cubes on a grid of this spacing, wound outwards."""
    low, high = body.bounds[0] - 4 * step, body.bounds[1] + 4 * step
    axes = [
        np.arange(3 * np.ceil(size / step / 3)) * step + start
        for start, size in zip(low, high - low, strict=True)
    ]
    grid = np.stack(np.meshgrid(*axes[::-1], indexing="ij", copy=False)[::-1], axis=-1)
    # Far from the skin only the sign matters, and one sample serves a block of 27.
    blocks = grid[1::3, 1::3, 1::3]
    values = (
        body.distance(blocks.reshape(-1, 3)).reshape(blocks.shape[:3]).repeat(3, 0).repeat(3, 1).repeat(3, 2)
    )
    near = np.abs(values) < 7 * step
    values[near] = body.distance(grid[near])
    vertices, faces = igl.marching_cubes(values.ravel(), grid.reshape(-1, 3), *map(len, axes), 0.0)[:2]
    vertices, faces = largest_piece(vertices, faces)
    return vertices, faces if np.linalg.det(vertices[faces]).sum() > 0 else faces[:, ::-1].copy()


def largest_piece(vertices: np.ndarray, faces: np.ndarray) -> Triangulation:
    """The connected part with the most vertices; `vertices` may have any columns."""
    _, labels = connected_components(_adjacency(faces, len(vertices)), directed=False)
    keep = labels == np.bincount(labels).argmax()
    return vertices[keep], (np.cumsum(keep) - 1)[faces[keep[faces[:, 0]]]]


def remesh(
    body: Skin, vertices: np.ndarray, faces: np.ndarray, count: int, pinned: int, seed: int
) -> Triangulation:
    """A closed mesh of `body`, thinned to `count` vertices. The first `pinned` keep their place and index."""
    random = np.random.default_rng(seed)
    waves, phases = random.normal(0, 4, (3, 4)), random.uniform(0, 2 * np.pi, 4)

    def spacing(points: np.ndarray) -> np.ndarray:
        # Thin parts need short edges; the waves make each seed dense in other places.
        return body.thickness(points) ** 0.4 * np.exp(0.07 * np.sin(points @ waves + phases).sum(1))

    while len(vertices) > count:
        goal = max(count, int(0.6 * len(vertices)))
        sizes = spacing(vertices)
        while len(vertices) > goal:
            vertices, faces, sizes = _collapse(vertices, faces, sizes, len(vertices) - goal, pinned, random)
        for _ in range(8 if goal == count else 1):
            faces = _flip(vertices, _flip(vertices, faces))
            vertices[pinned:] = body.project(_relax(vertices, faces, sizes)[pinned:])
    vertices[pinned:] = body.project(vertices[pinned:])
    return vertices, _flip(vertices, faces)


def subdivide(values: np.ndarray, faces: np.ndarray, count: int, seed: int) -> Triangulation:
    """Loop subdivision of per-vertex `values` to exactly `count` vertices; old ones keep their index."""
    while len(values) + faces.size // 2 <= count:
        weights, faces = igl.loop_matrix(faces, len(values))
        values = weights @ values
    split = np.random.default_rng(seed).choice(len(faces), count - len(values), replace=False)
    centres = len(values) + np.arange(len(split))
    fans = [np.c_[faces[split, i], faces[split, (i + 1) % 3], centres] for i in range(3)]
    return np.r_[values, values[faces[split]].mean(1)], np.concatenate([np.delete(faces, split, 0), *fans])


def _adjacency(faces: np.ndarray, count: int) -> sparse.csr_array:
    """At (a, b), one more than the place in `faces.ravel()` where the edge from a to b starts."""
    edges = faces.ravel(), np.roll(faces, -1, 1).ravel()
    return sparse.csr_array((np.arange(faces.size) + 1, edges), shape=(count, count))


def _collapse(
    vertices: np.ndarray,
    faces: np.ndarray,
    sizes: np.ndarray,
    limit: int,
    pinned: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One round of collapses of short edges, no two of them adjacent."""
    a, b = faces.ravel(), np.roll(faces, -1, 1).ravel()
    a, b = a[(a < b) & (b >= pinned)], b[(a < b) & (b >= pinned)]
    lengths = np.linalg.norm(vertices[a] - vertices[b], axis=1) / (sizes[a] + sizes[b])
    order = np.argsort(lengths * random.uniform(1, 1.3, len(a)))[: len(a) // 4]
    adjacency = _adjacency(faces, len(vertices))
    chosen = order[_collapsible(a[order], b[order], adjacency.indptr, adjacency.indices)][:limit]
    if not len(chosen):
        raise ValueError(f"this creature needs at least {len(vertices)} vertices")
    a, b = a[chosen], b[chosen]
    vertices = vertices.copy()
    vertices[a] = np.where(a[:, None] < pinned, vertices[a], (vertices[a] + vertices[b]) / 2)
    keep = np.ones(len(vertices), dtype=bool)
    keep[b] = False
    renumber = np.cumsum(keep) - 1
    renumber[b] = renumber[a]
    faces = renumber[faces]
    return vertices[keep], faces[(faces != np.roll(faces, 1, 1)).all(1)], sizes[keep]


@numba.njit(cache=True)
def _collapsible(a: np.ndarray, b: np.ndarray, starts: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Greedily, the edges whose ends share just two neighbours: collapsing those keeps the topology."""
    chosen, locked = np.zeros(len(a), np.bool_), np.zeros(len(starts), np.bool_)
    for edge in range(len(a)):
        if locked[a[edge]] or locked[b[edge]]:
            continue
        shared = 0
        for i in range(starts[a[edge]], starts[a[edge] + 1]):
            for j in range(starts[b[edge]], starts[b[edge] + 1]):
                shared += neighbours[i] == neighbours[j]
        if shared == 2:
            chosen[edge] = True
            for end in (a[edge], b[edge]):
                for i in range(starts[end], starts[end + 1]):
                    locked[neighbours[i]] = True
    return chosen


def _flip(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """One round of Delaunay flips, no two of them at one vertex."""
    corners = _adjacency(faces, len(vertices))
    first = np.flatnonzero(faces < np.roll(faces, -1, 1))
    a, b, c = (np.roll(faces, -shift, 1).ravel()[first] for shift in range(3))
    second = corners[b, a] - 1
    d = np.roll(faces, -2, 1).ravel()[second]
    angles = igl.internal_angles(vertices, faces)[:, [2, 0, 1]].ravel()
    excess = angles[first] + angles[second] - np.pi
    wanted = np.flatnonzero((excess > 1e-3) & (corners[c, d] == 0))
    quads, worst = np.c_[a, b, c, d][wanted], np.zeros(len(vertices))
    rank = excess[wanted].argsort().argsort()[:, None] + 1
    np.maximum.at(worst, quads.ravel(), rank.repeat(4))
    chosen = wanted[(worst[quads] == rank).all(1)]
    faces = faces.copy()
    faces[first[chosen] // 3], faces[second[chosen] // 3] = np.c_[c, a, d][chosen], np.c_[d, b, c][chosen]
    return faces


def _relax(vertices: np.ndarray, faces: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each vertex slid in its tangent plane to the weighted centre of the triangles around it."""
    weights = igl.doublearea(vertices, faces) / sizes[faces].mean(1) ** 2
    incidence = sparse.csc_array((weights.repeat(3), faces.ravel(), np.arange(0, faces.size + 1, 3)))
    move = incidence @ igl.barycenter(vertices, faces) / incidence.sum(1)[:, None] - vertices
    normals = igl.per_vertex_normals(vertices, faces)
    return vertices + move - normals * (move * normals).sum(1, keepdims=True)
