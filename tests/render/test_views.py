import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from assets.creature import keypoint_pairs
from meshcorr.geometry.upright import best_stance
from meshcorr.mesh.topology import vertex_areas
from meshcorr.render.paint import checkerboard, position_colours
from meshcorr.render.portrait import Portrait
from meshcorr.render.views import matching_view, pleasant_view, side_view

TURNS = [np.eye(3), np.diag([1.0, -1, -1]), *Rotation.random(2, rng=0).as_matrix()]


@pytest.mark.parametrize("species", ["dog", "horse", "giraffe", "elephant"])
def test_animals_stand_side_on_however_they_lie_in_the_file(quadruped, species):
    animal = quadruped(species, "walk")
    for turn in TURNS:
        vertices = animal.vertices @ turn
        right, up, _ = side_view(vertices, animal.faces) @ turn.T
        assert up[1] > 0.9 and abs(right[0]) > 0.9
        assert np.isclose(np.linalg.det(pleasant_view(vertices, animal.faces)), 1)
        assert best_stance(vertices, vertex_areas(vertices, animal.faces)).up @ turn[1] > 0.9


def test_a_shape_without_legs_is_put_on_end():
    capsule = trimesh.creation.capsule(height=6, radius=1)
    assert abs(side_view(capsule.vertices @ TURNS[2], capsule.faces)[1] @ TURNS[2][2]) > 0.99


def test_a_giraffe_is_turned_to_stand_like_a_dog(quadruped):
    dog, giraffe = quadruped("dog", "walk"), quadruped("giraffe", "walk")
    on_dog, on_giraffe = keypoint_pairs(dog, giraffe).T
    nearest = np.linalg.norm(dog.vertices[:, None] - dog.vertices[on_dog], axis=2).argmin(1)
    turned = giraffe.vertices @ TURNS[3]
    view = matching_view(
        np.eye(3), dog.vertices, dog.faces, turned[on_giraffe[nearest]], (turned, giraffe.faces)
    )
    assert Rotation.from_matrix(view @ TURNS[3].T).magnitude() < np.radians(15)


def test_colours_tell_left_from_right(quadruped):
    dog = quadruped("dog")
    colours = position_colours(dog.vertices, dog.faces, np.eye(3))
    assert colours.min() >= 0 and colours.max() <= 1
    assert np.linalg.norm(colours[dog.keypoints["left_knee"]] - colours[dog.keypoints["right_knee"]]) > 0.2


def test_the_checkerboard_alternates_across_zero():
    shades = checkerboard(np.array([[0.5, 0.5], [-0.5, 0.5], [-0.5, -0.5]]), np.full(3, 0.5))[:, 0]
    assert shades[0] == shades[2] > shades[1]


def test_a_portrait_is_antialiased_and_ignores_winding(quadruped):
    dog = quadruped("dog")
    mixed = np.where(np.arange(len(dog.faces))[:, None] % 2, dog.faces, dog.faces[:, ::-1])
    clean, other = (Portrait(dog.vertices, faces, np.eye(3), (60, 80)) for faces in (dog.faces, mixed))
    colours = np.full((1000, 3), 0.5)
    assert np.abs(clean.coloured(colours).astype(int) - other.coloured(colours)).max() <= 1
    black = clean.coloured(0 * colours)
    assert ((black > 50) & (black < 200)).any()
