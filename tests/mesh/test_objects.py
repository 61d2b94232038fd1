import igl
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import meshcorr
from assets.solids import assembly, together
from assets.teeth import crown
from meshcorr import Mesh
from meshcorr.benchmark.damage import damage
from meshcorr.mesh.objects import find_scenes
from meshcorr.mesh.topology import compact

DOG = meshcorr.load(meshcorr.sample("dog"))
ANIMAL = DOG.vertices, DOG.faces
COUNT = len(DOG.vertices)
UPRIGHT = trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))


def arrays(solid, shift=(0, 0, 0)):
    return np.array(solid.vertices) + shift, np.array(solid.faces)


def sheet(width, count=40):
    square, faces = igl.triangulated_grid(count, count)
    return np.insert((square - 0.5) * width, 1, 0, axis=1), faces


def ball(radius, centre):
    return arrays(trimesh.creation.icosphere(2, radius), centre)


def found(vertices, faces, seed=0):
    """The barest scene of a shuffled and moved copy, and each object's outer vertices as first numbered."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(vertices))
    moved = Rotation.random(random_state=random).apply(vertices[order]) * 10.0 ** random.integers(-3, 4) + 5
    scene = find_scenes(Mesh(moved, random.permutation(np.argsort(order)[faces])))[-1]
    return scene, [np.sort(order[each.outer.vertices]) for each in scene.objects]


def scanned_on_the_ground(noise):
    """One surface over the dog and the ground, as a scanner's volume gives it."""
    axes = [np.arange(low, high, 0.02) for low, high in ((-0.8, 0.8), (-0.05, 1.15), (-0.6, 0.6))]
    grid = np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], axis=-1).reshape(-1, 3)
    inside = np.maximum(igl.fast_winding_number(*ANIMAL, grid) - 0.5, (0.02 - grid[:, 1]) * 50)
    vertices, faces = igl.marching_cubes(inside, grid, *map(len, axes), 0.0)[:2]
    return np.random.default_rng(0).normal(vertices, noise), faces


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "support",
    [
        sheet(1.5),
        sheet(200, 2),
        arrays(trimesh.creation.box((1.6, 0.2, 0.8)), (0, -0.1, 0)),
        arrays(trimesh.creation.cylinder(0.7, 0.1, transform=UPRIGHT), (0, -0.05, 0)),
        together(sheet(2), (sheet(2)[0][:, [0, 2, 1]] + (0, 1, -1), sheet(2)[1])),
    ],
    ids=["floor", "huge ground", "plinth", "turntable", "floor and wall"],
)
def test_a_separate_support_goes_and_the_whole_animal_stays(support, seed):
    (kept,) = found(*together(ANIMAL, support), seed)[1]
    assert np.array_equal(kept, np.arange(COUNT))


@pytest.mark.parametrize("as_cloud", [False, True])
@pytest.mark.parametrize("noise", [0, 0.003])
def test_a_floor_joined_to_the_feet_goes(noise, as_cloud):
    vertices, faces = scanned_on_the_ground(noise)
    (kept,) = found(vertices, faces[:0] if as_cloud else faces)[1]
    assert np.isin(np.flatnonzero(vertices[:, 1] > 0.06), kept).all()
    assert np.isin(np.flatnonzero(vertices[:, 1] < 0.03), kept).mean() < 0.02


def test_the_first_scene_keeps_the_floor_and_the_next_sets_it_aside():
    whole, bare = find_scenes(Mesh(*together(ANIMAL, sheet(1.5))))
    assert whole.together.is_plain and not whole.supports
    assert np.array_equal(bare.supports[0].vertices, COUNT + np.arange(1600))


@pytest.mark.parametrize("as_cloud", [False, True])
def test_a_noisy_floor_is_cut_in_the_same_place_in_any_pose_and_order(as_cloud):
    vertices, faces = scanned_on_the_ground(0.003)
    first, second = (found(vertices, faces[:0] if as_cloud else faces, seed)[1][0] for seed in (1, 2))
    assert np.array_equal(first, second)


@pytest.mark.parametrize("seed", range(3))
def test_boxes_that_touch_are_objects_of_one_cluster(seed):
    vertices, faces = assembly(seed, seed)
    scene = find_scenes(Mesh(Rotation.random(rng=seed).apply(vertices), faces))[0]
    assert len(scene.objects) == 5 and scene.together.is_plain


