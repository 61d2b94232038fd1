import itertools

import numpy as np
import pytest
import trimesh

import meshcorr
from meshcorr.matching import collection as matching
from meshcorr.matching.routes import (
    NEIGHBOURS,
    Link,
    Profile,
    cycle_errors,
    most_typical,
    routes_from,
    with_neighbours,
)
from meshcorr.shape_model import matched_to_mean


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
    distances = [np.abs(own[:, None] - own) / 20] * 5
    links = {pair: Link(own, 90.0, 0.7) for pair in itertools.permutations(range(5), 2)}
    links[0, 1] = links[1, 0] = Link(own[::-1], 70.0, 0.9)
    routes = routes_from(0, links, cycle_errors(distances, links))
    assert all(
        np.array_equal(there, own) and np.array_equal(back, own) for there, back, *_ in routes.values()
    )


def test_the_number_of_alignments_grows_linearly():
    profiles = [Profile(row, k > 0) for k, row in enumerate(np.random.default_rng(0).random((100, 32)))]
    assert most_typical(profiles) == 0
    pairs = [
        frozenset((k, j)) for k, *partners in with_neighbours(profiles, 0, range(1, 100)) for j in partners
    ]
    assert 99 < len(pairs) == len(set(pairs)) <= 99 * NEIGHBOURS
    assert [group[0] for group in with_neighbours(profiles, 0, [7])] == [7]


def test_sure_maps_take_one_search_each_and_leave_no_pyramids(quadruped, monkeypatch):
    searches, search = [], matching.search
    monkeypatch.setattr(matching, "search", lambda problems: searches.append(1) or search(problems))
    collection = meshcorr.align_collection(
        quadruped("dog", pose, 1500).mesh for pose in ("stand", "walk", "trot")
    )
    matched_to_mean(collection)
    assert len(searches) == 2
    holders = [k for k, each in enumerate(collection.prepared) if "pyramid" in each.largest.derived]
    assert holders == [collection.template]


def test_workers_give_the_same_maps(herd):
    meshes = [each.mesh for each in herd[0][:2]]
    alone, shared = (meshcorr.align_collection(meshes, template=1, jobs=jobs) for jobs in (1, 2))
    assert shared.template == 1
    assert np.array_equal(alone[0, 1].vertex_map, shared[0, 1].vertex_map)


def test_unsure_maps_resume_from_a_checkpoint(quadruped, tmp_path, monkeypatch):
    dogs = [quadruped("dog", pose, 1500).mesh for pose in ("stand", "walk", "trot")]
    options = {"settings": meshcorr.Settings(sure=1, moves=()), "mirror": False, "checkpoint": tmp_path}
    first = meshcorr.align_collection(dogs, template=0, **options)
    monkeypatch.setattr(matching, "problems", lambda *_: pytest.fail("aligned again"))
    assert np.array_equal(
        meshcorr.align_collection(dogs, template=0, **options)[0, 2].points, first[0, 2].points
    )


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
