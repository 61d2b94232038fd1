from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from meshcorr import Correspondence, InputError, Mesh
from meshcorr.mesh.topology import lengths

SAME = np.arange(1000)


@pytest.fixture(scope="module")
def chain(quadruped, true_match):
    a, b, c = quadruped("dog"), quadruped("dog", "trot", seed=1), quadruped("dog", "walk", 2000)
    return a, b, c, true_match(a, b), true_match(b, c)


def cut(match, there, back):
    """The map with no counterpart outside two masks."""
    forward, backward = (
        way._replace(confidence=way.confidence * kept)
        for way, kept in ((match.forward, there), (match.backward, back))
    )
    return replace(match, forward=forward, backward=backward)


def test_points_on_faces_are_composed_in_both_directions(chain, tmp_path):
    a, _, c, ab, bc = chain
    ac = ab.then(bc)
    for way, own, other, first, second in (ac, a, c, ab, bc), (ac.inverse, c, a, bc.inverse, ab.inverse):
        by_vertices = other.rest[second.vertex_map[first.vertex_map]]
        assert lengths(way.pull(other.rest) - own.rest).mean() < lengths(by_vertices - own.rest).mean() / 5
        assert way.overlap.all() and (way.confidence <= first.confidence).all()
    assert np.array_equal(bc.inverse.then(ab.inverse).points, ac.inverse.points)
    ac.save(tmp_path / "ac.npz")
    assert np.array_equal(Correspondence.load(tmp_path / "ac.npz").points, ac.points)


def test_a_similarity_changes_only_the_side_and_the_scale(chain):
    _, b, _, ab, _ = chain
    soup = Mesh(b.vertices[b.faces.ravel()] * [-7, 7, 7], np.arange(b.faces.size).reshape(-1, 3))
    first_corner = np.unique(b.faces, return_index=True)[1]
    similar = replace(Correspondence.from_vertex_map(b, soup, first_corner, b.faces.ravel()), score=0.5)
    there = ab.then(similar)
    assert np.allclose(there.points, ab.points * [-7, 7, 7]) and np.allclose(there.confidence, ab.confidence)
    assert (there.mirrored, there.score, there.scale) == (True, ab.score / 2, pytest.approx(7 * ab.scale))
    back = there.then(similar.inverse)
    assert np.allclose(back.points, ab.points) and np.allclose(back.inverse.points, ab.inverse.points)
    assert (back.mirrored, back.scale) == (False, pytest.approx(ab.scale))


def test_the_overlap_is_what_both_maps_have(chain):
    a, b, c, ab, bc = chain
    x, y, z = (shape.rest[:, 0] for shape in (a, b, c))
    front = cut(ab, x > -0.2, y > -0.2)
    ac = front.then(cut(bc, y < 0.2, z < 0.2))
    for way, along in (ac, x), (ac.inverse, z):
        assert way.overlap[np.abs(along) < 0.15].all() and not way.overlap[np.abs(along) > 0.25].any()
    apart = front.then(cut(bc, y < -0.4, z < -0.4))
    assert apart.score == 0 and not apart.overlap.any() and not apart.inverse.overlap.any()


def test_a_point_astride_a_tear_takes_a_side(chain):
    _, b, _, ab, _ = chain
    is_foot = (b.rest[:, 1] < 0.2) & (b.rest[:, 0] > 0)
    torn = np.where(is_foot, b.keypoints["nose"], SAME)
    landed = ab.then(Correspondence.from_vertex_map(b, b, torn, SAME)).points
    gaps = lengths(landed - ab.points), lengths(landed - b.vertices[b.keypoints["nose"]])
    assert np.minimum(*gaps).max() < 0.05


def test_clouds_may_stand_anywhere_in_a_chain(chain):
    a, b, c, ab, bc = chain
    onto_cloud = Correspondence.from_vertex_map(b, c.vertices, bc.vertex_map, bc.inverse.vertex_map)
    ac = ab.then(onto_cloud)
    assert np.array_equal(ac.faces, ac.vertex_map)
    assert lengths(ac.pull(c.rest) - a.rest).mean() < 2 * KDTree(c.rest).query(a.rest)[0].mean()
    assert lengths(ac.then(ac.inverse).points - a.vertices).mean() < 0.02


def test_maps_that_do_not_meet_are_refused(chain):
    *_, ab, bc = chain
    for other, cause in (bc.inverse, "pass its inverse"), (ab, "different mesh"), (SAME, "ndarray"):
        with pytest.raises(InputError, match=cause):
            ab.then(other)
