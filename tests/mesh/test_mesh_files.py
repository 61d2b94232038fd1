import struct
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image

from meshcorr import InputError, Mesh, load
from meshcorr.io import as_mesh, files, referenced_files, save, written_files
from meshcorr.transfer.texture import sample

CUBE = np.array([[x, y, z] for z in (0, 1) for y in (0, 1) for x in (0, 1)], dtype=float)
QUADS = np.array([[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]])
TRIANGLES = QUADS[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
MIXED = [*TRIANGLES[:2].tolist(), *QUADS[1:].tolist()]


def lines(pattern, rows):
    return "".join(pattern.format(*row) + "\n" for row in np.asarray(rows).tolist())


def polygons(rows, tail=""):
    return "".join(f"{len(row)} {' '.join(map(str, row))}{tail}\n" for row in rows)


def ply_header(encoding, vertex="", face="", faces=7):
    return (
        f"ply\nformat {encoding} 1.0\ncomment SPACE=RAS\nelement vertex 8\n"
        f"property float x\nproperty float y\nproperty float z\n{vertex}"
        f"element face {faces}\nproperty list uchar int vertex_indices\n{face}end_header\n"
    )


def binary_ply(order, rows):
    header = ply_header(
        {"<": "binary_little_endian", ">": "binary_big_endian"}[order], "", "property short q\n", len(rows)
    )
    faces = b"".join(struct.pack(f"{order}B{len(row)}ih", len(row), *row, 7) for row in rows)
    return header.encode() + CUBE.astype(f"{order}f4").tobytes() + faces


def binary_off(keyword="OFF", extra=(), colour=()):
    vertices = b"".join(struct.pack(f">{3 + len(extra)}f", *point, *extra) for point in CUBE)
    faces = (
        struct.pack(f">{len(row) + 2}i{len(colour)}f", len(row), *row, len(colour), *colour) for row in MIXED
    )
    return f"{keyword} BINARY\n".encode() + struct.pack(">3i", 8, 7, 0) + vertices + b"".join(faces)


V, XYZ = lines("v {} {} {}", CUBE), lines("{} {} {}", CUBE)
OBJ = V + lines("f {} {} {} {}", QUADS + 1)
OFF = "OFF\n8 7 0\n" + XYZ + polygons(MIXED)
PLY = ply_header("ascii") + XYZ + polygons(MIXED)
SQUARE_UV = "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
FACET = "facet normal 0 0 0\n outer loop\n" + "  vertex {} {} {}\n" * 3 + " endloop\nendfacet"
TEXT_STL = "solid vertex 1\n" + lines(FACET, CUBE[TRIANGLES].reshape(-1, 9)) + "endsolid\n"
BINARY_STL = b"solid".ljust(80) + struct.pack("<I", 12)
BINARY_STL += b"".join(struct.pack("<12x9f2x", *corners.ravel()) for corners in CUBE[TRIANGLES])

CUBES = {
    "plain.obj": OBJ,
    "Mon modèle.OBJ": OBJ,
    "corners.obj": V + SQUARE_UV + "vn 0 0 1\n" + lines("f {}/1/1 {}/2/1 {}/3/1 {}/4/1", QUADS + 1),
    "normals.obj": V + "vn 0 0 1\n" + lines("f {}//1 {}//1 {}//1 {}//1", QUADS + 1),
    "forms.obj": V
    + SQUARE_UV
    + lines("f {}/1 {}/2 {}/3", TRIANGLES[:2] + 1)
    + lines("f {} {} {} {}", QUADS[1:] + 1),
    "negative.obj": V + lines("f {} {} {} {}", QUADS - 8),
    "materials.obj": "mtllib missing.mtl\n" + V + lines("usemtl m{0}\ng g{0}\nf {0} {1} {2} {3}", QUADS + 1),
    "untidy.obj": "# C:\\3\\\n" + OBJ.replace(" ", "\t ").replace("\n", " # note\n\n  ") + "l 1 2\n",
    "continued.obj": V + lines("f {} {} \\\n {} {}", QUADS + 1),
    "plain.off": OFF,
    "one line.off": OFF.replace("OFF\n", "OFF "),
    "no space.off": OFF.replace("OFF\n", "OFF"),
    "untidy.off": "# made by\n" + OFF.replace("\n", " # note\n\n# more\n"),
    "colours.off": "COFF\n8 7 12\n" + XYZ.replace("\n", " 255 0 0 255\n") + polygons(MIXED, " 0 0 1"),
    "binary.off": binary_off(),
    "binary colours.off": binary_off("CNOFF", (0, 0, 1, 1, 0, 0, 1), (0, 1, 0, 1)),
    "latin.obj": "# modèle à l'échelle\n".encode("cp1252") + OBJ.encode(),
    "chinese.obj": "# 网格模型丂\n".encode("gbk") + OBJ.encode(),
    "plain.ply": PLY,
    "extras.ply": ply_header("ascii", "property double q\n", "property uchar flag\n")
    + XYZ.replace("\n", " 0.5\n")
    + polygons(MIXED, " 1"),
    "little.ply": binary_ply("<", TRIANGLES.tolist()),
    "big.ply": binary_ply(">", QUADS.tolist()),
    "mixed.ply": binary_ply(">", MIXED),
}


@pytest.mark.parametrize("name", CUBES)
def test_every_form_of_a_cube_has_its_eight_vertices_in_order(read, name):
    content = CUBES[name]
    forms = [content]
    if isinstance(content, str):
        forms += [content.replace("\n", "\r\n"), "\N{BYTE ORDER MARK}" + content, content.rstrip()]
        forms += [content.replace("\n", "\r"), content.encode("utf-16")]
    for form in forms:
        assert read(name, form).fingerprint == Mesh(CUBE, TRIANGLES).fingerprint


def test_negative_indices_count_back_from_their_own_line(read):
    mesh = read("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf -3 -2 -1\nv 0 0 1\nf -1 -2 -3\nv 9 9 9\n")
    assert mesh.faces.tolist() == [[0, 1, 2], [3, 2, 1]]


STLS = [TEXT_STL, TEXT_STL.upper().replace("\n", "\r\n"), TEXT_STL.replace("\n ", " "), BINARY_STL]


@pytest.mark.parametrize("content", [*STLS, TEXT_STL.encode("utf-16")], ids=range(5))
def test_stl_has_three_vertices_to_a_face(read, content):
    mesh = read("a.stl", content)
    assert np.array_equal(mesh.vertices, CUBE[TRIANGLES.ravel()])
    assert np.array_equal(mesh.faces.ravel(), np.arange(36))


@pytest.mark.parametrize("suffix", [".obj", ".off", ".ply"])
def test_unused_repeated_and_non_finite_vertices_and_bad_faces_are_kept(tmp_path, suffix):
    vertices = np.vstack(
        [[5, 5, 5], 1e6 + CUBE / 3, 1e6 + CUBE[:1], [np.nan, 0, 0], [-np.inf, 0, 0], [7, 7, 7]]
    )
    faces = np.vstack([TRIANGLES + 1, TRIANGLES[:1] + 1, [[1, 1, 2], [9, 10, 11]]])
    save((vertices, faces), tmp_path / f"a{suffix}")
    mesh = load(tmp_path / f"a{suffix}")
    assert np.array_equal(mesh.vertices, vertices, equal_nan=True)
    assert np.array_equal(mesh.faces, faces)


BROKEN = [
    ("a.obj", "", "empty"),
    ("a.obj", "<html>Not found</html>", "no vertices"),
    ("a.obj", OBJ + "f 1 2", "truncated"),
    ("a.obj", OBJ + "f 1/1/1 2/2/1 3", "truncated"),
    ("a.obj", V + "v 1 2", "vertex 8 has 2 numbers"),
    ("a.obj", OBJ + "f 1 2 9\n", r"face 7 uses vertex 9, outside 1\.\.8"),
    ("a.obj", OBJ + "f 0 1 2\n", "uses vertex 0"),
    ("a.obj", OBJ + "f 1 2 2.5\n", "whole number"),
    ("a.obj", OBJ + "vt 0 0\nf 1/1 2/1 3/2\n", "texture coordinate outside"),
    ("a.obj", OBJ.replace(".", ","), "point for decimals"),
    ("a.obj", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("a.off", OFF[:60], "truncated"),
    ("a.off", OFF[:-4], "truncated"),
    ("a.off", OFF.replace("8 7", "8 6"), "damaged"),
    ("a.off", OFF.replace("3 0 2 3", "3 0 2 8"), "uses vertex 8"),
    ("a.off", "OFF\n1000000000 1 0\n", "over the limit"),
    ("a.off", binary_off()[:-5], "truncated"),
    ("a.off", b"OFF BINARY\n" + struct.pack(">3i", 10**9, 1, 0), "over the limit"),
    ("a.obj", V + SQUARE_UV, "truncated"),
    ("a.ply", PLY[:60], "truncated"),
    ("a.ply", PLY[:-4], "truncated"),
    ("a.ply", PLY.replace("vertex 8", "vertex 7"), "damaged"),
    ("a.ply", CUBES["little.ply"][:-1], "truncated"),
    ("a.ply", CUBES["mixed.ply"][:-1], "truncated"),
    ("a.ply", CUBES["little.ply"].replace(b"vertex 8", b"vertex 1000000000"), "over the limit"),
    ("a.ply", CUBES["little.ply"].replace(b"face 12", b"face 9000000"), "truncated"),
    ("a.ply", PLY.replace("float x", "real x"), "not valid PLY"),
    ("a.stl", BINARY_STL[:-10], "truncated"),
    ("a.stl", TEXT_STL[:-9], "truncated"),
    ("a.stl", bytes(80) + struct.pack("<I", 10**8), "over the limit"),
    ("a.stl", bytes(80) + struct.pack("<I", 10**9), "limit"),
    ("a.glb", b"glTF" + struct.pack("<3I4s", 2, 5000, 900, b"JSON"), "truncated"),
    ("a.gltf", '{"meshes": [', "not valid glTF"),
    ("a.fbx", "x", "reads .obj"),
]


@pytest.mark.parametrize(
    ("name", "content", "cause"), BROKEN, ids=[f"{name}-{cause}" for name, _, cause in BROKEN]
)
def test_broken_files_name_the_file_and_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(name, content)


def test_missing_and_oversized_files_are_refused(tmp_path, read, monkeypatch):
    with pytest.raises(InputError, match="no such file"):
        load(tmp_path / "none.obj")
    monkeypatch.setattr("meshcorr.mesh.mesh.MAX_FACES", 5)
    with pytest.raises(InputError, match="6 faces are over the limit"):
        read("a.obj", OBJ)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="file is over the limit"):
        read("a.off", OFF)


def test_colours_are_read_in_either_range_and_from_faces(read):
    assert read("a.off", CUBES["colours.off"]).colours.tolist() == [[1, 0, 0]] * 8
    assert (
        read("a.off", "OFF\n8 7 0\n" + XYZ + polygons(MIXED, " 0 51 0")).colours.tolist() == [[0, 0.2, 0]] * 8
    )
    assert read("a.obj", OBJ.replace(V, V.replace("\n", " 255 0 51\n"))).colours.tolist() == [[1, 0, 0.2]] * 8
    assert read("a.obj", OBJ).colours is None
    assert read("a.ply", PLY).space == "RAS"


def test_several_materials_are_packed_into_one_texture(tmp_path, read):
    (tmp_path / "maps").mkdir()
    Image.fromarray(np.uint8([[[255, 0, 0]] * 8] * 4 + [[[9, 9, 9]] * 8] * 4)).save(
        tmp_path / "maps" / "red one.png"
    )
    Image.new("RGB", (5, 3), (0, 255, 0)).save(tmp_path / "green.png")
    (tmp_path / "my paints.mtl").write_text(
        "newmtl Material #1\nmap_Kd -s 1 1 1 -clamp off maps\\red one.png\n"
        "newmtl b\n\tmap_Kd C:\\Users\\artist\\GREEN.PNG\nnewmtl c\nKd 0 0 1\n"
    )
    uses = zip(["Material #1", "b", "c"], QUADS + 1, strict=False)
    faces = "".join(f"usemtl {name}\nf {a}/1 {b}/2 {c}/3 {d}/4\n" for name, (a, b, c, d) in uses)
    mesh = read("a.obj", "mtllib my paints.mtl\n" + V + "vt 3 1\nvt 4 1\nvt 4 2\nvt 3 2\n" + faces)
    seen = sample(mesh.texture, mesh.uv.mean(axis=1)).round().tolist()
    assert seen == [[9, 9, 9], [255, 0, 0], [0, 255, 0], [0, 255, 0], [0, 0, 255], [0, 0, 255]]
    assert load(tmp_path / "a.obj", textures=False).texture is None


def test_a_damaged_image_leaves_a_usable_mesh(tmp_path, read):
    (tmp_path / "a.mtl").write_text("newmtl m\nmap_Kd a.png\n")
    (tmp_path / "a.png").write_text("not an image")
    with pytest.warns(UserWarning, match="texture image is left out"):
        mesh = read("a.obj", "mtllib a.mtl\n" + CUBES["corners.obj"])
    assert mesh.texture is None
    assert mesh.uv[0].tolist() == [[0, 0], [1, 0], [1, 1]]


def test_absolute_paths_and_urls_are_not_followed(tmp_path, read):
    (tmp_path / "elsewhere").mkdir()
    image = tmp_path / "elsewhere" / "a.png"
    Image.new("RGB", (2, 2)).save(image)
    for reference in image, image.as_uri():
        (tmp_path / "a.mtl").write_text(f"newmtl m\nmap_Kd {reference}\n")
        assert read("a.obj", "mtllib a.mtl\n" + CUBES["corners.obj"]).texture is None


@pytest.fixture
def painted():
    random = np.random.default_rng(1)
    colours, texture = random.integers(256, size=(8, 3)), random.integers(256, size=(4, 6, 3), dtype=np.uint8)
    return Mesh(CUBE + 1e6 + 0.1, TRIANGLES, colours=colours, uv=random.random((12, 3, 2)), texture=texture)


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".glb"])
def test_appearance_survives_saving(tmp_path, painted, suffix):
    save(painted, tmp_path / f"é 1{suffix}")
    mesh = load(tmp_path / f"é 1{suffix}")
    assert np.allclose(mesh.vertices[:8], painted.vertices, rtol=0, atol=1e-6)
    assert np.allclose(mesh.vertices[mesh.faces], painted.vertices[TRIANGLES], rtol=0, atol=1e-6)
    assert np.allclose(mesh.colours[:8], painted.colours, atol=1e-5)
    assert np.allclose(mesh.uv, painted.uv, atol=1e-6)
    assert np.array_equal(mesh.texture, painted.texture)
    assert all(path.name.isascii() and " " not in path.name for path in tmp_path.glob("*.png"))


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".glb"])
def test_another_reader_sees_the_same_texture(tmp_path, painted, suffix):
    save(replace(painted, colours=None), tmp_path / f"a{suffix}")
    mesh = as_mesh(trimesh.load(tmp_path / f"a{suffix}", process=False))
    assert np.allclose(mesh.uv, painted.uv, atol=1e-6)
    assert np.array_equal(mesh.texture, painted.texture)


