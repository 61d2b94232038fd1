"""A surface's place on the unit sphere, and the exact map between two surfaces that share it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.location import faces_across, locate_all
from meshcorr.geometry.projection import interpolate
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import area_vectors, unit


def volumes(sphere: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The determinant (m,) of each face's corners on the sphere; it is positive unless the face is turned."""
    return 2 * np.einsum("fx,fx->f", area_vectors(sphere, faces), sphere[faces[:, 0]])


def winding_number(sphere: np.ndarray, faces: np.ndarray) -> float:
    """How often the faces cover the sphere, less how often they cover it turned over, to the nearest half."""
    x, p, q = sphere[faces.T]
    half_angles = np.arctan2(volumes(sphere, faces), 1 + (x * p + p * q + q * x).sum(axis=1))
    return float(np.round(half_angles.sum() / np.pi) / 2)


@dataclass(frozen=True, eq=False)
class Chart:
    """The faces of a `Patch`, their places in the user's faces, and their vertices (n, 3) on the sphere.

    Each face is flat, and is projected from the centre. So a point's weights are the same on both.
    """

    faces: np.ndarray
    parents: np.ndarray
    corners: np.ndarray
    sphere: np.ndarray

    @property
    def is_sound(self) -> bool:
        """Whether it covers the sphere, or if it has a rim half of the sphere, just once."""
        wanted = 0.5 if (self.across < 0).any() else 1
        return (
            bool((volumes(self.sphere, self.faces) > 0).all())
            and winding_number(self.sphere, self.faces) == wanted
        )

    def from_mesh(self, points: SurfacePoints) -> SurfacePoints:
        """Points on those of the user's faces that the chart has, as points on its own."""
        starts = self._children[points.faces]
        corners, own = self.corners.reshape(-1, 3), np.arange(self.faces.size).reshape(-1, 3)
        upwards = self._windings[starts, None].repeat(3, axis=1)
        return SurfacePoints(*locate_all(corners, own, self._siblings, starts, points.barycentric, upwards))

    def to_mesh(self, points: SurfacePoints) -> SurfacePoints:
        weights = np.einsum("pc,pcw->pw", points.barycentric, self.corners.take(points.faces, axis=0))
        return SurfacePoints(self.parents[points.faces], weights)

    def to_sphere(self, points: SurfacePoints) -> np.ndarray:
        return unit(interpolate(self.sphere, self.faces.take(points.faces, axis=0), points.barycentric))

    def from_sphere(self, places: np.ndarray, starts: np.ndarray | None = None) -> SurfacePoints:
        """The points at places (p, 3) on the sphere. Faces (p,) near them save a search."""
        if starts is None:
            starts = KDTree(self.sphere[self.faces[:, 0]]).query(places)[1]
        return SurfacePoints(*locate_all(self.sphere, self.faces, self.across, starts, places, places))

    def covered(self, mesh: Mesh, points: SurfacePoints) -> SurfacePoints:
        """Points on the user's faces. One on a repeated or collapsed face moves to a face of the chart's."""
        if not len(bare := np.flatnonzero(self._children.take(points.faces, mode="clip") < 0)):
            return points
        kept, moved = np.unique(self.parents), SurfacePoints(*map(np.copy, points))
        vertices = np.nan_to_num(mesh.vertices, posinf=0, neginf=0)
        positions = interpolate(vertices, mesh.faces[points.faces[bare]], points.barycentric[bare])
        found, moved.barycentric[bare] = ClosestPoints(Mesh(vertices, mesh.faces[kept]))(positions)
        moved.faces[bare] = kept[found]
        return moved

    @cached_property
    def across(self) -> np.ndarray:
        return faces_across(self.faces)

    @cached_property
    def _siblings(self) -> np.ndarray:
        """`across`, within each of the user's faces."""
        return np.where(self.parents[self.across] == self.parents[:, None], self.across, -1)

    @cached_property
    def _windings(self) -> np.ndarray:
        """1 where a face is wound as its parent is, and otherwise -1."""
        return np.sign(np.linalg.det(self.corners))

    @cached_property
    def _children(self) -> np.ndarray:
        """A face in each of the user's, or -1. The last entry stands for all that follow."""
        children = np.full(self.parents.max() + 2, -1)
        children[self.parents] = np.arange(len(self.parents))
        return children


@dataclass(frozen=True, eq=False)
class Crossing:
    """The map from one chart's surface to another's, through the sphere."""

    source: Chart
    target: Chart

    def __call__(self, points: SurfacePoints) -> SurfacePoints:
        own = self.source.from_mesh(points)
        starts = self._starts[self.source.faces[own.faces, 0]]
        return self.target.to_mesh(self.target.from_sphere(self.source.to_sphere(own), starts))

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.target.from_sphere(self.source.sphere).faces


class Bijection(NamedTuple):
    """A continuous map with a continuous inverse: one crossing, or several if maps have been composed."""

    crossings: tuple[Crossing, ...]

    def carry(self, source: Mesh, points: SurfacePoints) -> SurfacePoints:
        """The images of points on the faces of the map's source, on the faces of its target."""
        points = self.crossings[0].source.covered(source, points)
        for crossing in self.crossings:
            points = crossing(points)
        return points

    def inverse(self) -> "Bijection":
        return Bijection(tuple(Crossing(each.target, each.source) for each in reversed(self.crossings)))

    def then(self, other: "Bijection") -> "Bijection | None":
        both = Bijection(self.crossings + other.crossings)
        return both if both.is_joined else None

    @property
    def is_joined(self) -> bool:
        """Whether each crossing starts on the very faces on which the one before it ends."""
        return all(
            np.array_equal(np.unique(first.target.parents), np.unique(second.source.parents))
            for first, second in pairwise(self.crossings)
        )
