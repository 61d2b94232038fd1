import igl
import numpy as np
import pytest
from scipy.spatial import KDTree

from assets import pairs
from assets.body_plans import PLANS
from assets.designs import DESIGNS
from assets.populations import SKINS, population, vertices_at
from assets.skeleton import Body
from assets.variation import carried, varied
from meshcorr.mesh.topology import area_vectors, face_areas, vertex_normals


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("bodies")


@pytest.mark.parametrize(
    ("family", "seed"), [("tooth", 0), ("tooth", 1), ("bone", 2), ("quadruped", 2), ("furniture", 3)]
)
def test_the_truth_returns_home_and_turns_faces_over_only_if_mirrored(cache, family, seed):
    pair = pairs.random_pair(seed, cache, family, "overlap")
    (vertices, faces), (on_a, on_b) = pair.a, pair.truth.T
    back = pair.b_to_a[on_b]
    assert 0.2 < len(on_a) / len(vertices) < 0.95 and (back >= 0).mean() > 0.9
    gaps = np.linalg.norm(vertices[back] - vertices[on_a], axis=1)[back >= 0]
    assert gaps.mean() < 0.03 * np.sqrt(face_areas(vertices, faces).sum())
    images = pair.a_to_b[faces[(pair.a_to_b[faces] >= 0).all(1)]]
    facing = (area_vectors(pair.b[0], images) * vertex_normals(*pair.b)[images[:, 0]]).sum(1)
    assert facing.sum() / np.abs(facing).sum() * (-1 if pair.mirrored else 1) > 0.8


def test_regions_of_one_body_are_not_strangers():
    assert pairs.are_strangers("face", "tooth") and pairs.are_strangers("bone", "tooth")
    assert not pairs.are_strangers("face", "head") and not pairs.are_strangers("bone", "bone")


def test_a_seed_gives_one_pair(cache):
    first, again = (pairs.random_pair(2, cache, "bone", "") for _ in range(2))
    assert np.array_equal(first.a[0], again.a[0]) and np.array_equal(first.a_to_b, again.a_to_b)
    assert len(igl.boundary_facets(first.b[1])[0]) == 0


@pytest.mark.parametrize("name", PLANS)
def test_points_carried_to_another_individual_lie_on_its_skin(name):
    random = np.random.default_rng(0)
    species = PLANS[name].species(random)
    other, body = varied(species, random, 0.1), Body(species)
    points = random.uniform(*body.bounds, (100_000, 3))
    points = points[np.abs(body.distance(points)) < 0.003]
    weights = body.weights(points)
    assert np.allclose(carried(points, weights, species, species), points)
    assert np.median(np.abs(Body(other).distance(carried(points, weights, species, other)))) < 0.004
    assert not np.allclose(Body(other, PLANS[name].pose(other, random, 1)).motions, np.eye(4))


def test_a_variant_of_no_variety_is_its_design_and_any_other_keeps_the_symmetry():
    design = DESIGNS["aircraft"](np.random.default_rng(0))
    rest = np.zeros((len(design.parts), 3))
    same, other = (design.variant(np.random.default_rng(1), variety, rest) for variety in (0, 0.3))
    for part, model in zip(same.parts, design.parts, strict=True):
        assert np.allclose(part.centre, model.centre) and np.allclose(part.frame, model.frame)
    centres = np.array([part.centre for part in other.parts if part.half_sizes.any()])
    assert KDTree(centres).query(centres * (1, 1, -1))[0].max() < 1e-9
    assert not np.allclose(other.parts[3].half_sizes, design.parts[3].half_sizes)


@pytest.mark.parametrize("family", [*DESIGNS, *SKINS])
def test_the_members_of_a_population_share_their_places_and_any_symmetry(cache, family):
    (a, b), reflection = population(family, 2, "kin", np.random.default_rng(1), cache)
    size = np.sqrt(face_areas(*a[:2]).sum())
    for signs, side in [(1, 1)] + [(reflection, -1)] * (reflection is not None):
        there = vertices_at(a.place * signs, b)
        back = vertices_at(b.place * signs, a)[there]
        assert np.median(np.linalg.norm(a.vertices[back] - a.vertices, axis=1)) < 0.02 * size
        images = there[a.faces]
        facing = (area_vectors(b.vertices, images) * vertex_normals(*b[:2])[images[:, 0]]).sum(1)
        assert side * facing.sum() / np.abs(facing).sum() > 0.8
    assert not np.allclose(np.ptp(a.vertices, axis=0), np.ptp(b.vertices, axis=0))
