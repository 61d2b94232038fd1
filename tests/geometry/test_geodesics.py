import _thread
import itertools
import sys
import threading
import time

import igl
import numpy as np
import pytest
import trimesh
from pygeodesic.geodesic import PyGeodesicAlgorithmExact
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from benchmarks.mangling import is_refused, mangled, through_geodesics
from meshcorr import InputError, geodesic_distances
from meshcorr.geometry.geodesics import METHODS, Geodesics

RHOMBUS = np.array([[0.0, 0, 0], [1, -3, 0], [2, 0, 0], [1, 3, 0]])


def grid(columns, rows):
    """Unit squares in the plane z = 0; vertex (x, y) has the index x * rows + y."""
    x, y = np.divmod(np.arange(columns * rows), rows)
    corner = np.flatnonzero((x < columns - 1) & (y < rows - 1))[:, None]
    faces = np.concatenate([corner + np.array([0, rows, rows + 1]), corner + np.array([0, rows + 1, 1])])
    return np.column_stack([x, y, 0.0 * x]), faces


def ball():
    sphere = trimesh.creation.icosphere(2)
    return np.array(sphere.vertices), np.array(sphere.faces)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def test_regular_plane():
    vertices, faces = grid(14, 11)
    assert_close(geodesic_distances((vertices, faces)), cdist(vertices, vertices))


def test_random_plane_with_slivers():
    points = np.random.default_rng(0).random((300, 2)) ** [1, 4]
    vertices = np.column_stack([points, np.zeros(300)])
    assert_close(geodesic_distances((vertices, Delaunay(points).simplices)), cdist(points, points))


def test_cube_from_every_vertex_of_a_regular_grid():
    box = trimesh.creation.box().subdivide().subdivide().subdivide()
    vertices = np.array(box.vertices)
    found = geodesic_distances(box)
    assert_close(found, found.T)
    for axis, side in itertools.product(range(3), (-0.5, 0.5)):
        on_side = np.flatnonzero(vertices[:, axis] == side)
        assert_close(found[np.ix_(on_side, on_side)], cdist(vertices[on_side], vertices[on_side]))
    # From a corner, a path stays on one side or crosses two.
    corner = np.flatnonzero((vertices == -0.5).all(axis=1))[0]
    low, middle, high = np.sort(vertices + 0.5, axis=1).T
    assert_close(found[corner], np.where(low > 0, np.hypot(middle, 1 + low), np.hypot(middle, high)))
    assert found[corner].max() == pytest.approx(np.sqrt(5))


def test_cylinder_closes_along_a_seam_that_differs_by_rounding():
    flat, faces = grid(17, 9)
    angle, height = flat[:, 0] * 2 * np.pi / 16, flat[:, 1] * 0.3
    steps = np.abs(flat[:, 0, None] - flat[:, 0])
    expected = np.hypot(np.minimum(steps, 16 - steps) * 2 * np.sin(np.pi / 16), height[:, None] - height)
    assert_close(
        geodesic_distances((np.column_stack([np.cos(angle), np.sin(angle), height]), faces)), expected
    )


def test_paths_turn_round_a_boundary():
    vertices, faces = grid(9, 9)
    faces = faces[~(vertices[faces].mean(axis=1)[:, :2] > 4).all(axis=1)]
    assert geodesic_distances((vertices, faces), 8 * 9 + 3)[2 * 9 + 8] == pytest.approx(17**0.5 + 20**0.5)


def test_paths_turn_at_a_saddle():
    angle = np.arange(12) * np.pi / 6
    rim = np.column_stack([np.cos(angle), np.sin(angle), 0.7 * (-1.0) ** np.arange(12)])
    faces = [[12, i, (i + 1) % 12] for i in range(12)]
    assert geodesic_distances((np.vstack([rim, [0, 0, 0]]), faces), 0)[6] == pytest.approx(
        2 * np.hypot(1, 0.7)
    )


