import json
from pathlib import Path

import numpy as np
import pytest
import trimesh

import meshcorr
from assets.__main__ import BUNDLED
from assets.creature import keypoint_pairs, true_map
from assets.hard_cases import CASES, hard_case
from assets.quadrupeds import SPECIES, quadruped

ASSETS = Path(__file__).parents[2] / "assets"


def solid(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)


@pytest.mark.parametrize("species", SPECIES)
def test_animals_are_spheres_of_good_triangles_with_left_on_the_left(quadruped, species):
    animal = quadruped(species, "walk")
    mesh = solid(animal)
    assert len(animal.vertices) == 1000 and mesh.is_volume and mesh.euler_number == 2
    assert np.percentile(np.degrees(mesh.face_angles.min(1)), 1) > 25
    assert len(set(animal.keypoints.values())) == 30
    points = {name: animal.rest[vertex] for name, vertex in animal.keypoints.items()}
    assert points["nose"][0] > 0 > points["tail_tip"][0]
    for name in (name for name in points if name.startswith("left")):
        assert points[name][2] < 0
        assert np.allclose(points[name] * (1, 1, -1), points[name.replace("left", "right")], atol=0.02)


def test_a_seed_fixes_the_mesh_and_another_gives_an_unrelated_one():
    first, again, other = (quadruped("dog", 3, 500, seed) for seed in (0, 0, 1))
    assert np.array_equal(first.vertices, again.vertices) and np.array_equal(first.faces, again.faces)
    assert np.median(np.linalg.norm(first.rest - other.rest[true_map(first, other)], axis=1)) > 0.01


def test_dense_truth_agrees_with_the_keypoints_after_subdivision(quadruped):
    coarse, fine = quadruped("dog", "walk"), quadruped("dog", "gallop", 12_001, 1)
    assert len(fine.vertices) == 12_001 and solid(fine).is_volume
    on_coarse, on_fine = keypoint_pairs(coarse, fine).T
    assert np.array_equal(true_map(fine, coarse)[on_fine], on_coarse)
    assert true_map(coarse, fine).min() >= 0
    with pytest.raises(ValueError, match="only keypoints"):
        true_map(coarse, quadruped("horse", "walk"))


@pytest.mark.parametrize("name", CASES)
def test_hard_cases_have_their_topology_and_their_truth(quadruped, name):
    if name in ("hand", "insect"):
        awkward, ordinary = hard_case(name, 1000)
    else:
        awkward = CASES[name][0](1000, 2)
        ordinary = quadruped("horse" if name.startswith(("long", "no")) else awkward.name, "walk")
    mesh, is_partial = solid(awkward), name in ("front_half", "one_sided_scan")
    assert mesh.is_volume != is_partial
    if not is_partial:
        assert 1 - mesh.euler_number / 2 == {"trunk_handle": 1, "tail_handle": 1, "fused_legs": 2}.get(
            name, 0
        )
    on_awkward, on_ordinary = keypoint_pairs(awkward, ordinary).T
    assert len(on_awkward) >= 15
    if awkward.name == ordinary.name:
        assert np.mean(true_map(awkward, ordinary)[on_awkward] == on_ordinary) > 0.8
        assert (np.mean(true_map(ordinary, awkward) < 0) > 0.1) == is_partial


@pytest.mark.parametrize("species", BUNDLED)
def test_bundled_files_hold_the_generators_animals(quadruped, species):
    mesh, animal = meshcorr.load(ASSETS / f"{species}.ply"), quadruped(species, BUNDLED[species][0])
    keypoints = json.loads((ASSETS / "keypoints.json").read_text())[species]
    assert solid(mesh).is_volume and keypoints.keys() == animal.keypoints.keys()
    assert np.allclose(
        mesh.vertices[[*keypoints.values()]], animal.vertices[[*animal.keypoints.values()]], atol=1e-3
    )
