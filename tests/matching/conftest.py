import numpy as np
import pytest

import meshcorr
from assets.creature import keypoint_pairs
from meshcorr.evaluation import accuracy, geodesic_errors


@pytest.fixture(scope="session")
def keypoint_error():
    """The mean error of a match between two creatures, times 100 at unit area."""
    return lambda match, a, b: accuracy(geodesic_errors(match, keypoint_pairs(a, b), distance="edges"))[
        "error"
    ]


@pytest.fixture(scope="session")
def dog_and_horse(quadruped):
    """Two creatures and their default match."""
    dog, horse = quadruped("dog", "walk", 2000), quadruped("horse", "trot", 2000, seed=1)
    return dog, horse, meshcorr.align(dog.mesh, horse.mesh)


@pytest.fixture(scope="session")
def mean_gap():
    """The mean distance from a match's points to others, times 100 at unit area."""

    def gap(match, points):
        area = meshcorr.laplacian(match.target)[1].sum()
        return 100 * np.linalg.norm(match.points - points, axis=1).mean() / np.sqrt(area)

    return gap