@pytest.mark.parametrize("faces", [[[0, 1, 2], [0, 2, 3]], [[0, 1, 3], [1, 2, 3]]])
def test_rhombus(faces):
    found = geodesic_distances((RHOMBUS, faces))
    assert_close([found[0, 2], found[1, 3]], [2, 6])


@pytest.mark.parametrize("roughness", [0, 1e-8, 1e-5, 1e-2, 1])
def test_agrees_with_pygeodesic_on_terrain_with_holes(roughness):
    vertices, faces = grid(20, 20)
    vertices += roughness * np.random.default_rng(1).normal(size=vertices.shape) * [0.1, 0.1, 1]
    faces = np.delete(faces, [65, 165, 250], axis=0)
    peer = PyGeodesicAlgorithmExact(vertices, faces)
    sources = [0, 47, 210, 333]
    expected = [peer.geodesicDistances(np.array([source]))[0] for source in sources]
    np.testing.assert_allclose(geodesic_distances((vertices, faces), sources), expected, rtol=0, atol=1e-7)


def test_agrees_with_libigl_on_an_animal_in_any_pose_order_and_winding(quadruped):
    dog, rng = quadruped("dog"), np.random.default_rng(0)
    vertices, faces, everyone = dog.vertices.copy(), dog.faces.copy(), np.arange(len(dog.vertices))
    expected = [igl.exact_geodesic(vertices, faces, VS=np.array([i]), VT=everyone) for i in (3, 500)]
    assert_close(geodesic_distances(dog.mesh, [3, 500]), expected)
    order = rng.permutation(everyone)
    new = np.argsort(order)
    moved = 1000 * Rotation.random(rng=rng).apply(vertices[order]) + 1e6
    found = geodesic_distances((moved, rng.permuted(new[faces], axis=1)), new[[3, 500]])
    assert_close(found[:, new] / 1000, expected)


@pytest.mark.parametrize("method", METHODS)
def test_split_and_repeated_faces_change_nothing(method):
    vertices, faces = ball()
    corners = np.concatenate([faces, faces[:40, ::-1]]).ravel()
    found = geodesic_distances((vertices[corners], np.arange(corners.size).reshape(-1, 3)), 0, method=method)
    assert_close(found, geodesic_distances((vertices, faces), corners[0], method=method)[corners])


@pytest.mark.parametrize("method", METHODS)
def test_separate_unused_and_nan_vertices_are_infinitely_far(method):
    vertices, faces = ball()
    n = len(vertices)
    extra = [[9, 9, 9], [np.nan, 0, 0], vertices[5]]
    mesh = np.vstack([vertices, vertices + 3, extra]), np.vstack([faces, faces + n, [0, 1, 2 * n + 1]])
    found = geodesic_distances(mesh, method=method)
    assert_close(found[:n, :n], geodesic_distances((vertices, faces), method=method))
    assert np.isinf(found[:n, n:-1]).all()
    assert np.isinf(found[n:-1, :n]).all()
    assert not np.diag(found).any()
    assert_close(found[-1], found[5])
    first, second = [0, 0, 0, 2 * n, 5, 2 * n], [9, n, 2 * n, 2 * n, 2 * n + 2, 2 * n + 1]
    assert_close(Geodesics(mesh, method).between(first, second), found[first, second])


def test_no_path_leads_across_where_a_closed_surface_touches_itself():
    vertices, faces = ball()
    opposite = cdist(-vertices[:1], vertices).argmin()
    vertices[[0, opposite]] = 0
    assert geodesic_distances((vertices, faces), 0)[opposite] > 3


def test_three_sheets_on_one_edge():
    flat, faces = grid(5, 6)
    pages = [Rotation.from_euler("y", angle).apply(flat) for angle in (0, 2, 4)]
    found = geodesic_distances((np.vstack(pages), np.vstack([faces, faces + 30, faces[:, ::-1] + 60])))
    for first, second in itertools.permutations((0, 30, 60), 2):
        assert_close(found[first : first + 30, second : second + 30], cdist(flat, flat * [-1, 1, 1]))


