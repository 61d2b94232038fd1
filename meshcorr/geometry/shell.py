"""A triangulation as a thin elastic shell."""

from copy import copy
from typing import NamedTuple

import numpy as np
from numba import njit

from meshcorr.geometry.cholesky import Envelope, cholesky, envelope, solve
from meshcorr.geometry.laplacian import cotangents, edge_laplacian
from meshcorr.geometry.surface import Triangulation
from meshcorr.mesh.topology import edge_table

RELIEF_RADII = (0.015, 0.04)
SCALE_REACH = 0.07


class Springs(NamedTuple):
    """What the kernels need of a shell at rest."""

    vertices: np.ndarray
    faces: np.ndarray
    normals: np.ndarray
    weights: np.ndarray  # (n,) summing to 1; thin parts count for more than their area
    edges: np.ndarray
    stiffness: np.ndarray  # (e,) cotangent weights, kept positive


class ElasticShell:
    """A unit-area triangulation that resists stretching and bending, but not smooth changes of scale."""

    def __init__(self, shape: Triangulation) -> None:
        edges, edge_of_side, _ = edge_table(shape.faces)
        halves = cotangents(shape.vertices, shape.faces).clip(-20, 20).ravel() / 2
        stiffness = np.bincount(edge_of_side.ravel(), halves).clip(0.05, 5)
        self.shape, self.weights = shape, np.sqrt(shape.mass) / np.sqrt(shape.mass).sum()
        self.springs = Springs(shape.vertices, shape.faces, shape.normals, self.weights, edges, stiffness)
        self.laplacian = envelope(edge_laplacian(edges, stiffness, len(self.weights)))
        self._factors: dict[float, Envelope] = {}
        self._reliefs: dict[float, np.ndarray] = {}
        # 1 on the boundary, and less one edge away from it.
        beside = np.bincount(edges.ravel(), shape.on_boundary[edges[:, ::-1]].ravel()) > 0
        self.rim = np.maximum(shape.on_boundary, 0.4 * beside)

    def moved_onto(self, shape: Triangulation) -> "ElasticShell":
        """The shell of a congruent copy of its shape. It shares all that a motion or reflection leaves alone."""
        shell = copy(self)
        shell.shape = shape
        shell.springs = self.springs._replace(
            vertices=shape.vertices, faces=shape.faces, normals=shape.normals
        )
        return shell

    def relief(self, size: float = 1.0) -> np.ndarray:
        """Height (n, 2) above the smoothed surface at two radii, times `size`, over those radii.

        Knees, ears and creases keep theirs in any pose.
        """
        if size not in self._reliefs:
            vertices, radii = self.shape.vertices, [size * radius for radius in RELIEF_RADII]
            offsets = [(vertices - self.smooth(vertices, radius)) / radius for radius in radii]
            self._reliefs[size] = np.einsum("rnc,nc->nr", offsets, self.shape.normals)
        return self._reliefs[size]

    def factor(self, reach: float) -> Envelope:
        """The system of a shell that is drawn to a target but stays stiff over the length `reach`."""
        if reach not in self._factors:
            self._factors[reach] = cholesky(self.laplacian, self.weights / reach**2)
        return self._factors[reach]

    def smooth(self, values: np.ndarray, reach: float) -> np.ndarray:
        """Vertex values (n, d), blurred over about `reach`."""
        return solve(self.factor(reach), values * (self.weights / reach**2)[:, None])

    def local_mean(self, values: np.ndarray, weights: np.ndarray, reach: float) -> np.ndarray:
        """The weighted mean (n,) of vertex values within about `reach`; far from any weight, that of all."""
        sums = self.smooth(np.column_stack([values * weights, weights]), reach)
        return (sums[:, 0] + 1e-3 * np.average(values, weights=self.weights * weights + 1e-12)) / (
            sums[:, 1] + 1e-3
        )

    def local_similarities(self, moved: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rotation (n, 3, 3) and log scale (n,) that take each vertex's ring to `moved`, with its normals."""
        return _local_fit(self.springs, moved, normals)

    def forces(
        self, moved: np.ndarray, rotations: np.ndarray, log_scale: np.ndarray, yields: float
    ) -> np.ndarray:
        """The right-hand side (n, 3) of an as-rigid-as-possible step (Sorkine and Alexa 2007), with scale.

        A spring gives way past the strain `yields`.
        """
        return _spring_forces(self.springs, moved, rotations, np.exp(log_scale), yields)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def moved_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """`vertex_normals`, compiled for the inner loop."""
    normals = np.zeros(vertices.shape)
    for f in range(len(faces)):
        i, j, k = faces[f, 0], faces[f, 1], faces[f, 2]
        for x in range(3):
            y, z = (x + 1) % 3, (x + 2) % 3
            part = (vertices[j, y] - vertices[i, y]) * (vertices[k, z] - vertices[i, z])
            part -= (vertices[j, z] - vertices[i, z]) * (vertices[k, y] - vertices[i, y])
            normals[i, x] += part
            normals[j, x] += part
            normals[k, x] += part
    for i in range(len(normals)):
        length = np.sqrt(normals[i, 0] ** 2 + normals[i, 1] ** 2 + normals[i, 2] ** 2) + 1e-30
        for x in range(3):
            normals[i, x] /= length
    return normals


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _local_fit(rest: Springs, moved: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's rotation (n, 3, 3) and log scale (n,).

    The rotation takes the normal at rest to the given one, and turns about it to fit the edges best.
    """
    count = len(moved)
    covariance, before, after = np.zeros((count, 3, 3)), np.zeros(count), np.zeros(count)
    for e in range(len(rest.edges)):
        i, j, spring = rest.edges[e, 0], rest.edges[e, 1], rest.stiffness[e]
        old = new = 0.0
        for x in range(3):
            step = moved[i, x] - moved[j, x]
            old, new = old + (rest.vertices[i, x] - rest.vertices[j, x]) ** 2, new + step * step
            for y in range(3):
                part = spring * step * (rest.vertices[i, y] - rest.vertices[j, y])
                covariance[i, x, y] += part
                covariance[j, x, y] += part
        for end in (i, j):
            before[end] += spring * old
            after[end] += spring * new
    rotations, old_frame, new_frame = np.empty((count, 3, 3)), np.empty((2, 3)), np.empty((2, 3))
    for i in range(count):
        _tangents(rest.normals[i], old_frame)
        _tangents(normals[i], new_frame)
        cosine, sine = 1e-30, 0.0
        for x in range(3):
            for y in range(3):
                cosine += covariance[i, x, y] * (
                    new_frame[0, x] * old_frame[0, y] + new_frame[1, x] * old_frame[1, y]
                )
                sine += covariance[i, x, y] * (
                    new_frame[1, x] * old_frame[0, y] - new_frame[0, x] * old_frame[1, y]
                )
        length = np.sqrt(cosine * cosine + sine * sine) + 1e-30
        cosine, sine = cosine / length, sine / length
        for x in range(3):
            u, v = (
                cosine * new_frame[0, x] + sine * new_frame[1, x],
                cosine * new_frame[1, x] - sine * new_frame[0, x],
            )
            for y in range(3):
                rotations[i, x, y] = (
                    u * old_frame[0, y] + v * old_frame[1, y] + normals[i, x] * rest.normals[i, y]
                )
    return rotations, np.log((after + 1e-12) / (before + 1e-12)) / 2


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _tangents(normal: np.ndarray, frame: np.ndarray) -> None:
    """Fill `frame` (2, 3) with a right-handed pair of unit tangents."""
    x, y, z = normal[0], normal[1], normal[2]
    sign = 1.0 if z >= 0 else -1.0
    a = -1 / (sign + z)
    frame[0, 0], frame[0, 1], frame[0, 2] = 1 + sign * x * x * a, sign * x * y * a, -sign * x
    frame[1, 0], frame[1, 1], frame[1, 2] = x * y * a, sign + y * y * a, -y


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _spring_forces(
    rest: Springs, moved: np.ndarray, rotations: np.ndarray, scales: np.ndarray, yields: float
) -> np.ndarray:
    forces, slack = np.zeros(moved.shape), np.empty(3)
    for e in range(len(rest.edges)):
        i, j = rest.edges[e, 0], rest.edges[e, 1]
        strained = at_rest = 1e-30
        for x in range(3):
            slack[x] = moved[i, x] - moved[j, x]
            for y in range(3):
                turn = scales[i] * rotations[i, x, y] + scales[j] * rotations[j, x, y]
                slack[x] -= turn / 2 * (rest.vertices[i, y] - rest.vertices[j, y])
            strained, at_rest = (
                strained + slack[x] ** 2,
                at_rest + (rest.vertices[i, x] - rest.vertices[j, x]) ** 2,
            )
        grip = 1 / np.sqrt(1 + strained / (at_rest * yields**2))
        for x in range(3):
            pull = rest.stiffness[e] * (moved[i, x] - moved[j, x] - grip * slack[x])
            forces[i, x] += pull
            forces[j, x] -= pull
    return forces
