import numpy as np
import pytest
from scipy.stats import special_ortho_group

from meshcorr.geometry.shape_statistics import generalised_procrustes, principal_modes


@pytest.mark.parametrize("dimension", [2, 3])
def test_procrustes_takes_out_similarities(dimension):
    rng = np.random.default_rng(0)
    shape, weights = rng.normal(size=(20, dimension)), rng.random(20)
    rotations = special_ortho_group.rvs(dimension, 6, random_state=rng)
    copies = rng.uniform(0.1, 9, (6, 1, 1)) * shape @ rotations + rng.normal(size=(6, 1, dimension))
    aligned, mean = generalised_procrustes(copies, weights)
    assert np.allclose(aligned, mean)
    assert np.allclose(weights @ mean, 0)
    assert np.average((mean**2).sum(axis=1), weights=weights) == pytest.approx(1)
    assert len(principal_modes(aligned)[1]) == 0


def test_modes_are_the_eigenvectors_of_the_covariance():
    samples = np.random.default_rng(1).normal(size=(5, 8, 2))
    mean, modes, variances = principal_modes(samples)
    flat = modes.reshape(4, 16)
    assert np.allclose(mean, samples.mean(axis=0))
    assert np.allclose(flat @ flat.T, np.eye(4))
    assert np.allclose(flat.T * variances @ flat, np.cov(samples.reshape(5, 16).T))
    assert np.allclose(principal_modes(samples, 2)[2], np.sort(variances)[:-3:-1])
