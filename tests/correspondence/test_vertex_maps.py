import pickle
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from assets.creature import true_map
from assets.hard_cases import part
from meshcorr import Correspondence, InputError, Mesh
from meshcorr.correspondence import round_trip_confidence
from meshcorr.matching import reviewing

from_vertex_map = Correspondence.from_vertex_map


@pytest.fixture(scope="module")
def dogs(quadruped):
    a, b = quadruped("dog", "walk", 2000), quadruped("dog", "trot", 2000, seed=1)
    return a, b, true_map(a, b)


@pytest.fixture(scope="module")
def onto_front(dogs):
    whole, b, _ = dogs
    front = part(b, b.rest[:, 0] > -0.1)
    return from_vertex_map(whole, front, true_map(whole, front)), true_map(whole, front) >= 0


def other_side(creature):
    return KDTree(creature.rest).query(creature.rest * [1, 1, -1])[1]


def test_a_true_map_is_trusted_and_measured_in_any_pose_and_units(dogs):
    a, b, truth = dogs
    match = from_vertex_map(a, b, truth)
    assert match.score > 0.9 and not match.mirrored and match.scale == pytest.approx(1, abs=0.03)
    assert match.overlap.all() and match.inverse.overlap.all()
    moved = 40 * b.vertices @ Rotation.random(rng=0).as_matrix() + 1e4
    again = from_vertex_map(a, (moved, b.faces[:, ::-1]), truth)
    assert (again.score, again.mirrored) == (pytest.approx(match.score, abs=0.01), False)
    assert again.scale == pytest.approx(40 * match.scale)


def test_a_true_map_between_other_proportions_is_trusted(dogs):
    a, b, truth = dogs
    long_legged = b.vertices * [0.8, 1.5, 1.2]
    assert not from_vertex_map(a, (long_legged, b.faces), truth).doubtful


def test_left_for_right_is_mirrored_and_doubtful(dogs):
    a, b, truth = dogs
    match = from_vertex_map(a, b, other_side(b)[truth])
    assert match.mirrored and match.doubtful


@pytest.mark.parametrize("end", [1, -1])
def test_one_pair_of_legs_swapped_is_doubtful(dogs, end):
    a, b, truth = dogs
    on_legs = (end * b.rest[:, 0] > 0) & (b.rest[:, 1] < b.rest[b.keypoints["belly"], 1] - 0.02)
    match = from_vertex_map(a, b, np.where(on_legs, other_side(b), np.arange(2000))[truth])
    assert match.doubtful and not match.mirrored
    assert (
        match.confidence[on_legs[truth]].mean() < 0.3 and np.median(match.confidence[~on_legs[truth]]) > 0.7
    )


def test_a_map_is_judged_once_and_only_when_asked(dogs, tmp_path, monkeypatch):
    a, b, truth = dogs
    calls = []
    monkeypatch.setattr(reviewing, "review", lambda *given: calls.append(1) or (0.25, (0.5, 0.5)))
    match = from_vertex_map(a, b, truth)
    match.inverse.pull(a.vertices)
    assert not calls
    match.save(tmp_path / "map.npz")
    for other in (
        Correspondence.load(tmp_path / "map.npz"),
        pickle.loads(pickle.dumps(match)),
        replace(match),
    ):
        assert other.score == other.inverse.score == 0.25 and 0.45 < other.inverse.confidence.max() <= 0.5
    assert match.inverse.score == 0.25 and len(calls) == 1


def test_end_for_end_is_doubtful_though_it_is_smooth_and_comes_back():
    ball = trimesh.creation.icosphere(3)
    x = ball.vertices[:, 0]
    club = Mesh(ball.vertices * np.c_[5 + 0 * x, 1 + 0.45 * x, 1 + 0.45 * x], ball.faces)
    turned = KDTree(ball.vertices).query(ball.vertices * [-1, -1, 1])[1]
    match = from_vertex_map(club, club, turned, turned)
    assert match.confidence.mean() < 0.2 and match.doubtful and not match.mirrored


def test_collapsed_and_scattered_maps_are_doubtful(dogs):
    a, b, truth = dogs
    few = np.array(list(b.keypoints.values()))[:6]
    onto_few = few[KDTree(b.rest[few]).query(a.rest)[1]]
    onto_one_side = np.where(b.rest[:, 2] < 0, other_side(b), np.arange(2000))[truth]
    for indices in (0 * truth, onto_few, onto_one_side, np.random.default_rng(0).permutation(2000)):
        match = from_vertex_map(a, b, indices)
        assert match.doubtful and 0 < match.scale < np.inf and match.overlap.all()


