import json

import numpy as np
import pytest
from PIL import Image

from meshcorr import InputError
from meshcorr.outline import Outline, read_outline, read_outlines, read_points, write_outline

LID, IRIS = [[0, 1], [4, 2], [9, 3]], [[2, 5], [6, 5], [6, 8], [2, 7]]
YX = [point[::-1] for point in LID + IRIS]
BODY = {
    "landmarks": {"points": YX, "connectivity": [[0, 1], [1, 2], [3, 4], [4, 5], [5, 6], [6, 3]]},
    "labels": [{"label": "lid", "mask": [0, 1, 2]}, {"label": "iris", "mask": [3, 4, 5, 6]}],
}
GROUPS = [
    {"label": "lid", "landmarks": [{"point": p} for p in YX[:3]], "connectivity": [[0, 1], [1, 2]]},
    {
        "label": "iris",
        "landmarks": [{"point": p} for p in YX[3:]],
        "connectivity": [[0, 1], [1, 2], [2, 3], [3, 0]],
    },
]
ROWS = [("lid", *p, 0) for p in LID] + [("iris", *p, 1) for p in IRIS]


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("one.ljson", {"version": 1, "groups": GROUPS}),
        ("two.ljson", {"version": 2, **BODY}),
        ("three.LJSON", {"version": 3, "groups": {"PTS": BODY}}),
        ("plain.csv", "curve,x,y,closed\n" + "".join(f"{c},{x},{y},{f}\n" for c, x, y, f in ROWS)),
        (
            "excel.csv",
            "\ufeffAn eye\r\n\r\nY (px);X (px);Label;Closed\r\n"
            + "".join(f"{y},0;{x},0;{c};{str(bool(f)).upper()}\r\n" for c, x, y, f in ROWS),
        ),
    ],
    ids=["v1", "v2", "v3", "csv", "spreadsheet"],
)
def test_named_curves_in_every_format(file, name, content):
    outline = read_outline(file(name, content))
    assert {key: points.tolist() for key, points in outline.curves.items()} == {"lid": LID, "iris": IRIS}
    assert outline.closed == {"iris"}


def test_pts_counts_from_one_and_ignores_its_header(file):
    path = file(
        "a.pts",
        "version: 1\r\nn_points: 68\r\n{\r\n" + "".join(f"{x + 1} {y + 1}\r\n" for x, y in LID + IRIS) + "}",
    )
    assert read_points(path).tolist() == LID + IRIS
    outline = read_outline(path, layout="lid=0-2, iris=3-6 closed")
    assert (outline.curves["iris"].tolist(), outline.closed) == (IRIS, {"iris"})
    with pytest.raises(InputError, match="points 0 to 6"):
        read_outline(path, layout="lid=0-7")


def test_asf_is_scaled_by_its_photograph(file, tmp_path):
    links = [(0, 0, 1), (1, 0, 2), (2, 1, 2), (3, 6, 4), (4, 3, 5), (5, 4, 6), (6, 5, 3)]
    rows = [
        f"{f} 0 {x / 10} {y / 20} {i} {a} {b}\n" for (_, x, y, f), (i, a, b) in zip(ROWS, links, strict=True)
    ]
    path = file("a.asf", "# count\n7\n\n# points\n" + "".join(rows) + "# host image\na.bmp\n")
    with pytest.raises(InputError, match=r"a\.asf.*photograph"):
        read_outline(path)
    Image.new("L", (10, 20)).save(tmp_path / "a.png")
    outline = read_outline(path)
    assert np.allclose(outline.points, LID + IRIS)
    assert outline.closed == {"1"}


def test_edges_order_the_points_and_split_a_label(file):
    landmarks = {"points": YX, "connectivity": [[2, 0], [1, 2], *BODY["landmarks"]["connectivity"][2:]]}
    outline = read_outline(file("a.ljson", {"version": 2, "landmarks": landmarks, "labels": []}))
    assert [points.tolist() for points in outline.curves.values()] == [[LID[0], LID[2], LID[1]], IRIS]


def test_unknown_points_are_left_out(file):
    landmarks = BODY["landmarks"] | {"points": [[None, None]] * 3 + YX[3:]}
    path = file("a.ljson", {"version": 2, **BODY, "landmarks": landmarks})
    assert list(read_outline(path).curves) == ["iris"]
    assert np.isnan(read_points(path)[:3]).all()
    with pytest.raises(InputError, match="3 of its points are unknown"):
        read_outline(path).require_all_points()


def test_closure_is_seen_from_the_ends_unless_it_is_given():
    arc = np.stack([np.cos(t := np.linspace(0, 6.1, 30)), np.sin(t)], axis=1)
    assert Outline(arc).closed
    assert not Outline(arc[:24]).closed
    assert not read_outlines([arc], closed=False)[0].closed
    with pytest.raises(InputError, match="no outline has a curve 'rim'"):
        read_outlines([arc], closed=["rim"])


@pytest.mark.parametrize("suffix", [".ljson", ".csv", ".pts"])
def test_round_trip(tmp_path, suffix):
    outline = Outline({"=lid": LID, "iris": IRIS, "dot": [[1.5, 2.25]]}, ["iris"])
    write_outline(tmp_path / f"a{suffix}", outline)
    again = read_outline(tmp_path / f"a{suffix}")
    assert np.array_equal(again.points, outline.points)
    assert suffix == ".pts" or (again.slices, again.closed) == (outline.slices, outline.closed)
    assert "\n=" not in (tmp_path / f"a{suffix}").read_text()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pts", "{\n1 2\n3 x\n}", "line 3: expected 2 numbers"),
        ("a.pts", "{\n1 2\n3 4", "line 3: .*cut short"),
        ("a.pts", "{\n1 inf\n}", "line 2"),
        ("a.pts", "{\n}", "no points"),
        ("a.ljson", '{"version": 3,\n"groups": ', "line 2: is not JSON"),
        ("a.ljson", '{"version": 4}', "version of 1, 2 or 3"),
        ("a.ljson", '{"version": 2}', "'landmarks' is missing"),
        ("a.ljson", '{"version": 2, "landmarks": {"points": [[1, 2, 3]]}}', "point 0"),
        ("a.ljson", json.dumps({"version": 2, **BODY, "labels": [{"label": "a", "mask": [7]}]}), "point 7"),
        ("a.asf", "1000000000\n0 0 .1 .1 0 0 0", "line 1: announces"),
        ("a.asf", "1\n0 0 .1", "line 2: expected 7"),
        ("a.csv", "x,y\n1,2\n3,four", "line 3"),
        ("a.csv", "x,y\n1,2\n3,", "line 3: has only one"),
        ("a.csv", "x,y\n1,5,2,5", "line 2: has 4 cells"),
        ("a.csv", "1,2,3\n4,5,6", "line 1: cannot tell"),
        ("a.csv", "curve,x,y\nvein,1,2\nVein,3,4", "line 3: spells the curve 'vein' as 'Vein'"),
        ("a.csv", "", "no points"),
        ("a.txt", "1 2", "read from"),
    ],
)
def test_bad_files_are_named(file, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_outline(file(name, content))


def test_a_folder_may_hold_other_tables(traced):
    (traced / "key.csv").write_text("leaf,variety\nblob00,x\n")
    assert [outline.name for outline in read_outlines(traced)] == [f"blob{n:02}" for n in range(8)]
    (traced / "blob00.pts").write_text("{\n1 2\n}")
    with pytest.raises(InputError, match="same name"):
        read_outlines(traced)
