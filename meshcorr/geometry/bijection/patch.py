"""A user's mesh as a sphere or a disc whose faces can all be laid on the unit sphere."""

from typing import NamedTuple

import numpy as np

from meshcorr.errors import InputError
from meshcorr.geometry.bijection.gluing import NEEDED, glued
from meshcorr.mesh import Mesh
from meshcorr.mesh.reduce import longest_affordable
from meshcorr.mesh.topology import ON_RIM, edge_table, lengths, side_lengths, side_partners, sides

# At unit area. Edges are straight on the sphere, so a long one would stray far from the map between its ends.
LONGEST = 0.04


class Patch(NamedTuple):
    """A mesh glued, wound outwards, at unit area, and with some of its faces cut into smaller ones."""

    vertices: np.ndarray  # (n, 3)
    faces: np.ndarray  # (m, 3)
    parents: np.ndarray  # (m,) the user's face that each lies in
    corners: np.ndarray  # (m, 3, 3) each corner's weights on the corners of that face
    on_rim: np.ndarray  # (n,)

    def in_mesh(self, mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
        """Each vertex as a blend of three of the user's: those (n, 3), and their weights (n, 3)."""
        corner = np.empty(len(self.vertices), np.int64)
        corner[self.faces.ravel()] = np.arange(self.faces.size)
        return mesh.faces[self.parents[corner // 3]], self.corners.reshape(-1, 3)[corner]

    def reversed(self) -> "Patch":
        """The same, wound inwards."""
        return self._replace(faces=self.faces[:, ::-1].copy(), corners=self.corners[:, ::-1].copy())


def patches(a: Mesh, b: Mesh) -> tuple[Patch, Patch]:
    """The patches of two spheres or two discs. For other meshes, an error says what stands in the way."""
    first, second = _patch(a), _patch(b)
    if first.on_rim.any() != second.on_rim.any():
        closed, holed = (b, a) if first.on_rim.any() else (a, b)
        raise InputError(f"{holed.name} has 1 hole, and {closed.name} has none; {NEEDED}")
    return first, second


def _patch(mesh: Mesh) -> Patch:
    """Long edges are halved, and so are those that run from rim to rim, as the rim will be a great circle."""
    vertices, faces, parents, which = glued(mesh)
    corners, on_rim = np.eye(3)[which], np.zeros(len(vertices), bool)
    on_rim[sides(faces)[side_partners(faces) == ON_RIM]] = True
    longest = longest_affordable(side_lengths(vertices, faces), LONGEST)
    while True:
        edges, edge_of_side, uses = edge_table(faces)
        length = lengths(vertices[edges[:, 0]] - vertices[edges[:, 1]])
        if not (is_due := (length > longest) | (on_rim[edges].all(axis=1) & (uses == 2))).any():
            return Patch(vertices, faces, parents, corners, on_rim)
        # Each face asks for its longest such edge, which is halved once all of its faces ask.
        rank = np.where(is_due, np.argsort(np.argsort(length, kind="stable")), -1)
        apex = rank[edge_of_side].argmax(axis=1)
        asked = edge_of_side[np.arange(len(faces)), apex]
        is_halved = is_due & (np.bincount(asked, minlength=len(edges)) == uses)
        cut, count = np.flatnonzero(is_halved[asked]), len(faces)
        middle = (len(vertices) + np.cumsum(is_halved) - 1)[asked[cut]]
        left, right = (apex[cut] + 1) % 3, (apex[cut] + 2) % 3
        between = (corners[cut, left] + corners[cut, right]) / 2
        faces, parents, corners = (np.concatenate([each, each[cut]]) for each in (faces, parents, corners))
        for half, corner in ((cut, left), (np.arange(count, len(faces)), right)):
            faces[half, corner], corners[half, corner] = middle, between
        vertices = np.concatenate([vertices, vertices[edges[is_halved]].mean(axis=1)])
        on_rim = np.concatenate([on_rim, uses[is_halved] == 1])
