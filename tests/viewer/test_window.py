"""The real window, on a virtual display of its own, with real mouse and key events."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from assets.creature import true_map
from meshcorr import Correspondence, InputError, Mesh

STALE_SETTINGS = '{"windowWidth": 0, "windowHeight": 1}'


@pytest.fixture
def match(quadruped):
    """B is turned, inside out, in millimetres, far from the origin, and starts with a NaN vertex."""
    a, b = quadruped("dog", "walk"), quadruped("dog", "gallop", seed=1)
    vertices = np.r_[[[np.nan] * 3], 1000 * Rotation.random(rng=1).apply(b.vertices.copy()) + 1e6]
    target = Mesh(vertices, np.r_[b.faces[:, ::-1] + 1, [[0, 1, 2]]], name="100%s.ply")
    mirrored = Correspondence.from_vertex_map(
        a.mesh, target, true_map(replace(a, rest=a.rest * (1, 1, -1)), b) + 1
    )
    right = Correspondence.from_vertex_map(a.mesh, target, true_map(a, b) + 1)
    return replace(right, make_alternatives=lambda: (mirrored,))


@pytest.mark.skipif(not shutil.which("xdotool"), reason="needs xdotool")
def test_click_pin_realign_and_save_beside_stale_settings(match, tmp_path, display):
    folder = tmp_path / "work"
    folder.mkdir()
    (folder / ".polyscope.ini").write_text(STALE_SETTINGS)
    match.save(tmp_path / "match.npz", alternatives=True)
    command = [sys.executable, Path(__file__).with_name("drive_window.py"), tmp_path / "match.npz", tmp_path]
    with display() as environment:
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600
        )
    assert result.returncode == 0, result.stderr
    assert {path.name for path in folder.iterdir()} == {".polyscope.ini", "sq-dog-to-100_s.npz"}
    assert (folder / ".polyscope.ini").read_text() == STALE_SETTINGS
    saved = Correspondence.load(folder / "sq-dog-to-100_s.npz")
    assert np.array_equal(saved.vertex_map, np.load(tmp_path / "returned.npy"))


def test_a_display_without_opengl_is_named(match, tmp_path, display):
    match.save(tmp_path / "match.npz")
    command = [sys.executable, "-c", "import meshcorr; meshcorr.Correspondence.load('match.npz').show()"]
    with display("-extension", "GLX") as environment:
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
    assert "InputError: the viewer needs a display with OpenGL" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["match.npz"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_is_named(match, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(InputError, match=r"needs a display.*screenshot"):
        match.show()
