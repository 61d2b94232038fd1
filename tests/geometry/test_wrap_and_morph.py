from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from assets.creature import true_map
from meshcorr import InputError, Mesh
from meshcorr.geometry import cage
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.morph import Morph
from meshcorr.geometry.wrap import Matches, wrap_vertices
from meshcorr.mesh.topology import area_vectors, compact, face_areas, side_lengths

TURN = Rotation.from_rotvec([0.4, -1.1, 2.0]).as_matrix()


def matches(target, indices, confident=True):
    return Matches(target.vertices[indices], indices, np.ones(len(indices)) * confident)


def wrapped(a, b, there, back, mirrored=False):
    return wrap_vertices(a, b, matches(b, there), matches(a, back), mirrored)


def flipped_share(vertices, faces, target):
    normals = area_vectors(vertices, faces)
    under = ClosestPoints(target).points(vertices[faces].mean(axis=1))[0]
    flipped = (normals * area_vectors(target.vertices, target.faces)[under]).sum(axis=1) < 0
    return face_areas(vertices, faces)[flipped].sum() / face_areas(vertices, faces).sum()


@pytest.fixture(scope="module")
def dogs(quadruped):
    """Two triangulations of a dog in two poses, the nearest-vertex maps, and the first's exact wrap."""
    a, b = quadruped("dog", "stand"), quadruped("dog", "trot", seed=1)
    there, back = np.maximum(true_map(a, b), 0), np.maximum(true_map(b, a), 0)
    return a.mesh, b.mesh, there, back, quadruped("dog", "trot").vertices


@pytest.mark.parametrize("cage_vertices", [8000, 600])
def test_a_ragged_map_becomes_an_even_wrap_on_the_target(dogs, monkeypatch, cage_vertices):
    monkeypatch.setattr(cage, "CAGE_VERTICES", cage_vertices)
    a, b, there, back, exact = dogs
    result = wrapped(a, b, there, back)
    assert ClosestPoints(b).distances(result).max() < 1e-5
    diagonal = np.linalg.norm(np.ptp(b.vertices, axis=0))
    assert ClosestPoints(Mesh(result, a.faces)).distances(b.vertices).mean() < 0.002 * diagonal
    assert flipped_share(result, a.faces, b) < 0.002
    assert np.linalg.norm(result - exact, axis=1).mean() < 0.007
    stretch = side_lengths(result, a.faces) / side_lengths(exact, a.faces)
    assert np.quantile(np.abs(stretch - 1), 0.95) < 0.25
    assert (side_lengths(b.vertices[there], a.faces) == 0).mean() > 0.02


def test_an_exact_map_is_not_blurred_by_a_coarser_cage(dogs, monkeypatch):
    monkeypatch.setattr(cage, "CAGE_VERTICES", 300)
    dog, same = dogs[0], np.arange(1000)
    result = wrapped(dog, Mesh(dog.vertices @ TURN, dog.faces), same, same)
    assert np.abs(result - dog.vertices @ TURN).max() < 1e-5


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_mesh_wraps_onto_a_moved_copy_exactly_with_its_loose_parts(dogs, mirrored):
    dog, eye = dogs[0], trimesh.creation.icosphere(0, 0.01)
    vertices = np.vstack([dog.vertices, eye.vertices + dog.vertices[0], [[0, 0.5, 0]], [[np.nan] * 3]])
    a = Mesh(vertices, np.vstack([dog.faces, eye.faces + len(dog.vertices)]))
    exact = 1000 * vertices * [1, -1 if mirrored else 1, 1] @ TURN + 1e6
    same = np.arange(len(dog.vertices))
    result = wrapped(a, Mesh(exact[same], dog.faces), np.pad(same, (0, 14)), same, mirrored)
    assert np.abs(result - exact)[:-1].max() < 0.1
    assert np.isfinite(result).all()


@pytest.mark.parametrize("marked", [True, False])
def test_what_the_target_lacks_keeps_the_shape_of_the_source(dogs, marked):
    a = dogs[0]
    kept, faces, _ = compact(a.faces[(a.vertices[a.faces, 0] < 0.3).all(axis=1)], len(a.vertices))
    exact = 3 * a.vertices @ TURN
    b = Mesh(exact[kept], faces)
    nearest = ClosestPoints(Mesh(b.vertices))(exact)[0]
    there = matches(b, nearest, np.isin(np.arange(len(exact)), kept) | (not marked))
    gaps = np.linalg.norm(wrap_vertices(a, b, there, matches(a, kept)) - exact, axis=1) / 3
    assert np.linalg.norm(there.points - exact, axis=1).max() / 3 > 0.3
    assert gaps.max() < 0.03


def test_a_wrap_needs_faces_and_something_to_lie_on(dogs):
    a, b, there, back, _ = dogs
    with pytest.raises(InputError, match="no part of dog has a counterpart"):
        wrap_vertices(a, b, matches(b, there, False), matches(a, back))
    with pytest.raises(InputError, match="point cloud"):
        wrapped(Mesh(a.vertices), b, there, back)


def coiled(points, angle):
    """A rod along x, of length 10, bent evenly through the angle."""
    radius, along = 10 / angle - points[:, 1], points[:, 0] * angle / 10
    return np.column_stack([radius * np.sin(along), 10 / angle - radius * np.cos(along), points[:, 2]])


@pytest.mark.parametrize("degrees", [150, 400])
def test_half_way_to_a_bent_rod_is_a_rod_bent_half_as_much(degrees):
    rod = trimesh.creation.cylinder(0.2, 10, sections=8)
    rod = Mesh(*trimesh.remesh.subdivide_to_size(rod.vertices[:, [2, 0, 1]], rod.faces, 0.7))
    end, exact = (coiled(rod.vertices, np.radians(angle)) for angle in (degrees, degrees / 2))
    half = Morph(rod, end)(0.5)
    assert trimesh.registration.procrustes(half, exact, reflection=False)[2] < 0.05**2
    assert np.abs(side_lengths(half, rod.faces) / side_lengths(exact, rod.faces)).std() < 0.03


def test_a_morph_joins_its_ends_and_keeps_the_length_of_edges_between(dogs, monkeypatch):
    monkeypatch.setattr(cage, "CAGE_VERTICES", 700)
    a, end = dogs[0], 4 * dogs[4] @ TURN + 7
    morph = Morph(a, end)
    assert np.abs(morph(0) - a.vertices).max() < 1e-6
    assert np.abs(morph(1 - 1e-9) - end).max() < 1e-5
    halfway = side_lengths(a.vertices, a.faces) + side_lengths(end, a.faces) / 4
    assert np.quantile(np.abs(side_lengths(morph(0.5), a.faces) / halfway - 1), 0.99) < 0.1
    assert np.abs(morph(1, travel=False).mean(axis=0) - a.vertices.mean(axis=0)).max() < 0.02
    with pytest.raises(InputError, match="from 0 to 1"):
        morph(np.nan)


def test_a_mirrored_morph_never_passes_through_a_flat_shape(dogs):
    a = replace(dogs[0], vertices=dogs[4])
    morph = Morph(a, a.vertices * [-1, 1, 1], mirrored=True)
    for t in 0, 0.5, 1:
        assert np.allclose(side_lengths(morph(t), a.faces), side_lengths(a.vertices, a.faces), atol=1e-5)
