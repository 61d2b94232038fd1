from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from meshcorr import Mesh
from meshcorr.study import Specimen, Study
from meshcorr.study.labels import label_places
from meshcorr.study.pictures import pose, views
from meshcorr.transfer import Landmarks


def drawn(mesh, rows):
    one = Specimen("one", mesh, Landmarks(mesh.vertices[rows]), None, None, 1, False, "", "template")
    return views(one, pose(Study((one,), ("one",))))


@pytest.mark.parametrize("form", ["mesh", "inside out", "mirrored", "cloud"])
def test_an_open_patch_is_seen_from_outside_with_every_landmark(crown, form):
    mesh, marks = crown
    flip = -1 if form == "mirrored" else 1
    mesh = replace(mesh, vertices=flip * mesh.vertices @ Rotation.random(rng=3).as_matrix())
    mesh = {"inside out": Mesh(mesh.vertices, mesh.faces[:, ::-1]), "cloud": Mesh(mesh.vertices)}.get(
        form, mesh
    )
    found = drawn(mesh, marks)
    assert np.any([view.in_sight for view in found], axis=0).all()
    # From outside, the landmarks around the top keep the sense in which they turn about its normal.
    (x, y), (u, v) = found[0].places[2:4] - found[0].places[1]
    a, b, c = crown[0].vertices[marks[1:4]]
    assert np.sign(y * u - x * v) == flip * np.sign(np.cross(b - a, c - a)[2])


def test_views_are_added_for_the_landmarks_that_three_hide():
    sphere = trimesh.creation.icosphere(3, radius=2)
    ball = Mesh(sphere.vertices, sphere.faces)
    dimpled = ball.vertices * (1 - 0.5 * (np.abs(ball.vertices).max(axis=1) / 2) ** 20)[:, None]
    mesh = replace(ball, vertices=dimpled * (1.3, 1.15, 1))
    found = drawn(mesh, np.r_[ball.vertices.argmin(axis=0), ball.vertices.argmax(axis=0)])
    assert not np.any([view.in_sight for view in found[:3]], axis=0).all()
    assert np.any([view.in_sight for view in found], axis=0).all()


def test_the_labels_of_points_in_one_place_do_not_cover_each_other_or_leave_the_picture():
    places = label_places(np.array([[50.0, 50]] * 4 + [[100, 0]]), list("12345"), 10, (100, 100))
    assert pdist(places, "chebyshev").min() >= 10
    assert (np.abs(places - 50) <= (46.75, 45)).all()
