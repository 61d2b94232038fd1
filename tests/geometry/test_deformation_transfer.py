import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from assets.creature import true_map
from meshcorr.geometry.deformation_transfer import transfer_deformation
from meshcorr.mesh.topology import face_areas, lengths, side_lengths

TURN = Rotation.from_rotvec([0.4, -1.1, 2.0]).as_matrix()


def carried(source, posed, vertices, faces, indices, **options):
    """Through a map of each target vertex to one of the source's, or to none for -1."""
    pull = sp.eye_array(len(source.vertices), format="csr")[indices]
    shapes = (source.vertices, source.faces), posed, (vertices, faces)
    return transfer_deformation(*shapes, pull, indices >= 0, **options)


def head_turned(points):
    """The dog with its neck bent smoothly to one side, by 30 degrees."""
    share = np.clip((points[:, 0] + points[:, 1] - 1) / 0.25, 0, 1)
    turns = Rotation.from_rotvec(np.outer(share**2 * (3 - 2 * share), [0, np.pi / 6, 0]))
    offsets = points - [0.4, 0, 0]
    return points + (share > 0)[:, None] * (turns.apply(offsets) - offsets)


def worst_stretch(before, after, faces):
    return (side_lengths(after, faces) / side_lengths(before, faces)).max()


@pytest.mark.parametrize(("side", "hold_still"), [(1, True), (-1, False)])
def test_a_similar_copy_takes_every_pose_of_a_batch_exactly(quadruped, side, hold_still):
    dog = quadruped("dog")
    poses = np.array(
        [[quadruped("dog", "trot").vertices, head_turned(dog.vertices)], [dog.vertices + 1, dog.vertices]]
    )
    place = lambda points: 40 * points * [1, side, 1] @ TURN + 1e5  # noqa: E731
    options = {"mirrored": side < 0, "hold_still": hold_still}
    moved = carried(dog, poses, place(dog.vertices), dog.faces[:, ::side], np.arange(1000), **options)
    assert np.abs(moved - place(poses)).max() < 5e-3


@pytest.mark.parametrize("is_cloud", [False, True])
def test_another_meshing_takes_the_pose(quadruped, is_cloud):
    a, b = quadruped("dog"), quadruped("dog", seed=1)
    faces = b.faces[: 0 if is_cloud else None]
    moved = carried(a, head_turned(a.vertices), b.vertices, faces, true_map(b, a))
    size = np.sqrt(face_areas(b.vertices, b.faces).sum())
    assert lengths(moved - head_turned(b.vertices)).max() < 0.01 * size


def test_a_rough_map_makes_no_spikes_and_what_is_still_stays_still(quadruped):
    a, b, random = quadruped("dog"), quadruped("dog", seed=1), np.random.default_rng(0)
    indices = KDTree(a.vertices).query(b.vertices + random.normal(0, 0.03, (1000, 3)))[1]
    indices[b.keypoints["nose"]] = a.keypoints["belly"]
    posed = head_turned(a.vertices)
    moved = carried(a, posed, b.vertices, b.faces, indices, hold_still=True)
    assert worst_stretch(b.vertices, moved, b.faces) < 1.2 * worst_stretch(a.vertices, posed, a.faces)
    assert lengths(moved - head_turned(b.vertices)).max() < 0.2 * lengths(posed - a.vertices).max()
    behind = b.vertices[:, 0] < 0
    assert np.array_equal(moved[behind], b.vertices[behind])


def test_what_has_no_match_and_loose_parts_ride_along_whole(quadruped):
    dog = quadruped("dog")
    bead = dog.vertices[dog.keypoints["forehead"]] + 0.02 * np.vstack([np.eye(3), np.ones(3)])
    vertices = np.vstack([dog.vertices, bead, np.full(3, np.nan)])
    faces = np.vstack([dog.faces, 1000 + np.array([[0, 1, 2], [0, 3, 1], [1, 3, 2], [2, 3, 0], [0, 1, 4]])])
    muzzle = np.flatnonzero(dog.vertices[:, 0] > 0.62)
    indices = np.append(np.arange(1000), np.full(5, -1))
    indices[muzzle] = -1
    moved = carried(dog, head_turned(dog.vertices), vertices, faces, indices, hold_still=True)
    assert np.isnan(moved[-1]).all()
    assert np.abs(moved[:-1] - head_turned(vertices[:-1])).max() < 2e-3
    swollen = carried(dog, 1.3 * dog.vertices, vertices, faces, indices)
    for part in muzzle, np.arange(1000, 1004):
        assert np.allclose(pdist(swollen[part]), pdist(vertices[part]), atol=1e-3)


def test_lips_that_meet_at_rest_can_part():
    upper = np.array([[0, 0, 0], [1, 0, 0], [0.5, 1, 0.0]])
    vertices, faces = np.vstack([upper, upper * [1, -1, 1]]), np.array([[0, 1, 2], [4, 3, 5]])
    posed = vertices - np.outer(np.arange(6) > 2, [0, 0.3, 0])
    same = sp.eye_array(6, format="csr"), np.ones(6, bool)
    moved = transfer_deformation((vertices, faces), posed, (2 * vertices, faces), *same, hold_still=True)
    assert np.allclose(moved, 2 * posed, atol=1e-6)
