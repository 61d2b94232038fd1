"""Scans whose touching parts have fused."""

import numpy as np
import pytest
import trimesh

import meshcorr
from assets.creature import creature, true_map
from assets.hard_cases import legs_together
from assets.quadrupeds import HORSE, POSES
from meshcorr import Settings
from meshcorr.benchmark.damage import damage
from meshcorr.geometry.shell import ElasticShell
from meshcorr.geometry.surface import Triangulation
from meshcorr.matching.auto.moves.valleys import left_after, valley_depth
from meshcorr.mesh.topology import components, face_areas, lengths


@pytest.fixture(scope="module")
def horses():
    """A scan with its hooves fused, a clean horse, the scan's true places on that, and their match."""
    posed, clean = creature(HORSE, legs_together(15, 19)), creature(HORSE, POSES["trot"], seed=1)
    scan = damage(posed.vertices, posed.faces, "fused", np.random.default_rng(0))
    shapes = meshcorr.prepare(scan[:2]), meshcorr.prepare(clean.mesh)
    return *shapes, true_map(posed, clean)[scan.origin], meshcorr.align(*shapes)


def errors(match, true):
    """Times 100 at unit area."""
    vertices, faces = match.target.vertices, match.target.faces
    return 100 * lengths(match.points - vertices[true]) / np.sqrt(face_areas(vertices, faces).sum())


def test_fused_legs_are_parted(horses):
    *_, true, match = horses
    assert errors(match, true).mean() < 1.5
    assert (errors(match, true) > 5).mean() < 0.02
    assert match.overlap.all() and not match.doubtful


def test_the_scan_may_be_the_target(horses):
    scan, clean, _, match = horses
    assert np.array_equal(meshcorr.align(clean, scan).points, match.inverse.points)


def test_a_mirrored_scan_is_parted_and_landmarks_hold(horses):
    scan, clean, true, _ = horses
    image, pins = (scan.mesh.vertices * [1, 1, -1], scan.mesh.faces), np.c_[[5, 900], true[[5, 900]]]
    match = meshcorr.align(image, clean, mirror=True, landmarks=pins)
    assert errors(match, true).mean() < 2
    assert np.array_equal(match.vertex_map[pins[:, 0]], pins[:, 1])


def test_a_cut_round_a_waist_leaves_one_piece_with_nearly_all_the_area():
    ball = trimesh.creation.icosphere(4, 0.28)
    vertices = ball.vertices.copy()
    vertices[:, :2] *= 1 - 0.5 * np.exp(-np.abs(vertices[:, 2:]) / 0.04)
    shape = Triangulation(vertices, np.array(ball.faces))
    depth = valley_depth(ElasticShell(shape))
    assert depth[np.abs(vertices[:, 2]) < 1e-6].min() > 0.25 and depth[np.abs(vertices[:, 2]) > 0.1].max() < 0

    is_cut = (np.abs(vertices[:, 2]) < 0.015)[shape.faces].any(axis=1)
    rows = left_after(shape, is_cut, depth, Settings())
    assert len(np.unique(components(shape.faces[rows], len(vertices))[shape.faces[rows]])) == 1
    assert np.isin(np.flatnonzero(~is_cut), rows).all() and 0 < is_cut[rows].sum() < 0.2 * is_cut.sum()


def test_a_scan_that_is_all_valleys_is_not_cut_to_shreds(horses):
    scan, clean, true, _ = horses
    match = meshcorr.align(scan, clean, settings=Settings(valley_depth=-1.0))
    assert errors(match, true).mean() < 10