def test_paths_pass_through_a_bow_tie_of_closed_cones():
    spike = np.array([[0, 0, 0], [5, 1, 0], [5, -1, 1], [5, -1, -1.0]])
    fine = trimesh.Trimesh(spike, [[0, 1, 2], [0, 2, 3], [0, 3, 1], [1, 3, 2]]).subdivide().subdivide()
    vertices, faces, n = np.array(fine.vertices), np.array(fine.faces), len(fine.vertices)
    tip = np.linalg.norm(vertices, axis=1).argmin()
    both = np.vstack([vertices, -vertices]), np.vstack([faces, np.where(faces == tip, tip, faces + n)])
    from_tip = geodesic_distances(fine, tip)
    assert_close(geodesic_distances(both)[:n, n:], from_tip[:, None] + from_tip)


@pytest.mark.parametrize("along", [0.0, 0.3, 0.5])
def test_paths_cross_faces_without_area(along):
    vertices, faces = grid(8, 8)
    for face in range(8, 40, 3):  # a new vertex on one side of the face, and a flat face to close the gap
        a, b, c = faces[face]
        new = len(vertices)
        vertices = np.vstack([vertices, (1 - along) * vertices[a] + along * vertices[b]])
        faces = np.vstack([faces, [new, b, c], [a, b, new], [a, a, b]])
        faces[face] = a, new, c
    np.testing.assert_allclose(geodesic_distances((vertices, faces)), cdist(vertices, vertices), atol=1e-7)


@pytest.mark.parametrize("noise", [0, 1e-13, 1e-9, 1e-6, 1e-3])
@pytest.mark.parametrize("onto", ["point", "line"])
def test_a_plane_stays_a_plane_when_a_block_of_it_collapses(onto, noise):
    vertices, faces = grid(11, 11)
    block = (np.abs(vertices[:, :2] - 5) <= 2).all(axis=1)
    vertices[block] = [5, 5, 0] + (vertices[block] - [5, 5, 0]) * [noise, 1 if onto == "line" else noise, 0]
    vertices = Rotation.random(rng=np.random.default_rng(0)).apply(vertices)
    np.testing.assert_allclose(
        geodesic_distances((vertices, faces)), cdist(vertices, vertices), rtol=0, atol=1e-7
    )


@pytest.mark.parametrize("height", [1e2, 1e5, 1e7])
def test_paths_go_round_and_up_a_needle(height):
    angle = np.arange(8) * np.pi / 4
    waist = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    faces = [[i, (i + 1) % 8, tip] for i in range(8) for tip in (8, 9)]
    found = geodesic_distances((np.vstack([waist, [0, 0, height], [0, 0, -height]]), faces))
    slant = np.hypot(1, height)  # laid flat, the faces are a sector of a circle with this radius
    turns = np.minimum(np.arange(8), 8 - np.arange(8)) * np.arcsin(np.sin(np.pi / 8) / slant)
    np.testing.assert_allclose(found[0], [*2 * slant * np.sin(turns), slant, slant], rtol=1e-7)


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_mangled_meshes_get_consistent_distances_or_a_reason(first):
    assert sum(is_refused(through_geodesics, mangled(seed)[0]) for seed in range(first, first + 30)) < 10


def test_approximations_are_near_but_not_the_same():
    exact, edges, heat = (geodesic_distances(ball(), method=method) for method in ("exact", "edges", "heat"))
    assert (edges >= exact - 1e-12).all()
    assert 1.02 < edges.mean() / exact.mean() < 1.12
    assert 1e-3 < np.abs(heat - exact).mean() / exact.mean() < 0.04


