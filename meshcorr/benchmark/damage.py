"""Scanning faults and breakage, applied to a mesh so that its ground truth can follow.

Every kind takes (vertices, faces, random) and returns a `Damaged`. Lengths are fractions of the mesh's size,
the square root of its area.
"""

from collections.abc import Callable
from typing import NamedTuple

import igl
import numpy as np
from scipy.ndimage import binary_dilation
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import ConvexHull, Delaunay, KDTree
from scipy.spatial.transform import Rotation

from meshcorr.errors import InputError
from meshcorr.geometry.sampling import farthest_vertices, path_graph
from meshcorr.mesh.reduce import decimate, split_long_edges
from meshcorr.mesh.topology import compact, components, face_areas, sides, unit, vertex_areas

Random = np.random.Generator
PART_SHARES = 0.2, 0.8


class Damaged(NamedTuple):
    """A mesh after damage, and how its vertices relate to those of the intact one."""

    vertices: np.ndarray
    faces: np.ndarray
    origin: np.ndarray
    """For each vertex, the intact vertex at its place; -1 on what was added, such as a floor."""
    stand_in: np.ndarray
    """For each intact vertex, the vertex at its place; -1 where that place is lost."""


def damage(vertices: np.ndarray, faces: np.ndarray, kinds: str, random: Random) -> Damaged:
    """The mesh after the `KINDS` named in a string such as "cut+noise", from left to right; "" is none."""
    names = kinds.split("+") if kinds else []
    if unknown := [name for name in names if name not in KINDS]:
        raise InputError(f"no kind of damage is called {unknown[0]!r}; choose from {', '.join(KINDS)}")
    if "points" in names[:-1]:
        raise InputError("'points' leaves no faces to damage further; put it last")
    result = _in_place(vertices, faces)
    for name in names:
        step = KINDS[name](result.vertices, result.faces, random)
        result = step._replace(
            origin=_chain(step.origin, result.origin), stand_in=_chain(result.stand_in, step.stand_in)
        )
    return result


def surviving_map(intact_map: np.ndarray, a: Damaged, b: Damaged) -> np.ndarray:
    """A vertex map from intact A to intact B, as one between their damaged forms; -1 for no counterpart."""
    return _chain(_chain(a.origin, intact_map), b.stand_in)


def cut(vertices: np.ndarray, faces: np.ndarray, random: Random, share: float | None = None) -> Damaged:
    """One connected part beyond a plane, with about this share of the area: by default 20 to 80%."""
    share = share or random.uniform(*PART_SHARES)
    height = vertices[faces].mean(axis=1) @ random.normal(size=3)
    areas, asked = face_areas(vertices, faces), share
    while True:  # A plane through the legs leaves them apart: move it on until one piece is large enough.
        kept = _main_pieces(vertices, faces, _lowest(height, areas, asked))
        if areas[kept].sum() >= 0.95 * share * areas.sum() or asked >= 1:
            return _part(vertices, faces[kept])
        asked += 0.05


def capped(vertices: np.ndarray, faces: np.ndarray, random: Random) -> Damaged:
    """A cut of 35 to 85% with a lid on each opening, as a watertight scan of a broken thing has."""
    part = cut(vertices, faces, random, random.uniform(0.35, 0.85))
    points, triangles, step = [part.vertices], [part.faces], _size(vertices, faces) / np.sqrt(len(vertices))
    for ring in map(np.array, igl.boundary_loop_all(part.faces)):
        centre, following = part.vertices[ring].mean(axis=0), np.roll(np.arange(len(ring)), -1)
        spokes = part.vertices[ring] - centre
        for share in np.linspace(1, 0, int(np.linalg.norm(spokes, axis=1).mean() / step) + 2)[1:-1]:
            inner = sum(map(len, points)) + np.arange(len(ring))
            points.append(centre + share * spokes)
            triangles += [
                np.c_[ring[following], ring, inner],
                np.c_[inner, inner[following], ring[following]],
            ]
            ring = inner
        triangles.append(np.c_[ring[following], ring, np.full(len(ring), sum(map(len, points)))])
        points.append(centre[None])
    origin = np.pad(part.origin, (0, sum(map(len, points[1:]))), constant_values=-1)
    return Damaged(np.concatenate(points), np.concatenate(triangles), origin, part.stand_in)


def ball(vertices: np.ndarray, faces: np.ndarray, random: Random, share: float | None = None) -> Damaged:
    """The geodesic ball about a random point that has this share of the area: by default 20 to 80%."""
    distance = _distance_from_random_points(vertices, faces, 1, random)
    kept = _lowest(distance, face_areas(vertices, faces), share or random.uniform(*PART_SHARES))
    return _part(vertices, faces[_main_pieces(vertices, faces, kept)])


