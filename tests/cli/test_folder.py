import csv
from dataclasses import replace
from pathlib import Path

import distributed
import numpy as np
import pytest

import meshcorr
from meshcorr import Correspondence, load
from meshcorr.mesh import save
from meshcorr.transfer import Landmarks, read_landmarks, write_landmarks

NAMES = ("=b.obj", "a.obj", "a.ply")


@pytest.fixture
def herd(run, quadruped):
    """Three dogs of one connectivity in the folder `herd`, and landmarks for the first."""
    dog = quadruped("dog", vertices=500).mesh
    Path("herd").mkdir()
    Path("herd/notes.txt").write_text("not a mesh")
    for k, name in enumerate(NAMES):
        save(replace(dog, vertices=dog.vertices * (1 + k / 20, 1, 1 + k * k / 50)), f"herd/{name}")
    write_landmarks(Landmarks(dog.vertices[[10, 200]], names=("p", "q")), "=b.mrk.json")


@pytest.fixture
def identities(monkeypatch):
    """Put identity maps in the place of `align_collection`. Returns the options of each call."""
    calls = []

    class Identities:
        def __init__(self, meshes, template=None, **options):
            self.meshes, self.template = meshes, template or 0
            calls.append(options)

        def __getitem__(self, pair):
            a, b = (self.meshes[k] for k in pair)
            return Correspondence.from_vertex_map(a, b, np.arange(len(a.vertices)))

    monkeypatch.setattr(meshcorr, "align_collection", Identities)
    return calls


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_folder_gives_maps_meshes_landmarks_and_a_model(run, herd, identities):
    run("align herd -o out --landmarks =b.mrk.json --jobs 3")
    assert identities[0]["jobs"] == 3
    for name in NAMES[1:]:
        mesh = load(f"herd/{name}")
        assert np.allclose(load(f"out/meshes/{name}.ply").vertices, mesh.vertices)
        assert Correspondence.load(f"out/maps/{name}.npz", "herd/=b.obj", mesh).score > 0.9
        landmarks = read_landmarks(f"out/landmarks/{name}.mrk.json")
        assert landmarks.names == ("p", "q")
        assert np.allclose(landmarks.points, mesh.vertices[[10, 200]])

    scores, variances = table("out/scores.csv"), table("out/variances.csv")
    assert [row["mesh"] for row in scores] == ["'=b.obj", "a.obj", "a.ply"]
    assert np.var([float(row["mode_1"]) for row in scores], ddof=1) == pytest.approx(
        float(variances[0]["variance"])
    )
    low, high = (load(f"out/modes/mode_1_{side}.ply").vertices for side in ("minus", "plus"))
    assert np.allclose((low + high) / 2, load("out/mean.ply").vertices)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("herd -o herd", "already exists"),
        ("herd -o none/out", "does not exist"),
        (". -o out", "at least two"),
        ("herd -o out --template a", "must name one mesh"),
        ("herd -o out --landmarks herd/notes.txt", "--template"),
        ("herd -o out --template a.ply --landmarks herd/notes.txt", "no landmarks"),
    ],
)
def test_mistakes_come_before_the_work_and_leave_nothing(run, herd, identities, arguments, message):
    before = set(Path().rglob("*"))
    run(f"align {arguments}", fails=message)
    assert not identities
    assert set(Path().rglob("*")) == before


def test_a_dask_cluster_does_the_work(run, herd):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        run(f"align herd -o out --template a.obj --scheduler {cluster.scheduler_address}")
        assert cluster.workers[0].state.executed_count > 0
    for name in NAMES[1:]:
        found, true = load(f"out/meshes/{name}.ply").vertices, load(f"herd/{name}").vertices
        assert np.linalg.norm(found - true, axis=1).mean() < 0.02 * np.ptp(true)
