"""A closed shape may be a part."""

import numpy as np
import pytest

import meshcorr
from assets.creature import true_map
from meshcorr.benchmark.damage import damage


@pytest.mark.parametrize("seed", [0, 1])
def test_a_lid_and_what_it_replaces_have_no_counterpart(quadruped, seed):
    a, b = quadruped("horse", "walk", 2000), quadruped("horse", "trot", 2000, 1)
    part = damage(a.vertices, a.faces, "capped", np.random.default_rng(seed))
    match, is_skin = meshcorr.align((3 * part.vertices, part.faces), b.mesh), part.origin >= 0
    misses = np.linalg.norm(match.points - b.vertices[true_map(a, b)[part.origin]], axis=1)
    assert misses[is_skin].mean() < 0.03 and match.scale == pytest.approx(1 / 3, rel=0.1)
    assert match.overlap[is_skin].mean() > 0.9 and match.overlap[~is_skin].mean() < 0.4
    assert np.mean(match.inverse.overlap == (part.stand_in[true_map(b, a)] >= 0)) > 0.85
    assert np.array_equal(meshcorr.align(b.mesh, match.source).inverse.points, match.points)
