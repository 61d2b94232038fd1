"""Left and right."""

import numpy as np
import pytest
import trimesh

import meshcorr
from assets.creature import true_map
from assets.hard_cases import hard_case
from assets.pairs import random_pair
from assets.variation import waves
from meshcorr import InputError, Mesh

FLIP = [-1, 1, 1]


def bone(seed, left=False):
    """A lump with no symmetry. Each vertex is the same place on every one."""
    ball, random = trimesh.creation.icosphere(4), np.random.default_rng(seed)
    knobs = np.array(
        [[0.9, 0.3, 0.3], [-0.8, -0.1, 0.6], [0.1, 0.9, -0.4], [-0.3, -0.8, -0.5], [0.5, -0.6, 0.6]]
    )
    heights = np.array([0.7, 0.55, 0.45, 0.35, 0.2]) * random.uniform(0.9, 1.1, 5)
    radii = 1 + np.exp(-6 * np.square(ball.vertices[:, None] - knobs).sum(axis=2)) @ heights
    vertices = ball.vertices * radii[:, None] * [1.5, 1, 0.8]
    return Mesh(vertices * FLIP, ball.faces[:, ::-1]) if left else Mesh(vertices, ball.faces)


def gap(match):
    return np.linalg.norm(match.points - match.target.vertices, axis=1).mean()


def test_a_right_bone_goes_onto_a_left_one():
    match = meshcorr.align(bone(0), bone(1, left=True))
    assert match.mirrored and match.inverse.mirrored and not match.doubtful
    assert gap(match) < 0.1 and gap(match.inverse) < 0.1
    assert not meshcorr.align(bone(0), bone(1)).mirrored


def walnut(seed):
    """Half a kernel: all have one form, which is barely lopsided, and each has deep folds of its own."""
    ball, random = trimesh.creation.icosphere(5), np.random.default_rng(seed)
    x, y, z = ball.vertices.T
    radii = (1 + 0.25 * np.exp(-4 * ((x - 0.6) ** 2 + (y - 0.5) ** 2 + (z + 0.6) ** 2))) * (
        1 - 0.18 * np.exp(-4 * waves(ball.vertices, random, 0.5)[:, 0] ** 2)
    )
    return Mesh(radii[:, None] * np.c_[np.where(x > 0, 0.8, 0.4) * x, 1.4 * y, z], ball.faces)


@pytest.mark.parametrize("side", [1, -1])
def test_folds_that_two_shapes_do_not_share_leave_the_side_to_their_overall_form(side):
    other = walnut(1)
    match = meshcorr.align(walnut(0), Mesh(other.vertices * [side, 1, 1], other.faces[:, ::side]))
    assert match.mirrored == (side < 0) and gap(match) < 0.3


def test_a_left_hand_goes_onto_a_right_one():
    grasping, flat = hard_case("hand")
    match = meshcorr.align((grasping.vertices * FLIP, grasping.faces[:, ::-1]), flat.mesh)
    assert match.mirrored
    assert np.linalg.norm(match.points - flat.vertices[true_map(grasping, flat)], axis=1).mean() < 0.04


def test_a_symmetric_body_is_not_mirrored_even_into_its_own_reflection(quadruped):
    dog = quadruped("dog", "look", 2000)
    reflection = dog.vertices * FLIP, dog.faces[:, ::-1]
    match = meshcorr.align(dog.mesh, reflection)
    lefts = [dog.keypoints[name] for name in dog.keypoints if "left" in name]
    others = [dog.keypoints[name.replace("left", "right")] for name in dog.keypoints if "left" in name]
    assert not match.mirrored
    assert np.median(np.linalg.norm(match.points[lefts] - reflection[0][others], axis=1)) < 0.02

    forced = meshcorr.align(dog.mesh, reflection, mirror=True)
    assert forced.mirrored and gap(forced) < 0.005


def test_the_side_can_be_kept():
    match = meshcorr.align(bone(0), bone(0, left=True), mirror=False)
    assert not match.mirrored and gap(match) > 0.3
    with pytest.raises(InputError, match="mirror must be"):
        meshcorr.align(bone(0), bone(1), mirror="left")


def test_a_collection_takes_mixed_sides():
    sides = [False, True, False, True]
    collection = meshcorr.align_collection([bone(seed, left) for seed, left in enumerate(sides)], template=0)
    assert collection.mirrored == sides
    for i, j in ((1, 2), (1, 3), (3, 0)):
        match = collection[i, j]
        assert match.mirrored == (sides[i] != sides[j]) and gap(match) < 0.1


@pytest.mark.parametrize(("family", "seed"), [("vehicle", 1), ("aircraft", 2), ("vertebra", 3)])
def test_a_symmetric_thing_keeps_its_side_though_its_mirrored_pose_is_nearer(
    tmp_path, family, seed, mean_gap
):
    pair = random_pair(seed, tmp_path, family, "", opposed=True)
    match = meshcorr.align(pair.a, pair.b)
    assert pair.symmetric and not match.mirrored and mean_gap(match, pair.b[0][pair.a_to_b]) < 3
