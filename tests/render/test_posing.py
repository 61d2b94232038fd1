"""Bending a mesh at a joint."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from meshcorr.render.posing import Joint


@pytest.mark.parametrize("turn", [[0.3, -1.2, 0.5], [0, 0, 0]])
def test_each_vertex_turns_and_grows_by_its_weight(turn):
    vertices, centre = np.random.default_rng(0).normal(size=(5, 3)), np.array([1.0, 2, 3])
    weight = np.linspace(0, 1, 5)[:, None]
    expected = centre + np.exp(0.2 * weight) * Rotation.from_rotvec(weight * turn).apply(vertices - centre)
    Joint(centre, weight[:, 0], 0.1).bend(vertices, turn, 0.2)
    assert vertices == pytest.approx(expected)
