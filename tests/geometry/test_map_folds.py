import igl
import numpy as np
import pytest

from meshcorr.geometry.map_folds import Skin, unfolded
from meshcorr.geometry.projection import interpolate
from meshcorr.geometry.surface import Triangulation
from meshcorr.mesh.topology import area_vectors, face_areas, lengths, unit


@pytest.fixture(scope="module")
def ball():
    vertices, faces = igl.upsample(*igl.icosahedron(), 4)
    return Skin.of(unit(vertices) / np.sqrt(4 * np.pi), faces)


def placed(skin, positions):
    return Triangulation(skin.vertices, skin.faces).closest(positions, np.arange(len(positions)))


def images(skin, points):
    return interpolate(skin.vertices, skin.faces[points[0]], points[1])


def folded(skin, points):
    there = images(skin, points)
    return (area_vectors(there, skin.faces) * there[skin.faces[:, 0]]).sum(axis=1) <= 0


def shaken(ball):
    noise = 0.01 * np.random.default_rng(0).normal(size=ball.vertices.shape)
    return ball.vertices + noise * (ball.vertices[:, 2:] > 0.2)


@pytest.mark.parametrize("side", [1, -1])
def test_folds_go_and_nothing_far_from_them_moves(ball, side):
    source = Skin.of(ball.vertices * [side, 1, 1], ball.faces[:, ::side].copy())
    before = placed(ball, shaken(ball))
    after = unfolded(source, ball, before, np.ones(len(ball.vertices), bool), 1.0, side < 0)
    assert folded(ball, before).sum() > 50 and not folded(ball, after).any()
    far = ball.vertices[:, 2] < 0.12
    assert np.array_equal(after[1][far], before[1][far])
    errors = [lengths(images(ball, each) - ball.vertices).mean() for each in (before, after)]
    assert errors[1] < errors[0]


def test_what_has_no_counterpart_stays(ball):
    before, shared = placed(ball, shaken(ball)), ball.vertices[:, 0] > 0
    after = unfolded(ball, ball, before, shared, 1.0, False)
    assert np.array_equal(after[1][~shared], before[1][~shared])
    assert not folded(ball, after)[shared[ball.faces].all(axis=1)].any()


def test_the_identity_of_a_crumpled_shape_stays(ball):
    crumpled = Skin.of(shaken(ball) / np.sqrt(face_areas(shaken(ball), ball.faces).sum()), ball.faces)
    own_normals = crumpled.normals[ball.faces].sum(axis=1)
    assert ((area_vectors(crumpled.vertices, ball.faces) * own_normals).sum(axis=1) < 0).any()
    identity = Triangulation(crumpled.vertices, ball.faces).at_vertices(np.arange(len(ball.vertices)))
    after = unfolded(crumpled, crumpled, identity, np.ones(len(ball.vertices), bool), 1.0, False)
    assert np.array_equal(after[1], identity[1])
