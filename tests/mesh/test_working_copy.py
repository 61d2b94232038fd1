import numpy as np
import pytest
import trimesh
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from meshcorr import InputError
from meshcorr.geometry.surface import Surface
from meshcorr.mesh.reduce import decimate, split_long_edges
from meshcorr.mesh.topology import components, distinct_rows, edge_table, face_areas, side_partners, sides
from meshcorr.mesh.winding import wind_outwards


def as_trimesh(vertices, faces):
    return trimesh.Trimesh(vertices, faces, process=False)


def test_decimation_keeps_topology_and_shape():
    torus = trimesh.creation.torus(1, 0.3, 96, 48)
    vertices, faces, cluster = decimate(np.array(torus.vertices), np.array(torus.faces), 500)
    reduced = as_trimesh(vertices, faces)
    assert len(vertices) == 500
    assert reduced.is_volume and reduced.euler_number == 0
    assert reduced.volume == pytest.approx(torus.volume, rel=0.05)
    assert np.linalg.norm(vertices[cluster] - torus.vertices, axis=1).max() < 0.25


def test_splitting_leaves_no_long_edge_and_no_crack():
    box = trimesh.creation.box((4, 1, 0.2))
    vertices, faces, parent = split_long_edges(np.array(box.vertices), np.array(box.faces), 0.3)
    assert np.linalg.norm(np.subtract(*vertices[sides(faces).T]), axis=1).max() <= 0.3
    assert (edge_table(faces)[2] == 2).all()
    assert np.allclose(np.bincount(parent, face_areas(vertices, faces)), box.area_faces)
    assert np.allclose(as_trimesh(vertices, faces).face_normals, box.face_normals[parent])


def test_any_winding_comes_out_outwards():
    sphere = trimesh.creation.icosphere(2)
    turned = np.random.default_rng(0).random(len(sphere.faces)) < 0.7
    faces = wind_outwards(
        np.array(sphere.vertices), np.where(turned[:, None], sphere.faces[:, ::-1], sphere.faces)
    )
    assert np.allclose(as_trimesh(sphere.vertices, faces).face_normals, sphere.face_normals)


def test_it_does_not_matter_which_side_of_a_fin_is_listed_first():
    ball = trimesh.creation.icosphere(3)
    vertices = np.vstack([ball.vertices, 1.1 * ball.triangles_center[0]]) * [3, 2, 1]
    fin = [*ball.faces[0, :2], len(ball.vertices)]
    one, other = (
        Surface.from_mesh((vertices, np.vstack([ball.faces, side, side[::-1]]))) for side in (fin, fin[::-1])
    )
    assert len(one.faces) == len(ball.faces) + 1
    assert np.array_equal(one.faces, other.faces)


@pytest.mark.parametrize("seed", range(3))
def test_the_copy_ignores_pose_scale_and_order(quadruped, seed):
    horse, rng = quadruped("horse", "walk"), np.random.default_rng(seed)
    order = rng.permutation(len(horse.vertices))
    moved = Rotation.random(rng=rng).apply(horse.vertices[order].copy()) * 10 ** rng.uniform(-3, 3)
    one = Surface.from_mesh(horse.mesh, 600)
    other = Surface.from_mesh((moved, np.argsort(order)[rng.permutation(horse.faces)]), 600)
    assert np.array_equal(one.vertices, other.vertices)
    assert np.array_equal(one.faces, other.faces)
    assert np.array_equal(one.nearest[order], other.nearest)


def test_large_touching_pieces_are_joined_and_debris_is_dropped():
    parts = [(1, 0), (0.7, 1.6), (0.05, 3), (0.5, 40)]
    pieces = [trimesh.creation.icosphere(2, radius).apply_translation([x, 0, 0]) for radius, x in parts]
    surface = Surface.from_mesh(trimesh.util.concatenate(pieces))
    assert components(sides(surface.faces), len(surface.vertices)).max() == 0
    assert surface.frame.size**2 == pytest.approx(pieces[0].area + pieces[1].area, rel=1e-3)


def test_a_mesh_without_area_is_refused():
    with pytest.raises(InputError, match="no area"):
        Surface.from_mesh(([[0, 0, 0], [1, 0, 0], [2, 0, 0]], [[0, 1, 2]]))


def test_a_speck_at_the_origin_changes_nothing_far_from_it(quadruped):
    dog = quadruped("dog")
    far = dog.vertices + np.array([4e5, 5e6, 100])
    speck = np.eye(3) * 0.001
    clean = Surface.from_mesh((far, dog.faces))
    surface = Surface.from_mesh((np.vstack([far, speck]), np.vstack([dog.faces, len(far) + np.arange(3)])))
    assert np.array_equal(surface.faces, clean.faces) and np.allclose(
        surface.vertices, clean.vertices, atol=1e-6
    )
    assert surface.is_matched.tolist() == [True] * len(far) + [False] * 3


