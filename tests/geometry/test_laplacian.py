import numpy as np
import pytest
import scipy.sparse as sp
import trimesh

import meshcorr
from meshcorr.geometry.cholesky import cholesky, envelope, solve
from meshcorr.geometry.projection import interpolate, walk_to_closest
from meshcorr.geometry.sampling import farthest_points, path_graph
from meshcorr.mesh.topology import vertex_rings

TETRAHEDRON = [[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]], [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]]


def test_right_triangle_by_hand():
    stiffness, mass = meshcorr.laplacian(([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]]))
    assert np.allclose(stiffness.toarray(), [[1, -0.5, -0.5], [-0.5, 0.5, 0], [-0.5, 0, 0.5]])
    assert np.allclose(mass.toarray(), np.eye(3) / 6)


@pytest.mark.parametrize("radius", [1.0, 1e-3, 250.0])
def test_sphere_eigenvalues(radius):
    values, _ = meshcorr.spectrum(trimesh.creation.icosphere(4, radius), 25)
    degree = np.arange(5).repeat(2 * np.arange(5) + 1)
    assert np.allclose(values * radius**2, degree * (degree + 1), rtol=0.01, atol=1e-6)


def test_eigenpairs_solve_the_problem_on_split_and_unused_vertices(quadruped):
    dog = quadruped("dog")
    vertices = np.concatenate([dog.vertices[dog.faces].reshape(-1, 3), [[9, 9, 9], [np.nan] * 3]])
    soup = vertices, np.arange(dog.faces.size).reshape(-1, 3)
    (stiffness, mass), (values, vectors) = meshcorr.laplacian(soup), meshcorr.spectrum(soup, 12)
    assert vectors.shape == (len(vertices), 12)
    assert np.allclose(vectors.T @ mass @ vectors, np.eye(12))
    assert np.allclose(stiffness @ vectors, mass @ vectors * values, atol=1e-7)
    assert np.allclose(values, meshcorr.spectrum(dog.mesh, 12)[0])


def test_fins_and_slivers_get_the_robust_laplacian():
    sphere = trimesh.creation.icosphere(2)
    i, j, _ = sphere.faces[0]
    vertices = np.concatenate(
        [sphere.vertices, [1.1 * sphere.vertices[i], sphere.vertices[[i, j]].mean(axis=0)]]
    )
    faces = np.concatenate([sphere.faces, [[i, j, len(vertices) - 2], [i, j, len(vertices) - 1]]])
    stiffness, mass = meshcorr.laplacian((vertices, faces))
    assert (stiffness - sp.diags_array(stiffness.diagonal())).max() < 1e-9
    assert mass.sum() == pytest.approx(sphere.area, rel=0.01)
    assert meshcorr.spectrum((vertices, faces), 4)[0][1:] == pytest.approx(2, rel=0.03)


def test_each_piece_adds_a_zero():
    pieces = [trimesh.creation.icosphere(3).apply_translation([3 * k, 0, 0]) for k in range(3)]
    values, _ = meshcorr.spectrum(trimesh.util.concatenate(pieces), 12)
    assert np.allclose(values, [0] * 3 + [2] * 9, atol=0.01)


def test_a_coarse_mesh_gives_the_modes_it_has():
    values, vectors = meshcorr.spectrum(TETRAHEDRON, 128)
    assert vectors.shape == (4, 4)
    assert np.allclose(values, [0, 2 / 3, 2 / 3, 2 / 3])
    with pytest.raises(meshcorr.InputError, match="positive integer"):
        meshcorr.spectrum(TETRAHEDRON, 0)


def test_envelope_cholesky_solves(quadruped):
    stiffness, mass = meshcorr.laplacian(quadruped("horse").mesh)
    diagonal = 500 * mass.diagonal() / mass.sum()
    expected = np.random.default_rng(0).normal(size=(len(diagonal), 2))
    right = stiffness @ expected + diagonal[:, None] * expected
    assert np.allclose(solve(cholesky(envelope(stiffness), diagonal), right), expected, atol=1e-3)


def test_walk_finds_the_closest_point_of_a_convex_shape():
    sphere = trimesh.creation.icosphere(2)
    vertices, faces = np.array(sphere.vertices), np.array(sphere.faces)
    points = np.random.default_rng(0).normal(size=(50, 3))
    points *= 1.3 / np.linalg.norm(points, axis=1, keepdims=True)
    found, weights = walk_to_closest(
        vertices, faces, vertex_rings(faces, len(vertices)), points, np.zeros(50, int), 3
    )
    expected = trimesh.proximity.closest_point_naive(sphere, points)[0]
    assert np.allclose(interpolate(vertices, faces[found], weights), expected, atol=1e-6)


def test_farthest_points_measure_great_circles():
    sphere = trimesh.creation.icosphere(3)
    samples, distances = farthest_points(path_graph(np.array(sphere.vertices), np.array(sphere.faces)), 6)
    arcs = np.arccos((sphere.vertices[samples] @ sphere.vertices.T).clip(-1, 1))
    assert np.allclose(distances, arcs, rtol=0.05, atol=1e-3)
    assert arcs[0, samples[1]] > 3
