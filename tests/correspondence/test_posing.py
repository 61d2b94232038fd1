from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from assets.creature import true_map
from assets.hard_cases import part
from assets.quadrupeds import DOG, POSES
from assets.skeleton import Body
from meshcorr import Correspondence, InputError, Mesh, align
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.mesh.topology import face_areas, lengths, side_lengths

TURN = Rotation.from_rotvec([0.4, -1.1, 2.0]).as_matrix()
SAME = np.arange(1000)


def posed(dog, pose):
    return Body(DOG).skin(dog.rest, Body(DOG, POSES[pose]).motions)


def error(found, dog, pose):
    return lengths(found - posed(dog, pose)).mean() / np.sqrt(face_areas(dog.vertices, dog.faces).sum())


def worst_stretch(dog, vertices):
    return (side_lengths(vertices, dog.faces) / side_lengths(dog.vertices, dog.faces)).max()


@pytest.fixture(scope="module")
def dogs(quadruped, true_match):
    a, b = quadruped("dog"), quadruped("dog", seed=1)
    return a, b, true_match(a, b)


@pytest.mark.parametrize("pose", ["gallop", "graze"])
def test_another_meshing_takes_the_pose(dogs, pose):
    a, b, match = dogs
    found = match.deform(posed(a, pose))
    assert error(found, b, pose) < 0.005
    assert worst_stretch(b, found) < 1.5 * worst_stretch(a, posed(a, pose))


def test_a_twist_of_the_map_is_not_taken_for_a_pose(dogs):
    a, b, _ = dogs
    along = np.clip(a.vertices[:, :1] - 0.5, 0, None)
    axis = a.vertices[a.keypoints["nose"]]
    twisted = Rotation.from_rotvec(along * [3, 0, 0]).apply(a.vertices - axis) + axis
    match = Correspondence.from_vertex_map(a, b, ClosestPoints(b.mesh)(twisted))
    assert np.allclose(match.deform(a), b.vertices)


def test_a_target_that_rests_in_another_pose_leaves_it_unless_told_to_keep_it(dogs, quadruped, true_match):
    a, b = dogs[0], quadruped("dog", "trot", seed=1)
    match = true_match(a, b)
    assert error(match.deform(posed(a, "graze")), b, "graze") < 0.015 < error(b.vertices, b, "stand") / 2
    assert np.allclose(match.deform(a, keep_pose=True), b.vertices)


def test_another_build_in_the_same_pose_stays_as_it_is_and_turns_in_one_piece(dogs):
    a = dogs[0]
    stout = a.vertices * (1 + 0.3 * a.vertices[:, :1] * [0.5, 0, 1])
    match = Correspondence.from_vertex_map(a, (stout, a.faces), SAME, SAME)
    rest, turned = match.deform([a.vertices, a.vertices @ TURN + 5])
    assert lengths(rest - stout).mean() < 0.003
    assert np.allclose(pdist(turned), pdist(rest), atol=1e-6)


@pytest.mark.parametrize("side", [1, -1])
def test_a_similar_unwelded_copy_takes_a_batch_exactly_in_its_own_frame(dogs, side):
    a, corners = dogs[0], dogs[0].faces.ravel()
    place = lambda points: 40 * points[..., corners, :] * [1, side, 1] @ TURN + 1e3  # noqa: E731
    soup = place(a.vertices), np.arange(len(corners)).reshape(-1, 3)
    poses = np.array([[posed(a, "gallop"), a.vertices], [posed(a, "look") @ TURN, a.vertices + 3]])
    found = Correspondence.from_vertex_map(soup, a, corners).inverse.deform(poses)
    assert found.shape == (2, 2, len(corners), 3) and np.abs(found - place(poses)).max() < 1e-2


def test_parts_and_clouds_take_the_pose(dogs):
    a, b, _ = dogs
    front_a, front_b = (part(dog, dog.rest[:, 0] > -0.1) for dog in (a, b))
    for source, target, mesh in (a, front_b, front_b), (front_a, b, b), (a, b, b.vertices):
        match = Correspondence.from_vertex_map(
            source, mesh, true_map(source, target), true_map(target, source)
        )
        found = match.deform(posed(source, "graze"))
        inside = match.inverse.overlap
        assert lengths(found - posed(target, "graze"))[inside].mean() < 0.015
        assert np.allclose(pdist(found[~inside]), pdist(target.vertices[~inside]), atol=0.01)


def test_an_eye_rides_along_whole(dogs, quadruped):
    a, b = dogs[0], quadruped("dog", "trot", seed=1)
    eye, brow = trimesh.creation.icosphere(1, 0.015), b.keypoints["forehead"]
    vertices = np.vstack([b.vertices, b.vertices[brow] + eye.vertices])
    found = align(a, (vertices, np.vstack([b.faces, 1000 + eye.faces]))).deform(posed(a, "graze"))
    whole = np.append(brow, np.arange(1000, len(vertices)))
    assert np.allclose(pdist(found[whole]), pdist(vertices[whole]), atol=2e-3)
    assert error(found[:1000], b, "graze") < 0.02


def test_a_loose_part_stays_with_the_piece_that_it_is_on(dogs):
    a, brow = dogs[0], dogs[0].keypoints["forehead"]
    is_head = a.vertices[a.faces, 0].mean(axis=1) > 0.5
    bead = trimesh.creation.icosphere(0, 0.01)
    vertices = np.vstack([a.vertices, a.vertices + 1e-4, a.vertices[brow] + bead.vertices])
    faces = np.vstack([a.faces + 1000 * is_head[:, None], 2000 + bead.faces])
    there = SAME + 1000 * np.isin(SAME, a.faces[is_head])
    found = Correspondence.from_vertex_map(a, (vertices, faces), there).deform(posed(a, "graze"))
    assert lengths(found[2000:].mean(axis=0) - posed(a, "graze")[brow]) < 0.01


def test_a_pose_may_be_a_mesh_in_other_units_and_axes(dogs):
    a, _, match = dogs
    match = replace(match, source=replace(a.mesh, units="m", space="LPS"))
    pose = posed(a, "trot")
    meshes = [Mesh(pose * [-1000, -1000, 1000], a.faces[::-1], units="mm", space="RAS"), Mesh(pose)]
    assert np.allclose(match.deform(meshes), match.deform(pose))


def test_bad_poses(dogs):
    a, b, match = dogs
    holed = np.array([a.vertices, np.where(SAME[:, None] == 7, np.nan, a.vertices)])
    for pose, cause in (
        (a.vertices.T, r"\(\.\.\., 1000, 3\)"),
        (holed, "pose 1: vertex 7 is not finite"),
        (b, "another mesh"),
        (Mesh(a.vertices[:9]), "9 vertices, not 1,000"),
    ):
        with pytest.raises(InputError, match=cause):
            match.deform(pose)
    with pytest.raises(InputError, match="point cloud"):
        replace(match, source=Mesh(a.vertices)).deform(a.vertices)
