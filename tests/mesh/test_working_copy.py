import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from meshcorr import InputError
from meshcorr.geometry.surface import Surface
from meshcorr.mesh.reduce import decimate, split_long_edges
from meshcorr.mesh.topology import components, edge_table, face_areas, sides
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
