"""A surface or point cloud of any size as several hundred cells, with the distances among them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from meshcorr.errors import InputError
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import components, sides, vertex_areas

SIDE = 0.045
"""Of the cubes that cut a shape of unit area into cells."""
MOST_CELLS = 1200
MOST_CLOUD_POINTS, CLOUD_NEIGHBOURS = 20_000, 8


class Cells(NamedTuple):
    """k connected patches of a shape of n vertices. Lengths and areas are in the shape's units."""

    vertices: np.ndarray  # (n, 3), all finite
    of_vertex: np.ndarray  # (n,) the cell of each vertex
    centre: np.ndarray  # (k,) the vertex that stands for each cell
    area: np.ndarray  # (k,)
    links: np.ndarray  # (e, 2) the cells that touch
    distances: np.ndarray  # (k, k) along the shape, and straight across the gaps between its pieces

    @property
    def size(self) -> float:
        """The square root of the area."""
        return float(np.sqrt(self.area.sum()))


def cells(mesh: Mesh) -> Cells:
    """Cut up a mesh or cloud, in about linear time. It need not be welded, connected or wound one way."""
    finite = np.isfinite(mesh.vertices).all(axis=1)
    vertices = np.where(finite[:, None], mesh.vertices, np.nan_to_num(mesh.vertices[finite.argmax()]))
    if mesh.is_cloud:
        edges, mass = _cloud_graph(vertices)
    else:
        edges, mass = _surface_graph(vertices, mesh.faces[mesh.finite_faces])
    if not 0 < mass.sum() < np.inf:
        raise InputError(f"{mesh.name}: has no area: its points coincide, lie in a line or are not finite")
    # In the principal axes, the cubes do not depend on the pose.
    centred = (vertices - mass @ vertices / mass.sum()) / np.sqrt(mass.sum())
    centred = centred @ np.linalg.eigh((centred.T * mass) @ centred)[1]
    cube = np.round(centred / SIDE) @ [1.0, 2.0**16, 2.0**32]
    is_inner = cube[edges[:, 0]] == cube[edges[:, 1]]
    patch = components(edges[is_inner], len(vertices))

    patch_area = np.bincount(patch, mass)
    kept = np.argsort(-patch_area, kind="stable")[: min(MOST_CELLS, np.count_nonzero(patch_area))]
    middle = np.stack([np.bincount(patch, mass * x)[kept] / patch_area[kept] for x in centred.T], axis=1)
    number = np.full(len(patch_area), -1)
    number[kept] = np.arange(len(kept))
    cell = number[patch]
    gap = np.where((cell >= 0) & (mass > 0), np.square(centred - middle[cell]).sum(axis=1), np.inf)
    least = np.full(len(kept), np.inf)
    np.minimum.at(least, cell, gap)
    centre, closest = np.empty(len(kept), np.int64), np.flatnonzero(gap == least[cell])
    centre[cell[closest]] = closest
    cell[cell < 0] = KDTree(middle).query(centred[cell < 0])[1]

    links = np.sort(cell[edges[~is_inner]], axis=1)
    links = np.stack(np.divmod(np.unique(links @ [len(kept), 1]), len(kept)), axis=1)
    links = links[links[:, 0] != links[:, 1]]
    return Cells(vertices, cell, centre, np.bincount(cell, mass), links, _distances(vertices[centre], links))


def _surface_graph(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges (e, 2), with one between copies of a vertex, and the area (n,) of each vertex."""
    order = np.argsort(vertices @ np.sqrt([1, 2, 3]))
    copies = np.c_[order[:-1], order[1:]][~np.diff(vertices[order], axis=0).any(axis=1)]
    mass = vertex_areas(vertices, faces)
    if mass.any():  # one stray vertex would otherwise outweigh the whole shape
        mass[mass > 1000 * np.quantile(mass[mass > 0], 0.95)] = 0
    return np.concatenate([sides(faces), copies]), mass


def _cloud_graph(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Links (e, 2) among near neighbours in a sample of finite points, and areas (n,), 0 for the rest."""
    sample = np.random.default_rng(0).choice(len(points), min(len(points), MOST_CLOUD_POINTS), replace=False)
    sample = sample[np.unique(points[sample], axis=0, return_index=True)[1]]
    mass, count = np.zeros(len(points)), min(CLOUD_NEIGHBOURS, len(sample) - 1)
    if count < 2:
        return np.empty((0, 2), np.int64), mass
    reach, near = KDTree(points[sample]).query(points[sample], range(2, count + 2))
    # An outlier would otherwise claim all the space around it.
    is_sound = reach[:, -1] <= 4 * np.median(reach[:, -1])
    mass[sample] = is_sound * np.pi * reach[:, -1] ** 2 / count
    return np.c_[sample[is_sound].repeat(count), sample[near[is_sound]].ravel()], mass


def area_of_vertices(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The area (n,) that each vertex of a mesh or cloud stands for; 0 where it is not finite."""
    finite = np.isfinite(vertices).all(axis=1)
    if len(faces):
        return vertex_areas(vertices, faces[finite[faces].all(axis=1)])
    areas = np.zeros(len(vertices))
    areas[finite] = _cloud_graph(vertices[finite])[1]
    return areas


def _distances(positions: np.ndarray, links: np.ndarray) -> np.ndarray:
    count, straight = len(positions), cdist(positions, positions) + 1e-300
    piece = components(links, count)
    if piece.any():
        # The shortest bridges that join the pieces; a piece's own links come free.
        costs = straight * (piece[:, None] != piece)
        costs[tuple(links.T)] = 1e-300
        tree = minimum_spanning_tree(sp.csr_array(np.triu(costs)))
        links = np.concatenate([links, np.transpose(tree.nonzero())])
    steps = sp.csr_array((np.ones(len(links)), tuple(links.T)), (count, count))
    steps = steps + steps.T
    # Paths that may skip a cell zigzag far less.
    ends = (steps + steps @ steps).nonzero()
    return dijkstra(sp.csr_array((straight[ends], ends), (count, count)))
