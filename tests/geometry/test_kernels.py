"""The vectorised kernels against plain formulas, at sizes that do and do not fill their lanes."""

import numpy as np
import pytest
import scipy.sparse as sp
import trimesh
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from scipy.special import softmax

from meshcorr._support import activations
from meshcorr.geometry.batch_neighbours import nearest_in_batch
from meshcorr.geometry.cholesky import cholesky, envelope, solve
from meshcorr.geometry.projection import interpolate, walk_to_closest
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.geometry.sampling import farthest_points, path_graph
from meshcorr.geometry.smooth_fit import smooth_fit
from meshcorr.geometry.surface import DENSE, Triangulation
from meshcorr.geometry.tangent_fields import slope_operator
from meshcorr.mesh.topology import vertex_rings


@pytest.mark.parametrize(("m", "n", "d"), [(1, 1, 1), (5, 19, 3), (64, 256, 20), (300, 17, 9)])
def test_batched_neighbours_are_the_nearest(m, n, d):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(3, m, d)), rng.normal(size=(3, n, d))
    for left, right in ((x, y), (x[0], y), (x, y[0])):
        forward, backward = nearest_in_batch(left, right)
        for c in range(3):
            gaps = cdist(np.broadcast_to(left, x.shape)[c], np.broadcast_to(right, y.shape)[c])
            assert np.allclose(gaps[np.arange(m), forward[c]], gaps.min(axis=1), rtol=1e-4)
            assert np.allclose(gaps[backward[c], np.arange(n)], gaps.min(axis=0), rtol=1e-4)


def test_points_find_themselves_when_torch_has_the_process_flush_denormals():
    torch = pytest.importorskip("torch")
    grid = np.indices((3, 3, 3)).reshape(3, -1).T - 1.0  # whose squared distances are exact
    torch.set_flush_denormal(True)
    try:
        forward, backward = nearest_in_batch(grid[None], grid[::-1])
    finally:
        torch.set_flush_denormal(False)
    assert forward[0].tolist() == backward[0].tolist() == list(range(26, -1, -1))


@pytest.mark.parametrize(("size", "columns"), [(1, 1), (8, 3), (13, 8), (100, 11)])
def test_cholesky_agrees_with_a_dense_solver(size, columns):
    rng = np.random.default_rng(1)
    root = rng.normal(size=(size, size)) * (rng.random((size, size)) < 2 / size)
    matrix, diagonal, right = root @ root.T, 1 + rng.random(size), rng.normal(size=(size, columns))
    found = solve(cholesky(envelope(sp.csr_array(matrix)), diagonal), right)
    assert np.allclose(found, np.linalg.solve(matrix + np.diag(diagonal), right), atol=1e-5)


@pytest.mark.parametrize(("modes", "columns"), [(1, 3), (8, 8), (21, 19)])
def test_smooth_fit_solves_its_normal_equations(modes, columns):
    rng = np.random.default_rng(2)
    basis, penalties = rng.normal(size=(50, modes)), 0.01 * rng.random(modes)
    weights, values = rng.random((2, 50)), rng.normal(size=(2, 50, columns))
    found = smooth_fit(basis, penalties, weights, values)
    pull = basis.T @ ((weights / weights.sum(axis=1, keepdims=True))[..., None] * (values - basis @ found))
    assert np.allclose(pull, penalties[:, None] * found, atol=1e-5)
    assert np.array_equal(smooth_fit(basis, penalties, weights[1], values[1]), found[1])


@pytest.mark.parametrize("pieces", [1, 2])
def test_farthest_points_have_the_shortest_paths(pieces):
    ring = trimesh.creation.torus(1, 0.3, 24, 7)
    graph = sp.block_diag([path_graph(np.array(ring.vertices), np.array(ring.faces))] * pieces, "csr")
    samples, distances = farthest_points(sp.csr_array(graph), 21, 5)
    assert np.allclose(distances, dijkstra(graph, indices=samples), rtol=1e-5)
    assert samples.tolist() == [5, *np.minimum.accumulate(distances).argmax(axis=1)[:-1]]


def test_walk_in_many_dimensions_passes_vertices_with_many_faces():
    sphere, rng = trimesh.creation.uv_sphere(count=[8, 10]), np.random.default_rng(3)
    vertices, faces = np.array(sphere.vertices), np.array(sphere.faces)
    points = rng.normal(size=(100, 3))
    points *= 1.05 / np.linalg.norm(points, axis=1, keepdims=True)
    lift = np.linalg.qr(rng.normal(size=(16, 3)))[0].T
    rings, seeds = vertex_rings(faces, len(vertices)), np.zeros(100, int)
    assert np.diff(rings[0]).max() > 8
    found, weights = walk_to_closest((vertices @ lift).astype("f4"), faces, rings, points @ lift, seeds, 3)
    expected = trimesh.proximity.closest_point_naive(sphere, points)[0]
    assert np.allclose(interpolate(vertices, faces[found], weights), expected, atol=1e-3)


@pytest.mark.parametrize("size", [2, 3])
def test_nearest_rotation_is_as_near_as_the_singular_values_allow(size):
    rng = np.random.default_rng(4)
    awkward = [np.zeros((size, size)), -np.eye(size), np.ones((size, size)), np.eye(size)[::-1]]
    matrices = np.concatenate([rng.normal(size=(200, size, size)), awkward])
    rotations = nearest_rotation(matrices * 10.0 ** rng.integers(-99, 99, (len(matrices), 1, 1)))
    assert np.allclose(rotations @ rotations.mT, np.eye(size), rtol=0, atol=1e-13)
    assert np.allclose(np.linalg.det(rotations), 1)
    singular = np.linalg.svd(matrices, compute_uv=False)
    singular[:, -1] *= np.sign(np.linalg.det(matrices))
    assert np.allclose((rotations * matrices).sum(axis=(1, 2)), singular.sum(axis=1), rtol=0, atol=1e-12)


@pytest.mark.parametrize("width", [1, 13, 128])
def test_the_activations_follow_their_formulas_at_any_size_of_input(width):
    x = np.random.default_rng(0).normal(size=(5, 3, width)) * np.array([0.1, 3, 1000])[:, None]
    assert np.allclose(activations.softmax(x), softmax(x, axis=-1), atol=1e-4)
    expected = x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
    assert np.allclose(activations.gelu(x), expected, rtol=1e-5, atol=1e-5)


def flat_grid(side):
    vertices = np.c_[np.indices((side, side)).reshape(2, -1).T / (side - 1), np.zeros(side * side)]
    corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1, 1)
    return Triangulation(vertices, (corner + np.array([[0, side, 1], [1, side, side + 1]])).reshape(-1, 3))


def test_the_slopes_of_a_linear_function_are_exact():
    grid, tangents = flat_grid(5), np.array([[0.6, 0.8, 0], [-0.8, 0.6, 0]])
    operator = slope_operator(grid, np.array([0, 7, 24]), tangents[:, None].repeat(3, axis=1))
    assert np.allclose(operator @ (grid.vertices @ [2, -1, 0]), (tangents @ [2, -1, 0]).repeat(3))


def test_walks_on_a_dense_mesh_arrive_though_they_share_their_seeds():
    grid, rng = flat_grid(int(DENSE**0.5) + 2), np.random.default_rng(0)
    points = rng.random((2000, 3)) * [1, 1, 0]
    found = grid.closest(points, rng.choice([0, 999, 30_000], len(points)))
    assert np.allclose(grid.sample(grid.vertices, found), points)