def test_a_refused_save_leaves_the_old_file(tmp_path, painted):
    (tmp_path / "a.glb").write_text("old")
    with pytest.raises(InputError, match="finite"):
        save((CUBE * np.nan, TRIANGLES), tmp_path / "a.glb")
    with pytest.raises(InputError, match="cannot hold a texture"):
        save(painted, tmp_path / "a.off")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_saving_replaces_its_own_texture_but_not_a_renamed_meshs(tmp_path, painted):
    save(painted, tmp_path / "a.obj")
    (tmp_path / "a.obj").rename(tmp_path / "kept.obj")
    for shade in 0, 9:
        save(replace(painted, texture=np.full_like(painted.texture, shade)), tmp_path / "a.obj")
    assert np.array_equal(load(tmp_path / "kept.obj").texture, painted.texture)
    assert (load(tmp_path / "a.obj").texture == 9).all()
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_saving_leaves_the_texture_that_a_copy_shares(tmp_path, painted):
    for suffix in ".obj", ".ply":
        save(painted, tmp_path / f"a{suffix}")
        (tmp_path / f"copy{suffix}").write_bytes((tmp_path / f"a{suffix}").read_bytes())
        planned = written_files(tmp_path / f"a{suffix}")
        save(replace(painted, texture=painted.texture * 0), tmp_path / f"a{suffix}")
        assert np.array_equal(load(tmp_path / f"copy{suffix}").texture, painted.texture)
        assert not load(tmp_path / f"a{suffix}").texture.any()
        assert set(referenced_files(tmp_path / f"a{suffix}")) == set(planned[1:])


