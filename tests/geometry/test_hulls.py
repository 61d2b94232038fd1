"""The gap between two convex hulls."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from meshcorr.geometry.hulls import hull_gap

BALL = np.array(trimesh.creation.icosphere(4, 0.3).vertices)


def test_a_similar_copy_has_no_gap_whatever_lies_inside_it():
    egg = BALL * [1, 0.7, 0.4] + 0.1 * BALL[:, :1] ** 2
    copy = 1.05 * Rotation.from_rotvec([0.1, -0.1, 0.05]).apply(np.r_[egg, 0.6 * egg[::3]]) + 0.02
    assert hull_gap(egg, copy) < 5e-4


def test_the_gap_between_a_ball_and_a_cube_is_the_spread_of_the_cubes_support():
    directions = BALL / 0.3
    support = 0.2 * np.abs(directions).sum(axis=1)
    cube = np.array(trimesh.creation.box((0.4, 0.4, 0.4)).vertices)
    assert hull_gap(BALL, cube) == pytest.approx(np.abs(support - support.mean()).mean(), rel=0.05)