@pytest.mark.parametrize("height", [2, 50, 1e4, 1e30])
def test_spikes_are_dropped_and_follow_their_neighbours(quadruped, height):
    dog = quadruped("dog")
    flung, vertices = [100, *dog.faces[700, :2]], dog.vertices.copy()
    vertices[flung] += height * np.ptp(vertices, axis=0).max()
    surface = Surface.from_mesh((vertices, dog.faces), 3500, even=True)
    assert np.flatnonzero(~surface.is_matched).tolist() == sorted(flung)
    assert surface.frame.size**2 == pytest.approx(face_areas(dog.vertices, dog.faces).sum(), rel=0.02)
    gaps = surface.vertices[surface.nearest[flung]] - surface.frame(dog.vertices[flung])
    assert np.linalg.norm(gaps, axis=1).max() < 0.1


def test_the_long_faces_of_a_drawn_model_are_no_spikes():
    for model in trimesh.creation.cone(1, 6, 200), trimesh.creation.capsule(30, 1):
        assert Surface.from_mesh(model).is_matched.all()


def test_an_eye_is_matched_and_a_crumb_is_not():
    parts = [(1, 0), (0.08, 1.02), (0.08, 1.4), (0.5, 40)]
    pieces = [trimesh.creation.icosphere(2, radius).apply_translation([x, 0, 0]) for radius, x in parts]
    is_matched = Surface.from_mesh(trimesh.util.concatenate(pieces)).is_matched
    assert is_matched.reshape(4, -1).mean(axis=1).tolist() == [1, 1, 0, 0]


def sheet(height, left, right):
    """Part of the graph of a function, wound to face up."""
    x, y = np.meshgrid(np.linspace(left, right, int(20 * (right - left)) + 2), np.linspace(-1, 1, 30))
    plane = np.column_stack([x.ravel(), y.ravel()])
    return as_trimesh(np.column_stack([plane, height(*plane.T)]), Delaunay(plane).simplices)


@pytest.mark.parametrize("seed", range(4))
def test_the_pieces_of_one_view_all_face_the_camera(seed):
    dome = sheet(lambda x, y: -0.4 * (x * x + y * y), -1, 1)
    flat, hollow = sheet(lambda x, y: 0 * x - 0.7, 1.3, 1.4), sheet(lambda x, y: 0.2 * y * y - 1, -1.4, -1.3)
    view = trimesh.util.concatenate([dome, flat, hollow])
    turned = np.random.default_rng(seed).random((len(view.faces), 1)) < 0.5
    faces = np.where(turned, view.faces[:, ::-1], view.faces)
    assert (
        as_trimesh(view.vertices, wind_outwards(np.array(view.vertices), faces)).face_normals[:, 2].min() > 0
    )
    assert Surface.from_mesh((view.vertices, faces)).is_matched.all()


def test_the_flat_sides_of_a_cracked_box_face_outwards():
    box = trimesh.creation.box((1, 2, 3)).subdivide().subdivide().subdivide()
    apart = box.triangles + 0.01 * box.face_normals[:, None]
    vertices, faces = np.unique(apart.reshape(-1, 3), axis=0, return_inverse=True)
    faces = faces.reshape(-1, 3)
    faces = wind_outwards(vertices, np.where(box.face_normals[:, :1] > 0.5, faces, faces[:, ::-1]))
    assert np.allclose(as_trimesh(vertices, faces).face_normals, box.face_normals)


def test_splitting_is_bounded_whatever_length_is_asked_for():
    needle = np.array([[0, 0, 0], [1e-3, 0, 0], [0, 1e6, 0]])
    assert len(split_long_edges(needle, np.array([[0, 1, 2]]), 1e-3)[1]) < 1_000_000


def test_dense_meshes_are_reduced_evenly_and_walked_exactly():
    ball = trimesh.creation.icosphere(7)
    surface = Surface.from_mesh((ball.vertices * [3, 2, 1], ball.faces), 1000)
    assert surface.mass.sum() == pytest.approx(1, rel=0.01) and surface.mass.max() < 4 * surface.mass.mean()
    some = np.arange(0, len(ball.vertices), 50)
    fine = surface.fine_index[some]
    found = surface.projected.closest(
        surface.projected.vertices[fine], surface.fine_vertex[surface.nearest[some]]
    )
    faces, weights = surface.on_mesh(found)
    assert np.mean(ball.faces[faces, weights.argmax(axis=1)] == some) > 0.99


def test_sides_on_rims_and_junctions():
    book = np.array([[0, 1, 2], [1, 0, 3], [0, 1, 4], [2, 1, 5]])
    assert side_partners(book).tolist() == [11, -1, -2, -1, -1, -2, -1, -1, -2, -1, -1, 0]


def test_rows_that_share_a_key_are_still_told_apart():
    rows = np.random.default_rng(0).integers(0, 4, (300, 3))
    first, group = distinct_rows(rows, rows[:, 0])
    assert sorted(first) == sorted(np.unique(rows, axis=0, return_index=True)[1])
    assert np.array_equal(rows[first][group], rows)


def test_a_mesh_cracked_at_every_edge_is_refused(quadruped):
    dog = quadruped("dog")
    corners = dog.vertices[dog.faces.ravel()] + np.random.default_rng(0).normal(0, 1e-4, (dog.faces.size, 3))
    with pytest.raises(InputError, match=r"1,996 separate pieces.*point cloud"):
        Surface.from_mesh((corners, np.arange(len(corners)).reshape(-1, 3)))
