"""Pressing an elastic shell onto one frame, from a rough pose.

The springs always measure from the shape at rest, so errors do not add up. The frame's samples draw the
shell, and never the reverse: what a frame lacks or a contact hides feels no pull, and follows its neighbours.
"""

from typing import NamedTuple

import igl
import numpy as np
from scipy.spatial import KDTree

from meshcorr.geometry.cage import blend_matrix
from meshcorr.geometry.cholesky import cholesky, solve
from meshcorr.geometry.neighbours import nearest
from meshcorr.geometry.projection import walk_to_closest
from meshcorr.geometry.shell import ElasticShell, moved_normals
from meshcorr.geometry.surface import SurfacePoints, Triangulation
from meshcorr.mesh.topology import unit
from meshcorr.tracking.scan import Samples


class Stage(NamedTuple):
    """Lengths here are for a subject of unit area."""

    reach: float  # over which the shell stays stiff
    radian: float  # what a radian between normals counts as, which tells the two sides of a limb apart
    tolerance: float  # past which a sample pulls less
    stride: int  # one sample in so many takes part


STAGES = (
    Stage(0.15, 0.05, 0.08, 3),
    Stage(0.12, 0.05, 0.08, 3),
    Stage(0.09, 0.04, 0.05, 3),
    Stage(0.06, 0.03, 0.03, 2),
    Stage(0.04, 0.02, 0.025, 1),
    Stage(0.025, 0.02, 0.02, 1),
)
HEM_STAGES = Stage(0.6, 0.05, 0.08, 3), Stage(0.3, 0.05, 0.08, 3)  # a rim can then pull a whole sheet back
STEPS = 4  # in each stage
MOMENTUM = 0.7
YIELD = 0.015  # the strain past which a spring gives way, so that joints take the distortion
HEM_YIELD = 0.3  # the same for a sheet, which has no joints
INERTIA = 1e-3  # how hard a vertex keeps its place, beside the pull of a frame that covers it
HEM_WIDTH = 0.3  # that edge then pulls as hard as a strip of this width
RAYS = 7  # from each vertex, in search of a strut


def press(
    shell: ElasticShell, moved: np.ndarray, samples: Samples, hem: KDTree | None
) -> tuple[np.ndarray, np.ndarray]:
    """The shell's positions (c, 3) on the samples, from rough ones, and its vertex (s,) under each sample.

    Its rim is drawn to the points of a `hem`, without which a waving cloth would slide along its waves.
    """
    shape, solved, yields = shell.shape, moved, HEM_YIELD if hem else YIELD
    for number, stage in enumerate(HEM_STAGES + STAGES if hem else STAGES):
        some = slice(number % stage.stride, None, stage.stride)
        targets = features(samples.points[some], samples.normals[some], stage.radian)
        for step in range(STEPS):
            normals = moved_normals(moved, shape.faces)
            own = features(moved, normals, stage.radian)
            if step == 0:
                seeds = nearest(targets, own)
            feet = closest(shape, own, targets, seeds)
            seeds = shape.vertex_near(feet)
            # Where the frame goes on past the shell's rim, it must not drag that along.
            areas = samples.area / len(targets) * ~on_rim(shape, feet)
            pulls = blend_matrix(shape, feet).T @ _pulls(targets - shape.sample(own, feet), areas, stage)
            if hem:
                rim = shape.on_boundary
                gaps = hem.data[hem.query(moved[rim])[1]] - moved[rim]
                pulls[rim] += _pulls(gaps, HEM_WIDTH * np.sqrt(shell.mass[rim]), stage)
            before, solved = solved, _balanced(shell, moved, normals, pulls, stage.reach, yields)
            is_settling = stage is STAGES[-1] and step >= STEPS - 2
            moved = solved + MOMENTUM * (not is_settling) * (solved - before)
    return moved, seeds


def _pulls(gaps: np.ndarray, areas: np.ndarray, stage: Stage) -> np.ndarray:
    """Rows (p, 4) of a weighted gap in space and its weight, from gaps (p, 3 or more) in `features`.

    The weights fall so fast with the gap that clutter does not pull (Geman and McClure 1987).
    """
    weights = areas / (1 + np.einsum("px,px->p", gaps, gaps) / stage.tolerance**2) ** 2
    return np.column_stack([weights[:, None] * gaps[:, :3], weights])


def _balanced(
    shell: ElasticShell,
    moved: np.ndarray,
    normals: np.ndarray,
    pulls: np.ndarray,
    reach: float,
    yields: float,
) -> np.ndarray:
    """The positions (c, 3) at which the springs balance the vertices' pulls (c, 4)."""
    grip, gain = pulls[:, 3] + INERTIA * shell.mass, shell.weights / shell.mass / reach**2
    forces = shell.forces(moved, shell.local_similarities(moved, normals)[0], np.zeros(len(moved)), yields)
    forces += gain[:, None] * (grip[:, None] * moved + pulls[:, :3])
    return solve(cholesky(shell.laplacian, gain * grip), forces)


def struts(shape: Triangulation) -> np.ndarray:
    """Pairs of vertices (p, 2) that keep a body's sections in shape, so that skin cannot roll round a bend.

    Of some rays that slant inwards from a vertex, the shortest runs across its limb, and not along it.
    """
    normals, count = shape.normals[:, None], len(shape.vertices)
    across = unit(np.cross(normals, np.random.default_rng(0).normal(size=normals.shape)))
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)[:, None]
    rays = unit(np.cos(angles) * across + np.sin(angles) * np.cross(normals, across) - normals).reshape(-1, 3)
    tree, origins = igl.AABB(), shape.vertices.repeat(RAYS, axis=0) + 1e-3 * rays
    tree.init(shape.vertices, shape.faces)
    hit, distance = tree.intersect_ray_first(shape.vertices, shape.faces, origins, rays)[:2]
    shortest = np.where(hit < 0, np.inf, distance).reshape(count, RAYS).argmin(axis=1)
    hit = hit.reshape(count, RAYS)[np.arange(count), shortest]
    pairs = np.column_stack([np.arange(count), shape.faces[hit, 0]])
    pairs = pairs[(hit >= 0) & (pairs[:, 0] != pairs[:, 1])]
    # The fold of a cloth has no inside.
    return pairs[igl.winding_number(shape.vertices, shape.faces, shape.vertices[pairs].mean(axis=1)) > 0.75]


def features(points: np.ndarray, normals: np.ndarray, radian: float) -> np.ndarray:
    """Rows (p, 8) that are near for places that are near and face alike. Eight fill a processor's vector."""
    return np.hstack([points, radian * normals, np.zeros((len(points), 2))], dtype=np.float32)


def closest(shape: Triangulation, rows: np.ndarray, queries: np.ndarray, seeds: np.ndarray) -> SurfacePoints:
    return SurfacePoints(*walk_to_closest(rows, shape.faces, shape.rings, queries, seeds, 1))


def on_rim(shape: Triangulation, points: SurfacePoints) -> np.ndarray:
    return shape.sample(shape.on_boundary, points) > 0.99
