import numpy as np

from meshcorr import Mesh
from meshcorr.geometry.closest_points import ClosestPoints


def test_the_closest_point_of_a_cloud_is_a_finite_one_of_its_own():
    closest = ClosestPoints(Mesh([[np.nan, 0, 0], [0, 0, 0], [4, 0, 0], [0, 9, 0]]))
    queries = np.array([[0, 0, 1.0], [7, 4, 0]])
    faces, weights = closest(queries)
    assert faces.tolist() == [1, 2]
    assert weights.tolist() == [[1, 0, 0]] * 2
    assert np.allclose(closest.distances(queries), [1, 5])
