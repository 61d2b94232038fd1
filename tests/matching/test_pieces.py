"""Pairing and merging, over a stand-in matcher that knows the truth: all lumps share one triangulation."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from assets.variation import waves
from meshcorr import Correspondence, Mesh
from meshcorr.geometry.procrustes import best_similarity, transformed
from meshcorr.matching.readings import best_reading
from meshcorr.mesh.objects import find_scenes

SPHERE = trimesh.creation.icosphere(2)
N = len(SPHERE.vertices)


def lump(kind, at=(0, 0, 0), size=1.0):
    random = np.random.default_rng(kind)
    points = np.array(SPHERE.vertices)
    return points * (1 + 0.12 * waves(points, random, 3)) * random.uniform(0.5, 1.2, 3) * size + at


def file_of(*lumps, seed=0):
    vertices = Rotation.random(random_state=seed).apply(np.vstack(lumps)) * (1 + 9 * seed)
    return Mesh(vertices, np.vstack([SPHERE.faces + N * k for k in range(len(lumps))]))


def by_number(calls, here, there, landmarks, initial):
    """Vertex k to vertex k, scored by how well a similarity, mirrored or not, explains that."""
    calls.append((len(here.vertices), landmarks, initial))
    match = Correspondence.from_vertex_map(here.mesh, there.mesh, np.arange(len(here.vertices)) % N)
    x, y = here.mesh.vertices, match.points
    fits = [transformed(best_similarity(side * x, y, np.ones(len(x))), side * x) - y for side in (1, -1)]
    misfits = np.linalg.norm(fits, axis=(1, 2)) / np.linalg.norm(y - y.mean(axis=0))
    score = float(np.exp(-5 * misfits.min())) if len(here.vertices) == len(there.vertices) else 0.2
    return replace(match, score=score, mirrored=bool(misfits.argmin()), scale=y.std(0).sum() / x.std(0).sum())


def aligned(a, b, landmarks=(), initial=None, calls=None):
    pairs = np.array(landmarks, dtype=int).reshape(-1, 2)
    matcher = partial(by_number, [] if calls is None else calls)
    return best_reading(find_scenes(a), find_scenes(b), matcher, pairs, initial).match


def partners(match):
    """For each lump of A the lump of B that all of it goes to, or None where none of it has a counterpart."""
    reached = np.where(match.overlap, match.vertex_map // N, -1).reshape(-1, N)
    assert (reached == reached[:, :1]).all()
    return [None if lump < 0 else lump for lump in reached[:, 0].tolist()]


def test_objects_laid_out_anew_find_their_own_partners_in_few_alignments():
    sizes, order, calls = np.linspace(1, 0.6, 8), [3, 0, 7, 5, 1, 6, 2, 4], []
    a = file_of(*(lump(k, (4 * k, 0, 0), sizes[k]) for k in range(8)))
    b = file_of(*(lump(k, (0, 4 * (n % 3), 4 * (n // 3)), sizes[k]) for n, k in enumerate(order)), seed=1)
    match = aligned(a, b, calls=calls)
    assert partners(match.inverse) == order and len(calls) <= 12
    assert np.array_equal(match.vertex_map % N, np.arange(8 * N) % N)
    assert match.score > 0.99 and match.scale == pytest.approx(10, rel=0.1) and not match.mirrored


@pytest.mark.parametrize("order", [[0, 1], [1, 0], [2, 4, 0, 3, 1]])
def test_identical_objects_are_told_apart_by_their_layout(order):
    lumps = [lump(0, (4 * k, 0, 0)) for k in range(len(order))]
    match = aligned(file_of(*lumps), file_of(*(lumps[k] for k in order), seed=2))
    assert partners(match.inverse) == order and not match.doubtful


def test_a_left_bone_takes_the_left_of_a_pair_and_a_mirrored_file_says_so():
    left, right = lump(0, (3, 0, 0)), -lump(0, (3, 0, 0))
    assert partners(aligned(file_of(lump(0)), file_of(right, left, seed=1))) == [1]
    other = lump(1, (0, 4, 0))
    match = aligned(file_of(left, other), file_of(-other, right, seed=1))
    assert partners(match) == [1, 0] and match.mirrored


def test_objects_without_partners_have_no_confidence_and_receive_nothing():
    a = file_of(lump(0), lump(1, (4, 0, 0)), lump(5, (0, 4, 0), 0.3))
    b = file_of(lump(3, (0, -6, 0), 1.5), lump(1, (4, 0, 0)), lump(0), seed=1)
    match = aligned(a, b)
    assert partners(match) == [2, 1, None] and partners(match.inverse) == [None, 1, 0]
    assert match.vertex_map.min() >= N and not match.doubtful


def test_one_against_twins_is_doubtful_until_a_landmark_or_a_map_decides():
    a, b = file_of(lump(0)), file_of(lump(0), lump(0, (4, 0, 0)), seed=1)
    match = pickle.loads(pickle.dumps(aligned(a, b)))
    assert match.doubtful and sorted(partners(match) + partners(match.alternatives[0])) == [0, 1]
    for twin in 0, 1:
        calls = []
        match = aligned(a, b, [(5, twin * N + 5)], calls=calls)
        assert partners(match) == [twin] and not match.doubtful and calls[0][1].tolist() == [[5, 5]]
        assert partners(aligned(a, b, initial=match, calls=calls)) == [twin]
        assert np.array_equal(calls[1][2].vertex_map, np.arange(N))


def test_objects_left_over_in_both_files_lower_the_score_and_in_one_they_do_not():
    shared, own, other = lump(0), lump(1, (9, 0, 0), 2), lump(2, (0, 5, 0), 2) * (0.2, 1, 5)
    assert aligned(file_of(shared, own), file_of(shared, seed=1)).score > 0.99
    match = aligned(file_of(shared, own), file_of(shared, other, seed=1), [(0, 0)])
    assert partners(match) == [0, None] and match.doubtful


def test_inner_walls_go_to_inner_walls_or_have_no_counterpart():
    hollow = file_of(lump(0, size=0.9), lump(0))
    match = aligned(hollow, file_of(lump(0) * (1.1, 1, 1), lump(0, size=0.85) * (1.1, 1, 1), seed=1))
    assert partners(match) == [1, 0] and (match.vertex_map[:N] == N + np.arange(N)).mean() > 0.95
    assert partners(aligned(hollow, file_of(lump(0), seed=1))) == [None, 0]
