import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest

from meshcorr import InputError
from meshcorr._support.tables import number, read_text
from meshcorr.transfer import Curve, Landmarks, read_landmarks, write_landmarks
from meshcorr.transfer.landmark_files import read_index_pairs, read_specimens
from meshcorr.transfer.landmark_formats.rohlf import nts_text, tps_text
from meshcorr.transfer.landmark_formats.tables import wide_text

POINTS = [[1.5, -2, 3], [4, 5, 6.25]]
GAP = [POINTS[0], [np.nan] * 3, POINTS[1]]


@pytest.fixture
def file(tmp_path):
    def write(text, name="a.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["°,1\n", "näsa\n", "crâne;2\xa0116\nFuß;“5”\n", "a,1\n" * 3000 + "é\n", ""], ids=len
)
def test_the_encodings_that_spreadsheets_save(file, text, encoding):
    assert read_text(file(text.replace("\n", "\r\n").encode(encoding))) == text


@pytest.mark.parametrize(
    "cell", ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\xa0234,5", "1'234.5", "1.2345e3"]
)
def test_numbers_in_any_locale(cell):
    assert (number(cell), number(f"\N{MINUS SIGN}{cell}")) == (1234.5, -1234.5)


@pytest.mark.parametrize(
    ("text", "names", "space", "units"),
    [
        ("1.5\t-2 3\n 4 5  6.25 \n", (), None, None),
        ("\ufeffx,y,z\r\n1.5,-2,3\r\n\r\n4,5,6.25,\r\n,,\r\n", (), None, None),
        (
            "Skull\nName;X (mm);Y (mm);Z (mm)\nnose tip;1,5;-2;3\near;4;5;6,25\n",
            ("nose tip", "ear"),
            None,
            "mm",
        ),
        ('# note\n"a, b"\t1.5\t-2\t3\near\t4\t5\t6.25', ("a, b", "ear"), None, None),
        ("z,y,x,label\n3,-2,1.5,7\n6.25,5,4,8\n", ("7", "8"), None, None),
        ('"x" "y" "z"\n"1" 1.5 -2 3\n"2" 4 5 6.25\n', ("1", "2"), None, None),
        ("1,1.5,-2,3\n2,4,5,6.25\n", ("1", "2"), None, None),
        ("label,r,a,s,defined\nF-1,1.5,-2,3,1\nF-2,4,5,6.25,1\n", ("F-1", "F-2"), "RAS", None),
        ("index,pos_x,pos_y,pos_z\n0,1.5,-2,3\n1,4,5,6.25\n", ("0", "1"), None, None),
        ("Index,X µm,Y µm,Z µm,Bone\n1,1.5,-2,3,a\n2,4,5,6.25,b\n", ("a", "b"), None, "um"),
        ("#,x_ras,y_ras,z_ras\n1,1.5,-2,3\n2,4,5,6.25\n", ("1", "2"), "RAS", None),
        ("specimen,pos_x,pos_y,pos_z\na,1.5,-2,3\na,4,5,6.25\n", (), None, None),
        (",0,1,2\n0,1.5,-2,3\n1,4,5,6.25\n", ("0", "1"), None, None),
        ("No,Punkt,u,v,w\n1,a,1.5,-2,3\n2,b,4,5,6.25\n", ("a", "b"), None, None),
        (
            "Skull,12,,\n,,,\nname,x,y,z\n,cm,cm,cm\na,1.5,-2,3\n,,,\nb,4,5,6.25\n,,,\nBy AB,,,\n",
            ("a", "b"),
            None,
            "cm",
        ),
        ("name,x,y,z\na,1.5,-2,3\nmax,4,5,6.25\nTotal,5.5,3,9.25\n", ("a", "max"), None, None),
        ("name,x,y,z\na,1.5,-2,3\nb,4,5,6.25\n,5.5,3,9.25\n", ("a", "b"), None, None),
        ("a,1.5,-2,3\nb,4,5,6.25\nMean,2.75,1.5,4.6\nMax,4,5,6.25\n", ("a", "b"), None, None),
    ],
)
def test_tables_of_positions(file, text, names, space, units):
    found = read_landmarks(file(text))
    assert (found.points.tolist(), found.names, found.space, found.units) == (POINTS, names, space, units)


