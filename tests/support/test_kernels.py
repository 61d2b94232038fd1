import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import meshcorr

NEAREST = "import meshcorr; print(meshcorr.geometry.neighbours.nearest([[0.9]], [[0], [1], [2]]))"


@pytest.mark.parametrize("first", ["", "import numba; "])
def test_a_read_only_install_without_a_home_works(tmp_path, first):
    package = Path(meshcorr.__file__).parent
    shutil.copytree(package, tmp_path / "meshcorr", ignore=shutil.ignore_patterns("__pycache__"))
    # Not even root can make a folder where a file is.
    for path in [tmp_path / "home", *(p.with_name("__pycache__") for p in tmp_path.rglob("__init__.py"))]:
        path.touch()
    names = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    environment = os.environ | names | {"TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", first + NEAREST]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True) == "[1]\n"
    (folder,) = tmp_path.glob("meshcorr-kernels-*")
    assert folder.stat().st_mode & 0o777 == 0o700 and list(folder.rglob("*.nbc"))