def tip(vertices: np.ndarray, faces: np.ndarray, random: Random) -> Damaged:
    """The geodesic ball about an extremity, such as a head or a leg, that has 8 to 25% of the area."""
    graph = path_graph(vertices, faces)
    tips = farthest_vertices(graph, 6, int(random.choice(faces.ravel())))
    distance = dijkstra(graph, indices=random.choice(tips[1:]))[faces].mean(axis=1)
    kept = _lowest(distance, face_areas(vertices, faces), random.uniform(0.08, 0.25))
    return _part(vertices, faces[_main_pieces(vertices, faces, kept)])


def holes(vertices: np.ndarray, faces: np.ndarray, random: Random, share: float | None = None) -> Damaged:
    """The largest piece once 4 to 25 round holes leave this share of the area: by default 50 to 85%."""
    distance = _distance_from_random_points(vertices, faces, int(random.integers(4, 26)), random)
    kept = _lowest(-distance, face_areas(vertices, faces), share or random.uniform(0.5, 0.85))
    return _part(vertices, faces[_main_pieces(vertices, faces, kept)])


def view(vertices: np.ndarray, faces: np.ndarray, random: Random) -> Damaged:
    """The faces in sight of one distant camera, roughly broadside on; often several pieces."""
    thinnest = np.linalg.eigh(np.cov(vertices.T, aweights=vertex_areas(vertices, faces)))[1][:, 0]
    to_camera = unit(random.choice([-1, 1]) * thinnest + random.normal(0, 0.3, 3))
    origins = vertices[faces].mean(axis=1) + 1e-4 * _size(vertices, faces) * to_camera
    obstacles = igl.AABB()
    obstacles.init(vertices, faces)
    hit = obstacles.intersect_ray_first(vertices, faces, origins, to_camera + np.zeros_like(origins))[0]
    return _part(vertices, faces[_main_pieces(vertices, faces, np.flatnonzero(hit < 0), least=0.02)])


def fused(vertices: np.ndarray, faces: np.ndarray, random: Random) -> Damaged:
    """A new outer skin with no more vertices, on which parts less than 0.02 apart have grown together."""
    step = 0.01 * _size(vertices, faces)
    turn = Rotation.random(random_state=random).as_matrix()  # so that the grid leaves no common pattern
    turned = vertices @ turn
    corner = turned.min(axis=0) - 4 * step
    cells = np.rint((split_long_edges(turned, faces, 1.5 * step)[0] - corner) / step).astype(int)
    near = np.zeros(cells.max(axis=0)[::-1] + 5, bool)
    near[tuple(cells.T[::-1])] = True
    near = binary_dilation(binary_dilation(near, np.ones((3, 3, 3)))).ravel()
    counts = cells.max(axis=0) + 5
    grid = corner + step * np.indices(counts[::-1]).reshape(3, -1).T[:, ::-1]
    distance = np.full(len(grid), 2 * step)
    distance[near] = np.sqrt(igl.point_mesh_squared_distance(grid[near], turned, faces)[0])
    skin, triangles = igl.marching_cubes(distance, grid, *counts, step)[:2]
    outer = _part(skin @ turn.T, triangles[_main_pieces(skin, triangles, np.arange(len(triangles)))])
    skin, triangles, _ = decimate(outer.vertices, outer.faces, len(vertices))
    if np.linalg.det((skin - skin.mean(axis=0))[triangles]).sum() < 0:
        triangles = triangles[:, ::-1].copy()
    # The skin stands one step off the surface. All the way back would flatten its bridges to nothing.
    skin = 0.25 * skin + 0.75 * igl.point_mesh_squared_distance(skin, vertices, faces)[2]
    buried = igl.point_mesh_squared_distance(vertices, skin, triangles)[0] > step**2
    stand_in = np.where(buried, -1, KDTree(skin).query(vertices)[1])
    return Damaged(skin, triangles, KDTree(vertices).query(skin)[1], stand_in)


def noise(vertices: np.ndarray, faces: np.ndarray, random: Random, deviation: float = 0.003) -> Damaged:
    """Gaussian noise on every coordinate."""
    return _in_place(random.normal(vertices, deviation * _size(vertices, faces)), faces)


