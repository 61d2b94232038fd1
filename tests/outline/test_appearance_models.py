from functools import cache

import numpy as np
import pytest

from meshcorr import InputError
from meshcorr.outline import Model, Outline, build_model, fitting_statistics, point_errors
from meshcorr.outline.curves import project
from meshcorr.outline.features import Pyramid, dense_sift
from meshcorr.outline.measures import explained_variance, reconstruction_errors


@pytest.fixture(scope="module")
def built(flow, training):
    @cache
    def build(kind, features=None):
        photographs, landmarks = [d.photograph for d in training], [d.landmarks for d in training]
        return build_model(flow, photographs, kind=kind, features=features, points=landmarks, diagonal=110)

    return build


@pytest.mark.parametrize(
    ("kind", "features"),
    [("dense", "grey"), ("dense", "sift8"), ("sparse", "grey"), ("sparse", "sift8"), ("patch", "sift36")],
)
def test_fits_unseen_photographs_from_a_box(built, unseen, kind, features):
    fits = [built(kind, features).fit(d.photograph, box=d.box + np.array([4, -3, 6, 2])) for d in unseen]
    truth = [d.landmarks for d in unseen]
    assert point_errors([fit.start for fit in fits], truth, 1).mean() > 4
    assert point_errors([fit.points for fit in fits], truth, 1).mean() < 1.5
    assert (fits[0].grid is None) == (kind == "patch")


def test_fit_ignores_resolution_contrast_and_a_quarter_turn(built, unseen):
    model, drawing = built("patch"), unseen[0]
    plain = model.fit(drawing.photograph, box=drawing.box)
    changed = np.rot90(np.kron(drawing.photograph / 600 + 0.3, np.ones((3, 3))))

    def moved(points):
        return (3 * points + 1)[:, ::-1] * [1, -1] + [0, len(changed) - 1]

    assert np.abs(model.fit(changed, moved(plain.start)).points - moved(plain.points)).max() < 1.5


def test_fits_from_a_few_points_or_a_rough_tracing(built, flow, training, unseen):
    drawing, start = unseen[1], np.full((24, 2), np.nan)
    start[[0, 9, 15]] = drawing.landmarks[[0, 9, 15]] + 2
    assert np.abs(built("dense").fit(drawing.photograph, start).points - drawing.landmarks).mean() < 1.5

    model = build_model(flow, [d.photograph for d in training], diagonal=110)
    fit = model.fit(drawing.photograph, Outline({"rim": drawing.outline.curves["rim"][::-6] + 3}))
    rim = fit.outline.curves["rim"]
    assert np.linalg.norm(project(rim, drawing.outline.polyline("rim"))[0] - rim, axis=1).mean() < 1


def test_a_blank_photograph_fits_badly_but_finitely(built, unseen):
    for model in (built("dense", "grey"), built("patch")):
        blank, real = (
            model.fit(image, box=unseen[0].box) for image in (np.zeros((140, 160)), unseen[0].photograph)
        )
        assert np.isfinite(blank.points).all()
        assert blank.residual > 3 * real.residual


def test_shape_basis_is_orthonormal(built):
    model = built("dense")
    flat = model.basis.reshape(len(model.basis), -1)
    assert np.allclose(flat @ flat.T, np.eye(4 + 11), atol=1e-6)
    assert explained_variance(model.variances)[-1] == pytest.approx(1)


def test_dense_model_reconstructs_better_than_a_sparse_one(flow, training):
    dense, sparse = reconstruction_errors(flow, np.array([d.landmarks[::4] for d in training]))
    assert dense[-1] < 0.6 * dense[0]
    assert dense[-1] < sparse[-1]


def test_sift_of_a_ramp_is_in_one_orientation():
    descriptors = dense_sift(np.tile(np.linspace(0, 1, 40, dtype=np.float32), (40, 1)), 9, 6, 2)
    assert descriptors.shape == (40, 40, 36)
    assert np.flatnonzero(descriptors[20, 20] > 0.01).tolist() == [0, 9, 18, 27]


def test_windows_keep_pixel_centres_at_every_zoom():
    pyramid = Pyramid(np.tile(np.arange(200, dtype=np.float32), (200, 1)))
    for zoom in (0.5, 1, 3, 9):
        assert np.allclose(pyramid.window(np.array([zoom, 20 + 30j]), 10, 4), 20 + zoom * np.arange(10))


def test_statistics():
    truth = np.array([[[0, 0], [30, 40], [np.nan, np.nan]]] * 2)
    errors = point_errors(np.nan_to_num(truth) + np.array([[[3, 4]], [[0, 15]]]), truth)
    assert fitting_statistics(errors, 0.1) == pytest.approx((0.2, 0.1, 0.2, 0.5))


def test_file_round_trip_and_version(built, unseen, flow, tmp_path):
    path, drawing = tmp_path / "model.npz", unseen[0]
    built("dense").save(path)
    fits = [model.fit(drawing.photograph, box=drawing.box) for model in (built("dense"), Model.load(path))]
    assert np.allclose(fits[0].grid, fits[1].grid, equal_nan=True, atol=1e-3)
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    for change, message in (({"version": 99}, "newer"), ({"level_0_places": np.zeros((3, 2))}, "damaged")):
        np.savez(path, **arrays | change)
        with pytest.raises(InputError, match=message):
            Model.load(path)
    flow.save(path)
    with pytest.raises(InputError, match="holds a shape flow"):
        Model.load(path)


def test_mistakes_are_named(built, training):
    photographs, landmarks = [d.photograph for d in training], np.array([d.landmarks for d in training])
    for shapes, options, message in [
        ([d.outline for d in training], {}, "align them first"),
        (landmarks, {"kind": "dense"}, "ShapeFlow"),
        (landmarks, {"features": "hog"}, "features must be"),
        (landmarks[:5], {}, "12 photographs for 5"),
        (landmarks * 10, {}, "outside its photograph"),
    ]:
        with pytest.raises(InputError, match=message):
            build_model(shapes, photographs, **options)
    for options, message in [
        ({}, "either"),
        ({"box": (50, 50, 10, 90)}, "x0 < x1"),
        ({"box": (500, 500, 600, 600)}, "outside"),
        ({"start": landmarks[0, :5]}, "5 points, but the model has 24"),
    ]:
        with pytest.raises(InputError, match=message):
            built("patch").fit(photographs[0], **options)
