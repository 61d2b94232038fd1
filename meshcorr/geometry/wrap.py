"""Laying one mesh on another along a map, with even edges and no folds.

The source is a net of springs that may turn and swell but resists shear. It starts where the map puts it
and slides on the target as the springs are weakened. Lengths are those of a source of unit area.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from meshcorr.errors import InputError
from meshcorr.geometry.cage import Cage, blend_matrix
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.folds import unfold
from meshcorr.geometry.procrustes import turned
from meshcorr.geometry.projection import walk_to_closest
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.geometry.surface import Coarsened, SurfacePoints, Triangulation
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import are_finite, standardise
from meshcorr.mesh.reconstruction import reconstruct
from meshcorr.mesh.topology import components, face_areas, side_lengths, unit, vertex_areas, vertex_normals

REACHES = (0.03, 0.015, 0.008, 0.004)  # over which the springs resist the target, stage by stage
STEPS = 4  # in each stage
SCALE_REACH = 0.01  # over which the springs' own size may vary
FACING = 0.015  # the distance that a unit of difference between two normals counts as
ANCHOR = 0.03  # the share of the map in each vertex's goal, which keeps features from sliding away
COVERING = 2.0  # how much more the target pulls to be covered than the source to lie on it
BARE_REACH = 0.012  # past which a bare place pulls less: the source has no part for it
PINHOLE = 12  # vertices
GOAL_VERTICES = 16_000


class Matches(NamedTuple):
    """For each vertex of one mesh: its point on the other, the vertex nearest to that, and confidence."""

    points: np.ndarray
    vertices: np.ndarray
    confidence: np.ndarray


def wrap_vertices(
    source: Mesh, target: Mesh, there: Matches, back: Matches, mirrored: bool = False
) -> np.ndarray:
    """Positions (n, 3) on the target for the source's vertices, given the map both ways.

    What has a confidence of 0, or lands in a hole, keeps the source's shape. Loose parts ride along whole.
    """
    if source.is_cloud:
        raise InputError(f"{source.name}: is a point cloud; only a mesh can be wrapped, so swap the two")
    if target.is_cloud:
        cloud, target = ClosestPoints(target), reconstruct(target)
        there = there._replace(vertices=KDTree(target.vertices).query(there.points)[1])
        nearest = cloud.points(target.vertices)[0]
        back = Matches(*(values[nearest] for values in back))
    cage, (body, frame, _) = Cage(source, mirrored), standardise(target)
    points, confidence = frame(there.points[cage.origin]), there.confidence[cage.origin]
    matched = cage.shape.faces[(confidence > 0)[cage.shape.faces].all(axis=1)]
    if not (area := face_areas(points, matched).sum()):
        raise InputError(f"no part of {source.name} has a counterpart on {target.name}")
    scale = np.sqrt(area / face_areas(cage.rest, matched).sum())
    surface = Triangulation(body.vertices / scale, body.faces)
    goal, points = Coarsened(surface.vertices, surface.faces, GOAL_VERTICES, connect=False), points / scale

    seeds = _seeds(goal, body.index[there.vertices[cage.origin]], points)
    on_target = body.origin[goal.fine_vertex]
    back_seeds = _seeds(cage.shape, cage.body.index[back.vertices[on_target]], goal.vertices, points)
    fit = _Fit(cage, goal, points, confidence, back.confidence[on_target] > 0, (seeds, back_seeds))
    for reach in REACHES:
        fit.relax(reach)

    positions = cage.follow(fit.moved, fit.matrices)
    moved, near = positions[cage.body.origin], cage.shape.vertex_near(cage.shape.feet)
    feet = surface.closest(moved, goal.fine_vertex[fit.seeds[near]])
    held = fit.held[near] & ~_beyond_rim(Triangulation(moved, cage.faces), surface, feet)
    on_surface = np.where(held[:, None], surface.sample(surface.vertices, feet), moved)
    index, rest = cage.body.index, cage.points[cage.body.origin]
    # A cage blurs a fine mesh, so a map that is more even than the fit, as an exact one is, stands.
    mapped = np.where(held[:, None], frame(there.points[cage.body.origin]) / scale, moved)
    if shear(rest, mapped, cage.faces).mean() < shear(rest, on_surface, cage.faces).mean():
        on_surface = moved = mapped
    # Over a pinhole there is no shape worth keeping, so those vertices may move too.
    patch = components(cage.faces[~held[cage.faces].any(axis=1)], len(held))
    movable = held | (np.bincount(patch)[patch] <= PINHOLE)
    positions[index >= 0] = unfold(on_surface, cage.faces, surface, movable, moved)[index[index >= 0]]
    positions = positions * (scale * frame.size) @ frame.rotation.T + frame.centre
    return np.where(are_finite(positions)[:, None], positions, there.points)


def shear(rest: np.ndarray, moved: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """For each face (m,), the log ratio of the stretches of its most and least stretched sides."""
    before, after = (side_lengths(points, faces) for points in (rest, moved))
    return np.ptp(np.log((after / after.mean() + 1e-3) / (before / before.mean() + 1e-3)), axis=1)


def _seeds(
    shape: Coarsened, fine: np.ndarray, points: np.ndarray, positions: np.ndarray | None = None
) -> np.ndarray:
    """The reduced vertex under each fine one, or for -1 the one whose position is nearest to the point."""
    seeds = shape.vertex_near(shape.feet)[fine]
    if (loose := fine < 0).any():
        seeds[loose] = KDTree(shape.vertices if positions is None else positions).query(points[loose])[1]
    return seeds


def _beyond_rim(shape: Triangulation, goal: Triangulation, feet: SurfacePoints) -> np.ndarray:
    """Which vertices (n,) have their feet on the goal's rim without being on a rim themselves."""
    return (goal.sample(goal.on_boundary.astype(float), feet) > 1 - 1e-6) & ~shape.on_boundary


