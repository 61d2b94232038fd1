import numpy as np
import pytest
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from meshcorr.render.raster import Camera, rasterise, shade


@pytest.mark.parametrize("distance", [np.inf, 2.0])
def test_each_pixel_sees_a_point_that_projects_to_its_centre(quadruped, distance):
    dog = quadruped("dog", "walk")
    camera = Camera(Rotation.random(rng=0).as_matrix(), dog.vertices.mean(0), 70.0, (90, 120), distance)
    raster = camera.rasterise(dog.vertices, dog.faces)
    seen = camera.project(raster.interpolate(dog.faces, dog.vertices)[raster.mask])
    assert len(seen) > 500
    assert np.allclose(seen[:, 1::-1], np.argwhere(raster.mask) + 0.5, atol=1e-3)
    assert np.allclose(seen[:, 2], raster.depth[raster.mask], atol=1e-5)


def test_no_pixel_falls_between_faces_whose_edges_cross_pixel_centres():
    random = np.random.default_rng(0)
    corners = np.r_[random.integers(0, 32, (80, 2)) + 0.5, [[-9, -9], [50, -9], [-9, 50], [50, 50]]]
    assert rasterise(np.c_[corners, np.ones(84)], Delaunay(corners).simplices, (32, 32)).mask.all()


@pytest.mark.parametrize("faces", [[[0, 1, 2], [3, 4, 5]], [[5, 4, 3], [2, 1, 0]]])
def test_the_nearer_face_wins_in_any_order_and_winding(faces):
    triangle = np.array([[0, 0], [8, 0], [0, 8]])
    raster = rasterise(np.c_[np.r_[triangle, triangle], [2, 2, 2, 1, 1, 1]], np.array(faces), (8, 8))
    assert raster.mask.sum() == 36 and (raster.depth[raster.mask] == 1).all()
    assert raster.interpolate(np.array(faces), np.ones(6), background=7)[-1, -1] == 7


@pytest.mark.parametrize("corner", [(np.nan, 0, 1), (0, np.inf, 1), (0, 0, np.nan), (0, 0, -1), (4, 4, 1)])
def test_broken_faces_and_faces_behind_the_camera_are_left_out(corner):
    points = np.array([corner, (8, 0, 1), (0, 8, 1)], dtype=float)
    assert not rasterise(points, np.array([[0, 1, 2]]), (8, 8), perspective=True).mask.any()


def test_framing_fills_the_image_with_y_up():
    points = np.array([[0, 0, 0], [1, 2, 0], [np.nan, 0, 0]])
    pixels = Camera.framing(points, np.eye(3), (100, 200), margin=0.1).project(points)
    assert np.allclose(pixels[:2, :2], [[80, 90], [120, 10]])


def test_shading_is_brightest_towards_the_light_on_either_side():
    brightness = shade(np.array([[0, 0, 2.0], [0, 0, -1], [1, 0, 1], [0, 0, 0]]), light=(0, 0, 1))
    assert np.allclose(brightness[:2], 1) and 1 > brightness[2] > brightness[3] > 0
