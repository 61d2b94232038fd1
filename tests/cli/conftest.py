from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from meshcorr.cli import main
from meshcorr.io import save


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run `meshcorr` in an empty folder. With `fails`, it must end with one line that has that text."""
    monkeypatch.chdir(tmp_path)

    def invoke(arguments, fails=None):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        if fails is None:
            assert result.exit_code == 0, result.output
        else:
            assert result.exit_code != 0
            assert len(result.stderr.strip().splitlines()) == 1, result.stderr
            assert fails in result.stderr
        return result

    return invoke


@pytest.fixture
def dogs(tmp_path, quadruped):
    """a.obj, coloured and textured, and b.ply, the same dog turned and shuffled. Returns the true map."""
    a = quadruped("dog", vertices=500).mesh
    unit = (a.vertices - a.vertices.min(axis=0)) / np.ptp(a.vertices, axis=0)
    texture = np.full((4, 4, 3), 200, np.uint8)
    save(replace(a, colours=unit, uv=unit[:, :2], texture=texture), tmp_path / "a.obj")
    order = np.random.default_rng(0).permutation(len(a.vertices))
    truth = np.argsort(order)
    save((3 * a.vertices[order][:, [1, 2, 0]], truth[a.faces]), tmp_path / "b.ply")
    return truth
