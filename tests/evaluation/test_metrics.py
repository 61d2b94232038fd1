from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import Delaunay, KDTree
from scipy.spatial.transform import Rotation

from meshcorr import Correspondence, InputError, Mesh
from meshcorr.correspondence import point_map
from meshcorr.evaluation import accuracy, geodesic_errors, pck, quality


def square(side=11):
    """The square [0, 2]²; vertex (i, j) has the index i * side + j."""
    points = np.stack(np.divmod(np.arange(side * side), side), axis=1) * 2 / (side - 1)
    corner = np.flatnonzero((points < 2).all(axis=1))[:, None]
    faces = np.concatenate([corner + np.array([0, side, side + 1]), corner + np.array([0, side + 1, 1])])
    return Mesh(np.column_stack([points, 0 * points[:, 0]]), faces)


def identity(mesh):
    return Correspondence.from_vertex_map(mesh, mesh, np.arange(len(mesh.vertices)))


def planar_map(move):
    """The square into itself by a function of position, with matches inside triangles."""
    flat = square()
    triangulation = Delaunay(flat.vertices[:, :2])
    mesh, points = Mesh(flat.vertices, triangulation.simplices), move(flat.vertices[:, :2])
    faces = triangulation.find_simplex(points, tol=1e-9)
    affine = triangulation.transform[faces]
    weights = np.einsum("pij,pj->pi", affine[:, :2], points - affine[:, 2])
    weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
    return replace(identity(mesh), forward=point_map(mesh, faces, weights, np.ones(len(faces))))


@pytest.mark.parametrize(("distance", "far", "diameter"), [("exact", 1, 8**0.5), ("edges", 1.4, 4)])
def test_accuracy_by_hand(distance, far, diameter):
    # The second true point lies 3 and 4 steps away, against the direction of the diagonals.
    errors = geodesic_errors(identity(square()), [(0, 0), (4, 33), (5, 6)], distance=distance)
    lengths = np.array([0, far, 0.2])
    g = lengths * 2.27 / diameter
    expected = {
        "error": 50 * lengths.mean(),
        "GErr": 100 * g.mean(),
        "GPS": 100 * np.exp(-(g**2) / (2 * 0.255**2)).mean(),
        "AUC": (100 + 0 + 60) / 3,
    }
    assert accuracy(errors) == pytest.approx(expected)
    assert pck(errors, [0, 9, 11, 80]) == pytest.approx([100 / 3, 100 / 3, 200 / 3, 100])
    assert pck(errors, np.linspace(0, 25, 5000)).mean() == pytest.approx(expected["AUC"], abs=0.02)


def test_a_match_on_another_piece_is_one_diameter_off():
    flat = square()
    mesh = Mesh(np.vstack([flat.vertices, np.eye(3) + 5]), np.vstack([flat.faces, [121, 122, 123]]))
    assert accuracy(geodesic_errors(identity(mesh), [(122, 0)]))["GErr"] == pytest.approx(227)


@pytest.mark.parametrize("truth", [[], [1, 2], [(0, 121)], [(-1, 0)], [(0.5, 1)]])
def test_bad_truth(truth):
    with pytest.raises(InputError):
        geodesic_errors(identity(square()), truth)


def test_a_similarity_is_perfect_whatever_the_order_and_winding(quadruped):
    dog, rng = quadruped("dog"), np.random.default_rng(0)
    order = rng.permutation(len(dog.vertices))
    new = np.argsort(order)
    moved = 30 * Rotation.random(rng=rng).apply(dog.vertices[order]) + 7, rng.permuted(new[dog.faces], axis=1)
    found = quality(Correspondence.from_vertex_map(dog.mesh, moved, new))
    assert found.pop("flipped") < 0.5  # at sharp tips a face can lean against its corners' normals
    perfect = {"coverage": 100, "vertex_coverage": 100, "dirichlet": 1, "collapsed": 0, "round_trip": 0}
    assert found.pop("conformal") == pytest.approx(1)
    assert found == pytest.approx(perfect, abs=1e-9)


def test_a_mirror_map_is_all_flipped_and_a_constant_one_all_collapsed():
    ball = trimesh.creation.icosphere(2)
    mirrored = KDTree(ball.vertices).query(ball.vertices * [-1, 1, 1])[1]
    assert quality(Correspondence.from_vertex_map(ball, ball, mirrored))["flipped"] == pytest.approx(100)
    constant = quality(Correspondence.from_vertex_map(ball, ball, 0 * mirrored))
    assert (constant["flipped"], constant["collapsed"], constant["dirichlet"]) == pytest.approx((0, 100, 0))
    assert constant["coverage"] < 5
    # Everything returns to one point, on average a quarter of the way round the sphere.
    assert constant["round_trip"] == pytest.approx(100 * np.pi / 2 / np.sqrt(4 * np.pi), rel=0.02)


def test_positions_inside_triangles_count():
    match = planar_map(lambda points: points * [0.5, 1])
    found = quality(match)
    assert (found["dirichlet"], found["flipped"], found["collapsed"]) == pytest.approx((1.25 / 2, 0, 0))
    assert found["conformal"] == pytest.approx(2)
    assert quality(planar_map(lambda points: points / 2))["conformal"] == pytest.approx(1)
    assert found["round_trip"] == pytest.approx(25)
    assert 50 < found["coverage"] < 66
    snapped = quality(Correspondence.from_vertex_map(match.source, match.target, match.vertex_map))
    assert snapped["collapsed"] > 30


def test_a_fold_flips_the_area_beyond_it():
    found = quality(planar_map(lambda points: [1.4, 2] - np.abs(points - [1.4, 2])), round_trip=False)
    assert found["flipped"] == pytest.approx(30)
    assert "round_trip" not in found


def test_split_unused_and_nan_vertices_change_nothing():
    flat = square()
    shuffled = np.random.default_rng(0).permutation(121)
    corners = flat.faces.ravel()
    vertices = np.vstack([flat.vertices[corners], [[np.nan, 0, 0], [9, 9, 9]]])
    soup = Mesh(vertices, np.vstack([np.arange(len(corners)).reshape(-1, 3), [0, 1, len(corners)]]))
    on_soup = np.unique(corners, return_index=True)[1][shuffled]
    split = Correspondence.from_vertex_map(soup, soup, np.append(on_soup[corners], [0, 0]))
    assert quality(split) == pytest.approx(quality(Correspondence.from_vertex_map(flat, flat, shuffled)))
