"""What a researcher uses: their own method and features, settings, candidates and prepared shapes."""

import pickle

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import meshcorr
from meshcorr import InputError


def test_a_function_is_a_method(quadruped):
    def nearest(a, b, *, stretch=1.0):
        return KDTree(b.vertices * stretch).query(a.vertices)[1], KDTree(a.vertices).query(b.vertices)[1]

    dog = quadruped("dog")
    match = meshcorr.align(dog.mesh, (dog.vertices * 3, dog.faces), method=nearest, stretch=1)
    assert np.array_equal(match.vertex_map, np.arange(1000))
    assert match.scale == pytest.approx(3, rel=0.02) and not match.doubtful
    with pytest.raises(InputError, match="'nearest' does not use 'mirror'; it takes stretch"):
        meshcorr.align(dog.mesh, dog.mesh, method=nearest, mirror=False)


def test_a_method_whose_map_is_flipped_is_doubtful(quadruped):
    dog = quadruped("dog")

    def left_for_right(a, b):
        across = KDTree(dog.vertices).query(dog.vertices * [1, 1, -1])[1]
        return b.nearest[across[a.origin]], a.nearest[across[b.origin]]

    assert meshcorr.align(dog.mesh, dog.mesh, method=left_for_right).doubtful


@pytest.mark.parametrize("turn", [(1, -1, -1), (-1, 1, -1)])
def test_features_on_the_users_vertices_choose_among_symmetries(turn):
    # More vertices than the working copy has, and other ones on each side.
    a, b = (
        each.apply_scale([3, 1.7, 1])
        for each in (trimesh.creation.icosphere(5), trimesh.creation.uv_sphere())
    )
    match = meshcorr.align(a, b, features=(1e3 * a.vertices * turn + 7, 1e3 * b.vertices + 7))
    assert np.linalg.norm(match.points - a.vertices * turn, axis=1).mean() < 0.3


def test_bad_features_are_named(quadruped):
    dog = quadruped("dog").mesh
    with pytest.raises(InputError, match=r"\(1000, d\) on dog.*not \(1000, 3\) and \(999, 3\)"):
        meshcorr.align(dog, dog, features=(dog.vertices, dog.vertices[1:]))
    with pytest.raises(InputError, match="must be finite"):
        meshcorr.align(dog, dog, features=(dog.vertices, dog.vertices * np.nan))


def test_candidates_come_with_their_terms(dog_and_horse, keypoint_error):
    dog, horse, _ = dog_and_horse
    found = meshcorr.candidates(dog.mesh, horse.mesh)
    defects, errors = (
        [each.defect for each in found],
        [keypoint_error(each.match, dog, horse) for each in found],
    )
    assert defects == sorted(defects) and errors[0] < 5 < 15 < max(errors)
    for each in found:
        assert each.defect == pytest.approx(sum(each.terms[name] * w for name, w in each.weights.items()))


def test_prepared_shapes_give_the_same_map(dog_and_horse):
    dog, horse, match = dog_and_horse
    again = meshcorr.align(meshcorr.prepare(dog.mesh), meshcorr.prepare(horse.mesh))
    assert np.array_equal(again.points, match.points) and again.score == match.score


def test_a_result_travels_light_and_keeps_its_alternatives(dog_and_horse):
    dog, horse, _ = dog_and_horse
    match = meshcorr.align(dog.mesh, horse.mesh)
    sent = pickle.dumps(match)
    assert len(sent) < 1e6
    assert np.array_equal(pickle.loads(sent).alternatives[0].vertex_map, match.alternatives[0].vertex_map)
