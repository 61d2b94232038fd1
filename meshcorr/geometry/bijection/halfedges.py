"""A closed triangulation whose edges can be collapsed, and split again in the reverse order.

Half-edge 3f + c runs from corner c of face f to the next. A disc is closed by a cap around one more vertex.
"""

from typing import NamedTuple

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr.mesh.topology import ON_RIM, side_partners, sides

INNER, RIM, POLE = range(3)


class HalfEdges(NamedTuple):
    tail: np.ndarray  # (3m,)
    twin: np.ndarray  # (3m,)
    is_live: np.ndarray  # (m,) whether a face is still there
    leaving: np.ndarray  # (n,) a half-edge from each vertex, or -1 once it is gone
    kind: np.ndarray  # (n,)

    @classmethod
    def of(cls, faces: np.ndarray, on_rim: np.ndarray) -> "HalfEdges":
        kind = np.where(on_rim, RIM, INNER)
        if len(rim := sides(faces)[side_partners(faces) == ON_RIM]):
            faces = np.concatenate([faces, np.column_stack([rim[:, ::-1], np.full(len(rim), len(kind))])])
            kind = np.append(kind, POLE)
        tail, leaving = faces.flatten(), np.empty(len(kind), np.int64)
        leaving[tail] = np.arange(len(tail))
        return cls(tail, side_partners(faces[:, [2, 0, 1]]), np.ones(len(faces), bool), leaving, kind)

    @property
    def faces(self) -> np.ndarray:
        """The faces that are still there."""
        return self.tail.reshape(-1, 3)[self.is_live]


@kernel(forceinline=True)
def after(edge: int) -> int:
    return edge - 2 if edge % 3 == 2 else edge + 1


@kernel(forceinline=True)
def before(edge: int) -> int:
    return edge + 2 if edge % 3 == 0 else edge - 1


@kernel(forceinline=True)
def facing(mesh: HalfEdges, edge: int) -> tuple[int, int]:
    """The other two corners of a half-edge's face, its head first."""
    return mesh.tail[after(edge)], mesh.tail[before(edge)]


@kernel(forceinline=True)
def around(mesh: HalfEdges, edge: int) -> int:
    """The next half-edge from the same vertex, or -1 if that completes the turn from its `leaving` one."""
    following = mesh.twin[before(edge)]
    return -1 if following == mesh.leaving[mesh.tail[edge]] else following


@kernel()
def mark_star(mesh: HalfEdges, vertex: int, marks: np.ndarray) -> None:
    """Set the marks (n,) of a vertex and its neighbours."""
    marks[vertex], spoke = True, mesh.leaving[vertex]
    while spoke >= 0:
        marks[mesh.tail[after(spoke)]], spoke = True, around(mesh, spoke)


@kernel()
def can_collapse(mesh: HalfEdges, edge: int, seen: np.ndarray) -> bool:
    """Whether the surface stays what it is. `seen` (n,) is scratch, and is false before and after.

    Inner vertices merge only with each other, so that no edge comes to run from rim to rim.
    """
    u, v = mesh.tail[edge], mesh.tail[after(edge)]
    if mesh.kind[u] != mesh.kind[v]:
        return False
    shared = spokes = 0
    for end, mark in ((u, True), (v, False), (u, False)):
        spoke = mesh.leaving[end]
        while spoke >= 0:
            neighbour = mesh.tail[after(spoke)]
            shared += end == v and seen[neighbour]
            seen[neighbour], spokes, spoke = mark, spokes + 1, around(mesh, spoke)
    return shared == 2 and spokes > 9  # three turns of three spokes are a tetrahedron's


@kernel()
def _rename(mesh: HalfEdges, first: int, vertex: int) -> None:
    """Make `vertex` the tail of the half-edges around the tail of `first`, but for that edge's faces."""
    spoke = mesh.twin[before(first)]
    while spoke != after(mesh.twin[first]):
        mesh.tail[spoke], spoke = vertex, mesh.twin[before(spoke)]


@kernel()
def collapse(mesh: HalfEdges, edge: int) -> None:
    """Merge a half-edge's tail into its head. Its two faces keep what `split` needs."""
    u, v = mesh.tail[edge], mesh.tail[after(edge)]
    _rename(mesh, edge, v)
    for side in (edge, mesh.twin[edge]):
        inward, outward = mesh.twin[after(side)], mesh.twin[before(side)]
        mesh.twin[inward], mesh.twin[outward], mesh.is_live[side // 3] = outward, inward, False
        mesh.leaving[mesh.tail[inward]], mesh.leaving[v] = inward, outward
    mesh.leaving[u] = -1


@kernel()
def split(mesh: HalfEdges, edge: int) -> None:
    """Undo the latest collapse, which was of this half-edge."""
    for side in (mesh.twin[edge], edge):
        for other in (after(side), before(side)):
            mesh.twin[mesh.twin[other]] = other
        mesh.is_live[side // 3], mesh.leaving[mesh.tail[side]] = True, side
    _rename(mesh, edge, mesh.tail[edge])
