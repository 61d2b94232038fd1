"""Taking the folds out of a map between two surfaces, by moving only the vertices around them.

A face is folded if its image faces against the target's normals at its corners. Each of those corners slides
on the target to lessen the distortion of its faces, and if the fold stays, its neighbours make room.
"""

from typing import NamedTuple

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr.geometry.distortion import (
    Axes,
    Quadratic,
    newton_step,
    rest_shape,
    sides_and_normal,
    tangents,
    with_triangle,
)
from meshcorr.geometry.location import blend, faces_across, locate
from meshcorr.geometry.projection import interpolate
from meshcorr.geometry.vectors import ZERO, Vector, cross, dot, normalised, plus, read, write
from meshcorr.mesh.topology import vertex_normals, vertex_rings

PRESSURE, SOFTNESS = 2.0, 0.05  # as in `distortion`
STRIDES = (4.0, 4 / 3, 4 / 9)  # in Newton steps, which fall far short beside a barrier
MOST_MOVES = 16  # of one vertex; this also bounds the harm where a fold is no accident
MOST_CROSSINGS = 32  # of the target's edges, in one move
# Lengths at unit area. A large face goes round so much of a limb that a true map may turn it over, and the
# image of a torn one joins places that do not belong together.
LARGE, TORN = 0.08, 0.16


class Skin(NamedTuple):
    """A triangulation of unit area, wound outwards, with what unfolding needs of it."""

    vertices: np.ndarray
    faces: np.ndarray
    normals: np.ndarray
    start: np.ndarray  # as in `vertex_rings`
    ring: np.ndarray
    across: np.ndarray

    @classmethod
    def of(cls, vertices: np.ndarray, faces: np.ndarray) -> "Skin":
        rings = vertex_rings(faces, len(vertices))
        return cls(vertices, faces, vertex_normals(vertices, faces), *rings, faces_across(faces))


class _Images(NamedTuple):
    """Where the source's vertices are on the target, and which of its faces have a say."""

    faces: np.ndarray
    barycentric: np.ndarray
    positions: np.ndarray
    normals: np.ndarray
    counts: np.ndarray
    side: float


def unfolded(
    a: Skin, b: Skin, points: tuple[np.ndarray, np.ndarray], shared: np.ndarray, scale: float, mirrored: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The images of a's vertices, as faces (n,) of b and weights (n, 3), with few of a's faces folded.

    Only vertices in the mask `shared` (n,) take part. `scale` is the length on b for a unit of length on a.
    """
    faces, barycentric = (each.copy() for each in points)
    positions, normals = (interpolate(each, b.faces[faces], barycentric) for each in (b.vertices, b.normals))
    counts = shared[a.faces[:, 0]] & shared[a.faces[:, 1]] & shared[a.faces[:, 2]]
    images = _Images(faces, barycentric, positions, normals, counts, -1.0 if mirrored else 1.0)
    queue, waiting, moves = (np.zeros(len(faces), kind) for kind in (np.int64, bool, np.int64))
    _unfold(a._replace(vertices=scale * a.vertices), b, images, max(scale, 1.0), queue, waiting, moves)
    return faces, barycentric


@kernel(fastmath=True, forceinline=True)
def _longest(p: Vector, q: Vector) -> float:
    return np.sqrt(max(dot(p, p), dot(q, q), dot(p, p) + dot(q, q) - 2 * dot(p, q)))


@kernel(fastmath=True)
def _energy(a: Skin, images: _Images, vertex: int, axes: Axes) -> tuple[Quadratic, bool]:
    """The distortion of the faces around a vertex, and whether one of them is folded."""
    total, is_folded = Quadratic(0.0, 0.0, 0.0, 0.0, 0.0, 0.0), False
    for slot in range(a.start[vertex], a.start[vertex + 1]):
        face = a.ring[slot]
        if images.counts[face]:
            corner = 0 if a.faces[face, 0] == vertex else 1 if a.faces[face, 1] == vertex else 2
            j, k = a.faces[face, (corner + 1) % 3], a.faces[face, (corner + 2) % 3]
            p, q, normal = sides_and_normal(images.positions, images.normals, vertex, j, k)
            rest, up = rest_shape(a.vertices, vertex, j, k), plus(ZERO, images.side, normal)
            area, growth = dot(cross(p, q), up), cross(up, plus(q, -1.0, p))
            total = with_triangle(total, rest[1], rest, p, q, area, growth, axes, PRESSURE, SOFTNESS)
            is_folded |= area <= 0
    return total, is_folded


@kernel()
def _move(a: Skin, b: Skin, images: _Images, vertex: int) -> bool:
    """Slide one vertex downhill, and return whether it still has a folded face."""
    position, normal = read(images.positions, vertex, 0), read(images.normals, vertex, 0)
    up = normalised(normal)
    axes = tangents(up)
    energy, was_folded = _energy(a, images, vertex, axes)
    step, fall = newton_step(energy, axes)
    if not fall > 0:
        return was_folded
    for stride in STRIDES:
        aim = plus(position, stride, step)
        face, weights = locate(b.vertices, b.faces, b.across, images.faces[vertex], aim, up, MOST_CROSSINGS)
        write(images.positions, vertex, 0, blend(b.vertices, b.faces, face, weights))
        write(images.normals, vertex, 0, blend(b.normals, b.faces, face, weights))
        tried, is_folded = _energy(a, images, vertex, axes)
        if tried.value < energy.value:
            images.faces[vertex] = face
            write(images.barycentric, vertex, 0, weights)
            return is_folded
    write(images.positions, vertex, 0, position)
    write(images.normals, vertex, 0, normal)
    return was_folded


@kernel()
def _unfold(
    a: Skin, b: Skin, images: _Images, size: float, queue: np.ndarray, waiting: np.ndarray, moves: np.ndarray
) -> None:
    first = last = 0
    for face in range(len(a.faces)):
        i, j, k = a.faces[face, 0], a.faces[face, 1], a.faces[face, 2]
        own_p, own_q, own_normal = sides_and_normal(a.vertices, a.normals, i, j, k)
        p, q, normal = sides_and_normal(images.positions, images.normals, i, j, k)
        images.counts[face] &= max(_longest(own_p, own_q) / LARGE, _longest(p, q) / TORN) < size
        # In a sharp crease a face may be folded at rest, and then even the identity would seem to fold it.
        if images.counts[face] and images.side * dot(cross(p, q), normal) <= 0 < dot(
            cross(own_p, own_q), own_normal
        ):
            for vertex in (i, j, k):
                if not waiting[vertex]:
                    queue[last], waiting[vertex], last = vertex, True, last + 1
    while first < last:
        vertex, first = queue[first % len(queue)], first + 1
        waiting[vertex] = False
        moves[vertex] += 1
        if not _move(a, b, images, vertex):
            continue
        for slot in range(a.start[vertex], a.start[vertex + 1]):
            for corner in range(3):
                other = a.faces[a.ring[slot], corner]
                if (
                    not waiting[other]
                    and moves[other] < MOST_MOVES
                    and (other == vertex or moves[vertex] > 1)
                ):
                    queue[last % len(queue)], waiting[other], last = other, True, last + 1
