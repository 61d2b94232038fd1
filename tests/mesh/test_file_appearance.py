"""Textures and colours as modelling, scanning and sculpting programs store them."""

import struct

import numpy as np
import pytest
from PIL import Image

from meshcorr import InputError, Mesh, load, save
from meshcorr.io import referenced_files
from meshcorr.transfer.texture import sample

IMAGE = np.random.default_rng(0).integers(256, size=(4, 4, 3), dtype=np.uint8)
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
TEXTURED = "mtllib a.mtl\nusemtl m\n" + TRIANGLE + "vt 0 0\nvt .375 0\nvt 0 .375\nf 1/1 2/2 3/3\n"
SQUARE = "ply\nformat ascii 1.0\n{}element vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
SQUARE += "element face 2\nproperty list uchar int vertex_indices\n{}end_header\n0 0 0\n1 0 0\n0 1 0\n1 1 0\n"


def centres(mesh):
    return sample(mesh.texture, mesh.uv.mean(axis=1)).round().tolist()


@pytest.mark.parametrize(
    ("options", "column", "row_from_bottom"),
    [
        ("", 0, 0),
        ("-o 0.5", 2, 0),
        ("-o 0.25 .5 0", 1, 2),
        ("-s 3", 1, 0),
        ("-blendu off -s 3 5e0 1 -o 0.25 0 0 -bm 0.2", 2, 2),
        ("-s -1 1 1", 3, 0),
        ("-o 1.25 -0.5 -clamp off", 1, 2),
        ("-clamp on -o 1.25 -0.5", 3, 0),
        ("-clamp on -s 9 3", 3, 1),
    ],
)
def test_mtl_options_place_the_texture(read, tmp_path, options, column, row_from_bottom):
    Image.fromarray(IMAGE).save(tmp_path / "2 sides.png")
    (tmp_path / "a.mtl").write_text(f"newmtl m\nmap_Kd {options} 2 sides.png\n")
    assert centres(read("a.obj", TEXTURED)) == [IMAGE[3 - row_from_bottom, column].tolist()]


def test_mtl_levels_and_opacity_reach_the_texture(read, tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    Image.fromarray(np.uint8([[0, 255]])).save(tmp_path / "mask.png")
    (tmp_path / "a.mtl").write_text("newmtl m\nmap_Kd -mm 0.2 0.5 a.png\nmap_d mask.png\n")
    mesh = read("a.obj", TEXTURED)
    assert np.allclose(mesh.texture[..., :3], 51 + IMAGE / 2, atol=0.51)
    assert mesh.texture[..., 3].tolist() == [[0, 0, 255, 255]] * 4
    save(mesh, tmp_path / "b.obj")
    assert "map_d b.obj.png" in (tmp_path / "b.obj.mtl").read_text()
    assert np.array_equal(load(tmp_path / "b.obj").texture, mesh.texture)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_with_accents_are_followed_in_any_encoding(read, tmp_path, encoding):
    Image.fromarray(IMAGE).save(tmp_path / "crâne é.png")
    (tmp_path / "a.mtl").write_text("newmtl Matériau\nmap_Kd crâne é.png\n", encoding)
    mesh = read("a.obj", TEXTURED.replace("usemtl m", "usemtl Matériau").encode(encoding))
    assert np.array_equal(mesh.texture, IMAGE)


def test_zbrush_polypaint_is_the_vertices_colour(read):
    note = "# The following MRGB block contains ZBrush Vertex Color (Polypaint) and masking output\n"
    paint = note + "#MRGB ffff00000000ff00\r\n#MRGB 800000FF\n# End of MRGB block\n"
    assert read("a.obj", TRIANGLE + paint + "f 1 2 3\n").colours.tolist() == np.eye(3).tolist()
    second_only = read("a.obj", TRIANGLE + "f 1 2 3\n" + TRIANGLE + paint + "f 4 5 6\n")
    assert second_only.colours.tolist() == [[1, 1, 1]] * 3 + np.eye(3).tolist()
    with pytest.warns(UserWarning, match="polypaint is left out"):
        assert read("a.obj", TRIANGLE + "#MRGB ffff0000\nf 1 2 3\n").colours is None


def test_artec_lists_faces_in_any_order_with_v_down_and_unnamed_images(read, tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "scan_0.png")
    Image.fromarray(255 - IMAGE).save(tmp_path / "scan_1.png")
    tables = "element multi_texture_vertex 6\nproperty uchar tx\nproperty float u\nproperty float v\n"
    tables += "element multi_texture_face 2\nproperty uchar tx\nproperty uint tn\n"
    tables += "property list uchar int texture_vertex_indices\n"
    text = SQUARE.format("", tables) + "3 0 1 2\n3 1 3 2\n"
    text += "1 0 0\n1 .375 0\n1 0 .375\n0 .5 .25\n0 .875 .25\n0 .5 .625\n1 1 3 0 1 2\n0 0 3 3 4 5\n"
    assert centres(read("scan.ply", text)) == [IMAGE[1, 2].tolist(), (255 - IMAGE[0, 0]).tolist()]
    assert referenced_files(tmp_path / "scan.ply") == [tmp_path / "scan_0.png", tmp_path / "scan_1.png"]
    with pytest.raises(InputError, match="do not fit its faces"):
        read("scan.ply", text.replace("1 1 3 0 1 2", "1 2 3 0 1 2"))


def test_meshlab_may_leave_faces_untextured_and_name_the_image_after_the_file(read, tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a_tex.png")
    lists = "property list uchar float texcoord\nproperty int texnumber\n"
    text = SQUARE.format("comment TextureFile <this>_tex.png\n", lists)
    mesh = read("a.ply", text + "3 0 1 2 6 0 0 .375 0 0 .375 0\n3 1 3 2 0 -1\n")
    assert centres(mesh) == [IMAGE[3, 0].tolist(), [204] * 3]


def test_meshlab_colours_of_corners_go_to_their_vertices(read):
    text = SQUARE.format("", "property list uchar float color\n")
    mesh = read("a.ply", text + "3 0 1 2 9 1 0 0 0 1 0 0 0 1\n3 1 3 2 9 0 1 0 .5 .5 0 0 0 1\n")
    assert mesh.colours.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.5, 0.5, 0]]


