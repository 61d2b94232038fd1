"""A rig on a body that is built or posed otherwise stands on that body's floor, and keeps its shape."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from assets.quadrupeds import DOG
from assets.rigged import quadruped_rig
from assets.skeleton import Body
from meshcorr import Correspondence, Mesh
from meshcorr.mesh.rig import Animation, Track
from meshcorr.mesh.topology import lengths, vertex_areas
from meshcorr.transfer.rig import fitted_rig, transfer_rig

SAME = np.arange(1000)
FEET = [f"{side}_{end}_foot" for side in ("left", "right") for end in ("front", "hind")]


@pytest.fixture(scope="module")
def dog(quadruped):
    """The dog, and its rig with one more animation: a leap forwards that turns it round."""
    creature = quadruped("dog")
    rig = replace(quadruped_rig(DOG, creature.mesh), shapes={})
    times, start = np.array([0, 0.2, 0.5, 0.8, 1]), rig.rest["translation"][0]
    path = start + np.array([[0, 0, 0], [0, 0, 0], [1, 0.8, 0], [2, 0, 0], [2, 0, 0]])
    turns = Rotation.from_rotvec(np.outer([0, 0, 1.5, 3, 3], [0, 1, 0])).as_quat()
    tracks = {(0, "translation"): Track(times, path[:, None]), (0, "rotation"): Track(times, turns[:, None])}
    return creature, replace(rig, animations=[*rig.animations[:2], Animation("leap", tracks)])


def rebuilt(points, front, hind):
    """With legs of so many times their length, still on the floor."""
    factor = np.interp(points[:, 0], [-0.2, 0.1], [hind, front])
    return points + np.outer((factor - 1) * points[:, 1].clip(0, 0.4), [0, 1, 0])


def bowing(points):
    """With the forelegs laid forwards on the floor and the chest down."""
    down = np.interp(points[:, 0], [-0.3, 0.2], [0, 0.85]) * points[:, 1].clip(0, 0.4)
    reach = (points[:, 0] > 0) * 0.9 * (0.4 - points[:, 1]).clip(0)
    return points + np.column_stack([reach, -down, 0 * down])


def rigged(dog, vertices, back=SAME, **options):
    match = Correspondence.from_vertex_map(dog[0].mesh, Mesh(vertices, dog[0].faces), back, back)
    return transfer_rig(match, dog[1], **options)


def feet_of(creature):
    return [lengths(creature.vertices - creature.vertices[creature.keypoints[foot]]) < 0.1 for foot in FEET]


def planted_heights(dog, rig, vertices, up, feet):
    """Of the feet that the dog has on the floor, in any frame, as shares of the shape's height."""
    (creature, own), heights = dog, []
    for before, after in zip(own.animations, rig.animations, strict=True):
        for time in np.linspace(0, 1, 14):
            was, now = own.posed(creature.vertices, before, time), rig.posed(vertices, after, time) @ up
            heights += [now[foot].min() for foot in feet if abs(was[foot, 1].min()) < 0.005]
    assert len(heights) > 50
    return (np.array(heights) - (vertices @ up).min()) / np.ptp(vertices @ up)


@pytest.mark.parametrize(
    ("front", "hind", "turn", "keep_pose"),
    [(2.2, 1, [0, 0, 0], False), (0.4, 0.4, [np.pi / 2, 0, 0], True), (1, 1.8, [0.4, -1.1, 2], False)],
)
def test_planted_feet_are_on_the_floor_whatever_the_legs_and_the_axes(dog, front, hind, turn, keep_pose):
    turn = Rotation.from_rotvec(turn)
    vertices = 30 * turn.apply(rebuilt(dog[0].vertices, front, hind)) + 7
    rig = rigged(dog, vertices, keep_pose=keep_pose)
    assert np.abs(planted_heights(dog, rig, vertices, turn.apply([0, 1, 0]), feet_of(dog[0]))).max() < 0.01


def test_a_scan_that_bows_stands_up_level_and_its_feet_do_not_slide(dog):
    vertices, feet = bowing(dog[0].vertices), feet_of(dog[0])
    rig = rigged(dog, vertices)
    assert np.abs(planted_heights(dog, rig, vertices, np.array([0, 1, 0]), feet)).max() < 0.01
    standing, grazing = (rig.posed(vertices, rig.animations[1], time) for time in (0, 0.5))
    assert standing[dog[0].keypoints["withers"], 1] > 0.8 * standing[dog[0].keypoints["croup"], 1]
    assert lengths(grazing - standing)[feet[1] | feet[3]].max() < 0.01


