"""The default matcher on clean shapes."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import meshcorr
from assets.creature import keypoint_pairs, true_map
from assets.hard_cases import hard_case, part, scan
from benchmarks.judge.cases import generated
from meshcorr import Correspondence, InputError
from meshcorr.evaluation import geodesic_errors, quality
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.pipeline import guided_search
from meshcorr.matching.auto.prepare.shape import pyramid


def test_across_species_the_map_is_right_smooth_and_sure(dog_and_horse, keypoint_error):
    dog, horse, match = dog_and_horse
    assert keypoint_error(match, dog, horse) < 4
    assert keypoint_error(match.inverse, horse, dog) < 4
    figures = quality(match, distance="edges")
    assert figures["flipped"] < 0.2 and figures["round_trip"] < 1
    assert match.score > 0.8 and not match.doubtful
    assert (match.barycentric.max(axis=1) < 0.99).mean() > 0.8


def test_two_poses_match_densely(quadruped, mean_gap):
    a, b = quadruped("elephant", "walk", 2000), quadruped("elephant", "gallop", 3000, seed=1)
    assert mean_gap(meshcorr.align(a.mesh, b.mesh), b.vertices[true_map(a, b)]) < 1.5


def test_a_mesh_matches_itself(quadruped, mean_gap):
    giraffe = quadruped("giraffe", "look")
    match = meshcorr.align(giraffe.mesh, giraffe.mesh)
    assert np.array_equal(match.vertex_map, np.arange(len(giraffe.vertices)))
    assert mean_gap(match, giraffe.vertices) < 0.05


def test_pose_scale_and_vertex_order_change_nothing(dog_and_horse):
    dog, horse, match = dog_and_horse
    rng = np.random.default_rng(0)
    orders = [rng.permutation(len(each.vertices)) for each in (dog, horse)]
    disguised = [
        (Rotation.random(rng=rng).apply(each.vertices[order]) * scale + 7, np.argsort(order)[each.faces])
        for each, order, scale in zip((dog, horse), orders, (1000, 0.01), strict=True)
    ]
    assert np.array_equal(orders[1][meshcorr.align(*disguised).vertex_map], match.vertex_map[orders[0]])


def test_swapping_the_meshes_gives_the_inverse(dog_and_horse):
    dog, horse, match = dog_and_horse
    assert np.array_equal(meshcorr.align(horse.mesh, dog.mesh).points, match.inverse.points)


@pytest.mark.parametrize(
    ("case", "most"),
    [
        ("long_neck", 7),
        ("long_trunk", 10),
        ("long_tail", 7),
        ("no_tail", 5),
        ("trunk_handle", 5),
        ("tail_handle", 5),
        ("bent", 2),
        ("hand", 3),
        ("insect", 3),
        ("one_sided_scan", 3),
    ],
)
def test_hard_cases(case, most, keypoint_error):
    a, b = hard_case(case)
    assert keypoint_error(meshcorr.align(a.mesh, b.mesh), a, b) < most


def test_legs_that_have_merged_disturb_nothing_above_them():
    """No valley parts these legs, so a foot may take its neighbour's match."""
    a, b = hard_case("fused_legs")
    errors = geodesic_errors(meshcorr.align(a.mesh, b.mesh), keypoint_pairs(a, b), distance="edges")
    astray = np.array(list(a.keypoints))[errors.distances > 0.05 * errors.root_area]
    assert len(astray) <= 4
    assert all(name.endswith(("foot", "wrist", "hock")) for name in astray)


def test_what_a_part_lacks_gets_low_confidence(quadruped, keypoint_error):
    whole, other = quadruped("dog", "walk", 2000), quadruped("dog", "trot", 2000, seed=1)
    cut = np.quantile(other.rest[:, 0], 0.3)
    front = part(other, other.rest[:, 0] > cut)
    match = meshcorr.align(whole.mesh, (front.vertices * 37, front.faces))
    assert keypoint_error(match, whole, front) < 4
    assert keypoint_error(match.inverse, front, whole) < 4
    assert match.confidence[whole.rest[:, 0] < cut - 0.05].mean() < 0.1
    assert match.confidence[whole.rest[:, 0] > cut + 0.05].mean() > 0.8


