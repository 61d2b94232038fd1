"""A few hundred samples that stand for a shape while many maps are tried."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from meshcorr.geometry.sampling import bell, farthest_points, farthest_vertices, path_graph
from meshcorr.geometry.shell import ElasticShell
from meshcorr.geometry.surface import Triangulation
from meshcorr.geometry.tangent_fields import slope_operator, tangent_frames

SAMPLES, MODES = 256, 40


@dataclass(frozen=True, eq=False)
class Sketch:
    """Farthest-point samples of a unit-area shape. Arrays are float32, with a row for each of s samples."""

    samples: np.ndarray  # (s,) vertices
    distances: np.ndarray  # (s, s) along the surface
    to_vertices: np.ndarray  # (s, n) the same, to every vertex
    area: np.ndarray  # (s,) of each sample's cell
    positions: np.ndarray  # (s, 3)
    normals: np.ndarray  # (s, 3)
    eigenvalues: np.ndarray  # (k,)
    vertex_basis: np.ndarray  # (n, k) Laplacian eigenfunctions
    basis: np.ndarray  # (s, k)
    # Two tangents (2, s, 3) and the eigenfunctions' slopes along them (2, s, k) give the normals of a
    # deformed shape without touching its mesh.
    tangents: np.ndarray
    slopes: np.ndarray
    bearings: np.ndarray  # (s, 2, s) in which direction each geodesic sets out, along the two tangents
    traits: np.ndarray  # (s, 4) log girth, relief at two scales, and log roughness
    cell: np.ndarray  # (n,) each vertex's sample
    on_rim: np.ndarray  # (s,) whether its cell touches a boundary
    neighbours: np.ndarray  # (s, 12) the nearest other samples

    @cached_property
    def mean_distance(self) -> np.float32:
        return self.distances.mean()

    @cached_property
    def nearness(self) -> np.ndarray:
        """(s, s), from 1 for the same sample to nearly 0 for one far past 0.12."""
        return bell(self.distances, 0.12)

    @cached_property
    def unbent(self) -> np.ndarray:
        """Classical scaling (s, 4) of the geodesic distances: the shape with its pose taken out."""
        gram = -np.square(self.distances / self.mean_distance)
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        values, vectors = scipy.linalg.eigh(gram, subset_by_index=(len(gram) - 4, len(gram) - 1))
        return (vectors * np.sqrt(values.clip(0)))[:, ::-1]


def sketch(shell: ElasticShell) -> Sketch:
    shape = shell.shape
    vertices, faces = shape.vertices, shape.faces
    graph = path_graph(vertices, faces)
    outermost = farthest_vertices(graph, 2, int(np.square(vertices).sum(axis=1).argmin()))[-1]
    samples, to_vertices = farthest_points(graph, SAMPLES, outermost)
    cell = to_vertices.argmin(axis=0)
    area = np.bincount(cell, shape.mass, len(samples))
    eigenvalues, basis = _smooth_modes(shape, to_vertices)

    normals = shape.normals[samples]
    frames = tangent_frames(normals)
    tangents = np.stack([frames.real, frames.imag])
    gradient = slope_operator(shape, samples, tangents)
    slopes, rises = ((gradient @ each).reshape(2, len(samples), -1) for each in (basis, to_vertices.T))

    single = partial(np.ascontiguousarray, dtype=np.float32)
    return Sketch(
        samples=samples,
        distances=single(to_vertices[:, samples]),
        to_vertices=to_vertices,
        area=single(area / area.sum()),
        positions=single(vertices[samples]),
        normals=single(normals),
        eigenvalues=single(eigenvalues),
        vertex_basis=single(basis),
        basis=single(basis[samples]),
        tangents=single(tangents),
        slopes=single(slopes),
        bearings=single(-rises.swapaxes(0, 1)).clip(-2, 2),
        traits=single(_traits(shell, samples, to_vertices)),
        cell=cell,
        on_rim=np.bincount(cell, shape.on_boundary, len(samples)) > 0,
        neighbours=np.argsort(to_vertices[:, samples], axis=1)[:, 1:13].copy(),
    )


def _traits(shell: ElasticShell, samples: np.ndarray, to_vertices: np.ndarray) -> np.ndarray:
    """What tells a head from a tail in any pose: it is thicker, and has more small features."""
    girth = np.log(bell(to_vertices, 0.15) @ shell.shape.mass.astype(np.float32))
    fine = shell.relief()[:, :1]
    roughness = np.log(shell.smooth(np.abs(fine - shell.smooth(fine, 0.02)), 0.04)[samples, 0].clip(0) + 0.01)
    relief = shell.smooth(shell.relief(), 0.02)[samples]
    return np.column_stack([girth - girth.mean(), relief, roughness - roughness.mean()])


def _smooth_modes(shape: Triangulation, to_vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest eigenpairs within the span of one bump at each sample: a small dense problem."""
    reach = 2.2 * (to_vertices.min(axis=0).max() + 1e-6)
    samples, vertices = np.divmod(np.flatnonzero(to_vertices < reach), len(shape.vertices))
    heights = np.square(1 - np.square(to_vertices[samples, vertices] / reach), dtype=float)
    heights /= np.bincount(vertices, heights)[vertices]
    bumps = sp.csr_array((heights, (vertices, samples)), to_vertices.T.shape)
    across = bumps.T.tocsr()
    mass = (across @ (sp.diags_array(shape.mass) @ bumps)).toarray()
    mass[np.diag_indices_from(mass)] *= 1 + 1e-9
    whiten = scipy.linalg.lapack.dtrtri(scipy.linalg.cholesky(mass, lower=True), lower=True)[0]
    # Once the problem is whitened, single precision is enough, and takes half the time.
    energy = whiten.astype(np.float32) @ (across @ (shape.stiffness @ bumps) @ whiten.T).astype(np.float32)
    values, vectors = scipy.linalg.eigh(energy, subset_by_index=(0, min(MODES, len(energy)) - 1))
    return np.maximum(values, 0), bumps @ (whiten.T @ vectors)
