from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import meshcorr
from assets.creature import creature
from assets.many_limbed import FINGERS, GRASP, HAND
from meshcorr import Mesh, Settings
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import pyramid
from meshcorr.matching.auto.refine.detail import with_detail
from meshcorr.matching.lifting import lift
from meshcorr.matching.reviewing import from_vertex_maps
from meshcorr.mesh.topology import lengths

WITHOUT = Settings(detail_regions=0)


def on_a_body(hand):
    """The hand, with its wrist blown up into a bent body some twenty times its area."""
    depth = np.maximum(-0.3 - hand.rest[:, :1], 0) / 0.4
    vertices = hand.vertices * (1 + depth * [0, 22, 16]) + depth * [-6, 0, 0] + depth**2 * [0, 2, 1]
    return replace(hand, vertices=vertices)


@pytest.fixture(scope="module")
def hands():
    return [on_a_body(creature(HAND, pose, 12_002, seed)) for seed, pose in enumerate((GRASP, {}))]


@pytest.fixture(scope="module")
def shapes(hands):
    return [meshcorr.prepare(hand.mesh) for hand in hands]


@pytest.fixture(scope="module")
def match(shapes):
    return meshcorr.align(*shapes, mirror=False)


def finger_error(match, a, b):
    """Between the places at rest, where a finger is 0.1 wide and the next is 0.15 away."""
    return lengths(b.rest[match.vertex_map] - a.rest)[a.rest[:, 0] > 0.25].mean()


def test_fingers_are_found(hands, match):
    assert max(finger_error(match, *hands), finger_error(match.inverse, *hands[::-1])) < 0.03
    assert match.overlap.all()


def test_swapping_the_shapes_swaps_the_map(shapes, match):
    np.testing.assert_array_equal(meshcorr.align(*shapes[::-1], mirror=False).points, match.inverse.points)


def test_a_mirror_image_has_its_detail_matched(hands, shapes):
    left = Mesh(hands[1].vertices * [1, 1, -1], hands[1].faces[:, ::-1])
    match = meshcorr.align(shapes[0], left, mirror=True)
    assert max(finger_error(match, *hands), finger_error(match.inverse, *hands[::-1])) < 0.03


def test_landmarks_outrank_the_detail(hands, shapes):
    a, b = hands
    tips = [(a.keypoints[f"{finger}_tip"], b.keypoints[f"{finger}_tip"]) for finger in FINGERS]
    assert finger_error(meshcorr.align(*shapes, mirror=False, landmarks=tips), a, b) < 0.03
    crossed = {"mirror": False, "landmarks": [(tips[1][0], tips[4][1])]}
    found, coarse = (meshcorr.align(*shapes, **crossed, settings=each) for each in (Settings(), WITHOUT))
    on_fingers = a.rest[:, 0] > 0.25
    np.testing.assert_array_equal(found.points[on_fingers], coarse.points[on_fingers])


def test_a_twisted_region_is_put_right(hands, shapes):
    a, b = (shape.largest for shape in shapes)
    rest_a, rest_b = (hand.rest[shape.origin] for hand, shape in zip(hands, (a, b), strict=True))

    def twisted(rest, degrees):
        angles = np.radians(degrees) * np.clip((rest[:, :1] + 0.35) / 0.15, 0, 1)
        return Rotation.from_rotvec(angles * [1, 0, 0]).apply(rest)

    forward, backward = (
        KDTree(other).query(twisted(own, degrees))[1]
        for own, other, degrees in ((rest_a, rest_b, 180), (rest_b, rest_a, -180))
    )
    wrong = from_vertex_maps(a, b, forward, backward)
    wrong = replace(wrong, mirrored=False, confidence=tuple(each + 0.01 for each in wrong.confidence))
    pair = Pair.of(pyramid(a), pyramid(b))
    assert finger_error(lift(a, b, wrong), *hands) > 0.15
    assert finger_error(lift(a, b, with_detail(a, b, pair, wrong)), *hands) < 0.03