@pytest.mark.parametrize(
    ("title", "attributes", "colours"),
    [
        (b"COLOR=\x00\xff\x00\xff", (31, 0x8000), [[1, 0, 0], [0, 1, 0]]),
        (b"VisCAM", (0x8000 | 31, 0), [[0, 0, 1], [1, 1, 1]]),
        (b"", (0xCCCC, 0xCCCC), None),
    ],
)
def test_stl_facets_may_have_colours(read, title, attributes, colours):
    facets = b"".join(struct.pack("<12x9fH", *np.eye(3).ravel(), value) for value in attributes)
    mesh = read("a.stl", title.ljust(80) + struct.pack("<I", 2) + facets)
    assert mesh.colours is None if colours is None else mesh.colours[::3].tolist() == colours


def test_an_obj_has_one_uv_for_the_corners_that_share_it(tmp_path):
    uv = np.array([[[0, 0], [1, 0], [0, 1]], [[1, 0], [1, 1], [0.5, 1]], [[0.5, 1], [1, 1], [0, 0]]])
    save(Mesh(np.eye(4, 3), [[0, 1, 2], [1, 3, 2], [2, 3, 0]], uv=uv), tmp_path / "a.obj")
    assert (tmp_path / "a.obj").read_text().count("\nvt ") == 5
    assert np.array_equal(load(tmp_path / "a.obj").uv, uv)


def test_a_scan_renamed_with_its_library_and_without_uv_indices_keeps_its_texture(read, tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    (tmp_path / "renamed.mtl").write_text("newmtl m\nmap_Kd a.png\n")
    assert centres(read("renamed.obj", TEXTURED.replace("1/1 2/2 3/3", "1 2 3"))) == [IMAGE[3, 0].tolist()]


def test_ply_faces_may_point_into_a_table_of_materials(read):
    table = "property int material_index\nelement material 2\n"
    table += "".join(f"property uchar diffuse_{channel}\n" for channel in ("red", "green", "blue"))
    mesh = read("a.ply", SQUARE.format("", table) + "3 0 1 2 1\n3 1 3 2 0\n255 0 0\n0 0 255\n")
    assert mesh.colours[[0, 3]].tolist() == [[0, 0, 1], [1, 0, 0]]
