import numpy as np
import pytest
import trimesh

from meshcorr.render.film import film
from meshcorr.render.portrait import Portrait
from meshcorr.render.strays import without_strays

NO_FACES = np.empty((0, 3), int)
BALL = trimesh.creation.icosphere(3)


def strays(vertices, faces=NO_FACES):
    return np.flatnonzero(np.isnan(without_strays(vertices, faces)[:, 0])).tolist()


def beside(*meshes):
    joined = trimesh.util.concatenate([BALL, *meshes])
    return np.array(joined.vertices), np.array(joined.faces)


@pytest.mark.parametrize("distance", [3, 50, 1e9])
def test_spikes_specks_and_outliers_are_stray(distance):
    vertices, faces = beside()
    vertices[[5, 300]] *= distance
    assert strays(vertices, faces) == strays(vertices) == [5, 300]
    unwelded = vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)
    assert strays(*unwelded) == np.flatnonzero(np.isin(faces, [5, 300])).tolist()
    vertices, faces = beside(trimesh.creation.box([0.05] * 3).apply_translation([distance, 0, 0]))
    assert strays(vertices, faces) == strays(vertices) == list(range(642, 650))


def test_a_haze_around_a_cloud_is_stray():
    haze = np.random.default_rng(0).uniform(-5, 5, (100, 3))
    kept = without_strays(np.r_[BALL.vertices, haze], NO_FACES)
    assert np.isfinite(kept[:642]).all() and np.nanmax(np.linalg.norm(kept, axis=1)) < 1.4


@pytest.mark.parametrize(
    "other",
    [
        trimesh.creation.box([40, 40, 0.1]),
        trimesh.creation.cone(1, 6),
        trimesh.creation.cylinder(0.002, segment=[[0, 0, 0], [0, 0, 6]], sections=4),
        trimesh.creation.icosphere(1, 0.3).apply_translation([30, 0, 0]),
    ],
    ids=["coarse floor", "cone", "thin rod", "small far object"],
)
def test_coarse_thin_and_far_parts_are_not(other):
    assert strays(*beside(other)) == []


def test_the_sparse_side_of_a_cloud_is_not():
    dense = np.random.default_rng(0).normal(size=(20_000, 3))
    dense = dense[dense[:, 0] > 0] / np.linalg.norm(dense[dense[:, 0] > 0], axis=1, keepdims=True)
    assert strays(np.r_[dense, BALL.vertices * [3, 1, 1]]) == []


def test_portraits_and_films_keep_their_frame():
    vertices, faces = beside(trimesh.creation.box([0.05] * 3).apply_translation([90, 0, 0]))
    grey = np.full(vertices.shape, 0.5)
    for triangles in faces, NO_FACES:
        picture = Portrait(vertices, triangles, np.eye(3), (60, 60)).coloured(grey)
        assert (picture < 255).mean() == pytest.approx(np.pi / 4 * 0.94**2, abs=0.06)
    assert all((picture < 255).mean() > 0.45 for picture in film([vertices, vertices], faces, grey))
