"""The examples, every Python block of the docs and the tutorials' commands run as they stand."""

import json
import re
import runpy
import shutil
import subprocess
import sys
import textwrap
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from functools import cache
from io import StringIO
from pathlib import Path

import pytest
from click.testing import CliRunner

import meshcorr
from meshcorr.cli import main
from meshcorr.io import as_mesh

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```(?P<language>py|python|sh)\n(?P<code>.*?)^ *```", re.S | re.M)
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("assets/*.md")])
}
# A page that has the reader run an example first starts in the folder that the example fills.
AFTER_EXAMPLE = {"docs/outlines.md": ("outlines.py", "out/outlines")}
LOOK_UP = """
import json, operator, sys, meshcorr
for name in json.loads(sys.argv[1]):
    try:
        operator.attrgetter(name)(meshcorr)
    except AttributeError:
        print(name)
"""


def readme_claims(match, **_):
    assert not match.doubtful
    assert Path("match.png").stat().st_size > 10_000


def researcher_claims(match, curves, names, on_dog, keypoints, **_):
    assert not match.doubtful
    assert curves["default"].mean() > curves["ZoomOut"].mean() > curves["nearest vertex"].mean()
    assert names[on_dog[keypoints["dog"]["nose"]]] == "nose"


def artist_claims(rig, coat, stripes, **_):
    assert [animation.name for animation in rig.animations] == ["trot", "graze", "breathe"]
    assert coat.mean(axis=0) == pytest.approx(stripes.mean(axis=0), abs=0.05)


def morphometrician_claims(study, errors, **_):
    names = [specimen.name for specimen in study.specimens]
    assert not any(specimen.doubtful for specimen in study.specimens)
    assert [specimen.name for specimen in study.specimens if specimen.broken] == ["broken"]
    assert errors.mean < 0.01
    first = study.statistics.scores[:, 0]
    assert {names[first.argmin()], names[first.argmax()]} == {"longer", "tall"}


# What a page's text says of its results. Each check is given the variables that the page's code leaves.
CLAIMS = {
    "README.md": readme_claims,
    "docs/tutorial-researcher.md": researcher_claims,
    "docs/tutorial-artist.md": artist_claims,
    "docs/tutorial-morphometrician.md": morphometrician_claims,
}


@pytest.fixture(scope="module", autouse=True)
def shared_alignments():
    """Most pages start by aligning the dog with the horse or the giraffe, so each such map is found once."""
    align, found = meshcorr.align, {}

    def remembering(a, b, **options):
        if options or not all(isinstance(each, Path | meshcorr.Mesh) for each in (a, b)):
            return align(a, b, **options)
        source, target = as_mesh(a), as_mesh(b)
        if (key := (source.fingerprint, target.fingerprint)) not in found:
            found[key] = align(a, b)
        return replace(found[key], source=source, target=target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(vars(meshcorr), "align", remembering)
        yield


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Runs an example once, from a folder that is like a clone's root. Gives that, and what it printed."""

    @cache
    def run(name):
        folder = tmp_path_factory.mktemp("example")
        shutil.copytree(
            ROOT / "assets", folder / "assets", ignore=shutil.ignore_patterns("*.py", "__pycache__")
        )
        with chdir(folder), redirect_stdout(StringIO()) as printed:
            runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return folder, printed.getvalue()

    return run


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_example_reports_and_writes_only_under_out(name, example):
    folder, printed = example(name)
    assert printed
    assert {path.name for path in folder.iterdir()} <= {"assets", "out"}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```py" in text])
def test_the_blocks_of_a_page_run_in_order_from_an_empty_folder(page, example, tmp_path, monkeypatch):
    if page in AFTER_EXAMPLE:
        name, place = AFTER_EXAMPLE[page]
        shutil.copytree(example(name)[0] / place, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(meshcorr.Correspondence, "show", lambda match: match)  # no one would close the window
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(PAGES[page]):
        if block["language"] != "sh":
            above = "\n" * PAGES[page].count("\n", 0, block.start("code"))  # so errors name the page's line
            exec(compile(above + textwrap.dedent(block["code"]), ROOT / page, "exec"), names)
        elif "tutorial" in page:  # the commands of other pages name files that stand for the reader's
            for line in block["code"].splitlines():
                result = CliRunner().invoke(main, line.removeprefix("meshcorr "), catch_exceptions=False)
                assert result.exit_code == 0, result.output
    if page in CLAIMS:
        CLAIMS[page](**names)


def test_every_name_in_the_docs_is_there_after_a_bare_import():
    manual = "".join(text for page, text in PAGES.items() if page != "CHANGELOG.md")
    names = set(re.findall(r"(?<![\w/.-])meshcorr\.([A-Za-z_][\w.]*\w)", manual))
    assert {"align", "geometry.cache"} <= names
    command = [sys.executable, "-c", LOOK_UP, json.dumps(sorted(names, reverse=True))]
    assert subprocess.check_output(command, text=True).split() == []


def test_aligning_loads_neither_torch_nor_polyscope():
    code = "import sys, meshcorr; meshcorr.align; print(sorted({'torch', 'polyscope'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
