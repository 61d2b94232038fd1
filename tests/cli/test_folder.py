import csv
from dataclasses import replace
from pathlib import Path

import distributed
import numpy as np
import pytest

import meshcorr
from meshcorr import Correspondence, load
from meshcorr._support import jobs
from meshcorr.io import save
from meshcorr.shape_model import ShapeModel, in_template_connectivity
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
    """Identity maps for `align_collection`. Returns each call's options; `.altered` edits a map."""

    class Calls(list):
        altered = staticmethod(lambda match: match)

    calls = Calls()

    class Identities:
        def __init__(self, meshes, template=None, **options):
            self.meshes, self.template = meshes, template or 0
            calls.append(options)

        def __getitem__(self, pair):
            a, b = (self.meshes[k] for k in pair)
            match = Correspondence.from_vertex_map(a, b, np.arange(len(a.vertices)))
            return calls.altered(replace(match, score=1.0))

    monkeypatch.setattr(meshcorr, "align_collection", Identities)
    monkeypatch.setattr(
        "meshcorr.cli._folder.matched_to_mean", lambda maps, **_: in_template_connectivity(maps)
    )
    return calls


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_folder_gives_maps_meshes_landmarks_and_a_model(run, herd, identities):
    run("align herd -o out --landmarks =b.mrk.json --jobs 3 --no-mirror")
    assert (identities[0]["jobs"], identities[0]["mirror"]) == (3, False)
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
    model = ShapeModel.load("out")
    assert model.names == NAMES
    assert [
        float(row["specificity"]) for row in table("out/quality.csv")
    ] == model.quality().specificity.tolist()
    assert "Mode 2" in Path("out/model.html").read_text("utf-8")


def test_a_table_of_groups_gives_their_differences(run, herd, identities):
    dog = load("herd/a.ply")
    save(replace(dog, vertices=dog.vertices * (1, 1.2, 1)), "herd/c.ply")
    Path("groups.csv").write_text("mesh,breed\n=b,=low\na.obj,=low\na.ply,tall\nc,tall\n")
    assert "=low and tall: 0 of 500 vertices differ" in run("align herd -o out --groups groups.csv").stdout
    rows, (found,) = table("out/differences.csv"), ShapeModel.load("out").compare("groups.csv")
    assert (rows[7]["from"], rows[7]["to"], rows[7]["vertex"]) == ("'=low", "tall", "7")
    assert np.allclose(
        [[float(row[axis]) for axis in ("dx", "dy", "dz")] for row in rows], found.displacement
    )
    assert min(float(row["p"]) for row in rows) >= 1 / 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("herd -o herd", "already exists"),
        ("herd -o none/out", "does not exist"),
        (". -o out", "at least two"),
        ("herd -o out --scale 1", "only to two meshes"),
        ("herd -o out --groups herd/notes.txt", "names none of the meshes"),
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


def test_doubtful_broken_and_mirrored_shapes_are_named_and_kept_from_spoiling_the_model(
    run, herd, identities
):
    dog = load("herd/a.ply")
    save(replace(dog, vertices=dog.vertices * (1, 1, -1)), "herd/left.ply")
    has = np.linalg.norm(dog.vertices - dog.vertices[10], axis=1) > 0.1 * np.ptp(dog.vertices)

    def altered(match):
        changes = {
            "a.obj": {"score": 0.1},
            "a.ply": {"forward": match.forward._replace(confidence=has * 1.0)},
            "left.ply": {"mirrored": True},
        }
        return replace(match, **changes[match.target.name])

    identities.altered = altered
    result = run("align herd -o out --landmarks =b.mrk.json")
    assert "mirror images of =b.obj: left.ply" in result.stdout
    doubtful, broken, unplaced = result.stderr.splitlines()
    assert "doubtful" in doubtful
    assert doubtful.endswith("a.obj")
    assert broken.endswith("missing parts are estimated in the model: a.ply")
    assert unplaced.endswith("not placed on a.ply: p")
    assert read_landmarks("out/landmarks/a.ply.mrk.json").unplaced == ["p"]
    assert np.array_equal(np.isfinite(load("out/meshes/a.ply.ply").vertices[:, 0]), has)
    assert [row["in_model"] for row in table("out/alignment.csv")] == ["False", "True", "True"]
    _, right, left = (float(row["mode_1"]) for row in table("out/scores.csv"))
    assert left == pytest.approx(right, rel=0.25)


def test_the_maps_are_kept_when_too_few_are_sure_for_a_model(run, herd, identities):
    identities.altered = lambda match: replace(match, score=0.1)
    assert "no model was written" in run("align herd -o out").stderr
    assert sorted(path.name for path in Path("out").iterdir()) == ["alignment.csv", "maps", "meshes"]


def test_a_folder_of_clouds(run, herd, identities):
    Path("clouds").mkdir()
    for k, name in enumerate(NAMES):
        save(meshcorr.Mesh(load(f"herd/{name}").vertices), f"clouds/{k}.ply")
    run("align clouds -o out --template 0 --landmarks =b.mrk.json")
    assert np.allclose(
        read_landmarks("out/landmarks/2.mrk.json").points, load("clouds/2.ply").vertices[[10, 200]]
    )
    assert load("out/mean.ply").is_cloud
    assert len(table("out/scores.csv")) == 3


def test_a_stopped_run_picks_up_where_it_was(run, herd, monkeypatch):
    done, work = [], jobs._numbered

    def stop_after_one(number, function, *arguments):
        if any(Path("out").glob(".*/jobs/*.npz")) and not done:
            done.append("stopped")
            raise KeyboardInterrupt
        return work(number, function, *arguments)

    monkeypatch.setattr(jobs, "_numbered", stop_after_one)
    run("align herd -o out", fails="interrupted")
    kept, read = list(Path("out").glob(".*/jobs/*.npz")), jobs.read_archive
    monkeypatch.setattr(jobs, "read_archive", lambda path, *rest: (read(path, *rest), done.append(path))[0])
    run("align herd -o out")
    assert done == ["stopped", *kept]
    assert len(table("out/alignment.csv")) == 2
    assert not list(Path("out").glob(".*"))


def test_a_dask_cluster_does_the_work(run, herd):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        run(f"align herd -o out --template a.obj --scheduler {cluster.scheduler_address}")
        assert cluster.workers[0].state.executed_count > 0
    for name in NAMES[1:]:
        found, true = load(f"out/meshes/{name}.ply").vertices, load(f"herd/{name}").vertices
        assert np.linalg.norm(found - true, axis=1).mean() < 0.02 * np.ptp(true)