def test_a_scan_from_one_side_goes_onto_another_species(quadruped, keypoint_error):
    dog, horse = scan(quadruped("dog", "walk", 3000), (0.5, 0.4, 1), (-0.5, 0.4, 1)), quadruped("horse")
    match = meshcorr.align(dog.mesh, horse.mesh)
    assert keypoint_error(match, dog, horse) < 6
    assert match.inverse.overlap.mean() < 0.8


def test_two_open_patches(quadruped, keypoint_error):
    a, b = quadruped("dog", "walk", 6000), quadruped("dog", "look", 6000, seed=1)
    nose = a.rest[a.keypoints["nose"]]
    reach = np.quantile(np.linalg.norm(a.rest - nose, axis=1), 0.15)
    a, b = (
        part(each, np.linalg.norm(each.rest - nose, axis=1) < reach * k) for each, k in ((a, 1), (b, 1.1))
    )
    assert keypoint_error(meshcorr.align(a.mesh, b.mesh), a, b) < 4


def test_landmarks_are_met_exactly_both_ways(dog_and_horse, keypoint_error):
    dog, horse, match = dog_and_horse
    pairs = keypoint_pairs(dog, horse)[::3]
    pinned = meshcorr.align(dog.mesh, horse.mesh, landmarks=pairs)
    assert np.array_equal(pinned.vertex_map[pairs[:, 0]], pairs[:, 1])
    assert np.array_equal(pinned.points[pairs[:, 0]], horse.vertices[pairs[:, 1]])
    assert np.array_equal(pinned.inverse.vertex_map[pairs[:, 1]], pairs[:, 0])
    assert keypoint_error(pinned, dog, horse) < keypoint_error(match, dog, horse)
    assert quality(pinned, distance="edges")["flipped"] < 2


def test_true_landmarks_on_parts_of_other_proportions_do_the_rest_no_harm(quadruped, keypoint_error):
    elephant, giraffe = quadruped("elephant", "walk", 2000), quadruped("giraffe", "trot", 2000)
    prepared = meshcorr.prepare(elephant.mesh), meshcorr.prepare(giraffe.mesh)
    pairs = np.array(
        [[each.keypoints[name] for each in (elephant, giraffe)] for name in ("nose", "left_ear")]
    )
    unaided, aided = (meshcorr.align(*prepared, landmarks=each) for each in (pairs[:0], pairs))
    assert keypoint_error(aided, elephant, giraffe) < keypoint_error(unaided, elephant, giraffe)


def test_a_map_that_meets_its_landmark_may_still_be_in_discord_with_it(quadruped):
    dog = quadruped("dog", "stand", 2000)
    copy = meshcorr.prepare(dog.mesh).largest
    pair = Pair.of(pyramid(copy), pyramid(copy), landmarks=copy.nearest[[[dog.keypoints["nose"]] * 2]])
    distances = pair.known.distances[0][0]
    own, inside_out, everywhere = np.arange(len(distances)), np.argsort(-distances), distances >= 0
    inside_out = inside_out[np.argsort(np.argsort(distances))]
    inside_out[distances.argmin()] = distances.argmin()
    for images, least, most in (own, -1e-6, 1e-6), (inside_out, 1.5, 2):
        maps = images[None], images[None]
        assert not pair.known.missed(maps, pair.settings).any()
        assert least < pair.known.discord(maps, (everywhere, everywhere)).item() < most


def test_one_landmark_chooses_among_symmetries():
    # An ellipsoid goes onto itself in four ways, and any one point tells which.
    ellipsoid = trimesh.creation.icosphere(3).apply_scale([3, 1.7, 1])
    assert meshcorr.align(ellipsoid, trimesh.creation.uv_sphere().apply_scale([3, 1.7, 1])).doubtful
    start = int((ellipsoid.vertices @ [0.3, 1, 1.5]).argmax())
    for turn in ([1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]):
        turned = ellipsoid.vertices * turn
        end = int(np.linalg.norm(ellipsoid.vertices - turned[start], axis=1).argmin())
        match = meshcorr.align(ellipsoid, ellipsoid, landmarks=[(start, end)])
        assert np.linalg.norm(match.points - turned, axis=1).mean() < 0.3


