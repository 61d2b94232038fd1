from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.transform import Rotation

from assets.creature import true_map
from assets.quadrupeds import DOG, POSES
from assets.rigged import quadruped_rig
from assets.skeleton import Body
from meshcorr import Correspondence, InputError, Mesh, load, save
from meshcorr.geometry.procrustes import best_similarity, transformed
from meshcorr.io.editing import own_editor
from meshcorr.io.editing.gltf_rig import read_rig
from meshcorr.mesh.rig import Animation, Rig, Track
from meshcorr.transfer import save_morph, save_rig, save_wrap
from meshcorr.transfer.rig import fitted_rig

TURN = Rotation.from_rotvec([0.4, -1.1, 2.0]).as_matrix()


def opened(path):
    mesh = load(path)
    rig = read_rig(own_editor(mesh))
    return mesh, rig, {animation.name: animation for animation in rig.animations}


def gaps_but_for_place(points, expected):
    motion = best_similarity(points, expected, np.ones(len(points)))
    return np.linalg.norm(transformed(motion, points) - expected, axis=1)


@pytest.fixture(scope="module")
def to_scan(rigged_dog, quadruped):
    """The map from the rigged dog to another mesh of it, which walks, turned and in other units."""
    a, b = quadruped("dog"), quadruped("dog", "walk", seed=1)
    scan = Mesh(50 * b.vertices @ TURN + 9, b.faces, "scan")
    maps = np.maximum(true_map(a, b), 0), np.maximum(true_map(b, a), 0)
    return Correspondence.from_vertex_map(load(rigged_dog), scan, *maps)


def test_the_generated_rig_takes_the_poses_that_it_is_made_from(rigged_dog, quadruped):
    mesh, rig, played = opened(rigged_dog)
    trotting = rig.posed(mesh.vertices, played["trot"], 0)
    assert np.linalg.norm(trotting - quadruped("dog", "trot").vertices, axis=1).mean() < 1e-3


def test_a_scan_in_another_pose_is_unchanged_at_rest_and_then_trots(
    to_scan, quadruped, tmp_path, validate_gltf
):
    save_rig(to_scan, tmp_path / "out.glb")
    assert validate_gltf(tmp_path / "out.glb") == []
    mesh, rig, played = opened(tmp_path / "out.glb")
    assert np.array_equal(mesh.faces, to_scan.target.faces)
    assert np.allclose(mesh.vertices, to_scan.target.vertices, atol=1e-3)
    for name, time in ("trot", 0), ("graze", 0.5):
        gaps = gaps_but_for_place(
            rig.posed(mesh.vertices, played[name], time), quadruped("dog", name, seed=1).vertices
        )
        assert gaps.mean() < 0.012
        assert gaps.max() < 0.05

    joints = (rig.world()[rig.joints, :3, 3] - 9) @ TURN.T / 50
    assert (Body(DOG, POSES["walk"]).distance(joints) < 0).all()
    swelling = np.linalg.norm(rig.posed(mesh.vertices, played["breathe"], 0.5) - mesh.vertices, axis=1) / 50
    truth = np.linalg.norm(quadruped_rig(DOG, quadruped("dog", seed=1).mesh).shapes["belly"], axis=1)
    assert np.abs(swelling - truth).mean() < 0.1 * truth.max()


def test_with_keep_pose_an_animation_starts_from_the_scan_as_it_is(to_scan, tmp_path):
    save_rig(to_scan, tmp_path / "out.gltf", keep_pose=True)
    mesh, rig, played = opened(tmp_path / "out.gltf")
    assert np.allclose(rig.posed(mesh.vertices, played["graze"], 0), mesh.vertices, atol=1e-3)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("write", [save_rig, save_wrap])
def test_a_moved_or_mirrored_copy_moves_as_the_original_does(
    rigged_dog, tmp_path, validate_gltf, side, write
):
    dog, rig, played = opened(rigged_dog)
    place = lambda points: 3 * points * [1, 1, side] @ TURN + 1e6  # noqa: E731
    same = np.arange(len(dog.vertices))
    match = Correspondence.from_vertex_map(dog, (place(dog.vertices), dog.faces[:, ::side]), same, same)
    write(replace(match, mirrored=side < 0), tmp_path / "out.glb")
    assert validate_gltf(tmp_path / "out.glb") == []
    mesh, carried, replayed = opened(tmp_path / "out.glb")
    for name in played:
        moved = carried.posed(mesh.vertices, replayed[name], 0.3)
        assert np.abs(moved - place(rig.posed(dog.vertices, played[name], 0.3))).max() < 1e-3
    assert np.linalg.det(mesh.vertices[mesh.faces] - 1e6).sum() > 0


