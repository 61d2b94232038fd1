from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from assets.creature import true_map
from assets.hard_cases import part
from meshcorr import Correspondence, InputError, Mesh
from meshcorr.viewer.picture import ALARM, HEIGHT, MARGIN, WIDTH


def halves(match, path):
    match.screenshot(path)
    with Image.open(path) as image:
        return np.hsplit(np.array(image, dtype=int)[MARGIN:-MARGIN, MARGIN:-MARGIN], 2)


@pytest.fixture
def identity(quadruped):
    mesh = quadruped("horse", "walk").mesh
    return Correspondence.from_vertex_map(mesh, mesh, np.arange(1000))


def test_a_moved_copy_looks_the_same_with_no_display_and_stale_settings(identity, tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".polyscope.ini").write_text('{"windowWidth": 0, "windowHeight": 1}')
    a = identity.source
    moved = 1000 * a.vertices @ Rotation.random(rng=0).as_matrix() + 1e6
    b = Mesh(
        np.r_[moved, [[np.nan] * 3, [np.inf, 0, 0], [0, 0, 0]]], np.r_[a.faces[:, ::-1], [[0, 1000, 1001]]]
    )
    left, right = halves(Correspondence.from_vertex_map(a, b, np.arange(1000)), "match.png")
    assert left.shape == (3 * HEIGHT, WIDTH, 3) and 0.1 < np.mean(left < 250) < 0.6
    assert np.abs(left - right).mean() < 6
    assert {path.name for path in tmp_path.iterdir()} == {".polyscope.ini", "match.png"}


def test_a_scrambled_map_shows_in_every_row(identity, tmp_path):
    scrambled = np.random.default_rng(0).integers(1000, size=1000)
    good = halves(identity, tmp_path / "good.png")
    bad = halves(
        Correspondence.from_vertex_map(identity.source, identity.target, scrambled), tmp_path / "bad.png"
    )
    assert np.abs(good[0] - good[1]).mean() < 0.1
    assert all(row.mean() > 5 for row in np.vsplit(np.abs(bad[1] - good[1]), 3))


@pytest.mark.parametrize("faces", [[[0, 1, 2]], [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]])
def test_the_coarsest_meshes_and_a_collapsed_map(faces, tmp_path):
    mesh = Mesh(np.eye(4, 3), faces, name="tête\n$x$ " * 30)
    left, right = halves(Correspondence.from_vertex_map(mesh, mesh, np.zeros(4, int)), tmp_path / "é.JPG")
    assert (left < 200).any() and (right < 200).any()


def test_a_bad_path_is_refused_and_loses_nothing(identity, tmp_path):
    (tmp_path / "horse.ply").write_text("mine")
    for name, cause in (("horse.ply", r"\.png"), ("absent/match.png", "folder")):
        with pytest.raises(InputError, match=cause):
            identity.screenshot(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def panels(match, path):
    """The three rows of A's and of B's panel, as (3, 2, height, width, 3)."""
    match.screenshot(path)
    with Image.open(path) as image:
        return (
            np.array(image, int)[MARGIN:-MARGIN, MARGIN:-MARGIN]
            .reshape(3, HEIGHT, 2, WIDTH, 3)
            .swapaxes(1, 2)
        )


@pytest.mark.parametrize("as_cloud", [False, True])
def test_what_has_no_counterpart_is_grey_in_every_row(quadruped, tmp_path, as_cloud):
    dog = quadruped("dog", "walk", 2000)
    front = part(dog, dog.rest[:, 0] > -0.1)
    match = Correspondence.from_vertex_map(front, dog.vertices if as_cloud else dog, true_map(front, dog))
    shown = panels(match, tmp_path / "match.png")
    grey = ((np.ptp(shown, axis=4) < 2) & (shown[..., 0] < 200)).sum(axis=(2, 3))
    share = grey / (shown.min(axis=4) < 250).sum(axis=(2, 3))
    assert share[:, 0].max() < 0.02 and share[:, 1].min() > 0.25 and share[:, 1].max() < 0.6


def test_a_mirrored_map_is_drawn_as_a_reflection(quadruped, tmp_path):
    dog = quadruped("dog", "walk")
    reflected = Rotation.random(rng=0).apply(dog.vertices * [1, -1, 1])
    match = Correspondence.from_vertex_map(dog, (reflected, dog.faces), np.arange(1000))
    on_a, on_b = panels(match, tmp_path / "match.png")[0].min(axis=3) < 250
    assert (on_a ^ on_b[:, ::-1]).sum() < 0.02 * on_a.sum()


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_spike_changes_neither_the_size_nor_the_view_nor_the_paint(identity, tmp_path, side):
    vertices = identity.source.vertices.copy()
    vertices[7] += 1e4
    spiked = replace(identity, **{side: Mesh(vertices, identity.source.faces)})
    clean, found = panels(identity, tmp_path / "a.png"), panels(spiked, tmp_path / "b.png")
    is_alike = np.abs(found - clean).max(axis=4) < 40
    assert is_alike[clean.min(axis=4) < 250].mean() > 0.9 and is_alike.mean() > 0.96


def test_a_doubtful_map_is_flagged_in_red(identity, tmp_path):
    for score in 0.3, 0.9:
        replace(identity, score=score).screenshot(tmp_path / "match.png")
        with Image.open(tmp_path / "match.png") as image:
            assert ((np.array(image)[-MARGIN:] == ALARM).all(axis=2).sum() > 5000) == (score < 0.5)