def floor(vertices: np.ndarray, faces: np.ndarray, random: Random) -> Damaged:
    """With a separate square of ground under its broadest support, of 0.3 to 1 times its own area."""
    hull = ConvexHull(vertices)
    *down, offset = hull.equations[face_areas(vertices, hull.simplices).argmax()]
    across = unit(np.cross(down, random.normal(size=3)))
    count = int(np.sqrt(len(vertices) / 2)) + 2
    square = (np.indices((count, count)).reshape(2, -1).T / (count - 1)) - 0.5
    width = np.sqrt(random.uniform(0.3, 1)) * _size(vertices, faces)
    ground = vertices.mean(axis=0) + width * square @ [across, np.cross(across, down)]
    ground -= np.outer(ground @ down + offset, down)
    own = np.arange(len(vertices))
    return Damaged(
        np.concatenate([vertices, ground]),
        np.concatenate([faces, len(vertices) + Delaunay(square).simplices]),
        np.pad(own, (0, len(ground)), constant_values=-1),
        own,
    )


def mirror(vertices: np.ndarray, faces: np.ndarray, random: Random) -> Damaged:
    """The mirror image, still wound outwards. Only for a shape with a handedness is the truth unique."""
    return _in_place(-vertices, faces[:, [0, 2, 1]])


def points(vertices: np.ndarray, faces: np.ndarray, random: Random, count: int = 10_000) -> Damaged:
    """A point cloud, uniformly random over the surface."""
    areas = face_areas(vertices, faces)
    corners = faces[random.choice(len(faces), count, p=areas / areas.sum())]
    weights = random.dirichlet(np.ones(3), count)
    cloud = (weights[:, :, None] * vertices[corners]).sum(axis=1)
    origin = np.take_along_axis(corners, weights.argmax(axis=1)[:, None], axis=1)[:, 0]
    return Damaged(cloud, faces[:0], origin, KDTree(cloud).query(vertices)[1])


KINDS: dict[str, Callable[[np.ndarray, np.ndarray, Random], Damaged]] = {
    "cut": cut,
    "capped": capped,
    "ball": ball,
    "tip": tip,
    "holes": holes,
    "view": view,
    "fused": fused,
    "noise": noise,
    "floor": floor,
    "mirror": mirror,
    "points": points,
}


def overlapping_cuts(
    a: tuple[np.ndarray, np.ndarray], b: tuple[np.ndarray, np.ndarray], intact_map: np.ndarray, random: Random
) -> tuple[Damaged, Damaged]:
    """A cut of each mesh, of 45 to 80% of it, such that B's has 30 to 85% of A's, or as near as 20 tries get.

    The meshes are (vertices, faces), and `intact_map` is the true vertex map from A to B.
    """
    first, tries = cut(*a, random, random.uniform(0.45, 0.8)), []
    areas = vertex_areas(first.vertices, first.faces)
    for _ in range(20):
        second = cut(*b, random, random.uniform(0.45, 0.8))
        common = np.average(surviving_map(intact_map, first, second) >= 0, weights=areas)
        tries.append((max(0.3 - common, common - 0.85), second))
        if tries[-1][0] <= 0:
            break
    return first, min(tries, key=lambda attempt: attempt[0])[1]


def _chain(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.append(second, -1)[first]


def _size(vertices: np.ndarray, faces: np.ndarray) -> float:
    return float(np.sqrt(face_areas(vertices, faces).sum()))


def _in_place(vertices: np.ndarray, faces: np.ndarray) -> Damaged:
    return Damaged(vertices, faces, np.arange(len(vertices)), np.arange(len(vertices)))


def _part(vertices: np.ndarray, faces: np.ndarray) -> Damaged:
    used, faces, renumber = compact(faces, len(vertices))
    return Damaged(vertices[used], faces, used, renumber)


def _lowest(values: np.ndarray, areas: np.ndarray, share: float) -> np.ndarray:
    """The faces with the lowest values that make up this share of the area."""
    order = np.argsort(values)
    return np.sort(order[: np.searchsorted(np.cumsum(areas[order]), share * areas.sum()) + 1])


def _main_pieces(vertices: np.ndarray, faces: np.ndarray, among: np.ndarray, least: float = 1) -> np.ndarray:
    """Those of the faces `among` whose connected piece has `least` times the largest one's area, or more."""
    piece = components(sides(faces[among]), len(vertices))[faces[among, 0]]
    area = np.bincount(piece, face_areas(vertices, faces[among]))
    return among[area[piece] >= least * area.max()]


def _distance_from_random_points(
    vertices: np.ndarray, faces: np.ndarray, count: int, random: Random
) -> np.ndarray:
    """For each face, the way along the surface to the nearest of `count` points, chosen evenly by area."""
    areas = vertex_areas(vertices, faces)
    sources = random.choice(len(vertices), count, p=areas / areas.sum())
    graph = path_graph(vertices, faces)
    graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    return dijkstra(graph, indices=sources, min_only=True)[faces].mean(axis=1)
