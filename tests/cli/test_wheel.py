import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest

import meshcorr

ROOT = Path(__file__).parents[2]
WITHOUT_TORCH = """
import importlib.metadata, sys

class NoTorch:
    def find_spec(name, *_):
        if name == "torch":
            raise ModuleNotFoundError("no torch", name=name)

sys.meta_path.insert(0, NoTorch)
import meshcorr
assert meshcorr.__file__.startswith(sys.argv[1])
(wheel,) = importlib.metadata.distributions(path=[sys.argv[1]])
assert not [need for need in wheel.requires if "torch" in need and "extra" not in need]
"""
COMMAND = 'wheel.entry_points["meshcorr"].load()(sys.argv[2:])'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which a wheel is installed. It is built from a source archive, as `build` does."""
    meshcorr.align(meshcorr.sample("dog"), meshcorr.sample("giraffe"))
    folder = tmp_path_factory.mktemp("wheel")
    source, site = folder / "source", folder / "site"
    for name in "meshcorr", "assets":
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "LICENSE", "LICENSE-ASSETS":
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True, capture_output=True
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)

    for path in filter(Path.is_file, source.glob("meshcorr/**/*")):
        installed = site / path.relative_to(source)
        assert installed.read_bytes() == path.read_bytes()
        # With the same time stamp, the kernels that were compiled above need not be compiled again.
        shutil.copystat(path, installed)
    for kernels in ROOT.glob("meshcorr/**/__pycache__"):
        shutil.copytree(kernels, site / kernels.relative_to(ROOT), ignore=shutil.ignore_patterns("*.pyc"))
    return site


@pytest.fixture
def run(site, tmp_path):
    def without_torch(code, *arguments):
        command = [sys.executable, "-c", WITHOUT_TORCH + code, site, *arguments]
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return without_torch


def test_the_wheel_holds_one_package_with_its_samples_and_licences(site):
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["meshcorr"]
    assert {"dog.ply", "person.ply", "keypoints.json"} <= {
        path.name for path in site.glob("meshcorr/assets/*")
    }
    assert {path.name for path in site.glob("*.dist-info/licenses/*")} == {"LICENSE", "LICENSE-ASSETS"}


def test_the_readme_example_runs_from_another_folder_without_torch(run, tmp_path):
    done = run(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1])
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "match.png").stat().st_size > 10_000


def test_the_command_aligns_without_torch(run, tmp_path, dogs):
    done = run(COMMAND, "align", "a.obj", "b.ply", "-o", "map.txt")
    assert done.returncode == 0, done.stderr
    expected = meshcorr.align(tmp_path / "a.obj", tmp_path / "b.ply")
    assert np.mean(np.loadtxt(tmp_path / "map.txt") == expected.vertex_map) > 0.99


def test_a_missing_extra_names_its_own_packages_for_this_python(run, dogs):
    done = run(COMMAND, "align", "a.obj", "b.ply", "-o", "map.txt", "--method", "deep_shells")
    python, *words = shlex.split(done.stderr.partition("extra: ")[2].replace("\\", "\\\\"))
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"][
        "learn"
    ]
    assert python == sys.executable and set(words[words.index("install") + 1 :]) == set(extra)