@pytest.mark.parametrize("method", ["exact", "edges"])
def test_pairs_and_diameter_agree_with_the_matrix(quadruped, method):
    mesh = quadruped("dog", vertices=500).mesh
    matrix, geodesics = geodesic_distances(mesh, method=method), Geodesics(mesh, method)
    first, second = np.random.default_rng(0).integers(len(matrix), size=(2, 300))
    assert_close(matrix, matrix.T)
    assert_close(geodesics.between(first, second), matrix[first, second])
    assert geodesics.diameter == pytest.approx(matrix.max(), rel=1e-3)


def test_output_to_a_file(tmp_path):
    found = geodesic_distances(ball(), [4, 2, 4], out=tmp_path / "d.npy", dtype="float32")
    assert isinstance(found, np.memmap)
    expected = geodesic_distances(ball())[[4, 2, 4]]
    np.testing.assert_allclose(np.load(tmp_path / "d.npy"), expected, rtol=1e-6)
    assert geodesic_distances(ball(), []).shape == (0, 162)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS replaces mapped files")
def test_a_file_that_is_still_mapped_is_refused_before_any_work(tmp_path, like_windows):
    held = geodesic_distances(ball(), 0, out=(path := tmp_path / "d.npy"))
    with pytest.raises(InputError, match=r"d\.npy: is in use"):
        geodesic_distances(ball(), 1, out=path, method="never looked up")
    assert held[0] == 0
    del held
    assert geodesic_distances(ball(), 1, out=path)[1] == 0
    assert list(tmp_path.iterdir()) == [path]


def test_a_matrix_that_cannot_fit_is_refused(tmp_path):
    huge = np.resize(RHOMBUS, (4_000_000, 3)), [[0, 1, 2]]
    with pytest.raises(InputError, match=r"GiB of memory.*out="):
        geodesic_distances(huge)
    with pytest.raises(InputError, match="GiB of disk"):
        geodesic_distances(huge, out=tmp_path / "d.npy")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sources": [162]}, "no vertex 162: indices run from 0 to 161"),
        ({"sources": [-1]}, "no vertex -1"),
        ({"sources": [0.5]}, "vertex indices"),
        ({"sources": [True, False]}, "vertex indices"),
        ({"method": "fast"}, "exact, edges, heat"),
        ({"dtype": int}, "float32 or float64"),
        ({"out": "ball.obj"}, r"\.npy"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        geodesic_distances(ball(), **options)


def test_interrupt_stops_the_threads_and_keeps_the_old_file(tmp_path, like_windows):
    path, sphere = tmp_path / "d.npy", trimesh.creation.icosphere(5)
    before = np.array(geodesic_distances(ball(), 0, out=path))

    def interrupt_once_started():
        while not any(thread.name.startswith("geodesics") for thread in threading.enumerate()):
            time.sleep(0.01)
        time.sleep(0.1)
        _thread.interrupt_main()

    threading.Thread(target=interrupt_once_started, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        geodesic_distances(sphere, range(2000), out=path)
    assert not any(thread.name.startswith("geodesics") for thread in threading.enumerate())
    assert list(tmp_path.iterdir()) == [path]
    assert_close(np.load(path), before)


@pytest.mark.parametrize("species", ["dog", "elephant"])
def test_the_diameter_of_a_large_mesh_is_found_in_a_corridor(quadruped, monkeypatch, species):
    mesh = quadruped(species).mesh
    expected = Geodesics(mesh).diameter
    monkeypatch.setattr("meshcorr.geometry.geodesics.distances.SCOUTED", 0)
    assert Geodesics(mesh).diameter == pytest.approx(expected, rel=2e-3)


def test_a_corridor_keeps_to_the_largest_piece(monkeypatch):
    ball = trimesh.creation.icosphere(3)
    speck = trimesh.creation.box([20, 0.1, 0.1]).apply_translation([0, 5, 0])
    monkeypatch.setattr("meshcorr.geometry.geodesics.distances.SCOUTED", 0)
    assert Geodesics(speck + ball).diameter == pytest.approx(np.pi, rel=5e-3)