def test_a_scan_that_rears_comes_down_on_the_floor_under_its_hind_feet(dog):
    legs = {
        f"{side}_{end}_leg": turns
        for side in ("left", "right")
        for end, turns in (("front", (40, 0, -90)), ("hind", (-45,)))
    }
    skin = Body(DOG).skin(dog[0].vertices, Body(DOG, {"body": (50,), "tail": (-40,), **legs}).motions)
    heights = planted_heights(dog, rigged(dog, skin), skin, np.array([0, 1, 0]), feet_of(dog[0]))
    assert np.abs(heights).max() < 0.01


def test_a_wrap_is_planted_too_and_leaps_by_the_length_of_its_legs(dog):
    vertices, feet = rebuilt(dog[0].vertices, 0.3, 0.3), feet_of(dog[0])
    rig = fitted_rig(dog[1], dog[0].mesh, vertices)
    assert np.abs(planted_heights(dog, rig, vertices, np.array([0, 1, 0]), feet)).max() < 0.01
    assert min(rig.posed(vertices, rig.animations[1], time)[:, 1].min() for time in (0.3, 0.5)) > -0.01
    leap = rig.posed(vertices, rig.animations[2], 0.5)[:, 1].min()
    assert leap == pytest.approx(0.8 * (0.57 - 0.28) / 0.57, rel=0.15)


def test_a_long_nose_is_kept_out_of_the_floor_by_the_neck_and_not_by_longer_legs(dog):
    vertices = dog[0].vertices + np.outer((dog[0].vertices[:, 0] - 0.55).clip(0), [1, -3.5, 0])
    rig = rigged(dog, vertices)
    grazing, croup = rig.posed(vertices, rig.animations[1], 0.5), dog[0].keypoints["croup"]
    assert abs(grazing[dog[0].vertices[:, 0] > 0.6, 1].min()) < 0.01
    assert grazing[croup, 1] == pytest.approx(vertices[croup, 1], abs=0.02)


def test_a_copy_keeps_its_keys_as_they_are(dog):
    rig = rigged(dog, 2 * dog[0].vertices)
    for before, after in zip(dog[1].animations, rig.animations, strict=True):
        for (node, path), track in before.tracks.items():
            assert np.allclose(after.tracks[node + 1, path].keys, track.keys, atol=1e-3)


def test_a_scan_that_lacks_a_leg_stands_on_the_others(dog):
    creature, feet = dog[0], feet_of(dog[0])
    lost = (creature.vertices * [1, -1, -1] > [0, -0.3, 0]).all(axis=1)
    kept, number = np.flatnonzero(~lost), np.where(lost, -1, np.cumsum(~lost) - 1)
    scan = Mesh(
        rebuilt(creature.vertices, 1, 1.5)[kept], number[creature.faces[~lost[creature.faces].any(axis=1)]]
    )
    rig = transfer_rig(Correspondence.from_vertex_map(creature.mesh, scan, number, kept), dog[1])
    standing = rig.posed(scan.vertices, rig.animations[1], 0)[:, 1]
    assert np.abs([standing[foot[kept]].min() for foot in feet[1:]]).max() < 0.01
    assert standing[(creature.vertices[kept] * [1, 0, -1] >= 0).all(axis=1)].min() > 0.2


@pytest.mark.parametrize("is_matched", [False, True])
def test_a_horn_that_the_source_lacks_moves_rigidly(dog, is_matched):
    """It grows where the neck bends, and the map either leaves it out or gives it to the skin at its root."""
    points = dog[0].vertices
    root = lengths(points - points[lengths(points - [0.3, 0.83, 0]).argmin()])
    vertices = points + np.outer((1 - root / 0.11).clip(0), [-0.35, 0.35, 0])
    horn = root < 0.08
    rig = rigged(dog, vertices, SAME if is_matched else np.where(horn, -1, SAME))
    grazing = rig.posed(vertices, rig.animations[1], 0.5)
    assert horn.sum() > 8
    assert np.allclose(pdist(grazing[horn]), pdist(vertices[horn]), rtol=1e-3)


def test_short_thick_legs_are_not_pinched(dog):
    creature, vertices = dog[0], rebuilt(dog[0].vertices, 0.35, 0.35)
    for foot in FEET:
        axis = creature.vertices[creature.keypoints[foot]]
        leg = (creature.vertices[:, [0, 2]] * axis[[0, 2]] > 0).all(axis=1) * (
            1 - creature.vertices[:, 1] / 0.4
        ).clip(0, 0.5)
        vertices += 2.4 * leg[:, None] * (creature.vertices - axis) * [1, 0, 1]
    rig, feet = rigged(dog, vertices), np.any(feet_of(creature), axis=0)
    for time in 0, 0.5:
        areas = [
            vertex_areas(x, creature.faces)[feet]
            for x in (vertices, rig.posed(vertices, rig.animations[0], time))
        ]
        assert np.quantile(areas[1] / areas[0], 0.05) > 0.5
