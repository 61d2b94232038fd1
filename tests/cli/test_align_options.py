from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from meshcorr import Correspondence, InputError
from meshcorr.cli._shared import check_outputs
from meshcorr.transfer import read_landmarks


@pytest.fixture
def options(run, dogs, monkeypatch):
    """What each call of `align` is given. It returns a mirrored map in which 100 vertices have no match."""
    match = Correspondence.from_vertex_map("a.obj", "b.ply", np.where(np.arange(500) < 100, -1, dogs))
    backward = match.backward._replace(confidence=(np.argsort(dogs) >= 100) * 1.0)
    match, calls = replace(match, backward=backward, mirrored=True, scale=3.0, score=0.9), []
    monkeypatch.setattr("meshcorr.api.align", lambda *_, **given: calls.append(given) or match)
    return calls


def test_side_and_scale_are_passed_on_and_reported(run, options):
    assert "score 0.90, mirrored, scale 3, overlap " in run("align a.obj b.ply -o m.txt").stdout
    assert (np.loadtxt("m.txt") == -1).sum() == 100
    run("align a.obj b.ply -o m.txt --no-mirror --scale 1 --extend")
    assert np.loadtxt("m.txt").min() >= 0
    run("align a.obj b.ply -o m.txt --mirror")
    assert [call.keys() - {"method"} for call in options] == [set(), {"mirror", "scale"}, {"mirror"}]
    assert (options[1]["mirror"], options[1]["scale"], options[2]["mirror"]) == (False, 1, True)
    run("align a.obj b.ply -o m.txt --scale 0", fails="--scale")


def test_transfer_names_what_has_no_counterpart(run, options, dogs):
    Path("marks.csv").write_text("nose,5\ntail,300\n")
    assert run("transfer a.obj b.ply --landmarks marks.csv -o b.tps").stderr.endswith("on b.ply: nose\n")
    assert read_landmarks("b.tps").placed.tolist() == [False, True]
    np.savetxt("labels.txt", np.full(500, 4), fmt="%d")
    assert "100 vertices of b.ply" in run("transfer a.obj b.ply --labels labels.txt -o b.txt").stdout
    assert np.array_equal(np.loadtxt("b.txt")[dogs], [-1] * 100 + [4] * 400)


def test_no_output_replaces_a_file_that_an_input_uses_or_another_output(run, dogs):
    run("align a.obj b.ply -o m.npz --picture a.obj.png", fails="is used by the input a.obj")
    Path("link.txt").hardlink_to("a.obj.mtl")
    run("align a.obj b.ply -o link.txt", fails="is used by the input a.obj")
    with pytest.raises(InputError, match="two outputs"):
        check_outputs(["c.obj", "c.obj.png"])
