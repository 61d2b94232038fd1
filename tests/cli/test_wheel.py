import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np

import meshcorr

ROOT = Path(__file__).parents[2]
RUN_WITHOUT_TORCH = """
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
wheel.entry_points["meshcorr"].load()(sys.argv[2:])
"""


def test_a_built_wheel_aligns_from_another_folder_without_torch(tmp_path, dogs):
    expected = meshcorr.align(tmp_path / "a.obj", tmp_path / "b.ply")
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "meshcorr", source / "meshcorr")
    for name in "pyproject.toml", "setup.py", "README.md":
        shutil.copy(ROOT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)

    for module in source.glob("meshcorr/**/*.py"):
        installed = site / module.relative_to(source)
        assert installed.read_bytes() == module.read_bytes()
        # With the same time stamp, the kernels that were compiled above need not be compiled again.
        shutil.copystat(module, installed)
    for kernels in source.glob("meshcorr/**/__pycache__"):
        shutil.copytree(kernels, site / kernels.relative_to(source), ignore=shutil.ignore_patterns("*.pyc"))

    command = [sys.executable, "-c", RUN_WITHOUT_TORCH, site, "align", "a.obj", "b.ply", "-o", "map.txt"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert np.mean(np.loadtxt(tmp_path / "map.txt") == expected.vertex_map) > 0.99
