"""Fixtures for every test."""

import errno
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pytest
from filelock import FileLock

from assets import quadrupeds

VALIDATE = """
const validator = require("gltf-validator"), fs = require("fs");
const check = (path) => validator.validateBytes(new Uint8Array(fs.readFileSync(path)));
console.log("ready");
require("readline").createInterface({ input: process.stdin }).on("line", (paths) =>
  Promise.all(JSON.parse(paths).map(check))
    .then((reports) => reports.flatMap((report) => report.issues.messages))
    .catch((error) => [{ severity: 0, message: String(error) }])
    .then((messages) => console.log(JSON.stringify(messages))));
"""
# Started first, so that no worker is left with a long group when the others have finished.
SLOW_GROUPS = [
    "matching",
    "test_examples.py",
    "learn",
    "viewer",
    "cli",
    "benchmarks",
    "transfer",
    "study",
    "mesh",
]


def pytest_configure(config):
    # A shell's background job starts with Ctrl-C ignored, and the tests that send it would wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Each worker has one core, on which the libraries' threads would only spin waiting for each other.
    if config.getoption("numprocesses", None):
        for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS":
            os.environ.setdefault(name, "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """The tests of one folder go to one worker, which makes the fixtures that they share just once."""

    def group(item):
        return item.path.relative_to(Path(__file__).parent).parts[0]

    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: [*SLOW_GROUPS, group(item)].index(group(item)))
        for item in items:
            item.add_marker(pytest.mark.xdist_group(group(item)))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's own cache."""
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("MESHCORR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def quadruped(tmp_path_factory, pytestconfig):
    """`quadruped(species, pose="stand", vertices=1000, seed=0)`: a shared, read-only Creature."""
    common = tmp_path_factory.getbasetemp()
    common = common.parent if hasattr(pytestconfig, "workerinput") else common  # one folder for all workers

    @cache
    def build(*arguments):
        path = common / "-".join(map(str, arguments))
        with FileLock(f"{path}.lock"):
            if not path.exists():
                path.write_bytes(pickle.dumps(quadrupeds.quadruped(*arguments)))
        creature = pickle.loads(path.read_bytes())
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
def display():
    """`with display(*options)` gives the environment of a program that runs on a fresh X server."""
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb and Mesa")

    @contextmanager
    def started(*options):
        command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1400x900x24"]
        with subprocess.Popen([*command, *options], stdout=PIPE, stderr=DEVNULL, text=True) as server:
            try:
                number = int(server.stdout.readline())
                environment = {name: value for name, value in os.environ.items() if name != "WAYLAND_DISPLAY"}
                yield environment | {"DISPLAY": f":{number}", "XDG_SESSION_TYPE": "x11"}
            finally:
                server.terminate()

    return started


@pytest.fixture(scope="session")
def validate_gltf():
    """Gives the errors and warnings of Khronos's validator, which Node must find through NODE_PATH."""

    def problems(*paths):
        print(json.dumps([os.path.realpath(path) for path in paths]), file=node.stdin, flush=True)
        return [message for message in json.loads(node.stdout.readline()) if message["severity"] < 2]

    if not shutil.which("node"):
        pytest.skip("needs Node")
    with subprocess.Popen(
        ["node", "-e", VALIDATE], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, encoding="utf-8"
    ) as node:
        if not node.stdout.readline():
            pytest.skip("needs the npm package gltf-validator")
        yield problems
        node.kill()  # forked children may hold its input open