def flat_things():
    x, _, z = sheet(2)[0].T
    box, cut = trimesh.creation.box((1, 2, 3)), ball(1, (0, 0, 0))
    cut[0][:, 1] = np.maximum(cut[0][:, 1], -0.2)
    upper = np.array(trimesh.creation.box((0.5, 0.8, 0.5)).vertices) + np.array((0, 1.3, 0))
    return {
        "plane": sheet(1),
        "folded sheet": (np.c_[np.minimum(x, 0), np.maximum(x, 0), z], sheet(2)[1]),
        "box": arrays(box),
        "open box": (arrays(box)[0], arrays(box)[1][box.face_normals[:, 1] < 0.5]),
        "stepped block": together(arrays(box), (upper, arrays(box)[1])),
        "cut face": cut,
        "flat bone": (DOG.vertices * (1, 1, 0.05), DOG.faces),
    }


@pytest.mark.parametrize("kinds", ["", "points", "noise+points"])
@pytest.mark.parametrize("name", flat_things())
def test_flat_parts_of_an_object_stay(name, kinds):
    vertices, faces = flat_things()[name]
    if kinds and len(faces) < 100:
        vertices, faces = igl.upsample(vertices, faces, 4)
    assert found(*damage(vertices, faces, kinds, np.random.default_rng(0))[:2])[0].is_plain


def test_the_pieces_of_one_object_stay_together():
    eye, hump = ball(0.03, DOG.vertices[DOG.vertices[:, 0].argmax()]), ball(0.15, (0, 0.75, 0))
    soup = DOG.vertices[DOG.faces.ravel()], np.arange(DOG.faces.size).reshape(-1, 3)
    views = [damage(*ANIMAL, "view", np.random.default_rng(seed))[:2] for seed in range(4)]
    for mesh in together(ANIMAL, eye, hump, ball(0.02, (3, 0, 0))), soup, *views:
        assert found(*mesh)[0].is_plain


@pytest.mark.parametrize("seed", range(3))
def test_objects_are_told_apart_with_their_loose_parts_and_cavities(seed):
    eye, shell, hollow = ball(0.03, DOG.vertices[0]), ball(0.3, (0, 0, 2)), ball(0.25, (0, 0, 2))
    scene, (dog, large, small) = found(*together(ANIMAL, eye, shell, ball(0.05, (0, 0, -1)), hollow), seed)
    assert np.array_equal(np.r_[dog, large, small], np.arange(COUNT + 3 * 162)) and len(large) == len(small)
    assert [each.inner and len(each.inner.vertices) for each in scene.objects] == [None, 162, None]
    assert not scene.has_touching


def test_open_crowns_and_clouds_that_lie_apart_are_separate():
    vertices, faces, _ = crown(0, np.random.default_rng(0), 1500, 0.1)
    used, faces, _ = compact(faces, len(vertices))
    both = together((vertices[used], faces), (0.8 * vertices[used] + (5, 0, 1), faces))
    for mesh in both, (both[0], faces[:0]):
        assert [len(each) for each in found(*mesh)[1]] == [len(used)] * 2


def test_closed_clouds_are_separate_however_near_and_open_ones_are_not():
    random = np.random.default_rng(0)
    sphere = random.normal(size=(3000, 3))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    scene, kept = found(np.r_[sphere, sphere + np.array((2.4, 0, 0))], DOG.faces[:0])
    assert [len(each) for each in kept] == [3000, 3000] and scene.has_touching
    assert found(sphere[np.abs(sphere[:, 0]) > 0.2], DOG.faces[:0])[0].is_plain


def test_parts_keep_their_colours_and_leave_out_broken_vertices():
    vertices, faces = together(ANIMAL, sheet(1.5))
    vertices[7], vertices[9] = np.nan, 1e300
    colours = np.random.default_rng(0).random(vertices.shape)
    part = find_scenes(Mesh(vertices, faces, colours=colours))[-1].objects[0].outer
    assert np.array_equal(part.vertices, np.delete(np.arange(COUNT), [7, 9]))
    assert np.array_equal(part.mesh.colours, colours[part.vertices])
    assert np.array_equal(part.vertices[part.mesh.faces], faces[part.faces])


@pytest.mark.parametrize(
    "vertices", [np.eye(3), np.zeros((3, 3)), np.full((3, 3), np.nan), np.ones((900, 3))]
)
@pytest.mark.parametrize("faces", [[[0, 1, 2]], []])
def test_degenerate_meshes_are_left_for_the_matcher_to_refuse(vertices, faces):
    assert find_scenes(Mesh(vertices, faces))[-1].is_plain
