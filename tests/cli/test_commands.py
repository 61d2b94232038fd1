import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from meshcorr import Correspondence, load
from meshcorr.transfer import Landmarks, read_landmarks, write_landmarks


@pytest.fixture
def match(run, dogs):
    """The true map, saved as true.npz."""
    true = Correspondence.from_vertex_map("a.obj", "b.ply", dogs)
    true.save("true.npz")
    return true


@pytest.fixture
def aligning(monkeypatch):
    """Put a function in the place of `align`."""
    return lambda function: monkeypatch.setattr("meshcorr.api.align", lambda *_, **options: function(options))


def test_help_lists_the_commands_without_loading_them():
    arguments = [sys.executable, "-X", "importtime", "-m", "meshcorr", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert all(f"  {name} " in result.stdout for name in ("align", "transfer", "view"))
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not loaded & {"torch", "polyscope", "meshcorr.cli.align"}


def test_align_writes_the_map_as_archive_text_and_picture(run, dogs):
    result = run("align a.obj b.ply -o m.npz -o m.txt --index-base 1 --picture m.png")
    found = Correspondence.load("m.npz", "a.obj", "b.ply")
    assert f"score {found.score:.2f}" in result.stdout
    assert np.mean(found.vertex_map == dogs) > 0.8
    assert np.array_equal(np.loadtxt("m.txt"), found.vertex_map + 1)
    assert np.asarray(Image.open("m.png")).std() > 10


def test_landmarks_initial_maps_and_options_reach_align(run, match, dogs, aligning):
    calls = []
    aligning(lambda options: calls.append(options) or match)
    np.savetxt("pairs.txt", [[4, 8], [2, 3]], fmt="%d")
    np.savetxt("theirs.txt", dogs + 1, fmt="%d")
    run("align a.obj b.ply -o m.npz --landmarks pairs.txt --initial theirs.txt --index-base 1")
    assert calls[0]["landmarks"].tolist() == [[3, 7], [1, 2]]
    assert np.array_equal(calls[0]["initial"].vertex_map, dogs)

    write_landmarks(Landmarks(match.source.vertices[[3, 1]], names=("x", "y")), "a.mrk.json")
    write_landmarks(Landmarks(match.target.vertices[[2, 7]], names=("y", "x")), "b.fcsv")
    run("align a.obj b.ply -o m.npz --landmarks a.mrk.json --landmarks b.fcsv")
    assert calls[1]["landmarks"].tolist() == [[3, 7], [1, 2]]

    run("align a.obj b.ply -o m.npz --method zoomout --option step-size=2 --option model=m.pt")
    assert calls[2] == {"method": "zoomout", "step_size": 2, "model": "m.pt"}


def test_a_doubtful_map_comes_with_a_landmark_to_pin(run, match, aligning):
    aligning(lambda _: replace(match, score=0.1))
    result = run("align a.obj b.ply -o m.npz")
    assert "doubtful" in result.stderr
    assert f"vertex {match.suggested_landmark} of a.obj" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("aling", "No such command"),
        ("align a.obj b.ply", "Missing option"),
        ("align a.obj -o m.npz", "give two meshes"),
        ("align a.obj c.ply -o m.npz", "c.ply: no such file"),
        ("align a.obj b.ply -o none/m.npz", "does not exist"),
        ("align a.obj b.ply -o m.obj", "must end in .npz"),
        ("align a.obj b.ply -o m.npz -o ./m.npz", "two outputs"),
        ("align a.obj b.ply -o true.npz --initial true.npz", "also an input"),
        ("align a.obj b.ply -o m.npz --picture m.gif", "must end in .png"),
        ("align a.obj b.ply -o m.npz --landmarks none.txt", "none.txt: No such file"),
        ("align a.obj b.ply -o m.npz --option k", "KEY=VALUE"),
        ("align a.obj b.ply -o m.npz --jobs 2", "only to a folder"),
        ("align . -o out --method fmap", "only to two meshes"),
        ("view a.obj", "two meshes"),
        ("transfer a.obj b.ply -o b.ply", "also an input"),
        ("transfer a.obj b.ply -o c.off", "cannot hold a texture"),
        ("transfer b.ply a.obj -o c.ply", "no colours or texture"),
        ("transfer a.obj b.ply -o c.ply --uv --colours", "one thing at a time"),
        ("transfer true.npz b.ply -o c.ply", "--map"),
        ("transfer a.obj b.ply -o c.ply --labels true.npz", "not a text file"),
    ],
)
def test_mistakes_take_one_line_and_come_before_the_work(run, match, aligning, arguments, message):
    aligning(lambda _: pytest.fail("aligned in spite of the mistake"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run(arguments, fails=message)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_option_that_the_method_lacks_is_an_error(run, dogs):
    run("align a.obj b.ply -o m.npz --option colour=red", fails="colour")


def test_a_missing_extra_is_named(run, dogs, aligning, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    aligning(lambda _: __import__("torch"))
    run("align a.obj b.ply -o m.npz", fails="`learn` extra")


def test_control_c_ends_quietly(run, dogs, aligning):
    def interrupt(_):
        raise KeyboardInterrupt

    aligning(interrupt)
    assert run("align a.obj b.ply -o m.npz", fails="interrupted").exit_code == 130


@pytest.mark.filterwarnings("default")
def test_warnings_take_one_line(run, match, aligning):
    aligning(lambda _: warnings.warn("odd\nmesh", stacklevel=1) or match)
    assert run("align a.obj b.ply -o m.npz").stderr == "warning: odd mesh\n"


def test_view_shows_a_saved_map_and_saves_what_the_window_returns(run, match, monkeypatch):
    monkeypatch.setattr(Correspondence, "show", lambda shown: shown.inverse)
    run("view true.npz -o m.npz")
    assert Correspondence.load("m.npz").source.name == "b.ply"
    run("view b.ply a.obj --map true.npz -o m.npz")
    assert Correspondence.load("m.npz").source.name == "a.obj"


def test_transfer_of_appearance(run, match, dogs):
    run("transfer a.obj b.ply --map true.npz -o c.obj")
    result = load("c.obj")
    assert result.fingerprint == match.target.fingerprint
    assert np.allclose(result.uv, match.source.uv)
    assert np.array_equal(result.texture, match.source.texture)
    run("transfer a.obj b.ply --map true.npz --colours -o c.ply")
    assert np.allclose(load("c.ply").colours[dogs], match.source.colours, atol=1 / 255)


def test_transfer_runs_against_the_saved_direction_too(run, match, dogs):
    np.savetxt("labels.txt", np.arange(500) % 7, fmt="%d")
    run("transfer b.ply a.obj --map true.npz --labels labels.txt -o out.txt")
    assert np.array_equal(np.loadtxt("out.txt"), dogs % 7)
    run("transfer b.ply a.obj --map true.npz --labels labels.txt -o out.ply")
    assert len(np.unique(load("out.ply").colours, axis=0)) == 7

    np.savetxt("marks.txt", dogs[[5, 9]], fmt="%d")
    run("transfer b.ply a.obj --map true.npz --landmarks marks.txt -o out.mrk.json")
    assert np.allclose(read_landmarks("out.mrk.json").points, match.source.vertices[[5, 9]])
    run("transfer b.ply a.obj --map true.npz --indices -o back.txt")
    assert np.array_equal(np.loadtxt("back.txt"), np.argsort(dogs))
