"""Parts at unknown scale, parts that overlap, and clutter."""

import numpy as np
import pytest
import trimesh

import meshcorr
from assets.creature import true_map
from assets.hard_cases import hard_case, part
from meshcorr import InputError
from meshcorr.benchmark.damage import damage


def around(creature, keypoint, share):
    """A mask of the vertices nearest to a keypoint at rest."""
    distances = np.linalg.norm(creature.rest - creature.rest[creature.keypoints[keypoint]], axis=1)
    return distances < np.quantile(distances, share)


def gap(points, a, b):
    """The mean distance of a's matches from their true places on b, where they have one, times 100."""
    truth = true_map(a, b)
    return 100 * np.linalg.norm(points - b.vertices[truth], axis=1)[truth >= 0].mean()


def intersection_over_union(found, true):
    return (found & true).sum() / (found | true).sum()


@pytest.fixture(scope="module")
def head_and_dog(quadruped):
    posed = quadruped("dog", "look", 4000)
    return part(posed, around(posed, "nose", 0.22)), quadruped("dog", "trot", 3000, seed=1)


def test_a_fifth_of_a_body_is_found_at_its_own_scale(head_and_dog):
    head, dog = head_and_dog
    match = meshcorr.align((head.vertices * 37, head.faces), dog.mesh)
    assert gap(match.points, head, dog) < 2.5
    assert match.scale == pytest.approx(1 / 37, rel=0.08)
    assert match.overlap.mean() > 0.97 and not match.doubtful and not match.mirrored
    assert intersection_over_union(match.inverse.overlap, true_map(dog, head) >= 0) > 0.8

    back = meshcorr.align(dog.mesh, (head.vertices * 37, head.faces))
    assert np.array_equal(back.points, match.inverse.points) and back.scale == pytest.approx(1 / match.scale)
    assert np.isnan(back.pull(np.ones(len(head.vertices)))[~back.overlap]).all()


def test_a_known_scale_is_kept_and_an_impossible_one_refused(head_and_dog):
    head, dog = head_and_dog
    match = meshcorr.align(head.mesh, dog.mesh, scale=1)
    assert match.scale == pytest.approx(1) and gap(match.points, head, dog) < 2.5
    with pytest.raises(InputError, match="check their units"):
        meshcorr.align(head.mesh, dog.mesh, scale=1000)
    for scale in (0, -1, "large"):
        with pytest.raises(InputError, match="scale must be"):
            meshcorr.align(head.mesh, dog.mesh, scale=scale)


def test_two_parts_share_only_their_overlap(quadruped):
    a, b = quadruped("horse", "walk", 3000), quadruped("horse", "trot", 3000, seed=1)
    a, b = part(a, around(a, "nose", 0.6)), part(b, b.rest[:, 0] < np.quantile(b.rest[:, 0], 0.8))
    match = meshcorr.align(a.mesh, b.mesh)
    assert gap(match.points, a, b) < 4 and not match.mirrored
    assert intersection_over_union(match.overlap, true_map(a, b) >= 0) > 0.8
    assert intersection_over_union(match.inverse.overlap, true_map(b, a) >= 0) > 0.8


def test_half_a_horse_is_not_stretched_over_the_whole():
    half, whole = hard_case("front_half")
    match = meshcorr.align(half.mesh, whole.mesh)
    assert gap(match.points, half, whole) < 2.5
    assert not match.inverse.overlap[whole.rest[:, 0] < -0.25].any()


def club(seed):
    """A smooth shaft with a head on one end and a spur near the other. Any seed has the same vertex order."""
    ball, (head, spur) = (
        trimesh.creation.uv_sphere(count=(60, 20)),
        np.random.default_rng(seed).normal(1, 0.1, 2),
    )
    x, y, z = ball.vertices.T
    along, outwards = np.arcsin(z.clip(-1, 1)) / np.pi, np.c_[x, y] / (np.hypot(x, y)[:, None] + 0.1)
    radius = 0.04 + 0.08 * head * np.exp(-(((along - 0.44) / 0.07) ** 2) + 2 * (outwards[:, 0] - 1))
    radius += 0.05 * spur * np.exp(-(((along + 0.43) / 0.06) ** 2) + 3 * (outwards[:, 1] - 1))
    return trimesh.Trimesh(np.c_[radius[:, None] * outwards, along], ball.faces, process=False)


@pytest.mark.parametrize("lowest", [-0.35, -0.3])
def test_a_smooth_shaft_that_has_lost_an_end_is_not_stretched(lowest):
    whole, broken = club(0), club(1)
    broken.update_faces(broken.triangles_center[:, 2] > lowest)
    broken.remove_unreferenced_vertices()
    match = meshcorr.align((broken.vertices, broken.faces), (whole.vertices, whole.faces))
    assert np.abs(match.points - broken.vertices)[:, 2].mean() < 0.02
    assert match.scale == pytest.approx(1, abs=0.05)


def test_a_face_is_known_on_a_bust():
    person = meshcorr.load(meshcorr.sample("person"))
    vertices, faces = trimesh.remesh.subdivide(person.vertices, person.faces)
    height = np.ptp(vertices[:, 1])
    head = vertices[vertices[:, 1] > vertices[:, 1].max() - 0.12 * height]
    gaps = np.linalg.norm(vertices - head[head[:, 0].argmax()], axis=1)[faces].max(axis=1) / height
    face, bust = (
        trimesh.Trimesh(vertices, faces[gaps < reach]).split(only_watertight=False)[0]
        for reach in (0.065, 0.18)
    )
    match = meshcorr.align((face.vertices, face.faces), (bust.vertices, bust.faces))
    assert np.linalg.norm(match.points - face.vertices, axis=1).mean() < 0.002 * height
    assert match.score > 0.8


def test_a_headless_body_is_not_turned_round(quadruped, keypoint_error):
    dog, horse = quadruped("dog", "stand", 2000), quadruped("horse", "stand", 3000)
    body = part(horse, ~around(horse, "nose", 0.2))
    match = meshcorr.align(dog.mesh, body.mesh)
    assert keypoint_error(match, dog, body) < 6
    assert not match.overlap[dog.keypoints["nose"]]


def test_a_floor_is_left_out(quadruped):
    a, b = quadruped("dog", "stand", 2000), quadruped("dog", "walk", 2000, seed=1)
    scan = damage(a.vertices, a.faces, "floor", np.random.default_rng(0))
    match = meshcorr.align((scan.vertices, scan.faces), b.mesh)
    assert np.array_equal(match.overlap, scan.origin >= 0)
    assert gap(match.points[scan.stand_in], a, b) < 2.5


def test_a_bare_piece_of_a_limb_is_doubtful_and_has_alternatives(quadruped):
    giraffe = quadruped("giraffe", "stand", 6000)
    heights = giraffe.rest[:, 1] / giraffe.rest[:, 1].max()
    neck = part(giraffe, (heights > 0.7) & (heights < 0.8))
    match = meshcorr.align(neck.mesh, quadruped("giraffe", "walk", 3000, seed=1).mesh)
    assert match.doubtful and len(match.alternatives) >= 2
