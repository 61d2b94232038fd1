from dataclasses import dataclass, replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from meshcorr import Correspondence, InputError, Mesh
from meshcorr.mesh.topology import side_lengths, vertex_areas
from meshcorr.shape_model import carry_landmarks, in_template_connectivity, remeshed, shape_model
from meshcorr.transfer import Landmarks

STRETCHES = np.array([0.0, -0.04, 0.03, 0.05, -0.02])


@pytest.fixture
def sphere():
    ball = trimesh.creation.icosphere(2)
    return Mesh(
        2 * ball.vertices @ Rotation.from_euler("xyz", (0.3, 0.5, 0.7)).as_matrix(), ball.faces, "large"
    )


@pytest.fixture
def ellipsoids(sphere):
    return [replace(sphere, vertices=sphere.vertices * (1 + s, 1 - s, 1)) for s in STRETCHES]


def moved(shapes):
    rotations = Rotation.random(len(shapes), rng=0).as_matrix()
    return [
        replace(shape, vertices=(k + 1) * shape.vertices @ rotations[k] + k) for k, shape in enumerate(shapes)
    ]


def test_one_way_of_varying_gives_one_mode(ellipsoids):
    model = shape_model(ellipsoids)
    assert model.variances[0] > 0.999 * model.variances.sum()
    assert abs(np.corrcoef(model.scores[:, 0], STRETCHES)[0, 1]) > 0.9999
    # On a sphere of radius 2 the displacement s (x, -y, 0) has mean square s² · 4 · 2/3.
    assert model.variances[0] == pytest.approx(STRETCHES.var(ddof=1) * 8 / 3, rel=0.01)
    weights = vertex_areas(model.mean.vertices, model.mean.faces)
    assert np.average(np.square(model.modes[0]).sum(axis=1), weights=weights) == pytest.approx(1, rel=1e-3)
    step = model.along(0, 2).vertices - model.mean.vertices
    assert np.allclose(step, 2 * model.scores[:, 0].std(ddof=1) * model.modes[0])


def test_pose_and_size_do_not_count_and_scores_rebuild_each_shape(ellipsoids):
    shapes = moved(ellipsoids)
    model, still = shape_model(shapes, reference=2), shape_model(ellipsoids)
    assert np.allclose(model.sizes / still.sizes, [1, 2, 3, 4, 5])
    assert np.allclose(
        abs(model.scores[:, 0]) / model.sizes.mean(), abs(still.scores[:, 0]) / still.sizes.mean()
    )
    rebuilt = model.mean.vertices + np.tensordot(model.scores[2], model.modes, 1)
    assert np.allclose(rebuilt, shapes[2].vertices, atol=0.02)


def test_copies_of_one_shape_have_no_modes(ellipsoids):
    model = shape_model(moved([ellipsoids[1]] * 3))
    assert model.scores.shape == (3, 0)


def test_a_vertex_that_no_shape_has_is_left_out(ellipsoids):
    for shape in ellipsoids:
        shape.vertices[7] = np.nan
    model = shape_model(ellipsoids)
    assert np.isfinite(model.modes).all()
    assert 7 not in model.mean.faces


def through_maps(shapes, **changes):
    """The shapes in the connectivity of the first, by identity maps that `changes` alter for the last."""
    matches = [
        Correspondence.from_vertex_map(shapes[0], shape, np.arange(len(shape.vertices)))
        for shape in shapes[1:]
    ]
    if "overlap" in changes:
        changes["forward"] = matches[-1].forward._replace(confidence=changes.pop("overlap") * 1.0)
    matches = [replace(match, score=1, mirrored=False) for match in matches]
    return [remeshed(one) for one in (shapes[0], *matches[:-1], replace(matches[-1], **changes))]


def test_a_missing_part_does_not_enter_the_model(ellipsoids):
    whole, top = shape_model(ellipsoids), ellipsoids[0].vertices[:, 2] > 1.2
    ellipsoids[-1].vertices[top, 2] = 1.2  # where a map leaves what has no counterpart
    shapes = through_maps([ellipsoids[0], *moved(ellipsoids)[1:]], overlap=~top)
    assert np.isnan(shapes[-1].vertices[top]).all()
    model = shape_model(shapes)
    assert (model.incomplete, model.left_out) == ((4,), ())
    assert np.allclose(model.sizes / whole.sizes, [1, 2, 3, 4, 5], rtol=2e-3)
    assert np.allclose(
        model.mean.vertices / model.sizes.mean(), whole.mean.vertices / whole.sizes.mean(), atol=0.01
    )
    assert abs(np.corrcoef(model.scores[:, 0], STRETCHES)[0, 1]) > 0.999


