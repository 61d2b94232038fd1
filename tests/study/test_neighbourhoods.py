from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import Delaunay

from meshcorr import Correspondence, Mesh, landmark_study
from meshcorr.study.neighbourhoods import Skin, local_steps
from meshcorr.transfer import Landmarks

GRID = np.indices((41, 41)).reshape(2, -1).T / 20 - 1
FACES = Delaunay(GRID).simplices
CORNERS = np.array([[-0.45, -0.45], [0.45, -0.4], [0.4, 0.45], [-0.4, 0.4]])


def crown(name, shift):
    """A plate with four cusps, each shifted its own way, and their tips. The grid does not follow them."""
    tips = CORNERS + shift * np.array([[1, 0], [0, 1], [-1, 0], [1, 1]])
    heights = 0.3 * np.exp(-np.square(GRID[:, None] - tips).sum(axis=2) / 0.05).sum(axis=1)
    return Mesh(np.c_[GRID, heights], FACES, name), np.c_[tips, np.full(4, 0.3)]


@pytest.mark.parametrize("side", [1, -1])
def test_a_patch_finds_its_cusp_in_any_pose_side_and_winding(side):
    (a, tips), (b, wanted) = crown("a", 0), crown("b", 0.07)
    placement = 7 * side * np.eye(3)[[1, 2, 0]]
    b, wanted = replace(b, vertices=b.vertices @ placement, faces=FACES[:, ::-1]), wanted @ placement
    match = replace(Correspondence.from_vertex_map(a, b, np.arange(len(GRID))), mirrored=side < 0)
    carried = b.vertices[np.square(GRID[:, None] - tips[:, :2]).sum(axis=2).argmin(axis=0)]
    carried[3] = np.nan
    steps = local_steps(match, Skin(a), Skin(b), tips, carried)
    before, after = (np.linalg.norm(x - wanted, axis=1)[:3] for x in (carried, carried + steps))
    assert (after < 0.6 * before).all()
    assert not steps[3].any()


def test_an_exact_map_is_left_alone():
    a, tips = crown("a", 0)
    b = replace(a, vertices=2 * a.vertices)
    match = Correspondence.from_vertex_map(a, b, np.arange(len(GRID)))
    assert np.allclose(local_steps(match, Skin(a), Skin(b), tips, 2 * tips), 0)


@pytest.mark.parametrize("on_cusps", [True, False])
def test_a_study_follows_the_neighbourhoods_only_if_that_helps_between_its_templates(matcher, on_cusps):
    matcher(lambda *_: {})
    on_grid = np.square(GRID[:, None] - CORNERS).sum(axis=2).argmin(axis=0)
    (*templates, specimen) = (
        (mesh, tips if on_cusps else mesh.vertices[on_grid])
        for mesh, tips in (crown("a", 0), crown("b", 0.05), crown("c", -0.06))
    )
    study = landmark_study([specimen[0]], [(mesh, Landmarks(points)) for mesh, points in templates])
    # On the cusps, the maps alone are off by 0.085 or more.
    assert np.linalg.norm(study.points[0] - specimen[1], axis=1).mean() < (0.06 if on_cusps else 1e-9)
