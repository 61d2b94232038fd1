"""Meshes as users have them get the map of the clean mesh."""

import numpy as np
import pytest
import trimesh

import meshcorr
from assets.creature import true_map
from benchmarks import mangling
from meshcorr.mesh.objects import find_scenes
from meshcorr.mesh.topology import face_areas

TETRAHEDRON = [[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]], [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]


# Each returns vertices, faces, and the clean vertex that each vertex stands for.
def unused_and_repeated(v, f):
    source = np.r_[np.arange(500), 7, 9, np.arange(500, len(v)), 11]
    return v[source], np.where(f >= 500, f + 2, f), source


def split_faces(v, f):
    return v[f].reshape(-1, 3), np.arange(f.size).reshape(-1, 3), f.ravel()


def inside_out(v, f):
    return v, f[:, ::-1], np.arange(len(v))


def mixed_winding(v, f):
    return v, np.where(np.arange(len(f))[:, None] % 3, f[:, ::-1], f), np.arange(len(v))


def repeated_and_collapsed_faces(v, f):
    return v, np.r_[f, f[:50], f[50:90, ::-1], f[:9, [0, 0, 1]]], np.arange(len(v))


def fins_bow_ties_and_slivers(v, f):
    (i, j, _), (k, _, _), (p, q, _), n = f[0], f[900], f[1700], len(v)
    extra = [v[i] + 0.01, v[k] + [0.01, 0, 0], v[k] + [0, 0.01, 0], (v[p] + v[q]) / 2]
    return (
        np.r_[v, extra],
        np.r_[f, [[i, j, n], [k, n + 1, n + 2], [p, q, n + 3]]],
        np.r_[np.arange(n), i, k, k, p],
    )


def holes(v, f):
    return v, np.delete(f, np.s_[::400], axis=0), np.arange(len(v))


def loose_part(v, f):
    top = v[:, 1].argmax()
    speck = trimesh.creation.icosphere(1, 0.003).apply_translation(v[top] + [0, 0.01, 0])
    return np.r_[v, speck.vertices], np.r_[f, speck.faces + len(v)], np.r_[np.arange(len(v)), [top] * 42]


def far_away_in_millimetres(v, f):
    return v * 1000 + 1e6, f, np.arange(len(v))


def float32_lists(v, f):
    return v.astype(np.float32).tolist(), f.tolist(), np.arange(len(v))


@pytest.mark.parametrize(
    ("spoil", "most"),
    [
        (unused_and_repeated, 1e-6),
        (split_faces, 1e-6),
        (inside_out, 1e-6),
        (mixed_winding, 1e-6),
        (repeated_and_collapsed_faces, 1e-6),
        (far_away_in_millimetres, 1.0),
        (float32_lists, 1.0),
        (fins_bow_ties_and_slivers, 1.0),
        (holes, 1.0),
        (loose_part, 1.0),
    ],
)
def test_same_map_as_the_clean_mesh(dog_and_horse, mean_gap, spoil, most):
    dog, horse, clean = dog_and_horse
    vertices, faces, source = spoil(dog.vertices, dog.faces)
    match = meshcorr.align((vertices, faces), horse.mesh)
    assert mean_gap(match, clean.points[source]) < most
    back = match.push(dog.vertices[source])
    assert mean_gap(clean.inverse, back) < most


def test_non_finite_vertices_take_a_neighbours_match(dog_and_horse, mean_gap):
    dog, horse, clean = dog_and_horse
    vertices = dog.vertices.copy()
    vertices[[17, 900]] = [[np.nan, 0, 0], [0, np.inf, 0]]
    with pytest.warns(UserWarning, match=r"\(17, 900\)") as caught:
        match = meshcorr.align((vertices, dog.faces), horse.mesh)
    assert len(caught) == 1
    assert not match.confidence[[17, 900]].any()
    assert np.isfinite(match.inverse.points).all()
    assert mean_gap(match, clean.points) < 1
    assert np.linalg.norm(match.points - clean.points, axis=1)[[17, 900]].max() < 0.1 * np.ptp(horse.vertices)


def test_a_tetrahedron(quadruped):
    assert meshcorr.align(TETRAHEDRON, TETRAHEDRON).vertex_map.tolist() == [0, 1, 2, 3]
    match = meshcorr.align(TETRAHEDRON, quadruped("dog").mesh)
    assert np.isfinite(match.points).all() and match.inverse.points.shape == (1000, 3)


def test_coarse_against_dense(quadruped, mean_gap):
    coarse, dense = quadruped("horse", "walk", 500), quadruped("horse", "trot", 100_000, seed=1)
    match = meshcorr.align(coarse.mesh, dense.mesh)
    assert mean_gap(match, dense.vertices[true_map(coarse, dense)]) < 2
    assert mean_gap(match.inverse, coarse.vertices[true_map(dense, coarse)]) < 3


@pytest.mark.parametrize("seed", range(40))
def test_a_mangled_mesh_gets_a_finite_result_or_an_input_error(seed):
    # Each stage asserts that its result is finite, and the first that its size is bounded by the mesh's.
    mesh = mangling.mangled(seed)[0]
    is_refused = mangling.is_refused(mangling.through_working_copy, mesh)
    if seed % 8 == 0:
        assert mangling.is_refused(mangling.through_align, mesh) >= is_refused


def test_a_spike_has_no_confidence_and_does_not_move_the_rest(dog_and_horse, mean_gap):
    dog, horse, clean = dog_and_horse
    vertices = dog.vertices.copy()
    vertices[100] += 1000 * np.ptp(vertices, axis=0).max()
    match = meshcorr.align((vertices, dog.faces), horse.mesh)
    assert match.confidence[100] == 0 and 100 not in match.inverse.vertex_map
    assert mean_gap(match, clean.points) < 1


def test_a_cloud_with_outliers_gets_the_map_of_its_mesh(dog_and_horse):
    dog, horse, clean = dog_and_horse
    mesh = trimesh.Trimesh(dog.vertices, dog.faces, process=False)
    size, count = np.sqrt(mesh.area), len(dog.vertices)
    outliers = dog.vertices.max(axis=0) + size * np.random.default_rng(0).uniform(0.1, 0.5, (20, 3))
    points = np.vstack([dog.vertices, trimesh.sample.sample_surface(mesh, 6000, seed=0)[0], outliers])
    match = meshcorr.align(points, horse.mesh)
    gaps = np.linalg.norm(match.points[:count] - clean.points, axis=1)
    assert gaps.mean() < 0.02 * np.sqrt(face_areas(horse.vertices, horse.faces).sum())
    assert not match.confidence[-20:].any() and match.inverse.vertex_map.max() < len(points) - 20
    assert np.array_equal(match.inverse.points, points[match.inverse.vertex_map])
    assert np.linalg.norm(match.inverse.points - clean.inverse.points, axis=1).mean() < 0.02 * size


def test_areas_too_large_to_compute_do_not_upset_the_search_for_objects(quadruped):
    dog = quadruped("dog")
    vertices = dog.vertices.copy()
    vertices[::5] *= 1e140
    assert find_scenes(meshcorr.Mesh(vertices, dog.faces))[-1].is_plain
