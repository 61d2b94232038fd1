from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

from meshcorr import Correspondence, InputError, Mesh
from meshcorr.map_files import read_map, write_map

TRIANGLE = Mesh(np.eye(3), [[0, 1, 2]])
TETRAHEDRON = Mesh(np.eye(4)[:, :3], [[0, 1, 2], [0, 3, 1], [1, 3, 2], [2, 3, 0]])


def vertices_in(path, base=None):
    match = read_map(path, TRIANGLE, TETRAHEDRON, base)
    return np.where(match.overlap, match.vertex_map, -1).tolist()


@pytest.mark.parametrize("name", ["map.txt", "map.csv"])
@pytest.mark.parametrize("base", [0, 1])
def test_our_text_maps_say_what_they_count_from(tmp_path, spheres, name, base):
    path, meshes = tmp_path / name, (spheres.source, spheres.target)
    write_map(spheres, path, base=base)
    assert np.array_equal(np.loadtxt(path), spheres.vertex_map + base)
    assert np.array_equal(read_map(path, *meshes).vertex_map, spheres.vertex_map)
    write_map(spheres, path, base=base, barycentric=True)
    assert np.allclose(read_map(path, *meshes).points, spheres.points)


def test_our_maps_serve_in_both_directions(tmp_path, spheres):
    spheres.save(tmp_path / "map.npz")
    write_map(spheres, tmp_path / "map.txt")
    for name in "map.npz", "map.txt":
        back = read_map(tmp_path / name, spheres.target, spheres.source)
        assert np.array_equal(back.inverse.vertex_map, spheres.vertex_map)
    with pytest.raises(InputError, match="different mesh"):
        read_map(tmp_path / "map.npz", spheres.source, spheres.source)


@pytest.mark.parametrize(
    "text",
    [
        "3\n1\n2\n",
        "\ufeff3\r\n\r\n1\r\n2",
        "3.0e+00\n1.0e+00\n2.0e+00\n",
        "3 1 2\n",
        "a,b\n2,1\n1,3\n3,2\n",
        "Run,7\nB,A\n1,2\n3,1\n2,3\nTotal,6\n",
    ],
)
def test_other_tools_maps_need_their_base_stated(tmp_path, text):
    path = tmp_path / "map.txt"
    path.write_bytes(text.encode())
    assert vertices_in(path, base=1) == [2, 0, 1]
    with pytest.raises(InputError, match="--index-base"):
        vertices_in(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has 0 rows"),
        ("1\n2\n", "has 2 rows"),
        ("1\n2\n4\n", r"row 3 has vertex 4, .* 0\.\.3"),
        ("1\n2\n0.5\n", "row 3"),
        ("1\nx\n2\n", "line 2: 'x' is not a number"),
        ("0 1\n0 2\n1 2\n", "each vertex of the first mesh once"),
        ("# meshcorr map, format 9, 0-based, from a into b\n", "newer meshcorr"),
    ],
)
def test_bad_maps_name_the_cause(tmp_path, text, message):
    (tmp_path / "map.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        vertices_in(tmp_path / "map.txt", base=0)


def test_npy_maps_are_read_but_never_unpickled(tmp_path):
    np.save(tmp_path / "map.npy", [2, 0, 1])
    assert vertices_in(tmp_path / "map.npy", base=0) == [2, 0, 1]
    np.save(tmp_path / "map.npy", np.array([2, 0, None]))
    with pytest.raises(InputError, match="plain values"):
        vertices_in(tmp_path / "map.npy", base=0)


def test_a_matlab_file_gives_its_one_array_of_the_right_length(tmp_path):
    savemat(tmp_path / "map.mat", {"p2p": [3, 0, 4], "time": 1.5})
    assert vertices_in(tmp_path / "map.mat", base=1) == [2, -1, 3]
    savemat(tmp_path / "map.mat", {"one": [3, 1, 2], "other": [1, 2, 3]})
    with pytest.raises(InputError, match="holds 2: one, other"):
        vertices_in(tmp_path / "map.mat", base=1)


@pytest.mark.parametrize(
    ("text", "base"),
    [("3\n-1\n1\n", 0), ("4\n0\n2\n", 1), ("4\n-1\n2\n", 1), ("3\nNA\n1\n", 0), ("0,3\n1,\n2,1\n", 0)],
)
def test_other_tools_marks_for_no_counterpart(tmp_path, text, base):
    (tmp_path / "map.txt").write_text(text)
    assert vertices_in(tmp_path / "map.txt", base) == [3, -1, 1]


def test_a_map_that_looks_as_if_it_counts_from_zero_is_questioned(tmp_path):
    (tmp_path / "map.txt").write_text("3\n0\n1\n")
    with pytest.warns(UserWarning, match="count from 0"):
        vertices_in(tmp_path / "map.txt", base=1)


@pytest.mark.parametrize("barycentric", [False, True])
@pytest.mark.parametrize("base", [0, 1])
def test_our_text_maps_mark_what_has_no_counterpart(tmp_path, spheres, base, barycentric):
    path, lower = tmp_path / "map.txt", spheres.source.vertices[:, 2] < 0.5
    match = replace(spheres, forward=spheres.forward._replace(confidence=lower * 1.0))
    write_map(match, path, base=base, barycentric=barycentric)
    assert np.array_equal(np.loadtxt(path, usecols=0) == base - 1, ~lower)
    found = read_map(path, match.source, match.target)
    assert np.array_equal(found.overlap, lower)
    assert np.array_equal(found.vertex_map[lower], match.vertex_map[lower])
    write_map(match, path, base=base, barycentric=barycentric, extend=True)
    assert np.loadtxt(path, usecols=0).min() >= base


@pytest.mark.parametrize("barycentric", [False, True])
def test_a_text_map_serves_its_own_meshes_rounded_and_no_others(tmp_path, spheres, barycentric):
    path, a, b = tmp_path / "map.txt", spheres.source, spheres.target
    write_map(spheres, path, barycentric=barycentric)
    path.write_text(path.read_text().replace(", ", ";"), encoding="utf-16")  # as a spreadsheet might save it
    rounded = replace(b, vertices=b.vertices.round(5))
    assert np.array_equal(read_map(path, rounded, a).inverse.vertex_map, spheres.vertex_map)
    order = np.roll(np.arange(len(b.vertices)), 1)
    renumbered = (
        Mesh(b.vertices, b.faces[::-1]) if barycentric else Mesh(b.vertices[order], order.argsort()[b.faces])
    )
    for other in renumbered, Mesh(b.vertices * [1, 1, 1.1], b.faces):
        with pytest.raises(InputError, match="made for a different mesh than mesh"):
            read_map(path, a, other)


def test_a_text_map_of_format_1_opens(tmp_path):
    header = f"# meshcorr map, format 1, 1-based, from {TRIANGLE.fingerprint[:12]} into "
    (tmp_path / "map.txt").write_text(
        f"{header}{TETRAHEDRON.fingerprint[:12]}: for each vertex of A, a vertex of B\n3\n1\n2\n"
    )
    assert vertices_in(tmp_path / "map.txt") == [2, 0, 1]


@pytest.mark.parametrize("barycentric", [False, True])
def test_text_maps_between_clouds(tmp_path, spheres, barycentric):
    a, b = Mesh(spheres.source.vertices), Mesh(spheres.target.vertices)
    write_map(
        Correspondence.from_vertex_map(a, b, spheres.vertex_map),
        tmp_path / "map.txt",
        barycentric=barycentric,
    )
    assert np.array_equal(read_map(tmp_path / "map.txt", a, b).points, b.vertices[spheres.vertex_map])
