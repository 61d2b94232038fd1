"""A person among the animals."""

import json

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import meshcorr
from meshcorr import learn
from meshcorr.geometry.surface import Surface
from meshcorr.learn.data import people
from meshcorr.learn.detection import ANIMALS, Detection, labels_for
from meshcorr.render.posing import distances_from_extremities, random_pose

ENDS = "forehead", "left_wrist", "right_wrist", "left_hock", "right_hock"
TURN = Rotation.random(rng=1).as_matrix()


@pytest.fixture(scope="module")
def person():
    """The bundled person, reduced, posed and turned; and its keypoints."""
    path = meshcorr.sample("person")
    surface = Surface.from_mesh(path, 1500)
    upright, faces = surface.vertices @ surface.frame.rotation.T, surface.faces
    posed = random_pose(
        upright, surface.mass, distances_from_extremities(upright, faces), np.random.default_rng(0)
    )
    keypoints = json.loads(path.with_name("keypoints.json").read_text())["person"]
    return meshcorr.Mesh(posed @ TURN, faces, "someone"), {
        name: surface.nearest[k] for name, k in keypoints.items()
    }


@pytest.fixture(scope="module")
def mixed(person, meshes, small):
    return learn.train([person[0], meshes[0]], **small)


def nearest_ends(match, on_source, on_target):
    found = match.points[[on_source[name] for name in ENDS]]
    ends = match.target.vertices[[on_target[name] for name in ENDS]]
    return np.linalg.norm(found[:, None] - ends, axis=2).argmin(1).tolist()


def test_a_person_is_stood_up_and_arms_go_to_forelegs(mixed, person, quadruped, tmp_path):
    mixed.save(tmp_path / "model")
    model = learn.load(tmp_path / "model")
    assert model.people == [True, False]
    assert model.ups[0] @ TURN[1] > 0.95 and model.ups[1, 1] > 0.95
    assert nearest_ends(model.align(0, 1), person[1], quadruped("dog").keypoints) == [0, 1, 2, 3, 4]


def test_universal_pairs_the_limbs(person, quadruped, trunk):
    dog = quadruped("dog")
    match = meshcorr.align(person[0], dog.mesh, method="universal", trunk=trunk, views=4)
    assert nearest_ends(match, person[1], dog.keypoints) == [0, 1, 2, 3, 4]


def test_a_person_joins_a_model_of_animals(model, person, quadruped):
    grown = learn.add_mesh(model, person[0], renders=2, steps=2)
    assert grown.people == [False, False, True] and grown.ups[2] @ TURN[1] > 0.95
    assert nearest_ends(grown.align(2, 0), person[1], quadruped("dog").keypoints) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("as_giraffe", "is_person"), [(0.12, False), (0.16, True)])
def test_a_lanky_animal_is_no_person(monkeypatch, as_giraffe, is_person):
    stretches = {"person": 0.14, "giraffe": as_giraffe}
    monkeypatch.setattr(people, "_likeness", lambda name, _: people.Likeness(0, {}, stretches.get(name, 0.3)))
    assert (people.as_person(None) is not None) == is_person


def test_people_are_detected_only_for_a_model_that_has_one(mixed):
    assert labels_for([False]) == ANIMALS and labels_for([True]) == ("person",)
    assert labels_for(mixed.people) == ("person", *ANIMALS)
    picture, box = Image.new("RGB", (50, 50)), np.array([0.0, 0, 50, 50])
    found = mixed.predict_each((picture, Detection(box, 1, label)) for label in ("person", "cow"))
    assert [each.mesh for each in found] == [0, 1]