@pytest.mark.parametrize("form", ["mesh", "soup", "cloud"])
def test_the_mean_and_modes_are_not_torn_where_a_part_is_missing(sphere, form):
    ball, faces = sphere.vertices, sphere.faces
    shapes = np.array([ball * (1 + s, 1 - s, 1 + abs(s)) for s in (-0.3, 0, 0.3)])
    shapes[0, ball[:, 0] > 1.6] = shapes[2, ball[:, 1] > 1.8] = np.nan
    if form == "soup":
        shapes, ball, faces = (
            shapes[:, faces.ravel()],
            ball[faces.ravel()],
            np.arange(faces.size).reshape(-1, 3),
        )
    model = shape_model([Mesh(x) if form == "cloud" else Mesh(x, faces) for x in shapes])
    _, first, position = np.unique(ball, axis=0, return_index=True, return_inverse=True)
    for mode, deviations in (0, 0), (0, -2), (0, 2), (1, 2):
        vertices = model.along(mode, deviations).vertices
        assert (side_lengths(vertices, faces) / side_lengths(ball, faces)).max() < 1.8
        assert np.allclose(vertices, vertices[first[position]], atol=1e-3)


def test_doubtful_shapes_and_fragments_are_left_out(ellipsoids):
    rest = shape_model(ellipsoids[:-1])
    for change in {"score": 0.1}, {"overlap": ellipsoids[0].vertices[:, 2] > 1.2}:
        shapes = through_maps(ellipsoids, **change)
        model = shape_model(shapes)
        assert model.left_out == (4,)
        assert np.allclose(model.scores[:4], rest.scores)
        assert np.isnan(model.scores[4]).all()
    with pytest.raises(InputError, match="doubtful or fragments: large"):
        shape_model(through_maps(ellipsoids[:2], score=0.1))


def test_shapes_of_the_other_side_are_reflected(ellipsoids):
    one_side = shape_model(ellipsoids)
    ellipsoids[-1].vertices[:, 1] *= -1
    clouds = [shape.vertices for shape in ellipsoids]
    for shapes in through_maps(ellipsoids, mirrored=True), ellipsoids, clouds:
        model = shape_model(shapes)
        assert model.reflected == (4,)
        assert model.variances[0] == pytest.approx(one_side.variances[0], rel=0.01)
    assert shape_model(ellipsoids, mirror=False).variances[0] > 100 * one_side.variances[0]


def test_shapes_must_share_their_faces(sphere):
    with pytest.raises(InputError, match="differ in connectivity"):
        shape_model([trimesh.creation.icosphere(1), sphere])


@dataclass
class Shuffled:
    """A collection whose true maps are known: vertex v of mesh k is vertex orders[k][v] of the original."""

    meshes: list
    orders: list
    template: int

    def __getitem__(self, pair):
        i, j = pair
        return Correspondence.from_vertex_map(
            self.meshes[i], self.meshes[j], self.orders[j].argsort()[self.orders[i]]
        )


def test_a_collection_takes_its_templates_connectivity_and_one_members_landmarks(ellipsoids):
    shapes = moved(ellipsoids)
    orders = [np.random.default_rng(k).permutation(len(shape.vertices)) for k, shape in enumerate(shapes)]
    meshes = [
        Mesh(s.vertices[order], order.argsort()[s.faces]) for s, order in zip(shapes, orders, strict=True)
    ]
    collection = Shuffled(meshes, orders, template=1)
    carried = carry_landmarks(collection, Landmarks(shapes[3].vertices[[4, 90]], names=("a", "b")), owner=3)
    for shape, own, landmarks in zip(shapes, in_template_connectivity(collection), carried, strict=True):
        assert np.array_equal(own.faces, meshes[1].faces)
        assert np.allclose(own.vertices, shape.vertices[orders[1]])
        assert np.allclose(landmarks.points, shape.vertices[[4, 90]])
        assert landmarks.names == ("a", "b")
