import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from meshcorr.errors import InputError
from meshcorr.geometry.neighbours import nearest, nearest_both_ways


@pytest.mark.parametrize(
    ("m", "n", "dimension"), [(1, 1, 1), (900, 1100, 3), (4000, 4100, 3), (385, 1025, 40), (500, 7, 500)]
)
def test_finds_the_least_distance(m, n, dimension):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(m, dimension)), rng.normal(size=(n, dimension))
    squares = cdist(x, y, "sqeuclidean")
    forward, backward = nearest_both_ways(x, y)
    assert np.array_equal(forward, nearest(x, y))
    assert np.allclose(squares[np.arange(m), forward], squares.min(axis=1), rtol=1e-5, atol=1e-5)
    assert np.allclose(squares[backward, np.arange(n)], squares.min(axis=0), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 1e6), (1e-8, 0), (1e8, 0)])
def test_recovers_a_permutation_in_any_units(scale, shift):
    rng = np.random.default_rng(1)
    points, order = rng.normal(size=(1500, 6)) * scale + shift, rng.permutation(1500)
    forward, backward = nearest_both_ways(points[order], points)
    assert np.array_equal(forward, order)
    assert np.array_equal(backward, np.argsort(order))


def test_takes_integers_strided_arrays_and_no_queries():
    points = np.arange(40).reshape(4, 10).T
    assert nearest(points[::-3], points).tolist() == [9, 6, 3, 0]
    assert nearest(points[:0], points).shape == (0,)


def test_never_holds_the_whole_distance_matrix():
    points = np.random.default_rng(2).normal(size=(6000, 8))
    nearest(points[:5], points)
    tracemalloc.start()
    nearest(points, points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 * 4 / 20


@pytest.mark.parametrize(
    ("points", "cause"),
    [(np.zeros((0, 3)), "no points"), (np.zeros((2, 4)), "need arrays"), (np.full((2, 3), np.nan), "finite")],
)
def test_refuses_unusable_points(points, cause):
    with pytest.raises(InputError, match=cause):
        nearest(np.zeros((2, 3)), points)
