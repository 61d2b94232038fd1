import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from meshcorr import Mesh, load, save
from meshcorr.benchmark.damage import points
from meshcorr.shape_model import shape_model


@pytest.fixture
def dogs_model(run, quadruped):
    """Saves model.npz, of dogs of several builds. Returns it, and a new dog."""
    dog = quadruped("dog").mesh
    builds = np.random.default_rng(0).normal(1, 0.06, (6, 3))
    model = shape_model([replace(dog, vertices=dog.vertices * build) for build in builds])
    model.save("model.npz")
    return model, replace(dog, vertices=100 * dog.vertices * (0.92, 1.1, 1))


def test_a_broken_scan_and_a_cloud_are_completed_though_another_file_is_bad(run, dogs_model):
    model, new = dogs_model
    Path("scans").mkdir()
    has = new.vertices[:, 0] > np.quantile(new.vertices[:, 0], 0.3)
    save(replace(new, faces=new.faces[has[new.faces].all(axis=1)]), "scans/front.obj")
    save(Mesh(points(new.vertices, new.faces, np.random.default_rng(0), 4000).vertices), "scans/cloud.ply")
    Path("bad.ply").write_text("not a mesh")
    run("fit model.npz scans bad.ply -o out", fails="bad.ply")

    rows = list(csv.DictReader(Path("out/scores.csv").read_text().splitlines()))
    assert [row["mesh"] for row in rows] == ["cloud.ply", "front.obj"]
    for row in rows:
        assert float(row["mode_1"]) == pytest.approx(model.project(new)[0], rel=0.3)
        completed = load(f"out/meshes/{Path(row['mesh']).stem}.ply")
        assert np.linalg.norm(completed.vertices - new.vertices, axis=1).mean() < 0.02 * np.ptp(new.vertices)
    vertices = list(csv.DictReader(Path("out/uncertainty/front.csv").read_text().splitlines()))
    assert np.mean([row["seen"] == "True" for row in vertices] == has) > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.npz none.ply -o out", "no such file"),
        ("model.npz . -o out", "has no mesh files"),
        ("model.npz model.npz -o out.ply", "the output is a folder"),
        ("model.npz model.npz -o out", "model.npz"),
        (". model.npz -o .", "already exists"),
    ],
)
def test_mistakes_leave_nothing(run, dogs_model, arguments, message):
    run(f"fit {arguments}", fails=message)
    assert [path.name for path in Path().iterdir()] == ["model.npz"]
