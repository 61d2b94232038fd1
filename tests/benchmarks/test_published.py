"""The published protocols on miniatures of their sets, and the table across several sets."""

import csv
import itertools
from pathlib import Path

import numpy as np
import pytest
import trimesh
from click.testing import CliRunner

from meshcorr import InputError, save
from meshcorr.benchmark.published import PROTOCOLS
from meshcorr.benchmark.reported import REPORTED
from meshcorr.cli import main

BALL = trimesh.creation.icosahedron()
SAME = np.arange(12)
EDGE = BALL.edges_unique_length[0]
NEIGHBOUR = np.array([neighbours[0] for neighbours in BALL.vertex_neighbors])


@pytest.fixture(autouse=True)
def _in_a_folder_without_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("meshcorr.benchmark.runner.draw_figure", lambda *_: None)
    monkeypatch.setattr("meshcorr.benchmark.tables.plot_pck", lambda *_, **__: None)


def put(name, lines=None, scale=1):
    """A file of these lines or, without any, a mesh."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if lines is None:
        save((scale * BALL.vertices, BALL.faces), name)
    else:
        Path(name).write_text("".join(f"{line}\n" for line in lines))


def put_shapes(folder, names, points=SAME):
    for name in names:
        put(f"{folder}/off/{name}.off"), put(f"{folder}/corres/{name}.vts", points + 1)


def opened(name, folder):
    dataset = PROTOCOLS[name].open(Path(folder))
    return dataset, PROTOCOLS[name].pairs(dataset)


def run(arguments, status=0):
    result = CliRunner().invoke(main, ["benchmark", "-o", "out", *arguments.split()])
    assert result.exit_code == status, result.output
    return result.output


def summary():
    with Path("out/summary.csv").open(encoding="utf-8-sig") as file:
        return {(row["set"], row["matcher"]): row for row in csv.DictReader(file)}


def test_the_last_twenty_shapes_by_number_are_paired_with_each_other_and_themselves():
    put_shapes("set", [f"mesh{k}" for k in range(71)])
    assert opened("scape_r", "set")[1] == list(
        itertools.product([f"mesh{k}" for k in range(51, 71)], repeat=2)
    )
    with pytest.raises(InputError, match="has 71 meshes, not 100"):
        opened("faust_r", "set")


def test_smal_and_shrec20_take_their_lists():
    put_shapes("set", "abcd"), put("set/test_cat.txt", "bd"), put("set/test.txt", "ab")
    assert opened("smal_r", "set")[1] == list(itertools.product("bd", repeat=2))
    for number, line in enumerate(["a,b", "b,a", "a,c", "c,d", "d,a"]):
        put(f"set/test-sets/test-set{number}.txt", [line])
    assert opened("shrec20_partial", "set")[1] == [("a", "b")]
    assert opened("shrec20", "set")[1] == [("b", "a"), ("a", "c"), ("c", "d"), ("d", "a")]


def test_shrec19_is_scored_against_the_direction_of_its_files_and_without_shape_40():
    for name in 1, 2, 40:
        put(f"set/off/{name}.off")
    put("set/corres/1_2.map", SAME // 2 + 1), put("set/corres/2_1.map", SAME + 1)
    put("set/corres/40_1.map", SAME + 1), put("set/corres/2_40.map", SAME + 1)
    dataset, pairs = opened("shrec19", "set")
    assert pairs == [("2", "1"), ("1", "2")]
    assert np.array_equal(dataset.truth(("2", "1")).rows, np.c_[SAME // 2, SAME])


def test_dt4d_joins_two_categories_through_the_map_between_their_templates():
    names = ["crypto/run", "crypto/sit", "ninja/run", "ortiz/run", "pumpkinhulk/run"]
    put_shapes("zip/set", [*names, "ninja/train"], SAME[::-1]), put("zip/set/test.txt", names)
    put("zip/set/corres/ninja/run.vts", [3, 5, 7])
    put("zip/set/corres/cross_category_corres/ninja_crypto.vts", [1, "2.0", "1.2000000e+01"])
    put("zip/set/corres/cross_category_corres/ninja_pumpkinhulk.vts", [1, 2, 3])
    crypto = ["crypto_run", "crypto_sit"]
    dataset, pairs = opened("dt4d_intra", "zip")
    assert pairs == [*itertools.product(crypto, repeat=2), ("ninja_run",) * 2, ("ortiz_run",) * 2]
    assert np.array_equal(*dataset.truth(tuple(crypto)).rows.T)
    dataset, pairs = opened("dt4d_inter", "zip")
    assert pairs == [(name, "ninja_run") for name in crypto]
    assert dataset.truth(pairs[0]).rows.tolist() == [[11, 2], [10, 4], [0, 6]]
    put("zip/set/corres/cross_category_corres/ninja_crypto.vts", [0, 1, 11])
    with pytest.raises(InputError, match="3 lines, each a number from 1 to 12"):
        dataset.truth(pairs[1])


def test_shrec16_keeps_its_kinds_of_part_apart():
    put("set/null/off/cat.off")
    for kind, names in {"cuts": "12", "cuts24": "2", "holes": "3"}.items():
        names = [f"{kind.removesuffix('24')}_cat_shape_{number}" for number in names]
        put_shapes(f"set/{kind}", names)
        for folder in "set", f"set/{kind}":
            assert opened(f"shrec16_{kind}", folder)[1] == [(name, "cat") for name in names]


def put_parts(scale):
    """Two pairs of CP2P, with 12 and 4 true points. One map is an edge off everywhere, and one is right."""
    for name in "abc":
        put(f"data/CP2P24/test/off/{name}.off", scale=scale)
    put("data/CP2P24/test/maps/a_b.map", [*SAME, *[1] * 12]), put("mine/cp2p/a_b.txt", NEIGHBOUR)
    put("data/CP2P24/test/maps/c_b.map", [*np.where(SAME < 4, SAME, -1), *(SAME < 4) * 1])
    put("mine/cp2p/c_b.txt", SAME)


def test_a_folder_of_sets_gives_one_table_with_the_reported_figures_apart():
    put_parts(0.1)
    put("data/TopKids/off/kid00.off"), put("data/TopKids/off/kid01.off")
    put("data/TopKids/corres/kid01_ref.vts", SAME + 1), put("mine/topkids/kid01_kid00.txt", NEIGHBOUR)
    put_shapes("data/smal_r", "ab")
    output = run("data --protocol all --maps mine --index-base 0 --seed 0 --seed 1")
    assert "smal_r is left out" in output and "test_cat.txt" in output and "faust_r is left out" in output
    rows = summary()
    assert list(rows) == [("topkids", "mine"), ("cp2p", "mine")]
    assert float(rows["topkids", "mine"]["error"]) == pytest.approx(100 * EDGE / BALL.area**0.5, abs=1e-3)
    assert float(rows["cp2p", "mine"]["error"]) == pytest.approx(100 * 0.1 * EDGE * 12 / 16, abs=1e-3)
    assert rows["cp2p", "mine"]["error_spread"] == "0.0" and Path("out/cp2p/pairs.csv").exists()

    text = Path("out/summary.md").read_text(encoding="utf-8")
    heading, _, _, parts = (line.strip("| ").split(" | ") for line in text.splitlines()[:4])
    assert heading[-1] == "error as reported, not measured here" and parts[1:3] == ["7.89 ± 0.00", "0/4"]
    assert parts[-1] == r"EchoMatch with GeoLoRA\* 2.97 \[2\]" and r"\[2\] Ehm et al." in text
    assert text.count("NOT AS PUBLISHED") == 1 and "1 pairs in place of 25" in text
    lines = [
        line for line in Path("out/summary.tex").read_text(encoding="utf-8").splitlines() if " & " in line
    ]
    assert [line.count(" & ") for line in lines] == [2, 4, 4, 4]

    assert "PUBLISHED: orientation" in run(
        "data --protocol cp2p --maps mine/cp2p --index-base 0 --rotate -o one"
    )
    assert "protocol smal_r: " in run("data --protocol smal_r", status=1)


def test_sets_without_a_protocol_get_a_table_and_no_reported_figures():
    for name in "faust_r", "own":
        put_shapes(f"data/{name}", "ab")
        put(f"right/{name}/a_b.txt", SAME), put(f"off/{name}/a_b.txt", NEIGHBOUR if name == "own" else SAME)
        put(f"data/{name}/pairs.txt", ["a,b"])
    output = run("data --maps right --maps off --index-base 0 --distance edges")
    assert "reported" not in output and "| faust_r | 0.00 |" in output and "| own | **0.00** |" in output
    assert len(summary()) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data --protocol faust", "no protocol is called 'faust'"),
        ("data --protocol cp2p --list mine", "leave out --list"),
        ("data --protocol cp2p", "too large for a part"),
        ("data --protocol dt4d_inter", "no corres/cross_category_corres"),
        ("data/CP2P24 data/CP2P24", "folders of one name"),
        ("data/CP2P24/test --protocol all", "no published protocol fits"),
    ],
)
def test_mistakes_are_named_before_any_work(arguments, message):
    put_parts(50)
    assert message in run(arguments, status=1) and not Path("out").exists()


def test_every_reported_figure_is_of_a_known_protocol():
    assert {name for paper in REPORTED for name in paper.errors} <= PROTOCOLS.keys()
