"""The examples, and the README's, run as they stand."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (tmp_path / "assets").symlink_to(ROOT / "assets")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("example", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_example_reports_and_writes_only_under_out(example, clone, capsys):
    runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")
    assert capsys.readouterr().out
    assert {path.name for path in clone.iterdir()} <= {"assets", "out"}


def test_readme_example(clone):
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1], names)
    assert not names["match"].doubtful
    assert (clone / "match.png").stat().st_size > 10_000


def test_aligning_loads_neither_torch_nor_polyscope():
    code = "import sys, meshcorr; meshcorr.align; print(sorted({'torch', 'polyscope'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