def test_wrong_landmarks_and_unlike_shapes_are_doubtful(dog_and_horse):
    dog, horse, _ = dog_and_horse
    flipped = [
        (dog.keypoints[x], horse.keypoints[y]) for x, y in (("nose", "tail_tip"), ("tail_tip", "nose"))
    ]
    assert meshcorr.align(dog.mesh, horse.mesh, landmarks=flipped).doubtful
    assert meshcorr.align(dog.mesh, trimesh.creation.torus(1, 0.3)).doubtful


@pytest.mark.parametrize(
    ("landmarks", "message"),
    [
        ([(0, 1), (5000, 2)], r"landmark 1 \(5000, 2\).*out of range.*0 to 999"),
        ([(0, -1)], r"landmark 0 .*out of range.*0 to 999"),
        ([(3, 1), (3, 2)], r"landmark 1 .*repeats.*0 to 999"),
        ([(0.5, 1)], r"landmark 0 .*not an integer.*0 to 999"),
        ([3, 4], "pairs of vertex indices"),
    ],
)
def test_bad_landmarks_are_named(quadruped, landmarks, message):
    with pytest.raises(InputError, match=message):
        meshcorr.align(quadruped("dog").mesh, quadruped("horse").mesh, landmarks=landmarks)


def test_unused_options_are_errors(quadruped):
    dog = quadruped("dog").mesh
    with pytest.raises(InputError, match="'auto' does not use 'weights'"):
        meshcorr.align(dog, dog, weights="shells.safetensors")
    with pytest.raises(InputError, match="settings must be a"):
        meshcorr.align(dog, dog, settings="quick")
    with pytest.raises(InputError, match="unknown method 'best'"):
        meshcorr.align(dog, dog, method="best")


def test_the_mirror_image_is_an_alternative_and_can_be_refined(dog_and_horse):
    dog, horse, match = dog_and_horse
    lefts = [name for name in dog.keypoints if "left" in name]
    on_dog = [dog.keypoints[name] for name in lefts]
    crossed = horse.vertices[[horse.keypoints[name.replace("left", "right")] for name in lefts]]
    mirror = match.alternatives[0]
    refined = meshcorr.align(dog.mesh, horse.mesh, initial=mirror)
    gaps = [np.linalg.norm(each.points[on_dog] - crossed, axis=1).mean() for each in (match, mirror, refined)]
    assert max(gaps[1:]) < gaps[0] / 3 and not refined.doubtful
    assert all(other.score < match.score for other in match.alternatives)


def test_a_noisy_map_is_refined(dog_and_horse, keypoint_error):
    dog, horse, match = dog_and_horse
    rng = np.random.default_rng(0)
    noisy = np.where(rng.random(2000) < 0.2, rng.integers(2000, size=2000), match.vertex_map)
    start = Correspondence.from_vertex_map(dog.mesh, horse.mesh, noisy)
    assert keypoint_error(meshcorr.align(dog.mesh, horse.mesh, initial=start), dog, horse) < 4
    with pytest.raises(InputError, match="wrong way round"):
        meshcorr.align(horse.mesh, dog.mesh, initial=start)


def test_a_true_map_is_not_damaged(quadruped, mean_gap):
    a, b = quadruped("horse", "graze", 2000), quadruped("horse", "gallop", 2000, seed=1)
    truth = true_map(a, b)
    match = meshcorr.align(a.mesh, b.mesh, initial=Correspondence.from_vertex_map(a.mesh, b.mesh, truth))
    assert mean_gap(match, b.vertices[truth]) < 0.2 and not match.doubtful


def test_a_true_landmark_does_not_turn_a_map_round_by_chance(tmp_path):
    """On this unfamiliar thing, a map that is wrong everywhere else comes nearer to the landmark."""
    problem = generated(300313, tmp_path).problem
    landmark = np.array([[problem.points[0], problem.distances[0].argmin()]])
    pool, unaided = guided_search(Pair.of(problem.a, problem.b, landmarks=landmark), None)
    assert problem.errors(pool[0]).mean() < problem.errors(unaided).mean() + 1