def test_an_inverse_that_does_not_come_back_is_doubtful(dogs):
    a, b, truth = dogs
    assert not from_vertex_map(a, b, truth, true_map(b, a)).doubtful
    assert from_vertex_map(a, b, truth, other_side(a)[true_map(b, a)]).doubtful


def test_the_mirror_image_of_a_lopsided_crown_is_mirrored_and_trusted():
    ball = trimesh.creation.icosphere(4)
    cusps = np.random.default_rng(1).normal(size=(9, 3)) + np.array([0, 0, 1])
    cusps /= np.linalg.norm(cusps, axis=1, keepdims=True)
    height = np.exp(30 * (ball.vertices @ cusps.T - 1)) @ np.linspace(0.2, 0.6, 9)
    crown = Mesh(ball.vertices * (1 + height[:, None]), ball.faces[ball.triangles_center[:, 2] > -0.2])
    match = from_vertex_map(crown, (crown.vertices * [-1, 1, 1], crown.faces), np.arange(len(height)))
    assert match.mirrored and not match.doubtful


def test_minus_one_is_no_counterpart_either_way_round(dogs, onto_front):
    match, inside = onto_front
    assert np.array_equal(match.overlap, inside) and match.vertex_map.min() >= 0
    assert not match.doubtful and match.scale == pytest.approx(1, abs=0.03) and match.inverse.overlap.all()
    from_part = from_vertex_map(match.target, dogs[0], match.inverse.vertex_map)
    assert not from_part.doubtful and (from_part.inverse.overlap == inside).mean() > 0.95
    assert inside[match.suggested_landmark]


def test_no_gap_is_so_wide_that_it_reads_as_no_counterpart():
    assert np.float32(round_trip_confidence(np.array([2.0, 1e9]))).min() > 0


@pytest.mark.parametrize(
    ("label", "missing"),
    [(3, -1), (np.uint8(3), 255), (True, False), ("paw", ""), (np.array("paw", object), None)],
)
def test_labels_are_not_invented_outside_the_overlap(onto_front, label, missing):
    match, inside = onto_front
    labels = np.full(len(match.target.vertices), label)
    pulled = match.pull(labels, kind="label")
    assert pulled.dtype == labels.dtype
    assert set(pulled[inside].tolist()) == {labels.tolist()[0]} and set(pulled[~inside].tolist()) == {missing}


def test_what_fills_the_rest_can_be_chosen(onto_front):
    match, inside = onto_front
    ones = np.ones((len(match.target.vertices), 3), np.uint8)
    assert np.array_equal(np.isnan(match.pull(ones)).all(axis=1), ~inside)
    assert (match.pull(ones, extend=True) == 1).all()
    assert (match.inverse.push(ones, fill=(0, 0.5, 1))[~inside] == (0, 0.5, 1)).all()
    assert (match.pull(ones, "label", fill=-1)[~inside] == -1).all()
    assert match.pull(ones, "label", fill=9).dtype == np.uint8
    assert set(match.pull(np.full(len(ones), "a"), "label", fill="nothing")) == {"a", "nothing"}
    for options in ({"fill": "grey"}, {"fill": (1, 2)}, {"fill": 0, "extend": True}):
        with pytest.raises(InputError, match="fill"):
            match.pull(ones, **options)


def test_clouds_soups_and_holes_in_the_numbers_are_judged_alike(dogs):
    a, b, truth = dogs
    points = a.vertices.copy()
    points[5] = np.nan
    soup = Mesh(b.vertices[b.faces].reshape(-1, 3), np.arange(b.faces.size).reshape(-1, 3))
    corner = np.unique(b.faces, return_index=True)[1]
    for target, index in ((soup, corner), (Mesh(b.vertices), np.arange(2000))):
        match = from_vertex_map(points, target, index[truth])
        assert not match.doubtful and np.flatnonzero(~match.overlap).tolist() == [5]
        assert np.allclose(match.points[match.overlap], b.vertices[truth][match.overlap])
        assert from_vertex_map(points, target, index[other_side(b)[truth]]).doubtful


def test_a_stray_vertex_does_not_make_a_true_map_doubtful(dogs):
    a, b, truth = dogs
    spiked = a.vertices.copy()
    spiked[3] = 1e9
    match = from_vertex_map((spiked, a.faces), b, truth)
    assert not match.doubtful and match.scale == pytest.approx(1, abs=0.03)
