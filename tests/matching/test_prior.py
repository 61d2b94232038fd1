"""The network that knows shapes, and its training."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import meshcorr
from assets.creature import keypoint_pairs
from benchmarks.training import TORCH
from meshcorr.matching.auto.prepare.shape import pyramid
from meshcorr.matching.auto.prior import belief, network
from meshcorr.matching.auto.prior.invariants import Invariants, invariants
from meshcorr.matching.auto.prior.network import HINTS, NUMPY


@pytest.fixture(scope="module")
def shapes(dog_and_horse):
    return [pyramid(meshcorr.prepare(each.mesh).largest) for each in dog_and_horse[:2]]


def batch(*seen):
    return Invariants(*map(np.stack, zip(*seen, strict=True)))


def predict(parameters, shapes, backend=NUMPY):
    """With the first sample of each shape as a landmark."""
    hints = shapes.distances[..., :HINTS] + backend.xp.asarray(
        [0, np.inf, np.inf], dtype=shapes.distances.dtype
    )
    return network.predict(parameters, shapes, hints, backend)


def test_the_network_sees_no_pose_no_choice_of_tangents_and_no_order(shapes):
    random, (a, b) = np.random.default_rng(0), (shape.invariants.first(64) for shape in shapes)
    turn, order = Rotation.random(random_state=random).as_matrix(), np.r_[0, 1 + random.permutation(63)]
    spins = Rotation.from_rotvec(random.uniform(0, 7, (64, 1)) * [0, 0, 1]).as_matrix()
    moved = Invariants(
        a.traits[order],
        (a.positions @ turn + 1)[order],
        (spins @ a.frames @ turn)[order],
        a.distances[order][:, order],
        (spins[:, :2, :2] @ a.bearings)[order][..., order],
    )
    before, after = (predict(belief.parameters(), batch(each, b)) for each in (a, moved))
    assert np.allclose(after.embedding[0], before.embedding[0][order], atol=1e-3)
    assert np.allclose(after.embedding[1], before.embedding[1], atol=1e-3)


def test_reflected_invariants_are_those_of_the_mirror_image(shapes):
    image = shapes[0].mirror_image
    afresh = invariants(image.fine, image.coarsened, image.sketch)
    for found, expected in zip(shapes[0].invariants.reflected(), afresh, strict=True):
        assert np.allclose(found, expected, atol=1e-4)


def test_numpy_runs_the_network_that_torch_trains(shapes):
    seen = batch(*(shape.invariants.first(64) for shape in shapes))
    tensors = {name: torch.tensor(each) for name, each in belief.parameters().items()}
    trained = predict(tensors, Invariants(*map(torch.tensor, seen)), TORCH)
    for found, expected in zip(predict(belief.parameters(), seen), trained, strict=True):
        assert np.allclose(found, expected, atol=0.05)


def test_the_prior_alone_knows_a_dog_on_a_horse(dog_and_horse, shapes):
    dog, horse, _ = dog_and_horse
    found = belief.belief(*shapes, np.zeros((0, 2), int))
    on_dog, on_horse = (
        shape.sample_of(meshcorr.prepare(creature.mesh).largest.nearest[points])
        for shape, creature, points in zip(shapes, (dog, horse), keypoint_pairs(dog, horse).T, strict=True)
    )
    assert shapes[1].sketch.distances[found.ways[0].chances.argmax(axis=1)[on_dog], on_horse].mean() < 0.08
    assert found.alike > 2 and found.symmetric > 2
    assert found.ways[0].shared.min() > 0.5 > found.ways[0].lid.max()
    assert len(belief.WEIGHTS.read_bytes()) < 5e6
