from dataclasses import replace

import numpy as np
import pytest

from meshcorr import Correspondence, InputError, Mesh
from meshcorr.mesh.topology import unit
from meshcorr.transfer import Landmarks, landmark_pairs, transfer_landmarks

FLIP = np.array([-1, -1, 1])


def test_positions_are_carried_from_within_their_faces(spheres):
    points = np.vstack([unit(np.random.default_rng(0).normal(size=(20, 3))), [np.nan] * 3])
    carried = transfer_landmarks(spheres, Landmarks(points, names=tuple("abcdefghijklmnopqrstu")))
    assert np.abs(unit(carried.points[:20]) - points[:20]).max() < 0.02  # vertices are 0.15 apart
    assert carried.names[-1] == "u"
    assert carried.indices[-1] == -1
    assert np.isnan(carried.points[-1]).all()


@pytest.fixture
def identity(quadruped):
    dog = quadruped("dog").mesh
    dog = replace(dog, vertices=dog.vertices + 5, name="dog")
    return Correspondence.from_vertex_map(dog, dog, np.arange(len(dog.vertices)))


def test_landmarks_are_converted_to_the_axes_of_the_mesh(identity):
    points = identity.source.vertices[[3, 500, 900]]
    assert transfer_landmarks(identity, Landmarks(points * FLIP, space="RAS")).indices.tolist() == [
        3,
        500,
        900,
    ]

    in_ras = replace(identity.source, space="RAS")
    carried = transfer_landmarks(
        replace(identity, source=in_ras, target=in_ras), Landmarks(points * FLIP, space="LPS")
    )
    assert carried.space == "RAS"
    assert np.allclose(carried.points, points)

    with pytest.warns(UserWarning, match="taken to be in RAS"):
        assert transfer_landmarks(identity, Landmarks(points, space="RAS")).indices.tolist() == [3, 500, 900]


def test_landmarks_off_the_mesh_are_refused(identity):
    points = identity.source.vertices[[3, 500, 900]]
    for wrong, message in [
        (Landmarks(points * FLIP), "x and y negated"),
        (Landmarks(points * 1000), "other units"),
        (Landmarks(indices=[1, 1000]), "landmark 2 is vertex 1000 .* 0 to 999"),
    ]:
        with pytest.raises(InputError, match=message):
            transfer_landmarks(identity, wrong)


def test_two_files_pair_by_name_or_else_in_order(identity):
    def pairs(first, second, indices=(4, 5, 6)):
        on_a = Landmarks(indices=[1, 2, 3], names=tuple(first))
        on_b = Landmarks(indices=indices, names=tuple(second))
        return landmark_pairs(identity.source, on_a, identity.target, on_b).tolist()

    assert pairs("abc", "cab") == pairs("abc", "CAB") == pairs("Aab", "bAa") == [[1, 5], [2, 6], [3, 4]]
    assert pairs(["ear tip", "b", "c"], ["c", "Ear_Tip", "b."]) == [[1, 5], [2, 6], [3, 4]]
    assert pairs("abc", "ca", (4, 5)) == [[1, 5], [3, 4]]
    assert pairs("abc", "xyz") == pairs("012", "123") == pairs("abc", "") == [[1, 4], [2, 5], [3, 6]]
    with pytest.warns(UserWarning, match="left out: b"):
        assert pairs("abc", "", (4, 4, -1)) == [[1, 4]]
    with pytest.raises(InputError, match="has 3 landmarks"):
        pairs("", "", (4, 5))
    for names in ("abc", "bax"), ("abc", "BAx"), ("aab", "aba"):
        with pytest.raises(InputError, match="names and in their order"):
            pairs(*names)


def test_the_landmarks_of_a_similar_target_are_not_taken_for_the_sources(spheres):
    similar = replace(spheres.target, vertices=spheres.target.vertices * 0.51)
    with pytest.raises(InputError, match="lie on large, not on small"):
        transfer_landmarks(replace(spheres, target=similar), Landmarks(similar.vertices[:5]))


def test_a_landmark_on_a_part_that_the_target_lacks_is_not_placed(spheres):
    lower = spheres.source.vertices[:, 2] < 0.5
    match = replace(spheres, forward=spheres.forward._replace(confidence=lower * 1.0))
    carried = transfer_landmarks(match, Landmarks([[0, 0, 1], [0, 0, -1]], names=("top", "bottom")))
    assert (carried.unplaced, carried.indices[0]) == (["top"], -1)
    assert np.allclose(carried.points, [[np.nan] * 3, [0, 0, -2]], atol=0.1, equal_nan=True)
    assert transfer_landmarks(match, Landmarks([[0, 0, 1]])).unplaced == ["1"]


@pytest.mark.parametrize("code", [[0, 0, 0], [-1, -1, -1], [1, 0, -9999]])
def test_codes_for_missing_are_told_from_places_by_the_mesh(spheres, code):
    with pytest.warns(UserWarning, match="taken as not placed: 3"):
        assert transfer_landmarks(spheres, Landmarks([[0, 0, 1], [0, 1, 0], code])).unplaced == ["3"]


def test_the_origin_is_a_place_if_it_is_on_the_mesh(identity):
    mesh = replace(identity.source, vertices=identity.source.vertices - identity.source.vertices[3])
    carried = transfer_landmarks(replace(identity, source=mesh), Landmarks(mesh.vertices[[3, 500, 900]]))
    assert carried.indices.tolist() == [3, 500, 900]


def test_units_are_kept_and_converted(identity):
    points = identity.source.vertices[[3, 500, 900]]
    assert transfer_landmarks(identity, Landmarks(points, units="um")).units == "um"
    assert transfer_landmarks(replace(identity, scale=1e-3), Landmarks(points, units="um")).units is None
    carried = transfer_landmarks(identity, Landmarks(1000 * points, units="um"))
    assert (carried.units, carried.indices.tolist()) == ("mm", [3, 500, 900])


def test_landmarks_go_from_and_to_clouds(identity):
    dog, cloud = identity.source, Mesh(identity.source.vertices[::-1])
    match = Correspondence.from_vertex_map(dog, cloud, np.arange(1000)[::-1])
    carried = transfer_landmarks(match, Landmarks(dog.vertices[[3, 500]]))
    assert carried.indices.tolist() == [996, 499]
    assert transfer_landmarks(match.inverse, carried).indices.tolist() == [3, 500]
    assert landmark_pairs(cloud, carried, dog, Landmarks(indices=[3, 500])).tolist() == [[996, 3], [499, 500]]
