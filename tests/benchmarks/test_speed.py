"""The speed benchmarks run and their peers agree with us. No time is asserted."""

import json

import pytest
from click.testing import CliRunner

from benchmarks import interface_jobs, interfaces
from benchmarks.speed import main
from meshcorr.io import save


@pytest.fixture(scope="module")
def data(quadruped, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dogs")
    for seed, pose in enumerate(("stand", "walk")):
        dog = quadruped("dog", pose, 500, seed)
        save(dog.mesh, folder / f"{pose}.ply")
        (folder / f"{pose}.json").write_text(json.dumps(dog.keypoints))
    return folder


def last_row(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [float(cell) for cell in result.stdout.splitlines()[-1].split("|")[2:-1]]


def test_geodesics(data):
    assert max(last_row("geodesics", data / "walk.ply", "--rows", 2)[-2:]) < 1e-6


def test_spectrum(data):
    assert last_row("spectrum", data / "walk.ply", "--count", 10)[-1] < 1e-6


def test_zoomout(data):
    assert last_row("zoomout", data, "--pairs", 1)[-1] > 90


def test_alignment(data):
    assert min(last_row("alignment", data, "--pairs", 1)) > 0


def test_every_job_has_a_call_and_inputs():
    assert interfaces.JOBS.keys() == interface_jobs.CALLS.keys()
    assert all(callable(getattr(interface_jobs, job.inputs)) for job in interfaces.JOBS.values())