def test_a_rigged_target_gets_the_new_skeleton_alone_and_keeps_its_blend_shapes(
    rigged_dog, tmp_path, validate_gltf
):
    dog, rig, _ = opened(rigged_dog)
    save_rig(Correspondence.from_vertex_map(dog, dog, np.arange(1000)), tmp_path / "out.glb")
    assert validate_gltf(tmp_path / "out.glb") == []
    content = own_editor(load(tmp_path / "out.glb")).content
    assert len(content["skins"]) == 1
    assert len(content["nodes"]) == len(rig.names) + 2
    assert [animation["name"] for animation in content["animations"]] == [
        "breathe",
        "trot",
        "graze",
        "breathe",
    ]
    assert len(content["meshes"][0]["primitives"][0]["targets"]) == 2


def test_a_foot_that_is_keyed_apart_from_its_leg_stays_on_a_longer_leg():
    ring, step = np.mgrid[:41, :8].reshape(2, -1)
    tube = np.column_stack([np.cos(step * np.pi / 4) / 10, np.sin(step * np.pi / 4) / 10, ring / 20])
    a, b = (8 * ring + step)[:-8], (8 * ring + (step + 1) % 8)[:-8]
    mesh = Mesh(tube, np.vstack([np.column_stack([a, b, b + 8]), np.column_stack([a, b + 8, a + 8])]))
    turn = Rotation.from_rotvec(np.outer(np.linspace(0, 1, 31), [1, 0, 0]))
    times, foot = np.linspace(0, 1, 31), 1.0 * (tube[:, 2] > 1.5)
    swing = Track(times, turn.as_quat()[:, None])
    tracks = {
        (0, "rotation"): swing,
        (1, "rotation"): swing,
        (1, "translation"): Track(times, turn.apply([0, 0, 1.5])[:, None]),
    }
    rest = {
        "translation": np.array([[0, 0, 0], [0, 0, 1.5]]),
        "rotation": np.eye(4)[[3, 3]],
        "scale": np.ones((2, 3)),
    }
    weights = sp.csr_array(np.column_stack([1 - foot, foot]))
    rig = Rig(["leg", "foot"], np.array([-1, -1]), rest, [0, 1], weights, {}, [Animation("kick", tracks)])
    longer = tube + np.outer(2 * np.minimum(tube[:, 2], 1.5), [0, 0, 1])
    fitted = fitted_rig(rig, mesh, longer)
    assert gaps_but_for_place(fitted.posed(longer, fitted.animations[0], 0.77), longer).max() < 0.01


def test_splines_and_steps_are_played_as_gltf_defines_them():
    cubic = Track(np.array([0.0, 2]), np.array([[0, 0, 0], [12, 8, 12.0]])[..., None], "CUBICSPLINE")
    assert np.allclose(cubic.at(np.array([-1, 0.5, 1.5, 3]))[:, 0], [0, 0.5**3, 1.5**3, 8])
    steps = Track(np.array([0.0, 2]), np.array([1.0, 5])[:, None, None], "STEP")
    assert steps.at(np.array([1.9, 2]))[:, 0].tolist() == [1, 5]


def test_morph_targets_pass_through_the_morph_and_leave_the_rig(to_scan, rigged_dog, tmp_path, validate_gltf):
    save_morph(to_scan, tmp_path / "out.glb", steps=4, travel=True)
    assert validate_gltf(tmp_path / "out.glb") == []
    mesh, rig, played = opened(tmp_path / "out.glb")
    assert list(rig.shapes) == ["belly", "scan 25%", "scan 50%", "scan 75%", "scan"]
    assert np.allclose(
        rig.posed(mesh.vertices, played["morph to scan"], 1), to_scan.morph(0.5).vertices, atol=1e-4
    )
    assert np.allclose(mesh.vertices + rig.shapes["scan"], to_scan.wrap().vertices, atol=1e-4)
    _, before, once = opened(rigged_dog)
    for name, animation in once.items():
        assert np.allclose(
            rig.posed(mesh.vertices, played[name], 0.4), before.posed(mesh.vertices, animation, 0.4)
        )


def test_a_rig_needs_a_gltf_source_and_a_gltf_output_that_is_no_input(to_scan, rigged_dog, tmp_path):
    save(to_scan.target, tmp_path / "still.glb")
    with pytest.raises(InputError, match=r"still\.glb: has no skeleton"):
        save_rig(replace(to_scan.inverse, source=load(tmp_path / "still.glb")), tmp_path / "out.glb")
    with pytest.raises(InputError, match=r"written as \.glb or \.gltf"):
        save_rig(to_scan, tmp_path / "out.obj")
    with pytest.raises(InputError, match="is also an input"):
        save_rig(to_scan, rigged_dog)
