"""Image features on meshes, as a guide to `align` and to the first embeddings."""

import pytest
from scipy.spatial.transform import Rotation

from assets.creature import keypoint_pairs
from meshcorr import InputError, align, learn
from meshcorr.evaluation import accuracy, geodesic_errors
from meshcorr.learn.training import starts
from meshcorr.learn.training.consensus import ALIKE


def test_universal_takes_any_trunk_and_needs_no_model(quadruped, trunk):
    a, b = quadruped("dog"), quadruped("dog", "walk", seed=1)
    turned = Rotation.random(rng=0).apply(b.vertices.copy()), b.faces
    match = align(a.mesh, turned, method="universal", trunk=trunk, views="4")
    assert accuracy(geodesic_errors(match, keypoint_pairs(a, b)))["GErr"] < 8
    with pytest.raises(InputError, match="views must be"):
        align(a.mesh, turned, method="universal", views=0)


def test_dinov2_aligns_two_species_from_a_random_start(meshes, small, quadruped):
    options = small | {
        "trunk": "facebook/dinov2-small",
        "consensus": "auto",
        "renders": 1,
        "steps": 0,
        "modes": 128,
    }
    match = learn.train(meshes, start="random", **options).align(0, 1)
    assert accuracy(geodesic_errors(match, keypoint_pairs(quadruped("dog"), quadruped("horse"))))["GErr"] < 20


def test_stretch_tells_poses_from_species(quadruped):
    def stretch(*animals):
        meshes = [animal.mesh for animal in animals]
        return starts.mean_stretch(
            [learn.Template.from_mesh(mesh, 300) for mesh in meshes], *starts.maps_into_hub(meshes)
        )

    dog = quadruped("dog")
    assert stretch(dog, quadruped("dog", "walk", seed=1)) < ALIKE < stretch(dog, quadruped("giraffe"))
