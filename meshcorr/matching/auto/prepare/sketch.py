"""A few hundred samples that stand for a shape while many maps are tried."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from meshcorr.geometry.sampling import farthest_points, path_graph
from meshcorr.geometry.shell import ElasticShell
from meshcorr.geometry.surface import Triangulation
from meshcorr.geometry.tangent_fields import tangent_frames
from meshcorr.mesh.topology import area_vectors, lengths, unit

SAMPLES, MODES, SLOPED_MODES = 256, 100, 40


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
        return np.exp(-np.square(self.distances / 0.12).clip(max=30))


def sketch(shell: ElasticShell) -> Sketch:
    shape = shell.shape
    vertices, faces = shape.vertices, shape.faces
    graph = path_graph(vertices, faces)
    outermost = farthest_points(graph, 2, int(np.square(vertices).sum(axis=1).argmin()))[0][-1]
    samples, to_vertices = farthest_points(graph, SAMPLES, outermost)
    cell = to_vertices.argmin(axis=0)
    area = np.bincount(cell, shape.mass, len(samples))
    eigenvalues, basis = _smooth_modes(shape, to_vertices)

    normals = shape.normals[samples]
    frames = tangent_frames(normals)
    tangents = np.stack([frames.real, frames.imag])
    slopes = slopes_at(shape, samples, tangents, basis[:, :SLOPED_MODES])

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
        traits=single(_traits(shell, samples, to_vertices)),
        cell=cell,
        on_rim=np.bincount(cell, shape.on_boundary, len(samples)) > 0,
        neighbours=np.argsort(to_vertices[:, samples], axis=1)[:, 1:13].copy(),
    )


def unbent(shape: Sketch) -> np.ndarray:
    """Classical scaling (s, 4) of the geodesic distances: the shape with its pose taken out."""
    gram = -np.square(shape.distances / shape.distances.mean())
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = scipy.linalg.eigh(gram, subset_by_index=(len(gram) - 4, len(gram) - 1))
    return (vectors * np.sqrt(values.clip(0)))[:, ::-1]


def slopes_at(
    shape: Triangulation, samples: np.ndarray, tangents: np.ndarray, basis: np.ndarray
) -> np.ndarray:
    """The slopes (2, s, k) of functions (n, k) along the tangents, averaged over each sample's faces."""
    start, ring = shape.rings
    counts = np.diff(start)[samples]
    owner = np.arange(len(samples)).repeat(counts)
    faces = shape.faces[ring[np.arange(len(owner)) + (start[samples + 1] - np.cumsum(counts))[owner]]]
    # Area times gradient on a face is half the sum of its corners' values times the turned opposite sides.
    corners, areas = shape.vertices[faces], area_vectors(shape.vertices, faces)
    turned = np.cross(unit(areas)[:, None], np.roll(corners, 1, axis=1) - np.roll(corners, 2, axis=1))
    turned /= 2 * (np.bincount(owner, lengths(areas)) + 1e-12)[owner, None, None]
    places, size = (owner.repeat(3), faces.ravel()), (len(samples), len(basis))
    along = np.einsum("fkx,tfx->tfk", turned, tangents[:, owner]).reshape(2, -1)
    return np.stack([sp.coo_array((weights, places), size) @ basis for weights in along])


def _traits(shell: ElasticShell, samples: np.ndarray, to_vertices: np.ndarray) -> np.ndarray:
    """What tells a head from a tail in any pose: it is thicker, and has more small features."""
    girth = np.log(np.exp(-np.square(to_vertices / 0.15).clip(None, 60)) @ shell.shape.mass)
    fine = shell.relief()[:, :1]
    roughness = np.log(shell.smooth(np.abs(fine - shell.smooth(fine, 0.02)), 0.04)[samples, 0].clip(0) + 0.01)
    relief = shell.smooth(shell.relief(), 0.02)[samples]
    return np.column_stack([girth - girth.mean(), relief, roughness - roughness.mean()])


def _smooth_modes(shape: Triangulation, to_vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest eigenpairs within the span of one bump at each sample: a small dense problem."""
    reach = 2.2 * (to_vertices.min(axis=0).max() + 1e-6)
    samples, vertices = np.nonzero(to_vertices < reach)
    heights = np.square(1 - np.square(to_vertices[samples, vertices] / reach), dtype=float)
    heights /= np.bincount(vertices, heights)[vertices]
    bumps = sp.csr_array((heights, (vertices, samples)), to_vertices.T.shape)
    across = bumps.T.tocsr()
    mass = (across @ (sp.diags_array(shape.mass) @ bumps)).toarray()
    mass[np.diag_indices_from(mass)] *= 1 + 1e-9
    # NumPy's eigensolver lets the other shape's thread run meanwhile, but takes no mass matrix.
    whiten = scipy.linalg.lapack.dtrtri(np.linalg.cholesky(mass), lower=True)[0]
    values, vectors = np.linalg.eigh(whiten @ (across @ (shape.stiffness @ bumps) @ whiten.T))
    return np.maximum(values[:MODES], 0), bumps @ (whiten.T @ vectors[:, :MODES])
