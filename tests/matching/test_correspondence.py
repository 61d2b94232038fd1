import numpy as np
import pytest

import meshcorr
from meshcorr import Correspondence, InputError


def test_pull_push_and_matrix_agree(dog_and_horse):
    dog, horse, match = dog_and_horse
    on_faces = np.einsum("nc,ncx->nx", match.barycentric, horse.vertices[horse.faces[match.faces]])
    assert np.allclose(match.pull(horse.vertices, extend=True), on_faces)
    assert np.allclose(match.matrix.sum(axis=1), 1)
    assert np.array_equal(match.push(dog.vertices, extend=True), match.inverse.points)
    assert np.array_equal(match.inverse.inverse.points, match.points)
    assert match.pull(np.ones((2000, 2, 3))).shape == (2000, 2, 3)
    assert match.confidence.min() >= 0 and match.confidence.max() <= 1


def test_labels_are_never_blended(dog_and_horse):
    _, horse, match = dog_and_horse
    names = np.where(horse.vertices[:, 0] > 0, "front", "back")
    assert np.array_equal(match.pull(names, kind="label", extend=True), names[match.vertex_map])
    with pytest.raises(InputError, match="kind='label'"):
        match.pull(names)
    with pytest.raises(InputError, match="each of the 2000 vertices"):
        match.pull(np.zeros(5))


def test_a_permutation_has_its_inverse_and_an_identity_functional_map(quadruped):
    dog = quadruped("dog", "walk")
    order = np.random.default_rng(0).permutation(1000)
    match = Correspondence.from_vertex_map(
        (dog.vertices[order], np.argsort(order)[dog.faces]), dog.mesh, order
    )
    assert np.array_equal(match.inverse.vertex_map, np.argsort(order))
    assert np.allclose(match.functional_map(8), np.eye(8), atol=1e-6)
    assert match.score > 0.95


def test_functional_map_carries_coefficients_from_b_to_a(dog_and_horse):
    dog, horse, match = dog_and_horse
    on_dog, on_horse = meshcorr.spectrum(dog.mesh, 40)[1], meshcorr.spectrum(horse.mesh, 40)[1]
    pulled = match.pull(on_horse[:, 1], fill=0)
    assert np.linalg.norm(on_dog @ match.functional_map(40)[:, 1] - pulled) < 0.1 * np.linalg.norm(pulled)


@pytest.mark.parametrize(
    "indices", [np.zeros(3, int), np.zeros(1000), np.full(1000, 1000), np.full(1000, -1), np.full(1000, -2)]
)
def test_bad_vertex_maps(quadruped, indices):
    with pytest.raises(InputError, match=r"1000 vertices|0 to 999"):
        Correspondence.from_vertex_map(quadruped("dog").mesh, quadruped("horse").mesh, indices)


def test_a_saved_map_opens_whole_and_knows_its_meshes(dog_and_horse, quadruped, tmp_path):
    dog, horse, match = dog_and_horse
    match.save(path := tmp_path / "match.npz", alternatives=True)
    loaded = Correspondence.load(path, (dog.vertices.astype(np.float32), dog.faces), horse.mesh)
    for one, other in zip((match, *match.alternatives), (loaded, *loaded.alternatives), strict=True):
        assert one.score == other.score
        assert all(map(np.array_equal, one.forward + one.backward, other.forward + other.backward))
    with pytest.raises(InputError, match="wrong way round"):
        Correspondence.load(path, horse.mesh, dog.mesh)
    with pytest.raises(InputError, match="different mesh"):
        Correspondence.load(path, target=quadruped("horse", "walk", 2000).mesh)
