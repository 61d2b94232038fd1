"""Fixtures for every test."""

import errno
import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from assets import quadrupeds

VALIDATE = """
const validator = require("gltf-validator"), fs = require("fs");
const check = (path) => validator.validateBytes(new Uint8Array(fs.readFileSync(path)));
Promise.all(process.argv.slice(1).map(check))
  .then((reports) => console.log(JSON.stringify(reports.flatMap((report) => report.issues.messages))));
"""


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's own cache."""
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("MESHCORR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def quadruped():
    """`quadruped(species, pose="stand", vertices=1000, seed=0)`: a shared, read-only Creature."""

    @cache
    def build(species, pose, vertices, seed):
        creature = quadrupeds.quadruped(species, pose, vertices, seed)
        for array in (creature.vertices, creature.faces, creature.rest):
            array.flags.writeable = False
        return creature

    return lambda species, pose="stand", vertices=1000, seed=0: build(species, pose, vertices, seed)


@pytest.fixture
def like_windows(monkeypatch):
    """Makes Linux refuse, as Windows does, to rename, replace or delete a file that is mapped."""

    def guarded(function):
        def call(*paths, **options):
            mapped = Path("/proc/self/maps").read_text()
            folder = f"/proc/self/fd/{options['dir_fd']}" if options.get("dir_fd") else ""
            if any(f" {os.path.realpath(Path(folder, path))}\n" in mapped for path in paths):
                raise PermissionError(errno.EACCES, "used by another process", str(paths[-1]))
            return function(*paths, **options)

        return call

    for name in ("rename", "replace", "unlink") if sys.platform == "linux" else ():
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, driven by Playwright."""
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def validate_gltf():
    """Gives the errors and warnings of Khronos's validator, which Node must find through NODE_PATH."""
    probe = ["node", "-e", "require.resolve('gltf-validator')"]
    if not shutil.which("node") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs the npm package gltf-validator")

    def problems(*paths):
        done = subprocess.run(["node", "-e", VALIDATE, *map(str, paths)], capture_output=True, check=True)
        return [message for message in json.loads(done.stdout) if message["severity"] < 2]

    return problems
