import numpy as np
import pytest
import trimesh

from meshcorr import InputError
from meshcorr.benchmark.damage import KINDS, ball, cut, damage, holes, overlapping_cuts, surviving_map
from meshcorr.mesh.topology import face_areas

SPHERE = trimesh.creation.icosphere(3)
VERTICES, FACES = np.array(SPHERE.vertices), np.array(SPHERE.faces)


@pytest.mark.parametrize("kinds", [*(kind for kind in KINDS if kind != "mirror"), "cut+floor+noise"])
def test_origins_and_stand_ins_are_at_the_same_place(kinds):
    result = damage(VERTICES, FACES, kinds, np.random.default_rng(0))
    own, kept = result.origin >= 0, result.stand_in >= 0
    assert own.all() == ("floor" not in kinds and kinds != "capped")
    assert np.linalg.norm(result.vertices[own] - VERTICES[result.origin[own]], axis=1).max() < 0.15
    assert np.linalg.norm(result.vertices[result.stand_in[kept]] - VERTICES[kept], axis=1).max() < 0.15


@pytest.mark.parametrize("kind", [cut, ball, holes])
def test_a_part_has_the_share_asked_for(kind):
    part = kind(VERTICES, FACES, np.random.default_rng(1), share=0.7)
    assert face_areas(*part[:2]).sum() == pytest.approx(0.7 * SPHERE.area, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_tip_is_one_small_piece_that_holds_an_extremity(quadruped, seed):
    dog = quadruped("dog", "stand", 2000)
    part = damage(dog.vertices, dog.faces, "tip", np.random.default_rng(seed))
    assert 0.08 <= face_areas(*part[:2]).sum() / face_areas(dog.vertices, dog.faces).sum() < 0.26
    assert trimesh.Trimesh(*part[:2]).body_count == 1
    ends = [k for name, k in dog.keypoints.items() if name.endswith(("foot", "nose", "tail_tip"))]
    assert (part.stand_in[ends] >= 0).any()


def test_a_camera_sees_half_of_a_sphere():
    seen = damage(VERTICES, FACES, "view", np.random.default_rng(0))
    assert face_areas(*seen[:2]).sum() == pytest.approx(SPHERE.area / 2, rel=0.05)


def test_near_spheres_fuse_into_one_and_a_mirror_image_stays_outward():
    both = np.r_[VERTICES, VERTICES + np.array([2.03, 0, 0])], np.r_[FACES, FACES + len(VERTICES)]
    solid = trimesh.Trimesh(*damage(*both, "fused+mirror", np.random.default_rng(0))[:2])
    assert solid.body_count == 1 and solid.volume == pytest.approx(2 * SPHERE.volume, rel=0.1)


def test_overlapping_cuts_share_some_but_not_all():
    same = np.arange(len(VERTICES))
    a, b = overlapping_cuts((VERTICES, FACES), (VERTICES, FACES), same, np.random.default_rng(0))
    truth = surviving_map(same, a, b)
    assert 0.25 < (truth >= 0).mean() < 0.9
    assert np.array_equal(b.vertices[truth[truth >= 0]], a.vertices[truth >= 0])


@pytest.mark.parametrize(("kinds", "message"), [("cut+dent", "'dent'"), ("points+cut", "put it last")])
def test_impossible_damage_is_refused(kinds, message):
    with pytest.raises(InputError, match=message):
        damage(VERTICES, FACES, kinds, np.random.default_rng(0))


def test_a_capped_sphere_is_a_watertight_segment():
    result = damage(VERTICES, FACES, "capped", np.random.default_rng(0))
    solid, is_skin = trimesh.Trimesh(*result[:2]), (result.origin[result.faces] >= 0).all(axis=1)
    height = face_areas(*result[:2])[is_skin].sum() / (2 * np.pi)
    assert solid.is_volume and solid.volume == pytest.approx(np.pi * height**2 * (1 - height / 3), rel=0.03)
