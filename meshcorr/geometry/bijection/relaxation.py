"""Moving the vertices of a mesh on the unit sphere one at a time, so that no face ever turns over.

Alone, a mesh seeks to keep its angles there. That shrinks a limb exponentially along its length, so a slight
pressure keeps the smallest faces far above rounding error. Laid over another surface, it seeks to keep its
angles on that surface, and each vertex is drawn to a goal there.
"""

from typing import NamedTuple

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr.geometry.bijection.halfedges import (
    INNER,
    POLE,
    HalfEdges,
    around,
    before,
    facing,
    mark_star,
    split,
)
from meshcorr.geometry.distortion import (
    Axes,
    Quadratic,
    newton_step,
    rest_shape,
    sides_and_normal,
    tangents,
    with_spring,
    with_triangle,
)
from meshcorr.geometry.location import blend, locate
from meshcorr.geometry.vectors import ZERO, Vector, cross, dot, normalised, plus, read, write

# As in `distortion`. This pressure on the sphere keeps the faces of fingers about a millionth of it across.
SPHERE_PRESSURE, GROUND_PRESSURE, SOFTNESS = 1e-3, 0.5, 0.05
SPHERE_SHARE = 0.03  # of the distortion on the sphere, where it is only there to bar the way
REACH = 0.05  # of the springs, at unit area
STRIDE = 1.7  # in Newton steps: overshooting spreads a change through the mesh sooner
SETTLED = 5e-3  # a fall in energy that wakes no neighbour


class Layout(NamedTuple):
    """The vertices (n, 3) of a mesh in space and on the sphere."""

    rest: np.ndarray
    sphere: np.ndarray
    is_held: np.ndarray  # (n,) whether a vertex may be neither moved nor removed


class Ground(NamedTuple):
    """The surface that a mesh is laid over, if any, and the places on it of the mesh's n vertices."""

    vertices: np.ndarray
    normals: np.ndarray
    sphere: np.ndarray
    faces: np.ndarray
    across: np.ndarray
    goals: np.ndarray  # (n, 3)
    stiffness: np.ndarray  # (n,) of the springs to the goals
    under: np.ndarray  # (n,) faces
    lifted: np.ndarray  # (n, 3) positions
    upwards: np.ndarray  # (n, 3) the normals there

    @classmethod
    def empty(cls) -> "Ground":
        rows, faces = np.zeros((0, 3)), np.zeros((0, 3), np.int64)
        return cls(rows, rows, rows, faces, faces, rows, np.zeros(0), np.zeros(0, np.int64), rows, rows)


@kernel(forceinline=True)
def volume(x: Vector, p: Vector, q: Vector) -> float:
    """The determinant of three points on the sphere, without the cancellation that would hide a small one."""
    return dot(cross(plus(p, -1.0, x), plus(q, -1.0, x)), x)


@kernel()
def put(layout: Layout, ground: Ground, vertex: int, place: Vector) -> None:
    """Set a vertex's place on the sphere, and find it on the ground."""
    write(layout.sphere, vertex, 0, place)
    if len(ground.faces):
        start, most = ground.under[vertex], len(ground.faces)
        face, weights = locate(ground.sphere, ground.faces, ground.across, start, place, place, most)
        ground.under[vertex] = face
        write(ground.lifted, vertex, 0, blend(ground.vertices, ground.faces, face, weights))
        write(ground.upwards, vertex, 0, blend(ground.normals, ground.faces, face, weights))


@kernel(fastmath=True)
def _lifted_axes(layout: Layout, ground: Ground, vertex: int, axes: Axes) -> Axes:
    """How a vertex moves on the ground as it moves along each axis on the sphere."""
    x, face = read(layout.sphere, vertex, 0), ground.under[vertex]
    first, second, whole = ZERO, ZERO, 0.0
    for corner in range(3):
        p = read(ground.sphere, ground.faces[face, (corner + 1) % 3], 0)
        q = read(ground.sphere, ground.faces[face, (corner + 2) % 3], 0)
        arm = plus(read(ground.vertices, ground.faces[face, corner], 0), -1.0, read(ground.lifted, vertex, 0))
        growth, whole = cross(p, plus(q, -1.0, p)), whole + volume(x, p, q)
        first, second = plus(first, dot(growth, axes[0]), arm), plus(second, dot(growth, axes[1]), arm)
    return plus(ZERO, 1 / whole, first), plus(ZERO, 1 / whole, second)


