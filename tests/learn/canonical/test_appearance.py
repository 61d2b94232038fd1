"""Image features on meshes, as a guide to `align` and to the first embeddings."""

from functools import partial

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from assets.creature import keypoint_pairs
from meshcorr import InputError, align, learn
from meshcorr.evaluation import accuracy, geodesic_errors
from meshcorr.learn.data import appearance
from meshcorr.learn.data.templates import stretch
from meshcorr.learn.training import starts
from meshcorr.learn.training.consensus import ALIKE


def test_universal_takes_any_trunk_and_needs_no_model(quadruped, trunk):
    a, b = quadruped("dog"), quadruped("dog", "walk", seed=1)
    turned = Rotation.random(rng=0).apply(b.vertices.copy()), b.faces
    match = align(a.mesh, turned, method="universal", trunk=trunk, views="4")
    assert accuracy(geodesic_errors(match, keypoint_pairs(a, b)))["GErr"] < 8
    with pytest.raises(InputError, match="views must be"):
        align(a.mesh, turned, method="universal", views=0)


@pytest.mark.parametrize("end", [1, -1])
def test_image_features_decide_what_the_geometry_cannot(monkeypatch, end):
    ball = trimesh.creation.icosphere(3)
    x = ball.vertices[:, 0]
    a, b = (
        (ball.vertices * np.c_[long + 0 * x, 1 + x / 25, 0.7 + x / 35], ball.faces) for long in (1.6, 1.9)
    )
    # The eggs are the same in both cases, but for stripes on one end that only the renders show.
    ends = iter((1, end))
    monkeypatch.setattr(
        appearance, "hollowness", lambda v, _: 3 * (next(ends) * v[:, 0] > 0) * (np.sin(70 * v[:, 0]) > 0)
    )
    match = align(a, b, method="universal", views=6, mirror=False)
    assert end * np.corrcoef(x, match.points[:, 0])[0, 1] > 0.9


def test_dinov2_aligns_two_species_from_a_random_start(meshes, small, quadruped, monkeypatch):
    monkeypatch.setattr(starts, "appearance", partial(appearance.appearance, views=8))
    options = small | {
        "trunk": "facebook/dinov2-small",
        "consensus": "auto",
        "renders": 1,
        "steps": 0,
        "modes": 128,
        "samples": 400,
    }
    match = learn.train(meshes, start="random", **options).align(0, 1)
    assert accuracy(geodesic_errors(match, keypoint_pairs(quadruped("dog"), quadruped("horse"))))["GErr"] < 20


def test_stretch_tells_poses_from_species(quadruped):
    def change(a, b):
        templates = (learn.Template.from_mesh(each.mesh, 300) for each in (a, b))
        return stretch(*templates, align(a.mesh, b.mesh).vertex_map)

    dog = quadruped("dog")
    assert change(quadruped("dog", "walk", seed=1), dog) < ALIKE < change(quadruped("giraffe"), dog)
