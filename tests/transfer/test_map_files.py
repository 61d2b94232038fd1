import numpy as np
import pytest

from meshcorr import InputError
from meshcorr.map_files import read_map, read_vertex_map, write_map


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
    ["3\n1\n2\n", "\ufeff3\r\n\r\n1\r\n2", "3.0e+00\n1.0e+00\n2.0e+00\n", "3 1 2\n", "a,b\n2,1\n1,3\n3,2\n"],
)
def test_other_tools_maps_need_their_base_stated(tmp_path, text):
    path = tmp_path / "map.txt"
    path.write_bytes(text.encode())
    assert read_vertex_map(path, 3, 4, base=1).tolist() == [2, 0, 1]
    with pytest.raises(InputError, match="--index-base"):
        read_vertex_map(path, 3, 4)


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
        read_vertex_map(tmp_path / "map.txt", 3, 4, base=0)


def test_npy_maps_are_read_but_never_unpickled(tmp_path):
    np.save(tmp_path / "map.npy", [2, 0, 1])
    assert read_vertex_map(tmp_path / "map.npy", 3, 4, base=0).tolist() == [2, 0, 1]
    np.save(tmp_path / "map.npy", np.array([2, 0, None]))
    with pytest.raises(InputError, match="plain values"):
        read_vertex_map(tmp_path / "map.npy", 3, 4, base=0)
