"""A triangulation as a thin elastic shell."""

from copy import copy
from typing import NamedTuple

import numpy as np

from meshcorr._support.kernel import kernel, njit
from meshcorr.geometry.cholesky import Envelope, cholesky, envelope, solve
from meshcorr.geometry.laplacian import edge_laplacian, edge_weights
from meshcorr.geometry.surface import Coarsened, Triangulation
from meshcorr.geometry.vectors import Vector, cross, dot, normalised, plus, read, write
from meshcorr.mesh.topology import vertex_areas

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
    """A unit-area triangulation that resists stretching and bending, but not smooth changes of scale.

    `ties` (t, 2) are pairs of vertices that a slack spring joins although no edge does.
    """

    def __init__(self, shape: Triangulation, ties: np.ndarray | None = None) -> None:
        edges, stiffness = edge_weights(shape.vertices, shape.faces, 20)
        stiffness = stiffness.clip(0.05, 5)
        if ties is not None:
            edges, stiffness = np.vstack([edges, ties]), np.append(stiffness, np.full(len(ties), 0.05))
        # A coarsened shape's Laplacian is needed anyway. Another's can cost more than all the rest here.
        is_coarse = isinstance(shape, Coarsened)
        self.mass = shape.mass if is_coarse else vertex_areas(shape.vertices, shape.faces) + 1e-12
        self.shape, self.weights = shape, np.sqrt(self.mass) / np.sqrt(self.mass).sum()
        self.springs = Springs(shape.vertices, shape.faces, shape.normals, self.weights, edges, stiffness)
        self.laplacian = envelope(edge_laplacian(edges, stiffness, len(self.weights)))
        self._factors: dict[float, Envelope] = {}
        self._reliefs: dict[float, np.ndarray] = {}
        # 1 on the boundary, and less one edge away from it.
        beside = np.bincount(edges.ravel(), shape.on_boundary[edges[:, ::-1]].ravel()) > 0
        self.rim = np.maximum(shape.on_boundary, 0.4 * beside)

    def moved_onto(self, shape: Triangulation) -> "ElasticShell":
        """The shell of a congruent copy of its shape, sharing all that a motion or reflection keeps."""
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
        return solve(self.factor(reach), values, self.weights / reach**2)

    def local_mean(self, values: np.ndarray, weights: np.ndarray, reach: float) -> np.ndarray:
        """The weighted mean (n,) of vertex values within about `reach`; far from any weight, that of all."""
        sums = self.smooth(np.array([values * weights, weights]).T, reach)
        shares = self.weights * weights + 1e-12
        return (sums[:, 0] + 1e-3 * (shares @ values) / shares.sum()) / (sums[:, 1] + 1e-3)

    def local_similarities(self, moved: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rotation (n, 3, 3) and log scale (n,) that take each vertex's ring to `moved`.

        The rotation takes the normal at rest to the given one, and turns about it to fit the edges best.
        """
        rotations, sums = np.empty((len(moved), 3, 3)), np.zeros((len(moved), 4))
        _local_fit(self.springs, moved, normals, np.empty((len(moved), 12)), sums, rotations.reshape(-1, 9))
        return rotations, np.log((sums[:, 3] + 1e-12) / (sums[:, 2] + 1e-12), dtype=np.float32) / 2

    def forces(
        self, moved: np.ndarray, rotations: np.ndarray, log_scale: np.ndarray, yields: float
    ) -> np.ndarray:
        """The right-hand side (n, 3) of an as-rigid-as-possible step (Sorkine and Alexa 2007), with scale.

        A spring gives way past the strain `yields`.
        """
        forces, scales = np.zeros(moved.shape), np.exp(log_scale, dtype=np.float32)
        _spring_forces(self.springs, moved, rotations.reshape(-1, 9), scales, yields, forces)
        return forces


def moved_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """`vertex_normals`, compiled for the inner loop."""
    normals = np.zeros(vertices.shape)
    _sum_normals(np.ascontiguousarray(vertices, float), faces, normals)
    return normals


@kernel(fastmath=True)
def _sum_normals(vertices: np.ndarray, faces: np.ndarray, normals: np.ndarray) -> None:
    for f in range(len(faces)):
        origin = read(vertices, faces[f, 0], 0)
        u, v = read(vertices, faces[f, 1], 0), read(vertices, faces[f, 2], 0)
        area = cross(plus(u, -1.0, origin), plus(v, -1.0, origin))
        for corner in range(3):
            write(normals, faces[f, corner], 0, plus(read(normals, faces[f, corner], 0), 1.0, area))
    for i in range(len(normals)):
        write(normals, i, 0, normalised(read(normals, i, 0)))


@kernel(fastmath=True)
def _local_fit(
    rest: Springs,
    moved: np.ndarray,
    normals: np.ndarray,
    frames: np.ndarray,
    sums: np.ndarray,
    rotations: np.ndarray,
) -> None:
    """Fill in the rotations (n, 9), from two tangents at rest and two as moved, which go in `frames`.

    `sums` (n, 4) gets the cosine and sine between those, unscaled, and the squared edges before and after.
    """
    for i in range(len(moved)):
        for k, tangent in enumerate(_tangents(read(rest.normals, i, 0)) + _tangents(read(normals, i, 0))):
            write(frames, i, 3 * k, tangent)
    for e in range(len(rest.edges)):
        i, j, spring = rest.edges[e, 0], rest.edges[e, 1], rest.stiffness[e]
        old = plus(read(rest.vertices, i, 0), -1.0, read(rest.vertices, j, 0))
        new = plus(read(moved, i, 0), -1.0, read(moved, j, 0))
        for side in range(2):
            end = rest.edges[e, side]
            x, y = dot(old, read(frames, end, 0)), dot(old, read(frames, end, 3))
            u, v = dot(new, read(frames, end, 6)), dot(new, read(frames, end, 9))
            write(
                sums, end, 0, plus(read(sums, end, 0), spring, (u * x + v * y, v * x - u * y, dot(old, old)))
            )
            sums[np.uint64(end), 3] += spring * dot(new, new)
    for i in range(len(moved)):
        cosine, sine = sums[i, 0] + 1e-30, sums[i, 1]
        length = np.sqrt(cosine * cosine + sine * sine) + 1e-30
        cosine, sine = cosine / length, sine / length
        for axis in range(3):
            u, v = frames[i, 6 + axis], frames[i, 9 + axis]
            row = plus((0.0, 0.0, 0.0), normals[i, axis], read(rest.normals, i, 0))
            row = plus(row, cosine * u + sine * v, read(frames, i, 0))
            write(rotations, i, 3 * axis, plus(row, cosine * v - sine * u, read(frames, i, 3)))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _tangents(normal: Vector) -> tuple[Vector, Vector]:
    """A right-handed pair of unit tangents."""
    x, y, z = normal
    sign = 1.0 if z >= 0 else -1.0
    a = -1 / (sign + z)
    return (1 + sign * x * x * a, sign * x * y * a, -sign * x), (x * y * a, sign + y * y * a, -y)


@kernel(fastmath=True)
def _spring_forces(
    rest: Springs,
    moved: np.ndarray,
    rotations: np.ndarray,
    scales: np.ndarray,
    yields: float,
    forces: np.ndarray,
) -> None:
    for e in range(len(rest.edges)):
        i, j = rest.edges[e, 0], rest.edges[e, 1]
        old = plus(read(rest.vertices, i, 0), -1.0, read(rest.vertices, j, 0))
        slack = new = plus(read(moved, i, 0), -1.0, read(moved, j, 0))
        for side in range(2):
            end = rest.edges[e, side]
            x, y, z = read(rotations, end, 0), read(rotations, end, 3), read(rotations, end, 6)
            slack = plus(slack, -scales[np.uint64(end)] / 2, (dot(x, old), dot(y, old), dot(z, old)))
        allowed = (dot(old, old) + 1e-30) * yields * yields
        pull = plus(new, -np.sqrt(allowed / (allowed + dot(slack, slack))), slack)
        write(forces, i, 0, plus(read(forces, i, 0), rest.stiffness[e], pull))
        write(forces, j, 0, plus(read(forces, j, 0), -rest.stiffness[e], pull))
