"""A closed shape may be a part."""

import numpy as np
import pytest

import meshcorr
from assets.creature import true_map
from assets.pairs import random_pair
from meshcorr.benchmark.damage import damage
from meshcorr.mesh.topology import face_areas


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


@pytest.mark.parametrize(("family", "seed"), [("vessel", 500_001), ("organ", 500_019), ("bone", 500_025)])
def test_the_rough_lid_of_a_thing_comes_off_at_its_crease(tmp_path, family, seed):
    pair = random_pair(seed, tmp_path, family, "capped")
    (on_a, on_b), match = pair.truth.T, meshcorr.align(pair.a, pair.b)
    misses = np.linalg.norm(match.points[on_a] - pair.b[0][on_b], axis=1)
    assert misses.mean() < 0.03 * np.sqrt(face_areas(*pair.intact_b).sum())
