"""`meshcorr benchmark` on the layouts of public sets, with parts, damage and another program's maps."""

import csv
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.io import savemat

from assets.creature import true_map
from assets.hard_cases import part
from meshcorr import InputError, save
from meshcorr.benchmark.datasets import Dataset
from meshcorr.cli import main

NEAREST = """
from scipy.spatial import KDTree

def match(a, b, reach=9.0):
    gap, found = KDTree(b[0]).query(a[0])
    found[gap > reach] = -1
    return found
"""


@pytest.fixture
def shapes(quadruped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dog = quadruped("dog")
    return dog, part(dog, dog.rest[:, 0] > -0.2), part(dog, dog.rest[:, 0] < 0.2)


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        np.savetxt(name, content, "%g")
    else:
        save(content.mesh, name)


def run(arguments, status=0, curves=False):
    command = ["benchmark", "-o", "out", "--distance", "edges", *arguments.split()]
    with pytest.MonkeyPatch.context() as patch:
        if not curves:  # drawing takes longer than all the rest
            patch.setattr("meshcorr.benchmark.runner.draw_figure", lambda *_: None)
            patch.setattr("meshcorr.benchmark.tables.plot_pck", lambda *_, **__: None)
        result = CliRunner().invoke(main, command)
    assert result.exit_code == status, result.output
    if not Path("out").exists():
        return result.output
    with Path("out/pairs.csv").open() as file:
        return {row["matcher"]: row for row in csv.DictReader(file)}


def test_shrec16_as_its_authors_and_as_later_papers_lay_it_out(shapes):
    dog, front, _ = shapes
    truth, name = true_map(front, dog), "cuts_dog_shape_1"
    faces = (dog.faces == truth[:, None, None]).any(axis=2).argmax(axis=1)
    put("first/null/dog.off", dog), put(f"first/cuts/{name}.off", front)
    put(f"first/cuts/{name}.baryc_gt", np.c_[faces + 1, 0.1 + 0.7 * (dog.faces[faces] == truth[:, None])])
    put("later/null/off/dog.off", dog), put(f"later/cuts/off/{name}.off", front)
    put(f"later/cuts/corres/{name}.vts", truth + 1)
    for folder in ("first", "first/cuts", "later", "later/cuts"):
        dataset = Dataset(Path(folder))
        assert dataset.pairs() == [(name, "dog")]
        assert np.array_equal(dataset.truth((name, "dog")).rows[:, 1], truth)
    back = dataset.truth(("dog", name)).rows[:, 1]
    assert np.array_equal(back[truth], np.arange(len(truth))) and (back >= 0).sum() < 1.1 * len(truth)


@pytest.mark.parametrize(
    ("name", "base"), [("dog_1_dog_2.map", 0), ("dog_1__dog_2.map", 1), ("dog_1_dog_2.vts", 0)]
)
def test_maps_between_parts_show_what_they_count_from(shapes, name, base):
    _, front, back = shapes
    put("set/shapes/dog_1.off", front), put("set/shapes/dog_2.off", back)
    put(f"set/maps/{name}", true_map(front, back) + base)
    dataset = Dataset(Path("set"))
    assert np.array_equal(dataset.truth(*dataset.pairs()).rows[:, 1], true_map(front, back))
    put(f"set/maps/{name}", np.full(len(front.vertices), 7))
    with pytest.raises(InputError, match="--truth-base"):
        Dataset(Path("set")).truth(("dog_1", "dog_2"))
    assert Dataset(Path("set"), base).truth(("dog_1", "dog_2")).rows[0, 1] == 7 - base


def test_a_mask_after_a_map_is_the_overlap_of_its_target(shapes):
    _, front, back = shapes
    forward, mask = true_map(front, back), true_map(back, front) >= 0
    mask[mask.argmax()] = False  # the mask is believed, not worked out again
    put("set/off/dog-1.off", front), put("set/off/dog-2.off", back)
    put("set/maps/dog-1_dog-2.map", np.r_[forward, mask])
    dataset = Dataset(Path("set"))
    assert np.array_equal(dataset.truth(("dog-1", "dog-2")).rows[:, 1], forward)
    backward = dataset.truth(("dog-2", "dog-1")).rows[:, 1]
    assert np.array_equal(backward, np.where(mask, true_map(back, front), -1))
    put("set/maps/dog-1_dog-2.map", np.r_[forward, 2 * mask])
    with pytest.raises(InputError, match="which is no map"):
        Dataset(Path("set"), 0).truth(("dog-1", "dog-2"))


def test_a_set_is_found_inside_its_wrappers_and_splits(shapes):
    _, front, back = shapes
    for split, (a, b) in {"test": ("cuts_0_dog_1", "cuts_3_dog_2"), "train": ("a", "b")}.items():
        put(f"zip/SET/{split}/shapes/{a}.off", front), put(f"zip/SET/{split}/shapes/{b}.off", back)
        put(f"zip/SET/{split}/maps/{a}_{b}.vts", true_map(front, back))
    put("zip/__MACOSX/SET/._a.txt", np.zeros(1))
    for folder, name in ("zip", "zip/SET/test"), ("zip/SET", "SET/test"), ("zip/SET/test", "test"):
        dataset = Dataset(Path(folder))
        assert dataset.name == name and dataset.pairs() == [("cuts_0_dog_1", "cuts_3_dog_2")]
        assert np.array_equal(dataset.truth(*dataset.pairs()).rows[:, 1], true_map(front, back))
    assert Dataset(Path("zip/SET/train")).pairs() == [("a", "b")]
    Path("zip/SET/test").rename("zip/SET/other")
    with pytest.raises(InputError, match=r"several sets; give one of .*other, .*train"):
        Dataset(Path("zip"))


def test_only_shapes_of_one_template_are_paired(quadruped, shapes):
    """Two classes have equally many points, and each class has two poses with vertices of their own."""
    for seed, kind in enumerate(("dog", "horse")):
        first, second = quadruped(kind), quadruped(kind, "walk", seed=1)
        points = np.random.default_rng(seed).permutation(1000)[:150]
        for k, (shape, on_it) in enumerate(((first, points), (second, true_map(first, second)[points]))):
            put(f"SET/vtx_5k/{kind}{k}.off", shape), put(f"SET/vtx_5k/corres/{kind}{k}.vts", on_it + 1)
    dogs, horses = ([(f"{kind}{k}", f"{kind}{1 - k}") for k in (0, 1)] for kind in ("dog", "horse"))
    assert Dataset(Path("SET")).pairs() == dogs + horses
    with pytest.raises(InputError, match="different templates"):
        Dataset(Path("SET")).truth(("dog0", "horse1"))

    Path("SET/test.txt").write_text("dog0\ndog1\nhorse0\n")
    Path("SET/test_pairs.txt").write_text("horse1\thorse0\n\n")
    for folder in "SET", "SET/vtx_5k":
        dataset = Dataset(Path(folder))
        assert dataset.pairs() == horses[1:] and dataset.pairs("test") == dogs
        assert len(dataset.truth(horses[1]).rows) == 150
    Path("SET/test_pairs.txt").write_text("horse1\thorse7\n")
    assert Dataset(Path("SET/vtx_5k")).pairs() == dogs + horses

    for name in "dog0", "dog1", "horse0", "horse1", "dog_sampleID", "horse_sampleID":
        put(f"SET/vtx_5k/corres/{name}.vts", np.arange(1, 6))
    assert Dataset(Path("SET/vtx_5k")).pairs() == dogs + horses


def test_topkids_registrations_and_several_templates(shapes):
    dog, front, _ = shapes
    rows = np.c_[np.arange(len(front.vertices)), true_map(front, dog)]
    put("kids/kid00.off", dog), put("kids/kid01.off", front), put("kids/kid01_ref.txt", rows + 1)
    assert np.array_equal(Dataset(Path("kids")).truth(("kid01", "kid00")).rows, rows)
    for name in "abc":
        put(f"set/{name}.off", dog)
    put("set/landmarks/a.txt", dog.vertices[:300])
    assert Dataset(Path("set")).truth(("a", "c")).rows.tolist() == [[i, i] for i in range(1000)]
    for name, count in zip("abc", (9, 9, 5), strict=True):
        put(f"set/corres/{name}.vts", np.arange(count) + 1)
    assert Dataset(Path("set")).pairs() == [("a", "b"), ("b", "a")]
    with pytest.raises(InputError, match="differ in length"):
        Dataset(Path("set")).truth(("a", "c"))
    for name in "abc":
        put(f"set/paws/{name}.vts", np.array([4, 8]))
    assert len(Dataset(Path("set")).truth(("a", "b")).rows) == 9
    assert Dataset(Path("set"), truth="paws").truth(("a", "c")).rows.tolist() == [[3, 3], [7, 7]]


def test_another_programs_maps_become_tables_and_curves(shapes):
    _, front, back = shapes
    truth = true_map(front, back)
    put("set/a.off", front), put("set/b.off", back), put("set/a_b.map", truth)
    put("exact/a_b.txt", truth), put("greedy/a-b.map", np.maximum(truth, 0))
    Path("matlab").mkdir(), Path("numpy").mkdir()
    savemat("matlab/a_b.mat", {"T12": np.where(truth < 0, -1, truth + 1)[:, None] * 1.0})
    np.save("numpy/a__b.npy", np.where(truth < 0, -1, truth.max()))
    assert "--index-base" in run("set --maps exact", status=1)
    assert "no damage" in run("set --maps exact --index-base 0 --damage cut", status=1)

    rows = run(
        "set --maps exact --maps greedy --maps matlab,base=1,label=50%_$ --maps numpy --index-base 0",
        curves=True,
    )
    assert [float(row["error"]) > 0 for row in rows.values()] == [False, False, False, True]
    share = pytest.approx(100 * np.mean(truth >= 0), abs=0.01)
    assert [float(row["IoU"]) for row in rows.values()] == [100, share, 100, 100]
    latex = Path("out/table.tex").read_text()
    assert r"{50\%\_\$} & 0.00 & 0.00 & 100.00" in latex and r"& 1/1 \\" in latex
    assert "textbf" not in latex  # three rows tie in every column
    curves = np.loadtxt("out/pck.csv", delimiter=",", skiprows=1, encoding="utf-8-sig")
    assert curves.shape == (101, 5) and (curves[:, 1] == 100).all() and curves[0, 4] < 1 < curves[-1, 4]
    assert Path("out/pck.pdf").read_bytes().startswith(b"%PDF")

    Path("exact/a_b.txt").write_text(Path("greedy/a-b.map").read_text())
    assert float(run("set --maps exact --index-base 0 --list exact")["exact"]["IoU"]) == share


def test_truth_follows_the_damage(shapes, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    put("set/a.off", shapes[0]), put("set/b.off", shapes[0])
    Path("closest.py").write_text(NEAREST)
    command = "set --pairs 1 --keep-orientation -m closest:match,label=all"
    rows = run(f"{command} -m closest:match,reach=1e-9,label=exact --damage holes --damage-target cut")
    assert [float(row["error"]) for row in rows.values()] == [0, 0]
    assert 15 < float(rows["all"]["IoU"]) < 95 and float(rows["exact"]["IoU"]) == 100
    assert 0 < float(run(f"{command} --damage floor+points --damage-target points")["all"]["error"]) < 2
