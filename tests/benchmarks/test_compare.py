import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from distributed import LocalCluster
from PIL import Image

from benchmarks.compare import main
from meshcorr.benchmark.datasets import BUNDLED, Dataset
from meshcorr.benchmark.matchers import Matcher
from meshcorr.benchmark.trials import Trial
from meshcorr.io import save

NAMES = ("a", "b", "c")
# The shapes are copies of one lumpy ball, so ranking vertices by their radius matches them exactly.
MATCHERS = """
import os, pathlib, time
import numpy as np

def rank(mesh):
    return np.argsort(np.linalg.norm(mesh[0] - mesh[0].mean(axis=0), axis=1))

def perfect(a, b, log=None, landmarks=None, shift=0):
    print("chatter")
    found = np.roll(rank(b), shift)[np.argsort(rank(a))]
    if landmarks is not None:
        assert len(landmarks) == 21 and (found[landmarks[:, 0]] == landmarks[:, 1]).all()
    if log:
        with open(pathlib.Path(__file__).with_name(log + ".log"), "a") as file:
            print(os.getppid(), file=file)
    return found

def both_ways(a, b):
    return perfect(a, b), perfect(b, a)

def by_index(a, b):
    return np.arange(len(a[0]))

def by_position(a, b):
    a, b = ((v - v.mean(axis=0)) / v.std(axis=0).mean() for v, _ in (a, b))
    return (a @ b.T).argmax(axis=1)

def broken(a, b, how):
    if not pathlib.Path(__file__).with_name("mended").exists():
        if how == "exit":
            os._exit(9)
        if how == "hang":
            time.sleep(600)
        return [0, 1] if how == "short" else 1 / 0
    return perfect(a, b)

def stalls(a, b):
    while len(list(pathlib.Path("out").glob("records/*-exact.npz"))) > 1 and not os.path.exists("go"):
        time.sleep(0.05)
    time.sleep(0.05)
    return perfect(a, b, "calls")
"""


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    (folder / "mine.py").write_text(MATCHERS)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("MESHCORR_CACHE", str(folder / "cache"))
        yield folder


@pytest.fixture
def data(plugins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ball = trimesh.creation.icosphere(1)
    vertices = ball.vertices * np.random.default_rng(0).uniform(1, 1.3, (42, 1))
    for folder in ("off", "corres"):
        Path("data", folder).mkdir(parents=True)
    for name in NAMES:
        save((vertices, ball.faces), f"data/off/{name}.off")
        np.savetxt(f"data/corres/{name}.vts", np.arange(1, 43), "%d")
    (plugins / "calls.log").write_text("")
    return Path("data")


@pytest.fixture
def run(data, monkeypatch):
    def run(arguments, status=0, figure=False, out="out"):
        with monkeypatch.context() as patch:
            if not figure:  # drawing takes longer than all the rest
                patch.setattr("meshcorr.benchmark.runner.draw_figure", lambda *_: None)
                patch.setattr("meshcorr.benchmark.tables.plot_pck", lambda *_, **__: None)
            result = CliRunner().invoke(main, f"data -o {out} {arguments}".split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        with Path(out, "pairs.csv").open() as file:
            return list(csv.DictReader(file))

    return run


def column(rows, name, matcher=None):
    return np.array([float(row[name] or "nan") for row in rows if matcher in (None, row["matcher"])])


def calls(plugins):
    return (plugins / "calls.log").read_text().split()


def test_pose_and_order_are_hidden_and_every_report_is_written(run):
    rows = run("-m mine:both_ways,label==$a_{$|b -m mine:by_index -m mine:by_position", figure=True)
    for name in ("error", "flipped", "round_trip"):
        assert column(rows, name, "'=$a_{$|b").tolist() == [0] * 6
    assert column(rows, "error", "mine:by_index").mean() > 25
    assert column(rows, "error", "mine:by_position").mean() > 15
    assert np.isnan(column(rows, "round_trip", "mine:by_index")).all()
    assert all((row["held_out"] == "True") == ("c" in (row["source"], row["target"])) for row in rows)
    table = Path("out/table.md").read_text()
    assert "exact geodesics" in table
    for pairs in (6, 4):
        assert rf"| =\$a\_{{\$\|b | {pairs} | 0 | 0 | 0 | 0 | 0 | 0.00 | 0.00 | 100.00 | 100.00 |" in table
    for name in ("pck.png", "pck_held_out.png", "figure.png"):
        with Image.open(Path("out", name)) as image:
            assert np.ptp(np.array(image.convert("RGB")), axis=2).max() > 50


def test_resuming_runs_only_what_is_new_and_never_mixes_settings(run, plugins, data):
    command = "-m mine:perfect,log=calls,label=mine"
    first = run(f"{command} --pairs 2")
    assert len(calls(plugins)) == 1 + 2  # with the untimed first call
    assert all(row in run(command) for row in first)
    assert {row["distance"] for row in run(f"{command} --distance edges")} == {"edges"}
    assert len(calls(plugins)) == 1 + 6
    assert len(run(f"{command} --seed 0 --seed 5")) == 12
    assert len(calls(plugins)) == 1 + 12
    assert len(run("-m mine:by_index")) == 12  # the earlier row stays in the table
    assert column(run(f"{command},shift=1"), "error", "mine").min() > 0
    np.savetxt(data / "corres/c.vts", np.arange(42, 0, -1), "%d")
    rows = run(command)
    assert {row["matcher"] for row in rows} == {"mine"}
    assert (column(rows, "error") > 0).sum() == 4


def test_each_set_can_have_its_own_weights(plugins):
    matcher = Matcher.parse("mine:perfect,weights={set}.pt", "smal_r")
    assert matcher.options == {"weights": "smal_r.pt"} and matcher.label == "mine:perfect,weights={set}.pt"


def test_changed_code_or_weights_make_another_matcher(data, plugins):
    versions = set()
    for code, weights in (("", "1"), ("", "2"), ("# better", "2"), ("", "1")):
        (plugins / "net.py").write_text(code)
        Path("weights").write_text(weights)
        sys.path_importer_cache.pop(str(plugins), None)
        versions.add(Matcher.parse("net:match,weights=weights").version)
    assert len(versions) == 3


def test_half_of_the_keypoints_are_given_and_the_others_scored(run, data):
    assert not column(run("-m mine:perfect,keypoints=half --pairs 2"), "error").any()
    dataset, pair = Dataset(data), ("a", "b")
    trial = Trial(
        Matcher.parse("zoomout,keypoints=half"), pair, *map(dataset.mesh, pair), dataset.truth(pair), 0
    )
    given, scored = trial.halves
    assert sorted([*given[:, 0], *trial.sample[scored, 0]]) == list(range(42))


def test_crashes_are_recorded_and_can_be_retried(run, plugins):
    command = " ".join(f"-m mine:broken,how={how}" for how in ("exit", "raise", "short")) + " --pairs 1"
    causes = [row["crash"] for row in run(command, status=1)]
    assert causes[:2] == ["died with status 9", "ZeroDivisionError: division by zero"]
    assert "one integer for each of the 42 vertices" in causes[2]
    assert (
        run("-m mine:broken,how=hang --pairs 1 --timeout 0.5", status=1)[3]["crash"] == "no answer in 0.5 s"
    )
    assert "| mine:broken,how=exit | 1 | 1 | 1 | 0 | 0 | 1 |  |" in Path("out/table.md").read_text()
    (plugins / "mended").touch()
    assert [row["crash"] for row in run(command, status=1)][:3] == causes
    assert [row["crash"] for row in run(f"{command} --retry-crashed")][:3] == [""] * 3


@pytest.mark.skipif(os.name != "posix", reason="sends Ctrl-C to a process group")
def test_an_interrupted_run_resumes(run, plugins):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(BUNDLED.parent), str(plugins)])}
    command = [sys.executable, "-m", "benchmarks.compare", "data", "-o", "out", "-m", "mine:stalls"]
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        while process.poll() is None and len(list(Path("out").glob("records/*-exact.npz"))) < 2:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
    assert not Path("out/pairs.csv").exists()
    Path("go").touch()
    (plugins / "calls.log").write_text("")
    assert column(run("-m mine:stalls"), "error").tolist() == [0] * 6
    assert len(calls(plugins)) == 1 + 4


