"""Missing parts: in the model's own shapes, and in the scans that it is fitted to."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh

from meshcorr import Correspondence, InputError, Mesh
from meshcorr.mesh.topology import compact, lengths
from meshcorr.shape_model import in_template_connectivity, matched_to_mean, shape_model

BALL = trimesh.creation.icosphere(2)
X, Y, Z = BALL.vertices.T


def egg(swelling, twist=0.0):
    """It swells mostly at one end, so the rest of it shows the swelling only faintly."""
    radius = 1 + swelling * np.exp(2 * (X - 1)) + twist * Y * Z
    return Mesh(BALL.vertices * radius[:, None] * [1.4, 1, 0.7], BALL.faces)


def without(mesh, lacks):
    return replace(mesh, vertices=np.where(lacks[:, None], np.nan, mesh.vertices))


@pytest.fixture(scope="module")
def eggs():
    return [egg(*row) for row in np.random.default_rng(0).normal(0, 0.12, (12, 2))]


def test_a_broken_shapes_scores_are_not_shrunk_and_the_modes_are_whole(eggs):
    whole = shape_model([*eggs, egg(0.3), egg(-0.3)])
    broken = shape_model([*eggs, without(egg(0.3), X > 0.5), without(egg(-0.3), X > 0.4)])
    assert broken.incomplete == (12, 13)
    assert np.allclose(broken.scores[12:, 0], whole.scores[12:, 0], rtol=0.05)
    assert np.allclose(broken.modes[0], whole.modes[0], atol=0.05 * np.abs(whole.modes[0]).max())
    assert whole.project(without(egg(0.3), X > 0.5))[0] == pytest.approx(whole.scores[12, 0], rel=0.05)


@pytest.mark.parametrize("is_symmetric", [True, False])
def test_the_other_side_is_copied_only_if_the_shapes_are_symmetric(is_symmetric):
    random = np.random.default_rng(0)
    places = np.c_[X, np.abs(Y) if is_symmetric else Y, Z]
    lumps = (
        np.sin(places @ random.normal(0, 3, (3, 6)) + random.random(6) * 7).mean(axis=1) for _ in range(13)
    )
    base = BALL.vertices * [1.4, 1, 0.7] + np.c_[0.3 * Z * Z, 0 * Y, 0.3 * X * X]
    *examples, new = (Mesh(base * (1 + 0.1 * lump[:, None]), BALL.faces) for lump in lumps)
    model = shape_model(examples)
    fit = model.fit(map_into(model, new, Y < 0.4))
    error = np.sqrt(np.square(lengths(fit.mesh.vertices - new.vertices))[~fit.seen].mean())
    expected = np.sqrt(np.square(fit.uncertainty[~fit.seen]).mean())
    assert (expected < 0.02) == is_symmetric
    assert expected / 2 < error < 2 * expected


def map_into(model, whole, has):
    """The true map from the mean into a part of a shape of its connectivity."""
    used, faces, number = compact(whole.faces[has[whole.faces].all(axis=1)], len(has))
    part = Mesh(whole.vertices[used], faces, "part", units="mm")
    return Correspondence.from_vertex_map(model.mean, part, number, used)


@pytest.mark.parametrize("side", [1, -1])
def test_a_fit_completes_a_part_in_its_own_frame(eggs, side):
    model, new = shape_model(eggs), egg(0.2, -0.1)
    placed = Mesh(side * 10 * new.vertices[:, [1, 2, 0]] + 4, new.faces[:, ::side])
    fit = model.fit(map_into(model, placed, X < 0.5))
    assert fit.match.mirrored == (side < 0)
    assert not fit.seen[X >= 0.5].any()
    assert fit.seen[X < 0].all()
    assert lengths(fit.mesh.vertices - placed.vertices).max() < 0.3
    assert np.allclose(fit.scores[:2], model.project(new)[:2], atol=0.004)
    assert fit.size == pytest.approx(10 * shape_model([*eggs, new]).sizes[-1], rel=0.01)
    assert trimesh.Trimesh(fit.mesh.vertices, fit.mesh.faces).volume > 0
    assert fit.mesh.units == "mm"


def test_a_map_from_another_mesh_is_refused(eggs):
    model = shape_model(eggs)
    with pytest.raises(InputError, match="different mesh"):
        model.fit(Correspondence.from_vertex_map(eggs[0], eggs[1], np.arange(162)))
    with pytest.raises(InputError, match="mirror would steer"):
        model.fit(map_into(model, eggs[0], X < 2), mirror=True)


def test_the_mean_forgets_a_template_that_its_maps_lean_towards(monkeypatch):
    shapes = [egg(swelling) for swelling in (0.3, -0.1, 0, -0.05, -0.15)]

    def align(source, target, mirror=False):
        """A map that goes only four fifths of the way. The last shape's from the mean is another one."""
        halfway = replace(target, vertices=0.8 * target.vertices + 0.2 * source.vertices)
        indices = np.arange(162)
        if target is shapes[-1] and source.name == "mean":
            halfway = replace(halfway, vertices=halfway.vertices * [-1, -1, 1])
        return replace(Correspondence.from_vertex_map(source, halfway, indices), score=1, mirrored=False)

    class Collection(SimpleNamespace):
        def __getitem__(self, pair):
            return align(*(shapes[k] for k in pair))

    monkeypatch.setattr("meshcorr.api.align", align)
    monkeypatch.setattr("meshcorr.api.prepare", lambda mesh: mesh)
    prepared = [SimpleNamespace(lean=lambda shape=shape: shape) for shape in shapes]
    collection = Collection(meshes=shapes, prepared=prepared, template=0)
    first, again = in_template_connectivity(collection), matched_to_mean(collection)
    assert np.array_equal(again[-1].vertices, first[-1].vertices)
    leans = [shape_model(shapes).project(shape_model(each).mean)[0] for each in (first, again)]
    assert 0 < leans[1] / leans[0] < 0.5
