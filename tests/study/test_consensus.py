import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.transform import Rotation

from meshcorr import Mesh
from meshcorr.study import Specimen, Study
from meshcorr.study.consensus import Votes, consensus, geometric_median
from meshcorr.study.sides import side_of_landmarks, side_of_maps, template_sides
from meshcorr.transfer import Landmarks

TRUTH = np.random.default_rng(0).normal(size=(8, 3)) * (3, 2, 1)


def votes_of(points, scores=(1, 1, 1), mirrored=(False,) * 3):
    return Votes(np.array(points), np.array(scores, float), np.array(mirrored), np.ones(3), np.ones(3))


def agreed(points, offered=True, **facts):
    known = np.where(np.broadcast_to(offered, (3, 8))[..., None], TRUTH, np.nan)
    return consensus(votes_of(points, **facts), np.zeros(3, bool), known)


def test_the_median_is_the_point_of_least_summed_distance_in_any_pose():
    corners = np.array([[[0.0, 0, 0]], [[2, 0, 0]], [[1, 5, 0]]])
    turn = Rotation.random(rng=0).as_matrix()
    assert np.allclose(
        geometric_median(corners @ turn), np.array([1, 1 / np.sqrt(3), 0]) @ turn
    )  # Fermat's point
    corners[2] = np.nan
    assert np.allclose(geometric_median(corners), [1, 0, 0])


def test_one_wrong_template_is_outvoted_but_shows():
    result = agreed([TRUTH, TRUTH + 3 * np.eye(3)[2], TRUTH])
    assert np.allclose(result.points, TRUTH, atol=1e-4)
    assert np.allclose(result.disagreement, 1, atol=1e-4)
    assert not result.doubt


def test_a_failed_map_has_no_say_where_only_one_other_finds_the_landmark():
    points = np.array([TRUTH, TRUTH + 5, TRUTH])
    points[0, 0] = np.nan
    result = agreed(points)
    assert np.isnan(result.points[0]).all()
    assert np.allclose(result.points[1:], TRUTH[1:])


def test_doubtful_maps_and_those_of_the_wrong_side_do_not_count():
    assert np.allclose(agreed([TRUTH + 1, TRUTH, TRUTH + 1], scores=(0.2, 0.9, 0.3)).points, TRUTH)
    result = agreed([TRUTH + 5, TRUTH + 0.1, TRUTH - 0.1], mirrored=(False, True, True))
    assert np.allclose(result.points, TRUTH)
    assert (result.reflected, result.doubt) == (True, "")


def test_a_specimen_is_doubtful_without_a_sure_map_or_agreement():
    assert "the best scores 0.20" in agreed([TRUTH] * 3, scores=(0.2, 0.1, 0)).doubt
    assert (
        "left or a right" in agreed([TRUTH] * 3, scores=(0.4, 0.6, 0.6), mirrored=(False, True, True)).doubt
    )
    assert "contradict" in agreed([TRUTH, TRUTH[::-1], -TRUTH]).doubt
    assert "left or a right" in agreed([TRUTH] * 3, scores=(0.9, 0.8, 0), mirrored=(False, True, True)).doubt
    assert "no place" in agreed([TRUTH * np.nan] * 3).doubt


def test_a_landmark_is_placed_if_most_templates_that_have_it_find_it():
    points, offered = np.array([TRUTH] * 3), np.ones((3, 8), bool)
    points[0, 0] = points[:2, 1] = points[:2, 2] = np.nan
    offered[:2, 2] = False
    assert np.isnan(agreed(points, offered=offered).points[:, 0]).nonzero()[0].tolist() == [1]


def test_a_templates_side_comes_from_its_landmarks_or_if_they_are_flat_from_the_maps():
    rows = [False, True, False], [True, False, True], [False, False, False]
    votes = [Votes(None, np.ones(3), np.array(row), None, None) for row in rows]
    landmarks = np.array([TRUTH, 2 * TRUTH, -TRUTH])
    assert template_sides(landmarks, votes).tolist() == [False, False, True]
    assert template_sides(landmarks * (1, 1, 0), votes).tolist() == [False, True, False]


def test_landmarks_tell_a_side_unless_they_are_too_few():
    known, sides = np.array([TRUTH, -TRUTH]), np.array([False, True])
    turned = 3 * TRUTH @ Rotation.random(rng=1).as_matrix()
    assert [side_of_landmarks(own, known, sides) for own in (turned, -turned)] == [False, True]
    turned[3:] = np.nan
    assert side_of_landmarks(turned, known, sides) is None


def test_maps_tell_a_side_by_their_odds_if_they_bear_each_other_out():
    known = np.array([TRUTH] * 3)
    good, better = votes_of(known, (0.9, 0.9, 0.9)), votes_of(known, (0.97, 0.9, 0.97))
    scattered = votes_of([TRUTH, TRUTH[::-1], -TRUTH], (0.99, 0.99, 0.99))
    assert [side_of_maps(good, other, known) for other in (better, good, scattered)] == [True, None, False]


def study_of(points, reflected=(), doubtful=()):
    specimens = [
        Specimen(
            str(k),
            Mesh(TRUTH),
            Landmarks(own),
            own[None],
            np.zeros(8),
            1,
            k in reflected,
            "unsure" * (k in doubtful),
            "placed",
        )
        for k, own in enumerate(points)
    ]
    return Study(tuple(specimens), ("template",))


def test_statistics_are_those_of_shape_alone():
    amounts, direction = np.array([-2, -1, 0, 1, 2]) / 100, np.random.default_rng(1).normal(size=(8, 3))
    shapes = TRUTH + amounts[:, None, None] * direction
    still = study_of(shapes).statistics
    assert np.allclose(
        still.centroid_sizes, np.linalg.norm(shapes - shapes.mean(axis=1, keepdims=True), axis=(1, 2))
    )
    assert np.allclose(np.linalg.norm(still.coordinates, axis=(1, 2)), 1)
    assert still.distances[0] == pytest.approx(np.sqrt(procrustes(still.mean, shapes[0])[2]), rel=1e-3)
    assert still.variances[0] > 0.999 * still.variances.sum()
    assert abs(np.corrcoef(still.scores[:, 0], amounts)[0, 1]) > 0.9999
    assert np.allclose(still.mean + np.tensordot(still.scores, still.components, 1), still.coordinates)

    moved = [
        (k + 1) * own @ turn + k
        for k, (own, turn) in enumerate(zip(shapes, Rotation.random(5, rng=0).as_matrix(), strict=True))
    ]
    moved[1] = moved[1] * (1, -1, 1)
    found = study_of([*moved, TRUTH[::-1]], reflected=[1], doubtful=[5]).statistics
    assert np.allclose(found.coordinates[:5], still.coordinates)
    assert np.allclose(found.centroid_sizes[:5] / still.centroid_sizes, [1, 2, 3, 4, 5])
    assert found.included.tolist() == [True] * 5 + [False]
    assert np.isnan(found.scores[5]).all()


def test_a_missing_landmark_is_no_difference_in_shape():
    shapes = np.array([TRUTH, 2 * TRUTH + 1, 3 * TRUTH])
    shapes[1, 0] = np.nan
    statistics = study_of(shapes).statistics
    assert np.allclose(statistics.coordinates[1, 1:], statistics.coordinates[0, 1:])
    assert np.isnan(statistics.coordinates[1, 0]).all()
    assert np.allclose(statistics.centroid_sizes / np.linalg.norm(TRUTH - TRUTH.mean(axis=0)), [1, 2, 3])
    assert statistics.scores.shape == (3, 0)