def test_a_failed_save_leaves_the_old_texture(tmp_path, painted, monkeypatch):
    save(painted, tmp_path / "a.obj")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(files.mtl, "library_text", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        save(replace(painted, vertices=CUBE, texture=painted.texture * 0), tmp_path / "a.obj")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_every_file_that_a_mesh_names_is_listed(tmp_path):
    (tmp_path / "maps").mkdir()
    named = [tmp_path / name for name in ("skin.mtl", "maps/skin.png", "normal map.png", "a b.bin")]
    for path in named:
        path.touch()
    named[0].write_text("newmtl m\nmap_Kd MAPS\\Skin.png\nbump -bm 2 normal map.png\nmap_Ks missing.png\n")
    (tmp_path / "a.obj").write_text(OBJ + "# ...\n" * 20_000 + "mtllib skin.mtl\n")
    (tmp_path / "a.gltf").write_text(
        '{"buffers": [{"uri": "a%20b.bin"}], "images": [{"uri": "maps/skin.png"}]}'
    )
    assert referenced_files(tmp_path / "a.obj") == named[:3]
    assert referenced_files(tmp_path / "a.gltf") == [named[3], named[1]]
    assert referenced_files(named[0]) == referenced_files(tmp_path / "none.ply") == []


@pytest.mark.parametrize("binary", [False, True])
def test_triangle_strips_keep_one_winding(read, binary):
    strips = [0, 1, 2, 3, 3, 6, 6, 7, 4, -1, 4, 5, 0, 1, -1]
    header = ply_header("binary_little_endian" if binary else "ascii", faces=1)
    header = header.replace("element face", "element tristrips").replace("uchar", "int")
    body = CUBE.astype("<f4").tobytes() + np.array([len(strips), *strips], "<i4").tobytes()
    mesh = read("a.ply", header.encode() + body if binary else header + XYZ + polygons([strips]))
    assert np.array_equal(mesh.vertices, CUBE)
    assert mesh.faces.tolist() == [[0, 1, 2], [1, 3, 2], [6, 7, 4], [4, 5, 0], [5, 1, 0]]


@pytest.mark.parametrize("suffix", files.CLOUD_WRITERS)
def test_axes_and_units_survive_every_format(tmp_path, suffix):
    faces = TRIANGLES if suffix in files.WRITERS else []
    for space, units in ("RAS", "in"), ("LPS", None), (None, "um"), (None, None):
        save(Mesh(CUBE, faces, space=space, units=units), tmp_path / f"a{suffix}")
        mesh = load(tmp_path / f"a{suffix}")
        assert (mesh.space, mesh.units) == (space, units)
        assert np.allclose(mesh.vertices, CUBE)


@pytest.mark.parametrize(
    ("comment", "space", "units"),
    [
        ("3D Slicer output. SPACE=RAS", "RAS", None),
        ("This file uses centimeters as units for non-parametric coordinates.", None, "cm"),
        ("File units = millimeters", None, "mm"),
        ("Units are in inches; SPACE=LPS", "LPS", "in"),
        ("unit: µm", None, "um"),
        ("units in parsecs", None, None),
        ("1 unit = 10 mm, by a community member", None, None),
    ],
)
def test_other_programs_name_axes_and_units_in_comments(read, comment, space, units):
    for name, content in {
        "a.obj": "# licence\n" * 200 + f"# {comment}\n" + OBJ,
        "a.ply": PLY.replace("SPACE=RAS", comment),
        "a.off": f"# {comment}\n" + OFF,
        "a.stl": comment.encode().ljust(80) + BINARY_STL[80:],
        "b.stl": TEXT_STL.replace("vertex 1\n", comment + "\n", 1),
    }.items():
        mesh = read(name, content)
        assert (mesh.space, mesh.units) == (space, units), name


@pytest.mark.parametrize("suffix", [".ply", ".off"])
def test_a_surface_has_its_normals_only_on_request(tmp_path, suffix):
    save(Mesh(CUBE, TRIANGLES, normals=CUBE - 0.5), tmp_path / f"a{suffix}")
    assert load(tmp_path / f"a{suffix}").normals is None
    assert np.array_equal(load(tmp_path / f"a{suffix}", normals=True).normals, CUBE - 0.5)


@pytest.mark.parametrize("uv", [None, CUBE[:, :2]])
def test_another_reader_sees_the_normals_of_an_obj(tmp_path, uv):
    normals = (CUBE[::-1] - 0.5) / np.sqrt(0.75)
    save(Mesh(CUBE, TRIANGLES, uv=uv, normals=normals), tmp_path / "a.obj")
    assert np.allclose(trimesh.load(tmp_path / "a.obj", process=False).vertex_normals, normals)
