import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from meshcorr.geometry.procrustes import transformed
from meshcorr.geometry.seating import seated
from meshcorr.geometry.surface import Triangulation

BALL = trimesh.creation.icosphere(4)


def after_seating(points, vertices, faces):
    surface, seeds = Triangulation(vertices, np.array(faces)), KDTree(vertices).query(points)[1]
    return transformed(seated(np.eye(4), points, np.ones(len(points)), surface, seeds), points)


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_piece_of_a_shaft_slides_back_to_its_place_and_size(unit):
    x, y, z = BALL.vertices.T
    shaft = unit * np.c_[x, 0.12 * y * (1 + 0.4 * x) + 0.1 * x**3, 0.08 * z + 0.05 * x**2]
    piece = shaft[np.abs(x) < 0.5]
    moved = 1.1 * Rotation.from_rotvec([0.2, 0, 0]).apply(piece) + (0.15 * unit, 0, 0)
    assert np.abs(after_seating(moved, shaft, BALL.faces) - piece).max() < 0.005 * unit


def test_a_ball_takes_the_size_of_another_without_turning():
    points = np.array(BALL.vertices[::7])
    assert np.allclose(after_seating(1.2 * points, np.array(BALL.vertices), BALL.faces), points, atol=0.01)


def test_points_beyond_the_rim_have_no_say():
    egg = BALL.copy().apply_scale([1, 0.7, 0.5])
    points = np.array(egg.vertices)
    egg.update_faces(egg.triangles_center[:, 0] < 0.6)
    egg.remove_unreferenced_vertices()
    assert np.allclose(after_seating(points + 0.03, np.array(egg.vertices), egg.faces), points, atol=0.005)
