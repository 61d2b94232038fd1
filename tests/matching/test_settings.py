import numpy as np
import pytest

import meshcorr
from meshcorr import InputError, Settings


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"survivors": 0}, r"Settings.survivors must be a whole number from 1"),
        ({"mending_rounds": 1.5}, "mending_rounds must be a whole number"),
        ({"momentum": "much"}, "momentum must be a number from 0 to 1, not 'much'"),
        ({"yield_strain": np.nan}, "yield_strain must be a number"),
        ({"relief_weight": -1}, "relief_weight must be a number from 0"),
        ({"trial": (2, -4)}, r"trial\[1\] must be a whole number from 0"),
        ({"trial": ()}, "trial must be a tuple that is not empty"),
        ({"drape_weights": (0.1,)}, "drape_weights must be a tuple of length 2"),
        ({"moves": ("turning",)}, "moves names 'turning'"),
        ({"sources": "limbs"}, "sources must be a tuple"),
        ({"sources": ("limb",)}, "sources names 'limb', which is not one of intrinsic, limbs"),
        ({"weights": {"fold": 1.0}}, "weights names 'fold'"),
        ({"weights": {}}, "weights is empty"),
        ({"weights": [1.0]}, "weights must be a dict"),
    ],
)
def test_bad_settings_are_named(quadruped, given, message):
    dog = quadruped("dog").mesh
    with pytest.raises(InputError, match=message):
        meshcorr.align(dog, dog, settings=Settings(**given))


def test_a_prepared_shape_follows_the_settings_of_each_call(dog_and_horse):
    dog, horse, _ = dog_and_horse
    settings = Settings(weights={**Settings().weights, "surprise": 0.0}, greatest_gain=1, sources=("limbs",))
    shapes = meshcorr.prepare(dog.mesh), meshcorr.prepare(horse.mesh)
    meshcorr.align(*shapes)
    prepared, plain = (meshcorr.align(*each, settings=settings) for each in (shapes, (dog.mesh, horse.mesh)))
    assert np.array_equal(prepared.points, plain.points) and prepared.score == plain.score


def test_a_collection_takes_settings_and_resumes_only_under_the_same(dog_and_horse, tmp_path):
    meshes, rough = [each.mesh for each in dog_and_horse[:2]], Settings(polish=(1,))
    usual, own, again = (
        meshcorr.align_collection(meshes, settings=each, checkpoint=tmp_path)[0, 1].points
        for each in (None, rough, rough)
    )
    assert np.array_equal(own, again) and not np.array_equal(own, usual)


def test_the_prior_serves_without_any_source(dog_and_horse, keypoint_error):
    dog, horse, _ = dog_and_horse
    match = meshcorr.align(dog.mesh, horse.mesh, settings=Settings(sources=(), mending_rounds=0, sure=1))
    assert keypoint_error(match, dog, horse) < 5