def _closest_facing(
    shape: Triangulation, posed: tuple[np.ndarray, ...], points: tuple[np.ndarray, ...], seeds: np.ndarray
) -> SurfacePoints:
    """The closest points on the posed shape that face the same way. Both are (positions, normals)."""
    lifted, queries = (np.hstack([positions, FACING * normals]) for positions, normals in (posed, points))
    alike = SurfacePoints(*walk_to_closest(lifted, shape.faces, shape.rings, queries, seeds, 3))
    seeds = shape.vertex_near(alike)
    return SurfacePoints(*walk_to_closest(posed[0], shape.faces, shape.rings, points[0], seeds, 3))


class _Fit:
    """The cage on its way from the map's `points` to the goal, whose `wanted` vertices it must cover."""

    def __init__(
        self,
        cage: Cage,
        goal: Triangulation,
        points: np.ndarray,
        confidence: np.ndarray,
        wanted: np.ndarray,
        seeds: tuple[np.ndarray, np.ndarray],
    ) -> None:
        self.cage, self.goal, self.points, self.confidence = cage, goal, points, confidence
        self.moved, (self.seeds, self.back_seeds) = points, seeds
        self.pull = COVERING * vertex_areas(goal.vertices, goal.faces) * wanted
        self.feet = goal.closest(points, self.seeds)
        self.held = np.zeros(len(points), bool)
        self.relax(REACHES[0], slide=False)

    def relax(self, reach: float, slide: bool = True) -> None:
        """One stage, in which the cage is drawn to the goal's surface or, without `slide`, to the map."""
        cage, goal = self.cage, self.goal
        self._choose_held()
        grip = cage.mass * (self.held + 1e-9) / reach**2
        solve = cage.solver(grip)
        for _ in range(STEPS if slide else 2):
            rotations, scales = cage.similarities(self.moved, unit(goal.sample(goal.normals, self.feet)))
            if not self.inner.all():
                spread = self.spread(rotations.reshape(-1, 9))[~self.inner]
                rotations[~self.inner] = nearest_rotation(spread.reshape(-1, 3, 3))
            self.matrices = rotations * self.spread(scales[:, None])[:, None]
            forces = cage.forces(turned(cage.on_springs(self.matrices), cage.spans(cage.rest)))
            self.moved = solve(forces + grip[:, None] * (self._aims() if slide else self.points))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Values (c, d) smoothed over the inner vertices, and continued over the others."""
        return self._smooth(self._trust[:, None] * values)

    def _choose_held(self) -> None:
        """Hold what has the goal under it. Inner vertices have only such around them."""
        cage = self.cage
        matched = self.confidence > 0
        held = matched & ~_beyond_rim(cage.shape, self.goal, self.feet)
        held = held if held.any() else matched
        if not np.array_equal(held, self.held):
            inner = held.copy()
            inner[cage.edges[~held[cage.edges].all(axis=1)]] = False
            self.held, self.inner = held, inner if inner.any() else held
            self._trust = cage.mass * self.inner / SCALE_REACH**2
            self._smooth = cage.solver(self._trust)

    def _aims(self) -> np.ndarray:
        """Where each vertex (c, 3) should go to lie on the goal, and to leave none of it bare."""
        shape, goal, moved = self.cage.shape, self.goal, self.moved
        posed, wanted = (moved, vertex_normals(moved, shape.faces)), (goal.vertices, goal.normals)
        self.feet = _closest_facing(goal, wanted, posed, self.seeds)
        under = _closest_facing(shape, posed, wanted, self.back_seeds)
        self.seeds, self.back_seeds = goal.vertex_near(self.feet), shape.vertex_near(under)
        area, blend = vertex_areas(moved, shape.faces) + 1e-12, blend_matrix(shape, under)
        step = (area * ~_beyond_rim(shape, goal, self.feet))[:, None] * (
            goal.sample(goal.vertices, self.feet) - moved
        )
        bare = goal.vertices - blend @ moved
        pull = self.pull / (1 + np.square(bare / BARE_REACH).sum(axis=1))
        aims = moved + (step + blend.T @ (pull[:, None] * bare)) / (area + blend.T @ pull)[:, None]
        return aims + ANCHOR * self.confidence[:, None] * (self.points - aims)
