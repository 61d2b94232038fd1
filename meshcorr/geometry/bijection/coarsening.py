"""Collapsing the edges of a mesh, in rounds, until what is left lies on the sphere without overlap."""

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr.geometry.bijection.chart import winding_number
from meshcorr.geometry.bijection.halfedges import (
    POLE,
    HalfEdges,
    after,
    around,
    can_collapse,
    collapse,
    facing,
    mark_star,
)
from meshcorr.geometry.bijection.relaxation import Layout, volume
from meshcorr.geometry.vectors import dot, plus, read

# A face on the sphere with less volume than this for its squared sides leaves no room to put vertices back.
THIN = 1e-3
# What stays unsound for this many rounds lies in a wide fold, so another ring around it is thinned as well.
PATIENCE, MOST_RINGS = 8, 8
FACE = 1e4  # the cost of one more unsound face, which no logarithm of a mass comes near


def coarsen(
    mesh: HalfEdges, layout: Layout, mass: np.ndarray, most_rounds: float
) -> tuple[list[np.ndarray], np.ndarray]:
    """The half-edges that were collapsed in each round, and the vertices (n,) still on unsound faces.

    Collapses keep to where faces are unsound, as in Shen, Jiang, Zorin and Panozzo (2019). If some stay so
    with no vertex held and no limit, no more than a tetrahedron is left, or of a disc a double pyramid.
    """
    rounds: list[np.ndarray] = []
    mass, seen = mass.copy(), np.zeros(len(mass), bool)
    while True:
        is_unsound = np.zeros(len(mass), bool)
        _mark_unsound(mesh, layout.sphere, is_unsound)
        if not is_unsound.any():
            if winding_number(layout.sphere, mesh.faces) == 1:
                return rounds, is_unsound
            is_unsound = mesh.leaving >= 0
        if len(rounds) == most_rounds:
            return rounds, is_unsound
        is_wanted = is_unsound.copy()
        for _ in range(min(len(rounds) // PATIENCE, MOST_RINGS)):
            _widen(mesh, is_wanted)
        while not len(edges := _round(mesh, layout, mass, np.flatnonzero(is_wanted & ~layout.is_held), seen)):
            if is_wanted[mesh.leaving >= 0].all():
                return rounds, is_unsound
            _widen(mesh, is_wanted)
        rounds.append(edges)


def _widen(mesh: HalfEdges, marks: np.ndarray) -> None:
    _mark_neighbours(mesh, np.flatnonzero(marks), marks)


def _round(
    mesh: HalfEdges, layout: Layout, mass: np.ndarray, vertices: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    """Remove some of the cheaper half of these vertices, no two of them neighbours."""
    edges, costs = np.full(len(vertices), -1), np.full(len(vertices), np.inf)
    _choose(mesh, layout, mass, vertices, seen, edges, costs)
    is_harmless = (costs < FACE / 2) | (costs < costs.min(initial=np.inf) + FACE / 2)
    edges = edges[np.argsort(costs, kind="stable")[: (np.count_nonzero(is_harmless) + 1) // 2]]
    return edges[: _collapse_apart(mesh, mass, edges, seen, np.zeros(len(mass), bool))]


@kernel(forceinline=True)
def _is_unsound(mesh: HalfEdges, sphere: np.ndarray, i: int, j: int, k: int) -> bool:
    x, p, q = read(sphere, i, 0), read(sphere, j, 0), read(sphere, k, 0)
    if max(mesh.kind[i], mesh.kind[j], mesh.kind[k]) == POLE:  # the cap's faces are needles
        return volume(x, p, q) <= 0
    one, other = plus(p, -1.0, x), plus(q, -1.0, x)
    return volume(x, p, q) <= THIN * (dot(one, one) + dot(other, other) - dot(one, other)) + 1e-20


@kernel()
def _mark_unsound(mesh: HalfEdges, sphere: np.ndarray, marks: np.ndarray) -> None:
    for face in range(len(mesh.is_live)):
        i, j, k = mesh.tail[3 * face], mesh.tail[3 * face + 1], mesh.tail[3 * face + 2]
        if mesh.is_live[face] and _is_unsound(mesh, sphere, i, j, k):
            marks[i] = marks[j] = marks[k] = True


@kernel()
def _mark_neighbours(mesh: HalfEdges, vertices: np.ndarray, marks: np.ndarray) -> None:
    for number in range(len(vertices)):
        mark_star(mesh, vertices[number], marks)


@kernel()
def _choose(
    mesh: HalfEdges,
    layout: Layout,
    mass: np.ndarray,
    vertices: np.ndarray,
    seen: np.ndarray,
    edges: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Each vertex's best half-edge: that which leaves the fewest unsound faces, and moves the least mass."""
    for number in range(len(vertices)):
        u = vertices[number]
        edge = mesh.leaving[u]
        while edge >= 0:
            v, spoke = mesh.tail[after(edge)], mesh.leaving[u]
            step = plus(read(layout.rest, v, 0), -1.0, read(layout.rest, u, 0))
            cost, unsound = mass[u] * dot(step, step), 0.0
            while spoke >= 0:
                j, k = facing(mesh, spoke)
                spoke = around(mesh, spoke)
                if v != j and v != k and _is_unsound(mesh, layout.sphere, v, j, k):
                    # No later collapse could remove a face whose corners are all held.
                    unsound += np.inf if layout.is_held[v] and layout.is_held[j] and layout.is_held[k] else 1
                unsound -= _is_unsound(mesh, layout.sphere, u, j, k)
            cost = np.log(cost + 1e-300) + FACE * unsound
            if cost < costs[number] and can_collapse(mesh, edge, seen):
                edges[number], costs[number] = edge, cost
            edge = around(mesh, edge)


@kernel()
def _collapse_apart(
    mesh: HalfEdges, mass: np.ndarray, edges: np.ndarray, seen: np.ndarray, is_touched: np.ndarray
) -> int:
    """Collapse the half-edges that no earlier one has disturbed, move them to the front, and count them."""
    count = 0
    for number in range(len(edges)):
        edge = edges[number]
        u, v = mesh.tail[edge], mesh.tail[after(edge)]
        if is_touched[u] or not mesh.is_live[edge // 3] or not can_collapse(mesh, edge, seen):
            continue
        mark_star(mesh, u, is_touched)
        collapse(mesh, edge)
        mass[v] += mass[u]
        edges[count], count = edge, count + 1
    return count