@kernel(fastmath=True)
def _energy(
    mesh: HalfEdges, layout: Layout, ground: Ground, vertex: int, axes: Axes, lifted_axes: Axes
) -> Quadratic:
    """Of the faces around a vertex, none of which may be turned over, and of its spring."""
    total, weight = Quadratic(0.0, 0.0, 0.0, 0.0, 0.0, 0.0), SPHERE_SHARE if len(ground.faces) else 1.0
    x, spoke = read(layout.sphere, vertex, 0), mesh.leaving[vertex]
    while spoke >= 0:
        j, k = facing(mesh, spoke)
        spoke = around(mesh, spoke)
        if mesh.kind[j] == POLE or mesh.kind[k] == POLE:
            continue
        p, q = read(layout.sphere, j, 0), read(layout.sphere, k, 0)
        area, growth = volume(x, p, q), cross(p, plus(q, -1.0, p))
        rest, p, q = rest_shape(layout.rest, vertex, j, k), plus(p, -1.0, x), plus(q, -1.0, x)
        total = with_triangle(total, weight, rest, p, q, area, growth, axes, SPHERE_PRESSURE, 0.0)
        if len(ground.faces):
            p, q, normal = sides_and_normal(ground.lifted, ground.upwards, vertex, j, k)
            area, growth = dot(cross(p, q), normal), cross(normal, plus(q, -1.0, p))
            total = with_triangle(
                total, 1.0, rest, p, q, area, growth, lifted_axes, GROUND_PRESSURE, SOFTNESS
            )
    if len(ground.faces):
        offset = plus(read(ground.lifted, vertex, 0), -1.0, read(ground.goals, vertex, 0))
        total = with_spring(total, ground.stiffness[vertex], REACH, offset, lifted_axes)
    return total


@kernel()
def _room(mesh: HalfEdges, sphere: np.ndarray, vertex: int, step: Vector) -> float:
    """The multiple of a step at which the first of a vertex's faces would turn over."""
    x, spoke, room = read(sphere, vertex, 0), mesh.leaving[vertex], np.inf
    while spoke >= 0:
        j, k = facing(mesh, spoke)
        spoke = around(mesh, spoke)
        p, q = read(sphere, j, 0), read(sphere, k, 0)
        growth = dot(cross(p, plus(q, -1.0, p)), step)
        if growth < 0:
            room = min(room, -volume(x, p, q) / growth)
    return room


@kernel()
def _move(mesh: HalfEdges, layout: Layout, ground: Ground, vertex: int) -> float:
    """Move one vertex downhill, and return how far the energy fell."""
    if layout.is_held[vertex] or mesh.kind[vertex] == POLE:
        return 0.0
    x = read(layout.sphere, vertex, 0)
    axes = tangents(x)
    axes = axes if mesh.kind[vertex] == INNER else (axes[0], ZERO)
    lifted_axes = _lifted_axes(layout, ground, vertex, axes) if len(ground.faces) else axes
    energy = _energy(mesh, layout, ground, vertex, axes, lifted_axes)
    step, fall = newton_step(energy, axes)
    if not fall > SETTLED / 10:
        return 0.0
    stride = min(STRIDE, 0.8 * _room(mesh, layout.sphere, vertex, step))
    for _ in range(4):
        put(layout, ground, vertex, normalised(plus(x, stride, step)))
        value = _energy(mesh, layout, ground, vertex, axes, lifted_axes).value
        if value < energy.value:
            return energy.value - value
        stride /= 3
    put(layout, ground, vertex, x)
    return 0.0


@kernel()
def put_back(mesh: HalfEdges, layout: Layout, ground: Ground, edges: np.ndarray, is_due: np.ndarray) -> None:
    """Undo these collapses, the last first. Each vertex comes out of the one that it was merged into."""
    for number in range(len(edges) - 1, -1, -1):
        edge = edges[number]
        split(mesh, edge)
        v, left = facing(mesh, edge)
        right = mesh.tail[before(mesh.twin[edge])]
        u, x = mesh.tail[edge], read(layout.sphere, v, 0)
        # This direction opens both of the new faces, which have no area yet.
        step = plus(
            normalised(cross(x, plus(read(layout.sphere, left, 0), -1.0, x))),
            -1.0,
            normalised(cross(x, plus(read(layout.sphere, right, 0), -1.0, x))),
        )
        step = step if mesh.kind[u] == INNER else (step[0], step[1], 0.0)
        write(layout.sphere, u, 0, x)
        if len(ground.faces):
            ground.under[u] = ground.under[v]
        put(layout, ground, u, normalised(plus(x, min(_room(mesh, layout.sphere, u, step), 1.0) / 2, step)))
        for vertex in (u, v, u):
            _move(mesh, layout, ground, vertex)
        mark_star(mesh, u, is_due)


@kernel()
def relax(mesh: HalfEdges, layout: Layout, ground: Ground, is_due: np.ndarray, sweeps: int) -> None:
    """Move the vertices that are due (n,). One that gains much is due again, and so are its neighbours."""
    for _ in range(sweeps):
        for vertex in range(len(is_due)):
            if is_due[vertex]:
                is_due[vertex] = False
                if _move(mesh, layout, ground, vertex) > SETTLED:
                    mark_star(mesh, vertex, is_due)