def test_a_dask_cluster_gives_the_same_figures(run, plugins):
    command = "-m mine:perfect,log=calls,shift=1"
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        remote = run(f"{command} --scheduler {cluster.scheduler_address}")
        assert set(calls(plugins)) <= {str(worker.pid) for worker in cluster.workers.values()}
    assert column(remote, "error").tolist() == column(run(command, out="local"), "error").tolist()


def test_the_sets_own_orientation_can_be_kept_but_never_its_order(run):
    rows = run("-m mine:by_position -m mine:by_index --pairs 2 --keep-orientation")
    assert column(rows, "error", "mine:by_position").max() < 5
    assert column(rows, "error", "mine:by_index").min() > 25
    assert column(run("-m mine:by_position --pairs 2"), "error").min() > 10


def test_pair_lists(data):
    (data / "some.txt").write_text("source,target\r\na,b\r\nc,a\r\n\r\n")
    dataset = Dataset(data)
    assert dataset.pairs("some") == dataset.pairs("data/some.txt") == [("a", "b"), ("c", "a")]
    assert dataset.pairs("some", reverse=True) == [("b", "a"), ("a", "c")]
    assert dataset.pairs(count=3) == [("b", "c"), ("b", "a"), ("c", "b")]


def test_the_bundled_animals_are_a_data_folder():
    dataset = Dataset(BUNDLED)
    assert len(dataset.pairs()) == 12
    assert dataset.shape("dog")[1] == json.loads((BUNDLED / "keypoints.json").read_text())["dog"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "is not a folder"),
        ("data -m best", "unknown matcher"),
        ("data -m absent:match", "no module 'absent'"),
        ("data -m auto,fast", "key=value"),
        ("data -m auto,colour=red", "does not use 'colour'"),
        ("data -m auto -m fmap,label=auto", "same label"),
        ("data --list other", "no other.txt"),
        ("data --figure a,z", "no mesh named 'z'"),
        ("data --damage rust", "no kind of damage"),
        ("data --maps nowhere", "not a folder of maps"),
        ("data --maps data/off", "has no a_b with a suffix"),
        ("data -o data", "choose a new folder"),
    ],
)
def test_mistakes_are_named_before_any_work(data, arguments, message):
    result = CliRunner().invoke(main, arguments.split())
    assert result.exit_code == 1
    assert message in result.output
    assert not Path("out").exists()
