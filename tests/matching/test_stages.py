"""Generated cases that call for the moves of the search."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import meshcorr
from assets.hard_cases import hard_case, part
from assets.quadrupeds import quadruped
from assets.solids import lump
from meshcorr import Mesh, Settings
from meshcorr.matching.auto.hypothesis import hypothesis
from meshcorr.matching.auto.moves.stiffening import stiffened
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import pyramid, working_copy
from meshcorr.matching.auto.proposals.sample_maps import unpinned

WITHOUT_PRIOR = Settings(
    sure=1, **{name: {**getattr(Settings(), name), "surprise": 0} for name in ("weights", "sketch_weights")}
)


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


def test_a_head_that_is_turned_aside_is_put_right():
    person = meshcorr.load(meshcorr.sample("person"))
    vertices = person.vertices
    height = (vertices[:, 1] - vertices[:, 1].min()) / np.ptp(vertices[:, 1])
    head, neck = height > 0.88, vertices[np.abs(height - 0.86) < 0.005].mean(axis=0)
    angles = np.radians(130) * np.clip((height[:, None] - 0.83) / 0.04, 0, 1)
    turned = Rotation.from_rotvec(angles * [0, 1, 0]).apply(vertices - neck)
    match = meshcorr.align((turned, person.faces), person)
    assert np.linalg.norm(match.points - vertices, axis=1)[head].mean() < 0.005 * np.ptp(vertices[:, 1])


def test_skin_that_was_wrung_round_a_rigid_shape_goes_back():
    shape = pyramid(working_copy(Mesh(*lump(0, count=2000))))
    points = shape.sketch.positions
    turns = Rotation.from_rotvec(np.outer(points[:, 0] / points[:, 0].max(), [0.7, 0, 0]))
    ways = (KDTree(points).query(turns.apply(points, inverse=back))[1][None] for back in (False, True))
    best = stiffened(hypothesis(Pair.of(shape, shape), unpinned(*ways)))
    assert np.mean(best.samples.forward == np.arange(len(points))) > 0.95


def test_geometry_alone_finds_a_part(keypoint_error):
    a, b = case("elephant_front")
    assert keypoint_error(meshcorr.align(a.mesh, b.mesh, settings=WITHOUT_PRIOR), a, b) < 4
