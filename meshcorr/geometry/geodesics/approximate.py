"""The two usual approximations of geodesic distance. Each prepares a function from sources to rows."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from meshcorr.geometry.geodesics.unfolding import APEX_X, APEX_Y, LENGTH, halfedge_frames
from meshcorr.geometry.spectrum import factorise
from meshcorr.mesh.topology import components, edge_table, sides

# (sources, goals, stop) -> distances, as `exact_rows` describes.
Rows = Callable[[np.ndarray, np.ndarray | None, np.ndarray], np.ndarray]

THINNEST = 1e-6  # the least height of a face in the heat method, over its longest side


def edge_paths(vertices: np.ndarray, faces: np.ndarray) -> Rows:
    """Shortest paths along edges."""
    edges = edge_table(faces)[0]
    tail, head = np.concatenate([edges, edges[:, ::-1]]).T.astype(np.int32)
    lengths = np.linalg.norm(vertices[tail] - vertices[head], axis=1)
    graph = sp.csr_array((lengths, (tail, head)), (len(vertices),) * 2)
    margin = 2 * lengths.mean()

    def rows(sources: np.ndarray, goals: np.ndarray | None, stop: np.ndarray) -> np.ndarray:
        if goals is None:
            return dijkstra(graph, indices=sources)
        # Few paths are twice as long as their chord, so most searches can end early.
        limit = 2 * np.linalg.norm(vertices[sources] - vertices[goals], axis=1).max() + margin
        found = dijkstra(graph, indices=sources, limit=limit)[np.arange(len(goals)), goals]
        beyond = np.isinf(found)
        found[beyond] = dijkstra(graph, indices=sources[beyond])[np.arange(beyond.sum()), goals[beyond]]
        return found

    return rows


def heat_method(vertices: np.ndarray, faces: np.ndarray) -> Rows:
    """Crane, Weischedel and Wardetzky (2013), with the squared mean edge length as the time step."""
    (frames, unit), count = halfedge_frames(vertices, faces), len(vertices)
    # Each face stands on its longest side, and gets a little height if it has none. That bounds the
    # weights, so that rounding cannot cancel a pivot.
    first = 3 * np.arange(len(faces)) + frames[:, LENGTH].reshape(-1, 3).argmax(axis=1)
    faces = np.take_along_axis(faces, (first[:, None] + np.arange(3)) % 3, axis=1)
    base, x, y = frames[first[:, None], [LENGTH, APEX_X, APEX_Y]].T
    base, y = np.maximum(base, THINNEST), np.maximum(y, THINNEST * np.maximum(base, 1))
    area = base * y / 2
    # Gradients of the three hat functions in the frame of each face's longest side.
    hats = np.stack([[-y, y, 0 * y], [x - base, -x, base]]).transpose(0, 2, 1) / (2 * area[:, None])
    columns = np.tile(faces.ravel(), 2)
    gradient = sp.csr_array((hats.ravel(), columns, np.arange(0, hats.size + 1, 3)), (2 * len(faces), count))
    divergence = sp.csr_array(gradient.T * np.tile(area, 2))
    stiffness = divergence @ gradient
    stiffness += sp.diags_array(1e-14 * stiffness.diagonal())
    mass = np.bincount(faces.ravel(), np.repeat(area / 3, 3))
    piece = components(sides(faces), count)
    pinned = np.zeros(count)
    pinned[np.unique(piece, return_index=True)[1]] = 1
    diffuse, integrate = (factorise(stiffness + sp.diags_array(diagonal)) for diagonal in (mass, pinned))

    def rows(sources: np.ndarray, goals: np.ndarray | None, stop: np.ndarray) -> np.ndarray:
        column = np.arange(len(sources))
        impulses = np.zeros((count, len(sources)))
        # Heat falls by about e per edge, so start near the top of the floating-point range.
        impulses[sources, column] = 1e250
        slope = (gradient @ diffuse(impulses)).reshape(2, len(faces), -1)
        direction = -slope / np.maximum(np.hypot(*slope), 1e-300)
        potential = integrate(divergence @ direction.reshape(2 * len(faces), -1))
        found = np.maximum(potential - potential[sources, column], 0).T * unit
        found = np.where(piece[sources, None] == piece, found, np.inf)
        return found if goals is None else found[column, goals]

    return rows
