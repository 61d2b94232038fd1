import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh

import meshcorr
from meshcorr.matching.routes import NEIGHBOURS, Link, cycle_errors, plan, routes_from


@pytest.fixture(scope="module")
def herd(quadruped):
    kinds = [("dog", "walk"), ("horse", "trot"), ("giraffe", "look"), ("horse", "graze")]
    creatures = [quadruped(species, pose, 1500, seed) for seed, (species, pose) in enumerate(kinds)]
    return creatures, meshcorr.align_collection(each.mesh for each in creatures)


def test_every_pair_is_right(herd, keypoint_error):
    creatures, collection = herd
    for i, j in itertools.combinations(range(len(collection)), 2):
        assert keypoint_error(collection[i, j], creatures[i], creatures[j]) < 6
    assert np.array_equal(collection[-1, 3].vertex_map, np.arange(1500))


def test_cycles_close(herd, mean_gap):
    _, collection = herd
    i, j, k = (n for n in range(4) if n != collection.template)
    assert mean_gap(collection[i, k], collection[i, j].pull(collection[j, k].points)) < 1


def test_triangles_outvote_a_wrong_link():
    # Five copies of a row of points. The link between 0 and 1 is reversed, and looks the best of all.
    own = np.arange(20)
    shapes = [SimpleNamespace(sketch=SimpleNamespace(distances=np.abs(own[:, None] - own) / 20))] * 5
    links = {pair: Link(own, 90.0, 0.7) for pair in itertools.permutations(range(5), 2)}
    links[0, 1] = links[1, 0] = Link(own[::-1], 70.0, 0.9)
    routes = routes_from(0, links, cycle_errors(shapes, links))
    assert all(
        np.array_equal(there, own) and np.array_equal(back, own) for there, back, *_ in routes.values()
    )


def test_the_number_of_alignments_grows_linearly():
    rng = np.random.default_rng(0)
    sketches = [SimpleNamespace(distances=rng.random(50), traits=rng.random((50, 1))) for _ in range(100)]
    hub, pairs = plan([SimpleNamespace(sketch=each, is_open=k > 0) for k, each in enumerate(sketches)])
    assert hub == 0
    assert 99 < len(pairs) <= 100 * (NEIGHBOURS + 1)


def test_workers_give_the_same_maps(herd):
    meshes = [each.mesh for each in herd[0][:2]]
    alone, shared = (meshcorr.align_collection(meshes, template=1, jobs=jobs) for jobs in (1, 2))
    assert shared.template == 1
    assert np.array_equal(alone[0, 1].vertex_map, shared[0, 1].vertex_map)


def test_bad_arguments(quadruped):
    dog = quadruped("dog").mesh
    with pytest.raises(meshcorr.InputError, match="at least 2"):
        meshcorr.align_collection([dog])
    with pytest.raises(meshcorr.InputError, match="from 0 to 1"):
        meshcorr.align_collection([dog, dog], template=2)


def test_strays_that_agree_with_each_other_stay_doubtful(quadruped):
    rings = [trimesh.creation.torus(1, radius) for radius in (0.3, 0.31, 0.32)]
    collection = meshcorr.align_collection(
        [quadruped("dog").mesh, quadruped("horse").mesh, *rings], template=0
    )
    assert [collection[0, k].doubtful for k in range(1, 5)] == [False, True, True, True]
    assert collection[0, 1].score > 0.9 and not collection.mirrored[1]
    assert collection[1, 2].doubtful
