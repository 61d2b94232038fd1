import csv
import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import meshcorr
from meshcorr import Correspondence, Mesh, load
from meshcorr.evaluation.landmark_error import landmark_errors
from meshcorr.io import save
from meshcorr.transfer import Landmarks, read_landmarks, write_landmarks
from meshcorr.transfer.landmark_files import read_specimens

NAMES = ("nose", "=1+1", "<b>ear</b>", "paw", "hip")
VERTICES = [10, 100, 200, 300, 400]
ODD = "<img src=x onerror=alert(1)>"
COMMAND = "landmark dogs --template a --template b.ply -o out"


def table(path):
    return {row["specimen"]: row for row in csv.DictReader(Path(path).read_text().splitlines())}


@pytest.fixture
def aligned(run, quadruped, monkeypatch):
    """Dogs of one connectivity in dogs/, with landmarks in known/. Returns the pairs that have been aligned.

    The maps are the true ones, but that `broken` lacks its first landmark and `odd` is doubtful
    until landmarks guide its maps.
    """
    dog, pairs = quadruped("dog", vertices=500).mesh, []
    for folder in "dogs", "known":
        Path(folder).mkdir()
    for k, name in enumerate(["a", "b", "c", "broken", "left", "odd", ODD]):
        vertices = dog.vertices * (1 + k / 20, 1 + k * k / 200, -1 if name == "left" else 1)
        save(Mesh(vertices) if name == "c" else Mesh(vertices, dog.faces), f"dogs/{name}.ply")
        write_landmarks(Landmarks(vertices[VERTICES], names=NAMES), f"known/{name}.fcsv")
    shutil.copy("known/a.fcsv", "dogs")
    names = tuple(name.upper() for name in NAMES[::-1])
    write_landmarks(Landmarks(load("dogs/b.ply").vertices[VERTICES[::-1]], names=names), "dogs/b.csv")

    def align(a, b, landmarks=None, **_):
        pairs.append((a.name, b.name))
        indices = np.where((np.arange(500) == 10) & (b.name == "broken.ply"), -1, np.arange(500))
        match = Correspondence.from_vertex_map(a, b, indices)
        is_doubtful = b.name == "odd.ply" and landmarks is None
        return replace(match, score=0.1 if is_doubtful else 0.9, mirrored=b.name == "left.ply")

    monkeypatch.setattr("meshcorr.api.align", align)
    monkeypatch.setattr("meshcorr.api.prepare", lambda mesh: mesh)
    return pairs


def test_every_table_has_the_landmarks_and_says_what_is_amiss(run, aligned):
    result = run(COMMAND)
    assert "of the other side from a.ply: left" in result.stdout
    assert result.stderr.splitlines() == [
        "warning: not placed on broken: nose",
        "warning: odd is doubtful, and left out of the statistics: "
        "no template's map is sure; the best scores 0.10",
    ]
    for name in "b", "c", "left", "broken":
        true = load(f"dogs/{name}.ply").vertices[VERTICES]
        true[: name == "broken"] = np.nan
        for file in "landmarks.csv", "landmarks.tps", "landmarks.nts", f"landmarks/{name}.mrk.json":
            assert np.allclose(read_landmarks(f"out/{file}", specimen=name).points, true, equal_nan=True)
    assert read_landmarks("out/landmarks/b.mrk.json").names == NAMES
    assert np.allclose(
        *(
            read_landmarks(f"out/{stem}.tps", specimen="left").points * flip
            for stem, flip in (("landmarks", 1), ("one_side", (-1, 1, 1)))
        )
    )

    specimens = table("out/specimens.csv")
    for column, names in (
        ("doubtful", ["odd"]),
        ("reflected", ["left"]),
        ("broken", ["broken"]),
        ("size_estimated", ["broken"]),
    ):
        assert [name for name, row in specimens.items() if row[column] == "True"] == names
    whole = load("dogs/broken.ply").vertices[VERTICES]
    size = np.linalg.norm(whole - whole.mean(axis=0))
    assert float(specimens["broken"]["centroid_size"]) == pytest.approx(size, rel=0.02)
    assert specimens["odd"]["centroid_size"] == "NA"
    assert (
        list(table("out/scores.csv"))
        == list(table("out/procrustes.csv"))
        == [ODD, "a", "b", "broken", "c", "left"]
    )
    assert max(float(row["procrustes_distance"]) for name, row in specimens.items() if name != "odd") < 0.1
    assert "'=1+1_x" in table("out/landmarks.csv")["a"]


