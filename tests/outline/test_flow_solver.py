"""The parts of shape flow, each against an independent calculation."""

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.optimize import minimize

from meshcorr.outline import Outline
from meshcorr.outline.alignment import coarse_to_fine
from meshcorr.outline.curves import project, resample
from meshcorr.outline.flow import combine, denoise, fit_data, linearise
from meshcorr.outline.icp import deformation_operator
from meshcorr.outline.splines import thin_plate_spline
from meshcorr.outline.support_vectors import support_vector_shape
from meshcorr.outline.warps import folded, interpolate, invert, pixel_grid, unfold

ALPHA, BETA = 30.0, 2.0
ANGLES = np.linspace(0, 2 * np.pi, 80, endpoint=False)
CIRCLE = 32 + 18 * np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1)


@pytest.fixture
def problem():
    """A reference, three images of two channels, a flow, and the data term linearised there."""
    rng = np.random.default_rng(0)
    images = (
        (128 + 400 * gaussian_filter(rng.normal(size=(4, 24, 20, 2)), (0, 2, 2, 0)))
        .clip(0, 255)
        .astype(np.uint8)
    )
    flow, terms = rng.uniform(0.2, 0.8, (6, 24, 20)).astype(np.float32), np.empty((3, 24, 6, 20), np.float32)
    linearise(images[0], images[1:], flow, terms)
    return images[0], images[1:], flow, terms


def data_term(terms, flow):
    (a, b, c, d, e, f), (u, v) = terms.transpose(2, 0, 1, 3), np.split(flow, 2)
    return np.sqrt((a * u + b * v + c) ** 2 + (d * v + e) ** 2 + f**2)


def total_variation(images):
    return np.hypot(*(np.diff(images, axis=axis, append=images.take([-1], axis)) for axis in (1, 2))).sum()


def test_linearised_term_agrees_with_the_images_nearby(problem):
    reference, images, flow, terms = problem
    for moved in (flow, flow + np.repeat([0.1, -0.05], 3)[:, None, None]):
        places = np.indices((24, 20)) + moved[[4, 1]]
        warped = np.dstack(
            [map_coordinates(images[1, ..., c].astype(float), places, order=1) for c in range(2)]
        )
        exact = np.linalg.norm(warped - reference, axis=2) / 255
        assert np.allclose(data_term(terms, moved)[1, :-1, :-1], exact[:-1, :-1], atol=1e-3)


def test_each_convex_step_lowers_the_energy(problem):
    _, _, flow, terms = problem
    basis = np.linalg.qr(np.random.default_rng(1).normal(size=(6, 3)))[0].astype(np.float32)
    coefficients, duals = combine(basis.T, flow), np.zeros((3, 2, 24, 20), np.float32)

    def energy():
        coupling = ((flow - combine(basis, coefficients)) ** 2).sum()
        return ALPHA * data_term(terms, flow).sum() + BETA * coupling + total_variation(coefficients)

    energies = [energy()]
    for _ in range(5):
        fit_data(terms, combine(basis, coefficients), flow, ALPHA, BETA, 8)
        energies.append(energy())
        denoise(combine(basis.T, flow), coefficients, duals, BETA, 8)
        energies.append(energy())
    assert (np.diff(energies) < 0).all()


def test_data_step_finds_each_pixels_minimum(problem):
    _, _, smooth, terms = problem
    flow = np.empty_like(smooth)
    fit_data(terms, smooth, flow, ALPHA, BETA, 200)
    for y, x in [(3, 4), (10, 10), (20, 7)]:
        term, start = terms[:1, y : y + 1, :, x : x + 1].astype(float), smooth[[0, 3], y, x].astype(float)

        def energy(u, term=term, start=start):
            return ALPHA * data_term(term, u.reshape(2, 1, 1)).item() + BETA * ((u - start) ** 2).sum()

        assert np.allclose(flow[[0, 3], y, x], minimize(energy, start, method="Nelder-Mead").x, atol=2e-3)


