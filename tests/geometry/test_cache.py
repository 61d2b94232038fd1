import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trimesh

from meshcorr import geodesic_distances, spectrum
from meshcorr.geometry.cache import cached_array, cached_geodesics, cached_spectrum

KILLED_WRITER = """
import time
import numpy as np
from meshcorr.geometry.cache import cached_array

def save_half(path, array, **options):
    path.write_bytes(b"half an array")
    print("writing", flush=True)
    time.sleep(600)

np.save = save_half
cached_array(("key",), lambda: np.zeros(3))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MESHCORR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_entries_are_keyed_by_content(folder):
    ball = trimesh.creation.icosphere(1)
    larger = 2 * ball.vertices, ball.faces
    requests = [(ball, None, "exact"), (ball, [3], "exact"), (ball, [3], "edges"), (larger, [3], "exact")]
    for mesh, sources, method in [*requests, ((ball.vertices.tolist(), ball.faces), np.array([3]), "exact")]:
        expected = geodesic_distances(mesh, sources, method=method)
        np.testing.assert_allclose(cached_geodesics(mesh, sources, method=method), expected, rtol=1e-6)
    assert len(list(folder.glob("*/*"))) == len(requests)


def test_spectrum():
    ball = trimesh.creation.icosphere(1)
    for count in (5, 9, 5):
        for found, expected in zip(cached_spectrum(ball, count), spectrum(ball, count), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-12)


def test_concurrent_writers_compute_once():
    calls, start = [], threading.Barrier(4)

    def compute():
        calls.append(time.sleep(0.2))
        return np.arange(5)

    def ask(_):
        start.wait()
        return cached_array(("key",), compute).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(4))) == [[0, 1, 2, 3, 4]] * 4
    assert len(calls) == 1


def test_a_killed_writer_leaves_neither_lock_nor_litter(folder):
    with subprocess.Popen([sys.executable, "-c", KILLED_WRITER], stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline().strip() == b"writing"
        writer.kill()
    assert cached_array(("key",), lambda: np.ones(3)).tolist() == [1, 1, 1]
    assert [path.name for path in folder.glob("*/*")] == ["array.npy"]


@pytest.mark.parametrize("kept", [0, 20, 200])
def test_a_truncated_entry_is_computed_again(folder, kept):
    cached_array(("key",), lambda: np.ones(100))
    (path,) = folder.glob("*/*")
    path.write_bytes(path.read_bytes()[:kept])
    assert cached_array(("key",), lambda: np.ones(100)).sum() == 100


@pytest.mark.parametrize("windows", [False, True])
def test_the_entries_unused_for_longest_make_room(folder, monkeypatch, request, windows):
    if windows:
        request.getfixturevalue("like_windows")
    monkeypatch.setenv("MESHCORR_CACHE_GIB", str(20_000 / 2**30))  # two entries of 8 kB
    folder.mkdir()
    np.save(folder / "own.npy", np.zeros(9000))
    computed = []

    def ask(name, size=1000):
        time.sleep(0.01)
        return cached_array((name,), lambda: computed.append(name) or np.ones(size))

    assert [ask(name).sum() for name in "abacab"] == [1000] * 6
    assert computed == list("abcb")
    held = [ask("a"), ask("too large", 5000), ask("d"), ask("e")]
    assert [array.sum() for array in held] == [1000, 5000, 1000, 1000]
    del held
    ask("f")
    assert [path.stat().st_size for path in folder.glob("*/*")] == [8128] * 2
    assert (folder / "own.npy").exists()


def test_without_a_writable_folder_the_result_is_computed(folder, monkeypatch, like_windows):
    folder.touch()
    monkeypatch.setattr(tempfile, "tempdir", str(folder.parent))
    for array in np.arange(6.0).reshape(2, 3), np.arange(6).reshape(2, 3).T, np.zeros((0, 3)):
        assert np.array_equal(cached_array(("key",), array.view), array)
    assert list(folder.parent.iterdir()) == [folder]
