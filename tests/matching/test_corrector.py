"""The network that puts back skin which has slid."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import meshcorr
from assets.creature import true_map
from benchmarks.training import TORCH, stacked
from meshcorr import Settings
from meshcorr.geometry.tangent_fields import Stencil, tangent_frames
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import pyramid
from meshcorr.matching.auto.prior.belief import parameters
from meshcorr.matching.auto.refine.clues import clues, sightings
from meshcorr.matching.auto.refine.correction import KIND, WEIGHTS, corrected
from meshcorr.matching.auto.refine.corrector import Clues, slide
from meshcorr.matching.auto.refine.elastic import OneWay
from meshcorr.matching.auto.refine.stages import on_surfaces, pressed
from meshcorr.matching.auto.search import problems, search


@pytest.fixture(scope="module")
def shapes(dog_and_horse):
    return [pyramid(meshcorr.prepare(each.mesh).largest) for each in dog_and_horse[:2]]


@pytest.fixture(scope="module")
def seen(shapes):
    best = search(problems(Pair.of(*shapes), False))[0]
    return clues(*sightings(*pressed(best.pair, on_surfaces(best.pair, best.maps), False)))


def test_the_answer_turns_and_is_reflected_with_the_frames(seen):
    turns = np.exp(1j * np.random.default_rng(0).uniform(0, 7, len(seen.area)))[:, None]
    bearings = ((seen.bearings[:, 0] + 1j * seen.bearings[:, 1]) * turns).conj()
    other = seen._replace(
        bearings=np.stack([bearings.real, bearings.imag], axis=1), vectors=(seen.vectors * turns).conj()
    )
    before, after = (slide(parameters(WEIGHTS, KIND), each.batched())[0] for each in (seen, other))
    assert np.abs(before).mean() > 1e-3
    assert np.allclose(after, (before * turns[:, 0]).conj(), atol=1e-5)


def test_numpy_runs_the_network_that_torch_trains(seen):
    tensors = {name: torch.tensor(each) for name, each in parameters(WEIGHTS, KIND).items()}
    trained = slide(tensors, Clues(*stacked([seen], tensors)), TORCH)
    assert np.allclose(slide(parameters(WEIGHTS, KIND), seen.batched()), trained, atol=2e-4)


def test_the_identity_stays_where_it_is(shapes):
    surface = shapes[0].surface
    way = OneWay(surface.at_vertices(np.arange(len(surface.vertices))), surface.mass > 0, surface.vertices)
    forward, _ = corrected(Pair.of(shapes[0], shapes[0]), (way, way))
    assert np.allclose(surface.sample(surface.vertices, forward.points), surface.vertices, atol=1e-5)


def test_it_lessens_the_error_between_two_poses(quadruped):
    a, b = quadruped("horse", "gallop", 3000), quadruped("horse", "graze", 3000, 1)
    true, prepared = b.vertices[true_map(a, b)], (meshcorr.prepare(a.mesh), meshcorr.prepare(b.mesh))
    without = Settings(moves=tuple(set(Settings().moves) - {"correcting"}))
    errors = [
        np.linalg.norm(meshcorr.align(*prepared, settings=each).points - true, axis=1).mean()
        for each in (Settings(), without)
    ]
    assert errors[0] < errors[1]


def test_a_stencil_carries_an_even_field_across_a_plane():
    random, turn = np.random.default_rng(0), Rotation.from_rotvec([1, 2, 3])
    points = turn.apply(np.c_[random.random((300, 2)), np.zeros(300)])
    normals, vector = np.tile(turn.apply([0, 0, 1]), (300, 1)), turn.apply([0.3, -0.4, 0])
    frames = tangent_frames(normals[:40]) * np.exp(1j * random.uniform(0, 7, (40, 1)))
    distances = np.linalg.norm(points[:, None] - points[:40], axis=2)
    near = distances.argsort(axis=1)[:, :9]
    stencil = Stencil.of(normals, frames, near, np.take_along_axis(distances, near, 1))
    assert np.allclose(stencil.spread(frames @ vector), vector, atol=1e-5)
    sums = stencil.gathered(np.tile(vector, (300, 1, 1)))[:, 0]
    assert np.allclose(sums / stencil.bumps.sum(axis=0), frames @ vector, atol=1e-5)