@pytest.mark.parametrize("code", ["", "NA", "#N/A", "NaN", "?", "9999", "-999", "-9999.0", "1e+30"])
@pytest.mark.parametrize("heading", ["", "x,y,z\n"])
def test_a_row_without_a_position_keeps_its_place(file, heading, code):
    found = read_landmarks(file(f"{heading}1.5,-2,3\n{code},{code},{code}\n4,5,6.25\n"))
    assert np.array_equal(found.points, GAP, equal_nan=True)


@pytest.mark.parametrize(
    ("text", "indices"),
    [
        ("5\n1.0e+01\n", [4, 9]),
        ("Index,Label,Vertex ID\n1,nose,21\n2,chin,22\n3,back,25\n", [20, 21, 24]),
        ("index,Punkt\n0,21\n1,22\n", [20, 21]),
        ("name,index\nnose,21\nchin,22\n", [20, 21]),
        ("name,vertex\nnose,\nchin,22\nback,\n", [-1, 21, -1]),
        ("nose,#N/A\nchin,22\nback,-1\n", [-1, 21, -1]),
        ("chin,22\nvertex,\near,23\n", [21, -1, 22]),
        ("name,vertex\n,-\nchin,22\n", [21]),
        ("index,id\n21,1\n22,2\n", [20, 21]),
        ("index,weight\n21,7\n22,2\n", [20, 21]),
        ("Name,Punkt\nnose,\nchin,22\n", [-1, 21]),
        ('NA\n5\n""\n6\n#N/A\n', [-1, 4, -1, 5, -1]),
        ("name;vertex\nnose;2\xa0116\nback;258\nSumme;2374\n", [2115, 257]),
        ("# head\n5\n\n# tail\n6\n", [4, 5]),
        ("vertex (0-based)\n5\n", [5]),
    ],
)
def test_lists_of_vertices(file, text, indices):
    assert read_landmarks(file(text), base=1).indices.tolist() == indices


