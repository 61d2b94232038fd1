import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from meshcorr.cli import main
from meshcorr.outline import Outline, build_model, figures, read_outline, read_points, write_outline


@pytest.fixture
def outline(traced, monkeypatch):
    """Run `meshcorr outline` beside the folder `traced`, and return its status and all it printed."""
    monkeypatch.chdir(traced.parent)

    def invoke(line):
        result = CliRunner().invoke(main, ["outline", *shlex.split(line)], catch_exceptions=False)
        return result.exit_code, result.output

    return invoke


def test_from_tracings_to_fits(outline, training, unseen):
    write_outline("blob02.pts", Outline(training[2].landmarks))
    assert outline("align traced -o flow.npz --size 96 --reference mean.ljson")[0] == 0
    assert read_outline("mean.ljson").closed == {"rim"}
    assert (
        outline("align flow.npz --marks blob02.pts --points found --format csv --picture grids.png")[0] == 0
    )
    assert np.abs(read_points("found/blob05.csv")[0] - training[5].tips[0]).max() < 1
    assert (
        outline("build flow.npz -o model.npz --kind dense --diagonal 100 --marks blob02.pts --figures plots")[
            0
        ]
        == 0
    )
    assert sorted(path.stem for path in Path("plots").iterdir()) == [
        "compactness",
        "components",
        "reconstruction",
    ]

    Path("new").mkdir()
    Image.fromarray(unseen[0].photograph).save("new/$a_{$.png")
    write_outline("new/$a_{$.pts", Outline(unseen[0].landmarks))
    Path("boxes.csv").write_text(
        "file,x0,x1,y0,y1\n$a_{$.png," + ",".join(map(str, unseen[0].box[[0, 2, 1, 3]] + 3))
    )
    status, printed = outline(
        "fit model.npz new --boxes boxes.csv -o fits --truth new --threshold 3 --picture fits.png"
    )
    assert status == 0
    assert "100.0%" in printed
    assert np.abs(read_points("fits/$a_{$.ljson") - unseen[0].landmarks).mean() < 2
    for picture in ("grids.png", "fits.png", "plots/components.png"):
        assert np.asarray(Image.open(picture)).std() > 10

    assert "exists already" in outline("fit model.npz new --start new -o fits")[1]
    assert outline("fit model.npz new --start new -o fits --overwrite")[0] == 0
    assert "is also an input" in outline("fit model.npz new --start new -o new --format pts --overwrite")[1]
    assert outline("build found --photographs traced -o sparse.npz --kind sparse --diagonal 80")[0] == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("align traced", "nothing would be written"),
        ("align traced --points traced --overwrite", "is also an input"),
        ("align traced --picture traced/blob00.png", "is also an input"),
        ("align traced -o flow.npz --closed stem", "no outline has a curve 'stem'"),
        ("align traced --points p --marks traced/blob00.ljson --marked-on x", "no outline is named 'x'"),
        ("align absent.pts absent.pts -o flow.npz", "absent.pts: No such file"),
        ("align flow.npz --size 64 --points p", "--size does not apply"),
        ("build traced -o model.npz", "align them first"),
        ("build traced -o model.npz --kind dense", "need a flow"),
        ("fit model.npz traced -o fits", "give one of"),
        ("fit traced/blob00.png traced -o fits --box 0 0 9 9", "not a meshcorr appearance model"),
    ],
)
def test_mistakes_get_one_line_and_lose_nothing(outline, traced, line, message):
    before = {path: path.read_bytes() for path in traced.iterdir()}
    status, printed = outline(line)
    assert status != 0
    assert message in printed
    assert printed.count("\n") == 1
    assert {path: path.read_bytes() for path in traced.iterdir()} == before


def test_components_are_drawn_three_deviations_out(training):
    model = build_model(
        [d.landmarks for d in training], [d.photograph for d in training], diagonal=64, scales=1
    )
    less, mean, more = (axes.lines[0].get_xydata() for axes in figures.principal_components(model, 1).axes)
    assert np.allclose(less + more, 2 * mean)
    assert np.linalg.norm(more - mean) == pytest.approx(3 * np.sqrt(model.variances[0]))
