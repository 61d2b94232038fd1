import numpy as np
import pytest

from benchmarks.shape_models import lumpy_ellipsoids
from meshcorr.shape_model import shape_model


@pytest.fixture(scope="module")
def lumpy():
    """Sixteen shapes of 162 vertices, of which the last eight have a bump, and its profile."""
    return lumpy_ellipsoids([0] * 8 + [0.25] * 8, np.random.default_rng(0), level=2)


@pytest.fixture(scope="module")
def model(lumpy):
    return shape_model(lumpy[0])
