"""Projecting, sampling, saving, and the measures of quality."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from meshcorr import InputError, Mesh
from meshcorr._support.storage import write_archive
from meshcorr.shape_model import ShapeModel, shape_model
from meshcorr.shape_model.quality import quality

OLD_FOLDER = Path(__file__).with_name("old_folder")


def test_projecting_gives_back_the_scores_in_any_pose_and_side(model, lumpy):
    shapes, _ = lumpy
    assert np.allclose(model.project(shapes), model.scores, atol=1e-7)
    assert np.allclose(model.project(model.mean), 0)
    drawn = np.arange(15) / 100
    shape = model.shape(drawn)
    for form in shape, 5 - 3 * shape.vertices, (shape.vertices[:, [1, 2, 0]], shape.faces):
        assert np.allclose(model.project(form), drawn, atol=1e-7)
    assert model.project([]).shape == (0, 15)


def test_samples_have_the_models_variances_and_follow_their_seed(model):
    scores = model.project(model.sample(400, 1))
    assert np.allclose(scores.var(axis=0) / model.variances, 1, atol=0.25)
    assert np.array_equal(model.sample(2, 1)[1].vertices, model.sample(3, 1)[1].vertices)


def test_bad_input_is_named(model, tmp_path):
    mean, order = model.mean, np.random.default_rng(0).permutation(162)
    write_archive(tmp_path / "new.npz", "shape model", 2, {})
    for call, message in [
        (lambda: model.project(mean.vertices[:100]), "use `fit`"),
        (lambda: model.project(Mesh(mean.vertices[order], order.argsort()[mean.faces])), "use `fit`"),
        (lambda: model.project(mean.vertices * np.nan), "too little"),
        (lambda: model.project(mean.vertices * 0), "too little"),
        (lambda: model.sample(-1), "count must be"),
        (lambda: model.shape(np.zeros(16)), "at most 15"),
        (lambda: model.save(tmp_path / "model.ply"), "must end in .npz"),
        (lambda: model.to_html(tmp_path / "model.ply"), "must end in .html"),
        (lambda: ShapeModel.load(tmp_path), "has no shape model"),
        (lambda: ShapeModel.load(tmp_path / "new.npz"), "needs a newer meshcorr"),
        (lambda: ShapeModel.load(OLD_FOLDER / "mean.ply"), "not a meshcorr shape model"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_a_saved_model_opens_whole(model, tmp_path):
    model = replace(model, mean=replace(model.mean, units="mm"), incomplete=(1, 2), reflected=(3,))
    model.save(tmp_path / "model.npz")
    for path in tmp_path / "model.npz", tmp_path:
        loaded = ShapeModel.load(path)
        for name in "modes", "variances", "scores", "sizes", "left_out", "incomplete", "reflected", "names":
            assert np.array_equal(getattr(loaded, name), getattr(model, name))
        assert (loaded.mean.fingerprint, loaded.mean.units) == (model.mean.fingerprint, "mm")


def test_a_folder_from_before_the_archive_opens_with_all_of_its_modes():
    model = ShapeModel.load(OLD_FOLDER)
    assert np.allclose(model.modes, np.load(OLD_FOLDER.with_name("old_folder_modes.npy")), atol=1e-6)
    assert (model.left_out, model.incomplete, model.reflected) == ((5,), (3,), (7,))
    assert model.names[:3] == ("=a.ply", "b.obj", "b.ply")
    written = np.loadtxt(OLD_FOLDER / "variances.csv", delimiter=",", skiprows=1, usecols=1)
    assert np.allclose(model.variances, written)
    scores = model.project(OLD_FOLDER / "meshes" / "left.ply")
    assert np.allclose(scores, model.scores[7], atol=0.02 * np.linalg.norm(scores))


def test_generalisation_is_that_of_models_built_without_each_shape(model, lumpy):
    shapes, errors = lumpy[0], []
    for k, shape in enumerate(shapes):
        others = shape_model(shapes[:k] + shapes[k + 1 :])
        own = shape_model([others.shape(others.project(shape)[:3]), shape])
        errors.append(np.ptp(own.scores) / own.sizes.mean())
    found = model.quality()
    assert found.generalisation[2] / model.sizes.mean() == pytest.approx(np.mean(errors), rel=0.02)
    assert np.allclose(np.diff(found.compactness, prepend=0) * model.variances.sum(), model.variances)
    drawn = np.random.default_rng(5).normal(size=(4000, 15)) * np.sqrt(model.variances) * (np.arange(15) < 3)
    assert found.specificity[2] == pytest.approx(cdist(drawn, model.scores).min(axis=1).mean(), rel=0.02)


def test_many_shapes_in_a_plane_generalise_with_two_modes():
    scores = np.random.default_rng(0).normal(size=(250, 2)) * [3, 1]
    one, two = quality(scores - scores.mean(axis=0)).generalisation
    assert one == pytest.approx(np.sqrt(2 / np.pi), rel=0.15)
    assert two < 1e-6
