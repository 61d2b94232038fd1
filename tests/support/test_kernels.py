import gc
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name

import pytest

import meshcorr
from meshcorr._support import compiling, kernel

NEAREST = "import meshcorr; print(meshcorr.geometry.neighbours.nearest([[0.9]], [[0], [1], [2]]))"


@pytest.mark.skipif(os.name != "posix", reason="Windows always has a folder for its user's cache")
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


def test_the_list_of_kernels_is_up_to_date():
    """If this fails, run `make kernels`."""
    meshcorr.align(meshcorr.sample("dog"), meshcorr.sample("giraffe"))
    used = 0
    for name, arguments in compiling.listed():
        with suppress(ImportError, AttributeError):
            used += tuple(map(compiling._numba_type, arguments)) in resolve_name(name).signatures
    assert used > 0.8 * len(compiling.listed())


def test_a_helper_leaves_its_share_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    names = [name for name, _ in compiling.listed()][::-1]
    assert compiling._start_helper(0, len(names)).wait() == 0
    assert list(tmp_path.rglob(f"*.{names[0].partition(':')[2]}-*.nbc"))


def test_a_kernel_that_another_has_called_can_be_called_from_python():
    half = kernel.njit()(lambda x: x / 2)
    assert kernel.njit()(lambda x: half(x) + 1)(4.0) == 3
    assert half(4.0) == 2 and gc.isenabled()


def test_a_kernel_is_compiled_again_when_another_file_that_it_uses_changes(tmp_path, monkeypatch):
    top = "from meshcorr._support.kernel import kernel\n"
    outer = "from callee import SHIFT, scaled\n@kernel()\ndef f(x): return scaled(x) + SHIFT\n"
    (tmp_path / "caller.py").write_text(top + outer)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(factor, shift):
        """What a new process would compute, and whether it would find the kernel in the cache."""
        inner = f"@kernel()\ndef scaled(x): return {factor} * x\n"
        (tmp_path / "callee.py").write_text(top + inner)
        kernel._digest_of.cache_clear()
        for name in "callee", "caller":
            spec = spec_from_file_location(name, tmp_path / f"{name}.py")
            monkeypatch.setitem(sys.modules, name, module := module_from_spec(spec))
            spec.loader.exec_module(module)
            module.SHIFT = shift
        return module.f(1), bool(module.f.stats.cache_hits)

    assert [run(2, 0), run(2, 0), run(30, 0), run(30, 5)] == [(2, False), (2, True), (30, False), (35, False)]