def test_a_specimen_is_added_without_redoing_the_rest_or_losing_corrections(run, aligned):
    Path("dogs/c.ply").rename("c.ply")
    run(COMMAND)
    aligned.clear()
    Path("c.ply").rename("dogs/c.ply")
    Path("dogs/left.ply").unlink()
    corrected = Landmarks(load("dogs/odd.ply").vertices[[11, *VERTICES[1:]]], names=NAMES)
    write_landmarks(corrected, "out/landmarks/odd.mrk.json")
    before = Path("out/landmarks/odd.mrk.json").read_bytes()
    assert "and kept: odd" in run(COMMAND).stdout
    assert aligned == [(f"{template}.ply", f"{name}.ply") for name in ("c", "odd") for template in "ab"]
    assert Path("out/landmarks/odd.mrk.json").read_bytes() == before
    assert np.allclose(read_landmarks("out/landmarks.nts", specimen="odd").points, corrected.points)
    assert list(table("out/scores.csv")) == [ODD, "a", "b", "broken", "c", "odd"]
    assert not [*Path("out").rglob("left*"), *Path("out").glob("one_side*")]

    run("landmark dogs --template c --landmarks out/landmarks -o out", fails="copy it out of out")
    Path("out/specimens.csv").write_text("my notes")
    run(COMMAND, fails="specimens.csv: has been changed")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dogs/a.ply --template a -o out", "not a folder"),
        ("known --template dogs/a.ply -o out", "has no meshes"),
        ("dogs --template z -o out", "must name one mesh"),
        ("dogs --template c -o out", "has no landmark file"),
        ("dogs --template a --template a.ply -o out", "twice"),
        ("dogs --template a --landmarks known/left.fcsv -o out", "do not lie on a.ply"),
        ("dogs --template a --landmarks known --landmarks known -o out", "once for each"),
        ("dogs --template a -o known", "already exists"),
    ],
)
def test_mistakes_come_before_the_work_and_leave_nothing(run, aligned, arguments, message):
    before = set(Path().rglob("*"))
    run(f"landmark {arguments}", fails=message)
    assert not aligned
    assert set(Path().rglob("*")) == before


def test_placed_landmarks_are_scored_by_specimen_and_by_landmark(run, aligned):
    run(COMMAND)
    known = read_landmarks("known/c.fcsv")
    known.points[3] += (3, 0, 4)
    Path("known/c.fcsv").unlink()
    write_landmarks(
        replace(known, points=known.points * (-1000, -1000, 1000), space="RAS", units="um"),
        "known/c.mrk.json",
    )
    figures = json.loads(run("evaluate out --truth known --json -o errors.csv").stdout)
    assert (figures["points"], figures["missed"], figures["unscored"]) == (24, 1, ["a", "b"])
    assert figures["mean"] == pytest.approx(5 / 24)
    assert figures["by_specimen"] == pytest.approx({ODD: 0, "broken": 0, "c": 1, "left": 0, "odd": 0})
    assert figures["by_landmark"] == pytest.approx(dict.fromkeys(NAMES, 0) | {"paw": 1})
    assert float(table("errors.csv")["c"]["paw"]) == pytest.approx(5)
    assert "mean error 1 mm" in run("evaluate out/landmarks/c.mrk.json --truth known/c.mrk.json").stdout
    assert landmark_errors("out/landmarks.tps", "out/landmarks.nts").mean == 0
    run("evaluate out/landmarks/c.mrk.json --truth dogs", fails="has the name of a known one")

    Correspondence.from_vertex_map("dogs/a.ply", "dogs/b.ply", np.arange(500)).save("m.npz")
    figures = json.loads(
        run("evaluate m.npz --truth dogs/a.fcsv --truth dogs/b.csv --json --distance edges").stdout
    )
    assert (figures["points"], figures["error"], figures["landmark_error"]) == pytest.approx((5, 0, 0))


def test_the_report_explains_itself_on_a_phone_and_in_print_and_names_stay_text(run, aligned, browser):
    long = "大臼歯" + "_of_the_left_side" * 5
    Path("dogs/left.ply").rename(f"dogs/{long}.ply")
    run(COMMAND)
    page = browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
    page.goto(Path("out/report.html").resolve().as_uri())

    def texts(selector):
        return page.locator(selector).all_text_contents()

    names = texts("h3 .name")
    assert (names[:2], names[-2:]) == (["odd", "broken"], ["a", "b"])
    assert ODD in names
    assert [page.locator(one).count() for one in ("img", "b", ".views circle")] == [
        0,
        0,
        page.locator(".views svg").count() * 5 - page.locator("section:has(h3 .broken) svg").count(),
    ]
    assert texts("#left-out li") == ["odd is doubtful: no template's map is sure; the best scores 0.10."]
    assert "odd" not in texts("#by-landmark td")
    assert page.locator("section:has(h3 .template) :is(.close, .apart, .far)").count() == 0
    assert set(texts("section:has(h3 .broken) text")) == set("2345")
    plotted = [ODD, "a", "b", "broken", "c", long]
    assert texts(".components title") == texts("#plotted a") == plotted
    assert texts("#plotted td:first-child") == list("123457")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    red, _, blue = np.asarray(
        Image.open(io.BytesIO(page.locator(".views").first.screenshot())).convert("RGB"), int
    ).T
    assert np.mean((red > blue + 10) & (red < 235)) > 0.02  # the bone-coloured dogs

    page.set_viewport_size({"width": 700, "height": 800})
    page.emulate_media(media="print")
    assert len({page.locator(".views svg").nth(k).bounding_box()["y"] for k in range(3)}) == 1
    assert page.evaluate("getComputedStyle(document.querySelector('.tag')).printColorAdjust") == "exact"
    page.close()


def test_a_real_study_places_landmarks_near_their_true_places(run, quadruped):
    dogs = [quadruped("dog", pose, 500, seed) for seed, pose in enumerate(["stand", "stand", "walk"])]
    marks = [
        Landmarks(dog.vertices[list(dog.keypoints.values())], names=tuple(dog.keypoints)) for dog in dogs
    ]
    study = meshcorr.landmark_study(dogs, list(zip(dogs[:2], marks, strict=False)), "out")
    specimen = study.specimens[2]
    assert (specimen.name, specimen.doubtful, specimen.broken, specimen.reflected) == (
        "mesh-3",
        False,
        False,
        False,
    )
    assert landmark_errors(specimen.landmarks, marks[2]).mean < 0.02 * np.ptp(dogs[2].vertices)
    assert len(read_specimens("out/landmarks.tps")) == 3
