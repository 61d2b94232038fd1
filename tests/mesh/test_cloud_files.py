import struct
import sys

import laspy
import lzf
import numpy as np
import pytest

from meshcorr import InputError, Mesh, load, save
from meshcorr.io import mesh_files
from meshcorr.io.files import CLOUD_WRITERS
from meshcorr.transfer.landmark_files import landmark_files

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.integers(-4000, 4000, (6, 3)) / 16
COLOURS = RANDOM.integers(256, size=(6, 3))
NORMALS = np.array([[0.6, 0.8, 0], [0, 0, 1], [0, -1, 0]] * 2)
INTENSITY = RANDOM.integers(256, size=(6, 1))


def table(*columns, between=" "):
    return "".join(between.join(f"{x:.10g}" for x in row) + "\n" for row in np.hstack(columns))


def check(cloud, normals=True, colours=True):
    assert cloud.is_cloud
    assert np.allclose(cloud.vertices, POINTS, rtol=0, atol=1e-6)
    assert np.allclose(cloud.normals, NORMALS) if normals else cloud.normals is None
    assert np.allclose(cloud.colours, COLOURS / 255, atol=1e-5) if colours else cloud.colours is None


@pytest.mark.parametrize("suffix", CLOUD_WRITERS)
def test_a_cloud_survives_every_format(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    save(Mesh(POINTS, colours=COLOURS, normals=NORMALS), path)
    check(load(path))
    save(POINTS + 4e6 + 1 / 3, path)
    assert np.allclose(load(path).vertices - 4e6 - 1 / 3, POINTS, rtol=0, atol=1e-4)


def test_a_surface_is_not_written_without_its_faces(tmp_path):
    with pytest.raises(InputError, match="meshes are written as"):
        save((POINTS, [[0, 1, 2]]), tmp_path / "a.xyz")


@pytest.mark.parametrize(
    "text",
    [
        table(POINTS),
        "6\n" + table(POINTS, between="\t"),
        "Scan of 3 May\n\nx,y,z\n" + table(POINTS, between=",") + ",,\n",
        table(POINTS, between=", ").replace("\n", "\r\n").encode("utf-16"),
        table(POINTS, between=";").replace(".", ","),
        table(POINTS, between="\t").replace(".", ","),
        '"","X","Y","Z"\n' + table(np.arange(6)[:, None], POINTS, between=","),
        "z y x id\n" + table(POINTS[:, ::-1], INTENSITY),
        table(np.arange(1, 7)[:, None], POINTS),
        table(POINTS, INTENSITY),
    ],
    ids=range(10),
)
def test_xyz_as_programs_and_spreadsheets_save_it(read, text):
    check(read("a.xyz", text), normals=False, colours=False)


@pytest.mark.parametrize(
    ("text", "normals", "colours"),
    [
        (table(POINTS, NORMALS), True, False),
        (table(POINTS, COLOURS), False, True),
        (table(POINTS, COLOURS / 255), False, True),
        (table(POINTS, INTENSITY, COLOURS), False, True),
        (table(POINTS, COLOURS, np.full((6, 1), 255)), False, True),
        (table(POINTS, COLOURS, NORMALS), True, True),
        (table(POINTS, NORMALS, COLOURS), True, True),
        ("//X Y Z R G B Intensity Nx Ny Nz\n" + table(POINTS, COLOURS, INTENSITY, NORMALS), True, True),
        (table(POINTS, POINTS), False, False),
    ],
    ids=range(9),
)
def test_xyz_columns_are_told_apart(read, text, normals, colours):
    check(read("a.xyz", text), normals, colours)


MANY = RANDOM.random((500, 3))
NOISE = RANDOM.integers(256, size=(500, 4))
PAINT = RANDOM.integers(40, 200, (500, 1)) + RANDOM.integers(30, size=(500, 3))
CLASS = RANDOM.choice([2, 5, 6], (500, 1))
ORANGE = np.tile([255, 128, 0], (500, 1))


@pytest.mark.parametrize(
    ("text", "colours"),
    [
        (table(MANY, PAINT, CLASS), PAINT),
        (table(MANY, ORANGE, CLASS), ORANGE),
        (table(MANY, NOISE[:, :3], CLASS), NOISE[:, :3]),
        (table(MANY, PAINT, NOISE[:, :2]), PAINT),
        (table(MANY, NOISE[:, :1], PAINT, CLASS), PAINT),
        (table(MANY, PAINT / 255, NOISE[:, :1] / 255), PAINT),
        (table(MANY, NOISE).replace("\n", ".000000\n"), NOISE[:, :3]),
        (table(MANY, NOISE[:, :1] * 99, PAINT * 257), PAINT),
        ("X Y Z Red Green Blue\n" + table(MANY, PAINT * 257), PAINT),
        (table(MANY, NOISE[:, :1], CLASS % 2 + 1, CLASS), None),
    ],
    ids=range(10),
)
def test_colours_are_found_among_other_fields(read, text, colours):
    found = read("a.asc", text).colours
    assert found is None if colours is None else np.allclose(found * 255, colours)


def test_colours_that_could_be_any_of_several_columns_are_left_out(read):
    with pytest.warns(UserWarning, match="without colours"):
        assert read("a.txt", table(MANY, NOISE, NOISE[::-1])).colours is None


def test_leica_pts_with_several_scans(read):
    scan = "500\n" + table(MANY, NOISE[:, :1], ORANGE)
    cloud = read("a.pts", scan * 2)
    assert np.allclose(cloud.vertices, [*MANY] * 2) and np.allclose(cloud.colours * 255, ORANGE[0])


def test_a_folder_s_clouds_are_told_from_its_notes_landmarks_and_maps(tmp_path):
    clouds = {"b.pts": "500\n" + table(MANY), "c.txt": "//X Y Z\n" + table(MANY), "skull2.asc": table(MANY)}
    others = {
        "README.txt": "Scanned on\n2 3 2020\n" + "and so on\n" * 300,
        "b.fcsv": "1,0,0,0\n",
        "few.txt": table(POINTS),
        "idav.pts": "Version 1.0\n500\n" + "S000 1 2 3\n" * 500,
        "map.txt": "# meshcorr map\n" + table(CLASS, MANY),
        "skull_dense.txt": table(MANY),
        "table.csv": table(MANY, between=","),
    }
    for name, text in (clouds | others).items():
        (tmp_path / name).write_text(text)
    save(POINTS, tmp_path / "skull.ply")
    assert {path.name for path in mesh_files(tmp_path)} == {*clouds, "skull.ply"}
    assert [path.name for path in landmark_files(tmp_path)] == ["b.fcsv", "idav.pts"]


PACKED = (COLOURS @ [2**16, 2**8, 1]).astype("<u4")[:, None]
PCD = (
    "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z _ normal_x normal_y normal_z rgb\nSIZE 4 4 8 1 4 4 4 4\n"
    "TYPE F F F U F F F F\nCOUNT 1 1 1 2 1 1 1 1\nWIDTH 3\nHEIGHT 2\nVIEWPOINT 5 0 0 1 0 0 0\nPOINTS 6\nDATA "
)
FIELDS = [*POINTS.T[:2].astype("<f4"), POINTS[:, 2], np.zeros(6, "<u2"), *NORMALS.T.astype("<f4"), PACKED]
BY_FIELD = b"".join(field.tobytes() for field in FIELDS)
SQUEEZED = lzf.compress(BY_FIELD, 1000)
PCDS = {
    "whole colours": PCD + "ascii\n" + table(POINTS, np.zeros((6, 2)), NORMALS, PACKED),
    "float colours": PCD + "ascii\n" + table(POINTS, np.zeros((6, 2)), NORMALS, PACKED.view("<f4")),
    "binary": f"{PCD}binary\n".encode() + b"".join(field[k].tobytes() for k in range(6) for field in FIELDS),
    "compressed": f"{PCD}binary_compressed\n".encode()
    + struct.pack("<2I", len(SQUEEZED), len(BY_FIELD))
    + SQUEEZED,
}


@pytest.mark.parametrize("form", PCDS)
def test_every_form_of_pcd(read, form):
    check(read("a.pcd", PCDS[form]))
    with pytest.raises(InputError, match="truncated"):
        read("a.pcd", PCDS[form][:-50])


def test_points_that_a_sensor_missed_keep_their_places(read):
    cloud = read("a.xyz", "#N/A #DIV/0! nan\n1 2 3\n-nan(ind) 1.#QNAN0 -1.#IND\n4 5 6 # seen\n")
    assert np.array_equal(cloud.vertices, [[np.nan] * 3, [1, 2, 3], [np.nan] * 3, [4, 5, 6]], equal_nan=True)


@pytest.mark.parametrize(("version", "layout", "full"), [("1.2", 3, 255), ("1.4", 7, 65535)])
def test_las_has_its_scale_colours_and_units(tmp_path, version, layout, full):
    header = laspy.LasHeader(version=version, point_format=layout)
    header.scales, header.offsets = np.full(3, 1 / 16), np.array([100.0, -200, 0])
    plane = 'PROJCS["a",GEOGCS["b",UNIT["degree",0.017]],UNIT["foot",0.3048]]'
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(plane))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = POINTS.T
    cloud.red, cloud.green, cloud.blue = COLOURS.T * (full // 255)
    cloud.write(tmp_path / "a.las")
    check(load(tmp_path / "a.las"), normals=False)
    assert load(tmp_path / "a.las").units == "ft"


def test_laz_names_its_extra(tmp_path, monkeypatch):
    save(POINTS, tmp_path / "a.laz")
    monkeypatch.setitem(sys.modules, "lazrs", None)
    with pytest.raises(InputError, match=r"a\.laz: .*`laz` extra"):
        load(tmp_path / "a.laz")
    with pytest.raises(InputError, match="`laz` extra"):
        save(POINTS, tmp_path / "b.laz")


@pytest.mark.parametrize("suffix", CLOUD_WRITERS)
def test_a_cloud_past_the_limit_is_refused(tmp_path, monkeypatch, suffix):
    save(POINTS, tmp_path / f"a{suffix}")
    monkeypatch.setattr("meshcorr.mesh.mesh.MAX_POINTS", 5)
    with pytest.raises(InputError, match=f"{tmp_path.name}.*6 points are over the limit"):
        load(tmp_path / f"a{suffix}")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xyz", "3\nwater\nO 0 0 0\nH 1 0 0\nH 0 1 0\n", "point 0 has 'O'"),
        ("a.xyz", "<html>Not found</html>", "no line that starts with three numbers"),
        ("a.xyz", "1 2 3\n4 5\n6 7 8\n", "point 1 has 2 numbers"),
        ("a.xyz", "1 2 3\n4 5 6\nTotal 7 9\n", "point 2 has 'Total'"),
        ("a.xyz", "1 2 n/a\n4 5 6\n7 8 9\n", "point 0 has 'n/a'"),
        ("a.pts", "7\n" + table(POINTS), "announces 7 points, and has 6"),
        ("a.asc", "ncols 3\nnrows 6\ncellsize 1\n" + table(POINTS), "Esri grid"),
        ("a.pcd", PCD.replace("POINTS 6", "POINTS 10000001") + "binary\n", "over the limit"),
        ("a.pcd", PCD.replace("SIZE 4 4", "SIZE 4") + "binary\n", "not a valid PCD header"),
    ],
    ids=range(9),
)
def test_broken_clouds_name_the_cause(read, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(name, text)
