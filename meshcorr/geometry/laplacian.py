"""The Laplace-Beltrami operator."""

import numpy as np
import scipy.sparse as sp

from meshcorr.errors import InputError
from meshcorr.io import MeshLike, as_mesh
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import Welded, distinct_points, welded_surface
from meshcorr.mesh.topology import ON_JUNCTION, edge_table, face_areas, side_partners, sides, vertex_areas

# The cotangent of about a tenth of a degree.
SLIVER = 500.0
CLOUD_NEIGHBOURS = 30


def cotangents(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The cotangent of the angle at each corner (m, 3); infinite on a face without area."""
    a, b, c = vertices.take(faces.T, axis=0)
    bc, ca, ab = c - b, a - c, b - a
    dots = -np.stack([np.einsum("fx,fx->f", *pair) for pair in ((ca, ab), (ab, bc), (bc, ca))], axis=1)
    twice_area = 2 * face_areas(vertices, faces)[:, None]
    return np.divide(dots, twice_area, out=np.full(dots.shape, np.inf), where=twice_area > 0)


def edge_weights(vertices: np.ndarray, faces: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """The edges (e, 2) and their cotangent weights (e,), with no cotangent beyond ±`limit`."""
    edges, edge_of_side, _ = edge_table(faces)
    halves = cotangents(vertices, faces).clip(-limit, limit).ravel() / 2
    return edges, np.bincount(edge_of_side.ravel(), halves)


def edge_laplacian(edges: np.ndarray, weights: np.ndarray, count: int) -> sp.csr_array:
    """The matrix of the energy sum w (f_i - f_j)², over the edges (e, 2), which may repeat."""
    (tail, head), each = edges.T, np.arange(count)
    degrees = np.bincount(tail, weights, count) + np.bincount(head, weights, count)
    places = np.concatenate([tail, head, each]), np.concatenate([head, tail, each])
    matrix = sp.csr_array((np.concatenate([-weights, -weights, degrees]), places), (count, count))
    matrix.eliminate_zeros()
    return matrix


def stiffness_and_mass(vertices: np.ndarray, faces: np.ndarray) -> tuple[sp.csr_array, np.ndarray]:
    """The stiffness matrix (n, n) and lumped mass (n,) of a welded mesh.

    Cotangent weights, unless the mesh has slivers or edges with three faces: then the intrinsic
    Delaunay Laplacian of its tufted cover (Sharp and Crane 2020).
    """
    weights = cotangents(vertices, faces)
    if np.abs(weights).max() < SLIVER and side_partners(faces).min() > ON_JUNCTION:
        return edge_laplacian(sides(faces), weights.ravel() / 2, len(vertices)), vertex_areas(vertices, faces)
    import robust_laplacian

    stiffness, mass = robust_laplacian.mesh_laplacian(vertices - vertices.mean(axis=0), faces)
    return sp.csr_array(stiffness), mass.diagonal()


def welded_operators(mesh: Mesh) -> tuple[Welded, sp.csr_array, np.ndarray]:
    """The distinct vertices of a mesh or points of a cloud, with their stiffness matrix and lumped mass."""
    if not mesh.is_cloud:
        welded = welded_surface(mesh)
        return welded, *stiffness_and_mass(welded.vertices, welded.faces)
    first, index = distinct_points(mesh.vertices)
    points = mesh.vertices[first]
    if len(points) <= CLOUD_NEIGHBOURS or np.linalg.matrix_rank(centred := points - points.mean(axis=0)) < 2:
        raise InputError(
            f"{mesh.name}: a point cloud needs more than {CLOUD_NEIGHBOURS} distinct points, "
            "not on one line, to have a Laplacian"
        )
    import robust_laplacian

    stiffness, mass = robust_laplacian.point_cloud_laplacian(centred, n_neighbors=CLOUD_NEIGHBOURS)
    return Welded(points, mesh.faces, index, first, first[:0]), sp.csr_array(stiffness), mass.diagonal()


def laplacian(mesh: MeshLike) -> tuple[sp.csr_array, sp.csr_array]:
    """The cotangent stiffness matrix and the diagonal mass matrix, both (n, n), in the mesh's units.

    The stiffness is symmetric and positive semi-definite, and the mass sums to the area. Meshes with
    slivers or non-manifold edges get the robust Laplacian of Sharp and Crane, and so do point clouds,
    from each point's 30 nearest. Of vertices at one position the first stands for all: the rest, and a
    mesh's vertices on no face, have empty rows and no mass.

    Args:
        mesh: A path, a `Mesh`, or a shape in any other form that `align` takes.
    """
    mesh = as_mesh(mesh)
    welded, stiffness, mass = welded_operators(mesh)
    select = sp.eye_array(len(mesh.vertices), format="csr")[welded.origin]
    return sp.csr_array(select.T @ stiffness @ select), sp.csr_array(select.T @ sp.diags_array(mass) @ select)
