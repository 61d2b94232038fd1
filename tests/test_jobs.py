import sys
from subprocess import DEVNULL, PIPE

import numpy as np
import psutil

from meshcorr._support import digests
from meshcorr._support.jobs import run_jobs


def test_finished_jobs_are_read_back_and_only_the_rest_are_run(tmp_path):
    done = []

    def work(k):
        done.append(k)
        return (np.arange(k), k / 2), k > 1, ()

    def run(*numbers):
        keys = [("work", None, np.arange(k)) for k in numbers]
        return run_jobs(work, [(k,) for k in numbers], label="", checkpoint=tmp_path / "kept", keys=keys)

    run(3, 1)
    ((array, half), flag, empty), second, _ = run(3, 2, 1)
    assert done == [3, 1, 2]
    assert (array.tolist(), half, flag, empty) == ([0, 1, 2], 1.5, True, ())
    assert second[0][1] == 1

    for file in (tmp_path / "kept").iterdir():
        file.write_bytes(file.read_bytes()[:50])
    assert run(3)[0][0][1] == 1.5
    assert done == [3, 1, 2, 3]


def test_jobs_run_again_when_the_code_or_its_data_has_changed(tmp_path, monkeypatch):
    (package := tmp_path / "package" / "inner" / "__pycache__").mkdir(parents=True)
    monkeypatch.setattr(digests, "PACKAGE", tmp_path / "package")
    results = []
    for k, name in enumerate(["../code.py", "kernel.nbi", "../.hidden", "../weights.bin", "../code.py"]):
        (package / name).write_text(str(k))
        digests.code_digest.cache_clear()
        results += run_jobs(int, [(k,)], label="", checkpoint=tmp_path / "kept", keys=[("the same",)])
    digests.code_digest.cache_clear()
    assert results == [0, 0, 0, 3, 4]


def test_workers_end_when_their_parent_is_killed():
    script = (
        "import time; from meshcorr._support.jobs import run_jobs\n"
        "run_jobs(lambda: print(flush=True) or time.sleep(600), [(), ()], label='', jobs=2)"
    )
    with psutil.Popen([sys.executable, "-c", script], stdout=PIPE, stderr=DEVNULL) as parent:
        parent.stdout.readline(), parent.stdout.readline()
        workers = parent.children(recursive=True)
        parent.kill()
        # The workers share the parent's pipe, so this times out unless they have all gone.
        assert parent.communicate(timeout=60)[0] == b""
    assert len(workers) >= 2