def test_denoising_shrinks_a_step_by_the_known_amount():
    target = np.zeros((1, 6, 10), np.float32)
    target[..., 5:] = 1
    image = target.copy()
    denoise(target, image, np.zeros((1, 2, 6, 10), np.float32), BETA, 500)
    shrinkage = 1 / (2 * BETA * 5)
    assert np.allclose(image, shrinkage + (1 - 2 * shrinkage) * target, atol=1e-4)


def test_flow_recovers_known_warps_from_a_zero_start():
    """Each channel pins the flow across its curve, so landmarks and crossings pin it wholly."""
    marks = np.array([[22.0, 24], [42, 24], [32, 42]])
    reference = Outline({"rim": CIRCLE, **{str(n): mark[None] for n, mark in enumerate(marks)}}, ["rim"])
    warps = [lambda p, s=s: p + s * np.array([1.2, -0.8]) + s * 0.04 * (p - 32) for s in (-1, -0.5, 0.5, 1)]
    targets = [reference.with_points(warp(reference.points)) for warp in warps]
    flow = coarse_to_fine(
        reference, targets, np.zeros((8, 64, 64), np.float32), np.eye(8, dtype=np.float32), ALPHA, BETA
    )
    for n, warp in enumerate(warps):
        found = reference.points + interpolate(np.dstack(flow[[n, 4 + n]]), reference.points)
        assert np.abs(found[-3:] - warp(marks)).max() < 0.25
        assert np.abs(found[:-3] - project(found[:-3], targets[n].polyline("rim"))[0]).max() < 0.4


def test_shape_image_is_a_ridge_whatever_the_tracing():
    image = support_vector_shape(Outline({"rim": CIRCLE}, True), ["absent", "rim"], 64)
    distance = np.abs(np.linalg.norm(pixel_grid(64) - 32, axis=2) - 18)
    assert not image[..., 0].any()
    assert image[distance < 0.3, 1].min() > 230
    assert image[distance > 3.75, 1].max() < 15
    retraced = Outline({"rim": np.roll(resample(CIRCLE, 333, True), 100, axis=0)[::-1]}, True)
    assert np.abs(support_vector_shape(retraced, ["absent", "rim"], 64) - image.astype(int)).max() < 20


def test_spline_is_scipys_and_survives_collinear_controls():
    rng = np.random.default_rng(0)
    controls, values, queries = rng.random((15, 2)), rng.random((3, 15)), rng.random((40, 2))
    assert np.allclose(
        thin_plate_spline(controls, values, queries),
        RBFInterpolator(controls, values.T)(queries).T,
        atol=1e-5,
    )
    line = np.linspace([0, 0], [1, 2], 15)
    assert np.allclose(thin_plate_spline(line, values, line), values, atol=1e-4)


def test_icp_keeps_affine_maps_and_stiffness_resists_the_rest():
    rng = np.random.default_rng(0)
    points, noise = rng.normal(size=(2, 30, 2))
    moved = points @ [[1.2, 0.3], [-0.1, 0.8]] + 3
    stiff, soft = (deformation_operator(points, np.ones(30), stiffness) for stiffness in (1e3, 1e-2))
    assert np.allclose(stiff @ moved, moved, atol=1e-5)
    assert np.allclose(soft @ noise, noise, atol=0.02)
    assert np.std(stiff @ noise) < 0.5


def test_unfolding_is_local_and_makes_a_warp_invertible():
    grid = pixel_grid(80)
    original = grid + 14 * np.exp(-((grid - 40) ** 2).sum(axis=2, keepdims=True) / 60) * np.float32([1, 0.3])
    warp = original.copy()
    unfold(warp)
    assert folded(original).sum() > 20
    assert not folded(warp).any()
    assert np.array_equal(warp[:20], original[:20])
    points = np.random.default_rng(0).uniform(25, 65, (50, 2))
    assert np.allclose(interpolate(warp, invert(warp, points)), points, atol=0.02)
