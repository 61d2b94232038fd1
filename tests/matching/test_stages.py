"""Generated cases that call for the later rounds of the search, and for each stage of refinement."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import meshcorr
from assets.creature import true_map
from assets.hard_cases import hard_case, part
from assets.quadrupeds import quadruped
from benchmarks.ablation import WITHOUT
from meshcorr import Settings
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import pyramid
from meshcorr.matching.auto.refine import twists
from meshcorr.matching.auto.refine.elastic import OneWay
from meshcorr.matching.auto.refine.stages import refine


def case(name):
    if name == "elephant_front":
        a, b = quadruped("elephant", 4, 2000, 0), quadruped("elephant", 24, 2000, 1)
        a = part(a, a.rest[:, 0] > np.quantile(a.rest[:, 0], 0.3))
    else:
        a, b = hard_case(name, seed=int(name == "bent"))
    return a, b


@pytest.mark.parametrize(
    ("name", "limit"),
    [("long_neck", 7), ("long_tail", 3.2), ("bent", 2), ("front_half", 2), ("elephant_front", 3)],
)
def test_odd_proportions_poses_and_parts(name, limit, keypoint_error):
    a, b = case(name)
    assert keypoint_error(meshcorr.align(a.mesh, b.mesh), a, b) < limit


def test_sharpening_brings_back_skin_that_has_slid_round_the_body():
    a, b = quadruped("horse", "walk", 2000, 0), quadruped("horse", "trot", 2000, 1)
    source, target = (meshcorr.prepare(each.mesh).largest for each in (a, b))
    angle = 1.5 * np.exp(-np.square(a.rest[:, 0] / 0.2))
    axis = np.median(a.rest[np.abs(a.rest[:, 0]) < 0.1, 1])
    across = (a.rest[:, 1] - axis + 1j * a.rest[:, 2]) * np.exp(1j * angle)
    slid = np.c_[a.rest[:, 0], across.real + axis, across.imag]
    gaps = np.linalg.norm(slid[:, None] - b.rest, axis=2)

    def on_coarse(own, other, vertex_map):
        images = other.nearest[vertex_map[own.origin[pyramid(own).coarsened.fine_vertex]]]
        points = pyramid(other).coarsened.at_vertices(pyramid(other).coarse_vertex[images])
        return OneWay(points, np.ones(len(images), bool))

    maps = on_coarse(source, target, gaps.argmin(axis=1)), on_coarse(target, source, gaps.argmin(axis=0))
    true, errors = target.frame(b.vertices[true_map(a, b)[source.origin]]), []
    for settings in (Settings(), WITHOUT["sharpening"]):
        forward, _ = refine(Pair.of(pyramid(source), pyramid(target), settings), maps, 1.0)
        errors.append(np.linalg.norm(target.sample(target.vertices, forward.points) - true, axis=1).mean())
    assert errors[0] < 0.7 * errors[1]


def test_a_head_that_is_turned_aside_is_put_right():
    person = meshcorr.load(meshcorr.sample("person"))
    vertices = person.vertices
    height = (vertices[:, 1] - vertices[:, 1].min()) / np.ptp(vertices[:, 1])
    head, neck = height > 0.88, vertices[np.abs(height - 0.86) < 0.005].mean(axis=0)
    angles = np.radians(130) * np.clip((height[:, None] - 0.83) / 0.04, 0, 1)
    turned = Rotation.from_rotvec(angles * [0, 1, 0]).apply(vertices - neck)
    shapes = meshcorr.prepare((turned, person.faces)), meshcorr.prepare(person)
    errors = [
        np.linalg.norm(meshcorr.align(*shapes, settings=each).points - vertices, axis=1)[head].mean()
        for each in (None, WITHOUT["twists"])
    ]
    assert errors[0] < 0.005 * np.ptp(vertices[:, 1]) < errors[1] / 3


def test_the_end_of_a_limb_that_nothing_comes_back_to_is_left_as_it_is():
    shape = pyramid(meshcorr.prepare(meshcorr.sample("dog")).largest)
    own, share = np.arange(len(shape.surface.vertices)), twists._limb_ends(shape, Settings())[0]
    returns = np.where(share == 1, np.abs(share - 0.5).argmin(), own)
    maps = tuple(OneWay(shape.surface.at_vertices(each), own >= 0) for each in (own, returns))
    forward, _ = twists.untwisted(Pair.of(shape, shape), maps)
    assert np.array_equal(shape.surface.vertex_near(forward.points), own)
