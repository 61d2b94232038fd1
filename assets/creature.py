"""Meshes of a species in a pose, and the ground truth between two of them."""

from dataclasses import dataclass
from functools import lru_cache

import igl
import numpy as np
from scipy.spatial import KDTree

from assets.meshing import Triangulation, contour, remesh, subdivide
from assets.skeleton import Body, Pose, Species, keypoint_positions
from meshcorr import Mesh

GRID_STEP = 0.0095
MOST_REMESHED = 12_000
"""Larger meshes are subdivided from smaller ones."""


@dataclass(frozen=True, eq=False)
class Creature:
    """A mesh with its ground truth. `meshcorr.align` takes it as it is."""

    name: str
    vertices: np.ndarray
    faces: np.ndarray
    keypoints: dict[str, int]
    """The vertex of each named point."""
    rest: np.ndarray
    """Where each vertex lies (n, 3) in the rest pose, which all meshes of one species share."""

    @property
    def mesh(self) -> Mesh:
        return Mesh(self.vertices, self.faces, name=self.name)


def creature(
    species: Species, pose: Pose | None = None, vertices: int = 3000, seed: int = 0, *, fused: bool = False
) -> Creature:
    """A closed, outward-wound mesh with exactly this many vertices, in an order shuffled by the seed.

    The surface is a topological sphere in every pose, unless `fused` joins the parts that touch, as a
    scanner would.
    """
    resting, posed, points = Body(species), Body(species, pose), keypoint_positions(species)
    coarse = vertices
    while coarse > MOST_REMESHED:
        coarse = coarse // 4 - 10 * fused  # Each handle adds six vertices to a subdivision.
    if fused:
        points = resting.skin(points, posed.motions)
        skin = _pin(*contour(posed, GRID_STEP), points, posed)
        positions, faces = remesh(posed, *skin, coarse, len(points), seed)
        rest = resting.project(posed.skin(positions, np.linalg.inv(posed.motions)))
    else:
        rest, faces = remesh(resting, *_rest_skin(species), coarse, len(points), seed)
        positions = resting.skin(rest, posed.motions)
    both, faces = subdivide(np.c_[positions, rest], faces, vertices, seed)
    index = np.random.default_rng(seed).permutation(vertices)
    both = both[np.argsort(index)]
    keypoints = {point.name: int(index[i]) for i, point in enumerate(species.keypoints)}
    return Creature(species.name, both[:, :3].copy(), index[faces], keypoints, both[:, 3:].copy())


def keypoint_pairs(a: Creature, b: Creature) -> np.ndarray:
    """The keypoints that both have, as rows (vertex of a, vertex of b)."""
    return np.array(
        [(vertex, b.keypoints[name]) for name, vertex in a.keypoints.items() if name in b.keypoints]
    )


def true_map(a: Creature, b: Creature) -> np.ndarray:
    """For each vertex of a, the vertex of b at the same place on their one species; -1 where b has none."""
    if a.name != b.name:
        raise ValueError(f"a {a.name} and a {b.name} share only keypoints")
    distances, nearest = KDTree(b.rest).query(a.rest)
    longest_edge = np.zeros(len(b.rest))
    edges = np.linalg.norm(b.vertices[b.faces] - b.vertices[np.roll(b.faces, 1, 1)], axis=2)
    np.maximum.at(longest_edge, b.faces.ravel(), edges.max(1).repeat(3))
    # Beyond a boundary the nearest vertex is on the rim, however short the way to it.
    reach = 1.5 * longest_edge
    reach[igl.boundary_facets(b.faces)[0]] /= 4
    return np.where(distances <= reach[nearest], nearest, -1)


@lru_cache(maxsize=16)
def _rest_skin(species: Species) -> Triangulation:
    body, points = Body(species), keypoint_positions(species)
    return _pin(*contour(body, GRID_STEP), points, body)


def _pin(vertices: np.ndarray, faces: np.ndarray, points: np.ndarray, body: Body) -> Triangulation:
    """The mesh renumbered to start with the vertices nearest to `points`, moved on to them."""
    nearest = KDTree(vertices).query(points)[1]
    order = np.r_[nearest, np.delete(np.arange(len(vertices)), nearest)]
    vertices = vertices[order]
    close = np.linalg.norm(vertices[: len(points)] - points, axis=1) < GRID_STEP
    vertices[: len(points)][close] = body.project(points[close])
    return vertices, np.argsort(order)[faces]
