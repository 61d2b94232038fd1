import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from assets.creature import true_map
from assets.hard_cases import part
from meshcorr import Correspondence, InputError, Mesh, laplacian, spectrum
from meshcorr.geometry.closest_points import ClosestPoints

from_vertex_map, from_functional_map = Correspondence.from_vertex_map, Correspondence.from_functional_map


@pytest.fixture(scope="module")
def dogs(quadruped):
    return quadruped("dog"), quadruped("dog", "trot", seed=1)


@pytest.fixture(scope="module")
def exact(dogs):
    a, b = dogs
    return from_vertex_map(a, b, ClosestPoints(Mesh(b.rest, b.faces))(a.rest))


def gap(points, others, mesh):
    return np.linalg.norm(points - others, axis=1).mean() / np.sqrt(laplacian(mesh)[1].sum())


def test_points_on_faces_are_kept_and_have_an_inverse_finer_than_vertices(dogs, exact):
    a, b = dogs
    faces, weights = ClosestPoints(Mesh(b.rest, b.faces))(a.rest)
    assert np.array_equal(exact.faces, faces) and np.allclose(exact.barycentric, weights)
    assert gap(exact.push(a.rest), b.rest, a) < gap(a.rest[exact.inverse.vertex_map], b.rest, a) / 4
    assert not exact.doubtful and np.median(exact.confidence) > 0.85
    half = from_vertex_map(a, b, (np.where(a.rest[:, 0] > 0, faces, -1), weights))
    assert np.array_equal(half.overlap, a.rest[:, 0] > 0)
    assert (half.push(a.rest[:, 0])[half.inverse.overlap] > 0).all()


@pytest.mark.parametrize("form", [sp.coo_matrix, lambda matrix: 7 * matrix.toarray()])
def test_the_matrix_of_a_map_gives_that_map(dogs, exact, form):
    rows = sp.diags_array(1.0 * (np.arange(1000) > 0))
    match = from_vertex_map(*dogs, form(rows @ exact.matrix), form(exact.inverse.matrix))
    assert np.allclose(match.points[1:], exact.points[1:]) and np.flatnonzero(~match.overlap).tolist() == [0]
    assert np.allclose(match.inverse.points, exact.inverse.points)


def test_tensors_are_read_as_arrays_are(dogs, exact):
    torch = pytest.importorskip("torch")
    soft = torch.tensor(exact.matrix.toarray(), dtype=torch.float32, requires_grad=True)
    for given in soft, soft.to_sparse(), (torch.tensor(exact.faces), torch.tensor(exact.barycentric)):
        assert np.allclose(from_vertex_map(*dogs, given).points, exact.points, atol=1e-5)


def test_a_row_that_is_split_between_two_legs_picks_one_with_less_confidence(dogs, exact):
    a, b = dogs
    own, other = (np.exp(-cdist(a.rest * [1, 1, side], b.rest, "sqeuclidean") / 0.02**2) for side in (1, -1))
    own, other = (rows / rows.max(axis=1, keepdims=True) for rows in (own, other))
    sure, split = from_vertex_map(a, b, own), from_vertex_map(a, b, own + 0.7 * other)
    feet = a.rest[:, 1] < np.quantile(a.rest[:, 1], 0.1)
    assert gap(split.points[feet], exact.points[feet], b) < 0.01
    assert split.confidence[feet].mean() < 0.7 * sure.confidence[feet].mean()


@pytest.mark.parametrize("counts", [(40, 40), (25, 50), (50, 25)])
def test_a_functional_map_of_any_shape_gives_back_its_map(dogs, exact, counts):
    matrix = exact.functional_map(*counts)
    assert matrix.shape == counts
    match = from_functional_map(*dogs, matrix)
    assert gap(match.points, exact.points, dogs[1]) < 0.025 and match.overlap.all() and not match.doubtful


def test_a_functional_map_into_a_part_in_other_units_knows_its_overlap(dogs):
    a, b = dogs
    front = part(b, b.rest[:, 0] > -0.1)
    truth, target = true_map(a, front), Mesh(1000 * front.vertices, front.faces)
    match = from_functional_map(a, target, from_vertex_map(a, target, truth).functional_map(40))
    assert np.mean(match.overlap == (truth >= 0)) > 0.95
    assert gap(match.points[truth >= 0], target.vertices[truth[truth >= 0]], target) < 0.03


def test_a_functional_map_may_come_with_its_own_bases(dogs):
    vectors, signs = spectrum(dogs[0], 30)[1], (-1.0) ** np.arange(1, 31)
    match = from_functional_map(dogs[0], dogs[0], np.diag(signs), bases=(vectors, 5 * vectors * signs))
    assert np.mean(match.vertex_map == np.arange(1000)) > 0.99


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((np.full(1000, 5000), np.ones((1000, 3)) / 3), "faces 0 to 1995"),
        ((np.zeros(1000, int), np.ones((1000, 3))), "sum to 1"),
        ((np.zeros(1000, int), np.ones((1000, 2)) / 2), r"shape \(1000, 3\)"),
        (np.ones((1000, 3)) / 3, r"\(faces, weights\)"),
        (-np.eye(1000), "softmax"),
        (np.full((1000, 1000), np.nan), "finite"),
        (sp.csr_array((1000, 1000)), "none of the 1000"),
    ],
)
def test_bad_points_and_soft_maps(dogs, given, cause):
    with pytest.raises(InputError, match=cause):
        from_vertex_map(*dogs, given)


@pytest.mark.parametrize(
    ("matrix", "bases", "cause"),
    [
        (np.ones(5), None, "real matrix"),
        (np.full((5, 5), np.inf), None, "finite"),
        (np.zeros((5, 5)), None, "constants"),
        (np.eye(5), np.ones((1000, 5)), "pair"),
        (np.eye(5), [np.ones((1000, 4))] * 2, "5 finite eigenvectors"),
    ],
)
def test_bad_functional_maps(dogs, matrix, bases, cause):
    with pytest.raises(InputError, match=cause):
        from_functional_map(*dogs, matrix, bases=bases)
