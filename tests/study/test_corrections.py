import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from meshcorr import InputError, landmark_study
from meshcorr.evaluation.landmark_error import landmark_errors
from meshcorr.transfer import Landmarks, read_landmarks, write_landmarks


@pytest.fixture
def study(crown, matcher, tmp_path, monkeypatch):
    """Crowns with the templates a and b. `study.run()` gives the specimens by name.

    The maps are true, but that `chipped` lacks the last landmark, and those of `left` fail: unguided they
    are doubtful, wrong and not mirrored, and on the wrong side they stay so.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("meshcorr.study.files.plot_components", lambda _: SimpleNamespace(picture=b""))
    monkeypatch.setattr("meshcorr.study.files.report_page", lambda *_: "")
    mesh, marks = crown
    builds = {
        "a": (1, 1, 1),
        "b": (1.1, 1.1, 1.2),
        "c": (1.2, 1.3, 1.3),
        "chipped": (2, 2, 2),
        "left": (-3, 3, 3),
    }
    meshes = {name: replace(mesh, vertices=mesh.vertices * build) for name, build in builds.items()}
    true = {name: own.vertices[marks] for name, own in meshes.items()}

    def verdict(b, mirror, landmarks):
        if np.array_equal(b.vertices, mesh.vertices * 2):
            return {"indices": np.where(np.arange(300) == 299, -1, np.arange(300))}
        if b.name == "left" and not (mirror and landmarks is not None):
            return {"score": 0.2, "indices": (np.arange(300) + 5) % 300}
        return {}

    def run():
        named = [replace(own, name=name) for name, own in meshes.items()]
        templates = [(own, Landmarks(indices=marks)) for own in named[:2]]
        return {one.name: one for one in landmark_study(named, templates, "out").specimens}

    matcher(verdict)
    return SimpleNamespace(first=run(), run=run, meshes=meshes, true=true)


def edit(name, changes=(), **markup):
    """Save a specimen's file as another program would: rounded, laid out anew and with these changes."""
    path = Path(f"out/landmarks/{name}.mrk.json")
    document = json.loads(path.read_text(), parse_float=lambda text: round(float(text), 5))
    document["markups"][0].update(markup)
    for row, change in dict(changes).items():
        entry = document["markups"][0]["controlPoints"][row]
        entry.update(change if isinstance(change, dict) else {"position": change.tolist()})
    path.write_text(json.dumps(document, indent=1))
    return path.read_bytes()


def test_saving_a_file_again_corrects_nothing(study):
    saved = edit("left", {0: {"description": "is this right?"}}, coordinateUnits="mm")
    for _ in range(2):
        left = study.run()["left"]
        assert (left.source, left.doubtful, left.landmarks.units) == ("placed", True, None)
    assert Path("out/landmarks/left.mrk.json").read_bytes() == saved
    assert landmark_errors("out", {"c": Landmarks(study.true["c"])}).units is None


def test_true_landmarks_give_a_failed_specimen_its_side_and_lose_its_errors(study):
    write_landmarks(Landmarks(study.true["left"]), "out/landmarks/left.mrk.json")
    left = study.run()["left"]
    assert (left.reflected, left.doubtful, left.landmarks.units) == (True, False, None)
    assert np.isnan([left.score, *left.disagreement]).all()
    assert np.allclose(left.landmarks.points, study.true["left"])


def test_one_point_clears_no_doubt_but_a_few_guide_the_rest(study):
    true = study.true["left"]
    edit("left", {0: true[0]})
    assert study.run()["left"].doubtful
    edit("left", {row: true[row] for row in (5, 6, 7)} | {1: {"description": "a note"}})
    for _ in range(2):
        left = study.run()["left"]
        assert (left.corrected, left.reflected, left.doubtful) == ((0, 5, 6, 7), True, False)
        assert np.array_equal(np.flatnonzero(np.isnan(left.disagreement)), left.corrected)
        file = read_landmarks("out/landmarks/left.mrk.json")
        assert np.allclose([left.landmarks.points, file.points], true, atol=1e-4)
        assert file.descriptions[1] == "a note"


def test_a_typed_position_places_a_point_and_a_status_takes_one_away(study):
    edit("chipped", {7: study.true["chipped"][7], 2: {"positionStatus": "undefined"}})
    for _ in range(2):
        chipped = study.run()["chipped"]
        assert (chipped.corrected, chipped.landmarks.unplaced) == ((2, 7), ["3"])
        assert np.allclose(chipped.landmarks.points[7], study.true["chipped"][7])
    Path("out/landmarks/chipped.mrk.json").unlink()
    assert study.run()["chipped"].landmarks.unplaced == ["8"]


def test_a_corrected_template_reaches_every_point_that_nobody_moved(study):
    for name in "ab":
        edit(name, {1: study.meshes[name].vertices[40], 2: study.meshes[name].vertices[50]})
    edit("c", {2: study.meshes["c"].vertices[70]})
    for _ in range(2):
        found = study.run()
        assert found["chipped"].landmarks.indices[1:3].tolist() == [40, 50]
        assert (found["c"].landmarks.indices[1:3].tolist(), found["c"].corrected) == ([40, 70], (2,))
    assert np.allclose(read_landmarks("out/landmarks/c.mrk.json").points, found["c"].landmarks.points)


@pytest.mark.parametrize("case", ["renamed", "with its file", "exchanged", "after a pause"])
def test_a_correction_follows_its_mesh_to_another_name(study, case):
    saved, meshes, name = edit("c", {2: study.meshes["c"].vertices[70]}), study.meshes, "d"
    mesh = meshes.pop("c")
    if case == "with its file":
        Path("out/landmarks/c.mrk.json").rename("out/landmarks/d.mrk.json")
    elif case == "exchanged":
        name, meshes["c"] = "chipped", meshes["chipped"]
    elif case == "after a pause":
        with pytest.warns(UserWarning, match="c.mrk.json: belongs to none of the meshes"):
            study.run()
    meshes[name] = replace(mesh, faces=mesh.faces[::-1])
    for _ in range(2):
        assert {own: one.corrected for own, one in study.run().items() if one.corrected} == {name: (2,)}
    assert Path(f"out/landmarks/{name}.mrk.json").read_bytes() == saved
    assert len(list(Path("out/landmarks").iterdir())) == 5


def test_another_specimens_landmarks_are_refused_and_kept(study):
    write_landmarks(Landmarks(study.true["left"]), "out/landmarks/c.mrk.json")
    with pytest.raises(InputError, match="do not lie on c"):
        study.run()
    assert np.allclose(read_landmarks("out/landmarks/c.mrk.json").points, study.true["left"])


def test_a_folder_from_before_the_record_keeps_its_corrections(study):
    edit("c", {2: study.meshes["c"].vertices[70], 3: {"positionStatus": "missing"}})
    before = study.run()["c"].landmarks.points
    Path("out/.meshcorr-study/placed.npz").unlink()
    edit("left")
    edit("chipped", {0: study.meshes["chipped"].vertices[9]})
    for _ in range(2):
        found = study.run()
        assert np.allclose(found["c"].landmarks.points, before, atol=1e-4, equal_nan=True)
        assert (found["left"].doubtful, found["left"].corrected, found["chipped"].corrected) == (
            True,
            (),
            (0,),
        )