def test_lists_of_pairs(file):
    assert read_index_pairs(file("name,a,b\nnose,5,6\neye,NA,3\near,1,2\nTotal,6,11\n")).tolist() == [
        [5, 6],
        [1, 2],
    ]
    assert read_index_pairs(file("No.,Target vertex,Source vertex\n1,6,5\n2,8,7\n")).tolist() == [
        [5, 6],
        [7, 8],
    ]
    with pytest.raises(InputError, match="a vertex of A and a vertex of B"):
        read_index_pairs(file("Index,Label,Vertex ID\n1,nose,21\n2,chin,22\n"))


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "a.csv", "no landmarks"),
        ("5 2\n3 4\n", "a.txt", "2 columns of numbers"),
        ("1\n2.5\n", "a.txt", "line 2: '2.5' is not a vertex"),
        ("1\n-2\n", "a.txt", "line 2: '-2' is not a vertex"),
        ("1\n#REF!\n2\n", "a.txt", "line 2: '#REF!' is not a vertex"),
        ("nose,2l16\nchin,22\near,23\n", "a.csv", "line 1: '2l16' is not a vertex"),
        ("vertex\n5\n\n7\n", "a.csv", "line 3: is blank"),
        ("index,label\n1,a\n2,b\n3,c\n", "a.csv", "count its rows"),
        ("1,2,3\n4,5\n", "a.csv", "line 2: expected x, y and z"),
        ('1.5,"1,234",3\n', "a.csv", "another decimal mark"),
        ("{", "a.mrk.json", "not a 3D Slicer point list"),
        ('{"markups": []}', "a.mrk.json", "no landmarks"),
        ("# CoordinateSystem = 2\n1,0,0,0\n", "a.fcsv", "LPS or RAS"),
        ("LM3=2\n1 2 3\nID=a\n", "a.tps", "announces 2 landmarks, and has 1"),
        ("LM3=0\nCURVES=1\nPOINTS=2\n1 2 3\n", "a.tps", "announces 2 points on a curve, and has 1"),
        ('[{"id": "p"}]', "a.json", "Scalismo.*no 'coordinates'"),
        ("LM=1\n1 2\n", "a.tps", "expected x, y and z"),
        ("LM3=1\n1 2 3\nID=a\nLM3=1\n1 2 3\nID=b\n", "a.tps", r"2 specimens \(a, b\)"),
        ("1 1 6 0 DIM=2\n1 2 3 4 5 6\n", "a.nts", "three dimensions"),
        ("1 1 6 0 DIM=3\n1 2 3 4\n", "a.nts", "has 4 values"),
        ("Version 1.0\n2\nS000 1 2 3\n", "a.pts", "announces 2"),
        ("<PickedPoints><point", "a.pp", "not a MeshLab"),
        ('{"version": 2, "landmarks": {"points": [[1, 2]]}}', "a.ljson", "3D landmarks"),
        (b"\x00\x01\x81\x00", "a.csv", "not a text file"),
    ],
)
def test_bad_files_name_the_cause(file, text, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_landmarks(file(text, name))


AVIZO = "# Avizo 3D {} 2.0\ndefine Markers 3\nMarkers {{ float[3] Coordinates }} @1\n# Data\n@1\n"
OTHER_TOOLS = {
    "scaled.tps": "lm3=2\r\n3 -4 6\r\n-1 -1 -1\r\n"
    "CURVES=1\nPOINTS=1\n8 10 12,5\nIMAGE=a.jpg\nID=0\nSCALE=0.5\n",
    "row.nts": '" a comment\n1 1L 9 1 -77 DIM=3\nskull\n1.5 -2 3 -77 -77\n-77 4 5 6.25\n',
    "column.nts": "1 3B 3L 0\nx y z\na 1.5 -2 3\nb NA NA NA\nc 4 5 6.25\n",
    "idav.dta": "1 1L 9 1 9999 Dim=3\n\nskull\n\n1.5 -2 3\n9999 9999 9999\n4 5 6.25\n",
    "idav.pts": "Version 1.0\n3\nS000  1.5e+000 -2 3\nS001 9999 9999 9999\nC000-000 4 5 6.25\n",
    "table.pts": "1.5 -2 3\nNA NA NA\n4 5 6.25\n",
    "text.landmarkAscii": AVIZO.format("ASCII") + "1.5 -2 3 \nnan nan nan\n4 5 6.25\n",
    "binary.am": AVIZO.format("BINARY").encode() + np.array(GAP, ">f4").tobytes(),
    "a.pp": '<!DOCTYPE PickedPoints><PickedPoints><DocumentData/><point z="3" y="-2" x="1.5" active="1"/>'
    '<point x="0" y="0" z="0" active="0"/><point x="4" y="5" z="6.25"/></PickedPoints>',
    "morphologika.txt": "[Individuals]\r\n1\r\n[landmarks]\n3\n[dimensions]\n3\n[names]\nskull 1\n"
    "[rawpoints]\n'#1\n1.5 -2 3\nNA NA NA\n4 5 6.25\n[wireframe]\n1 2\n",
    "scalismo.json": json.dumps([{"id": "p", "coordinates": point} for point in GAP]),
    "a.ljson": json.dumps({"version": 2, "landmarks": {"points": [POINTS[0], [None] * 3, POINTS[1]]}}),
}


@pytest.mark.parametrize("name", OTHER_TOOLS)
def test_other_tools_files_with_their_own_marks_for_a_missing_landmark(file, name):
    assert np.array_equal(read_landmarks(file(OTHER_TOOLS[name], name)).points, GAP, equal_nan=True)


def test_slicer_files_of_each_age_name_their_axes_and_units(file):
    row = 'F_0,1.5,-2,3,0,0,0,1,1,1,0,"a, b",note,volume'
    for header, space in (
        ("", "RAS"),
        ("# CoordinateSystem = 0\n", "RAS"),
        ("# CoordinateSystem = LPS\n", "LPS"),
    ):
        found = read_landmarks(file(f"{header}{row}\r,2,0\n{row},0,0\n", "a.fcsv"))
        assert (found.space, found.names, found.descriptions) == (space, ("a, b",) * 2, ("note",) * 2)
        assert np.array_equal(found.points, GAP[:2], equal_nan=True)
    lists = [
        {"coordinateSystem": "RAS", "coordinateUnits": ["um", "UCUM", "micrometer"]},
        {"coordinateSystem": "LPS"},
    ]
    markups = [one | {"controlPoints": [{"position": POINTS[0]}]} for one in lists]
    found = read_landmarks(file(json.dumps({"markups": markups}), "a.mrk.json"))
    assert (found.space, found.units) == ("LPS", "um")
    assert np.allclose(found.points, [[-1.5, 2, 3], [1500, -2000, 3000]])


@pytest.mark.parametrize("suffix", [".mrk.json", ".fcsv", ".csv", ".tps", ".nts", ".pts", ".pp", ".ljson"])
def test_what_a_format_can_hold_survives_saving(tmp_path, suffix):
    given = Landmarks([[np.nan] * 3, *POINTS], names=("#a", '=cmd("x"), y', "crâne"), space="RAS", units="um")
    write_landmarks(given, tmp_path / f"a{suffix}")
    found = read_landmarks(tmp_path / f"a{suffix}")
    assert np.array_equal(found.positions("RAS"), given.points, equal_nan=True)
    if suffix not in (".tps", ".nts", ".pts"):
        assert found.names == given.names
    if suffix not in (".pts", ".pp", ".ljson"):
        assert (found.units, found.space is None) == ("um", False)


def test_a_list_of_vertices_says_what_it_counts_from(tmp_path):
    write_landmarks(Landmarks(indices=[10, -1, 0]), tmp_path / "a.txt", base=1)
    assert np.array_equal(np.genfromtxt(tmp_path / "a.txt"), [11, np.nan, 1], equal_nan=True)
    assert read_landmarks(tmp_path / "a.txt").indices.tolist() == [10, -1, 0]


@pytest.mark.parametrize("suffix", [".fcsv", ".csv", ".pts", ".nts", ".tps"])
def test_no_name_is_a_formula_to_a_spreadsheet(tmp_path, suffix):
    names = ("=1+1", "+a", "-a", "@a", "a;=b")
    write_landmarks(Landmarks(np.ones((5, 3)), None, names, names), path := tmp_path / f"=a{suffix}")
    cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_a_study_in_one_file_gives_each_specimen_by_name(file):
    given = {"it's a": Landmarks(GAP), "b.1": Landmarks(np.full((3, 3), 9999.5) + np.eye(3))}
    assert nts_text(given).splitlines()[:3] == ["1 2L 9 1 999999 DIM=3", "it_s_a", "b.1"]
    wide = wide_text(["p", "q", "r"], {name: one.points for name, one in given.items()})
    long = "specimen,x,y,z\n" + "".join(
        f"{name},{x},{y},{z}\n" for name, one in given.items() for x, y, z in one.points
    )
    for name, text in (
        ("a.tps", tps_text(given)),
        ("a.nts", nts_text(given)),
        ("a.csv", wide),
        ("b.csv", long),
    ):
        assert len(read_specimens(file(text, name))) == 2
        for specimen, landmarks in given.items():
            found = read_landmarks(file(text, name), specimen=f"{specimen}.ply")
            assert np.array_equal(found.points, landmarks.points, equal_nan=True)
    assert replace(given["it's a"], names=("p", "q", "")).unplaced == ["q"]


NAMES = (
    *(
        "1",
        "2",
        "007",
        "1e5",
        "-1",
        "inf",
        "NA",
        "?",
        "-",
        "x",
        "X1",
        "a b",
        "a,b",
        "a;b",
        "a\tb",
        'a"b',
        "#a",
    ),
    *("Total", "sum", "mean", "sd", "max", "point", "lm", "mm", "vertex", "label", "specimen", "l (1)", "=a"),
)


def test_every_table_is_read_back_whatever_the_names_and_gaps(file, tmp_path):
    random = np.random.default_rng(0)
    for _ in range(150):
        specimens, labels, notes = (
            random.choice(NAMES, count, replace=False).tolist()
            for count in (random.integers(1, 4), *[random.integers(2, 5)] * 2)
        )
        points = random.normal(0, 50, (len(specimens), len(labels), 3))
        points[:, 1:][random.random(points[:, 1:].shape[:2]) < 0.3] = np.nan
        points = random.permutation(points, axis=1)
        found = read_specimens(file(wide_text(labels, dict(zip(specimens, points, strict=True)))))
        assert [(name, list(one.names)) for name, one in found] == [(name, labels) for name in specimens]
        assert np.array_equal([one.points for _, one in found], points, equal_nan=True)
        for path in tmp_path / "a.csv", tmp_path / "a.fcsv":
            write_landmarks(Landmarks(points[0], None, tuple(labels), tuple(notes)), path)
            one = read_landmarks(path)
            assert (list(one.names), list(one.descriptions)) == (labels, notes)
            assert np.array_equal(one.points, points[0], equal_nan=True)


@pytest.mark.parametrize(
    ("heading", "order"),
    [
        ("id.string X1 X2 X3 X4 X5 X6 X7 X8 X9", range(9)),
        ("V1 V2 V3 V4 V5 V6 V7 V8 V9", range(9)),
        ("Id " + " ".join(f"RawCoord{k}" for k in range(1, 10)), range(9)),
        ("1.X 1.Y 1.Z 2.X 2.Y 2.Z 3.X 3.Y 3.Z", range(9)),
        ("name x1 x2 x3 y1 y2 y3 z1 z2 z3", [0, 3, 6, 1, 4, 7, 2, 5, 8]),
    ],
)
def test_studies_as_r_and_morphoj_write_them(file, heading, order):
    points = np.arange(18.0).reshape(2, 9) ** 2
    rows = [" ".join([name, *map(str, own[order])]) for name, own in zip("ab", points, strict=True)]
    path = file("\n".join([heading, " -" * 9, *rows]).replace(" ", "\t"), "study.txt")
    found = {name: one.points.ravel().tolist() for name, one in read_specimens(path)}
    assert found == dict(zip("ab", points.tolist(), strict=True))


def test_curves_are_kept_and_never_change_the_order_of_the_points(tmp_path):
    curves = Curve(range(1, 3), "rim", closed=True), Curve(range(4, 6)), Curve(range(6, 9))
    given, found = Landmarks(np.arange(27).reshape(9, 3), curves=curves), {}
    for suffix in ".mrk.json", ".tps", ".csv":
        write_landmarks(given, tmp_path / f"a{suffix}")
        found[suffix] = read_landmarks(tmp_path / f"a{suffix}")
        assert np.array_equal(found[suffix].points, given.points)
    assert [one.curves for one in found.values()] == [curves, curves[1:], ()]
    kinds = [one["type"] for one in json.loads((tmp_path / "a.mrk.json").read_text())["markups"]]
    assert kinds == ["Fiducial", "ClosedCurve", "Fiducial", "Curve", "Curve"]
    with pytest.raises(InputError, match="curves must follow one another"):
        replace(given, curves=curves[::-1])


def test_fcsv_has_no_number_for_a_landmark_without_a_place_and_takes_one_typed_there(file, tmp_path):
    write_landmarks(Landmarks(GAP), tmp_path / "a.fcsv")
    text = (tmp_path / "a.fcsv").read_text()
    assert text.splitlines()[-2].startswith("2,NA,NA,NA,")
    assert read_landmarks(file(text.replace("NA,NA,NA", "7,8,9"), "b.fcsv")).points[1].tolist() == [7, 8, 9]


def test_a_damaged_file_is_read_or_refused_but_never_crashes(file):
    random = np.random.default_rng(0)
    samples = {name: text for name, text in OTHER_TOOLS.items() if isinstance(text, str)} | {
        "a.csv": "Skull,,\nname,x,y,z\n,mm,mm,mm\na,1.5,-2,3\nb,,,\nTotal,1,2,3\n",
        "b.csv": "specimen,x1,y1,z1\na,1,2,3\n",
        "c.txt": "# 1-based\nIndex Vertex\n1 5\n2 NA\n",
        "a.fcsv": "# CoordinateSystem = LPS\n1,1,2,3,0,0,0,1,1,1,0,a,,,2,0\n",
    }
    outcomes = set()
    for name, text in list(samples.items()) * 30:
        pieces = re.split(r"(\W)", text)
        for k in random.integers(len(pieces), size=3):
            pieces[k] = random.choice(["", "\n", ",", "\t", "x", "NA", "0", '"', "9" * 30, "inf"])
        for read in read_specimens, read_index_pairs:
            try:
                outcomes.add(len(read(file("".join(pieces), name))) > 0)
            except InputError as error:
                outcomes.add(name in str(error) and "refused")
    assert outcomes == {True, "refused"}
