"""Whatever is not transferred comes out of a file as it went in."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from meshcorr import Correspondence, Mesh, load, save
from meshcorr.io.editing import own_editor
from meshcorr.io.editing.editor import Editor
from meshcorr.io.editing.gltf_rig import read_rig
from meshcorr.io.formats.gltf_inline import Accessor, appended
from meshcorr.mesh.topology import area_vectors, unit
from meshcorr.transfer import save_colours, save_texture, save_uv, save_wrap
from meshcorr.transfer.sampling import colours_at, layer_at

CORNERS = [(0, 0, 0), (2, 0, 0), (2, 3, 0), (0, 3, 0), (0, 0, 4), (2, 0, 4), (2, 3, 4), (0, 3, 4)]
QUADS = [(1, 4, 3, 2), (5, 6, 7, 8), (1, 2, 6, 5), (3, 4, 8, 7), (2, 3, 7, 6), (1, 5, 8, 4)]
NORMALS = ["0 0 -1", "0 0 1", "0 -1 0", "0 1 0", "1 0 0", "-1 0 0"]
RED = np.tile(np.uint8([250, 10, 10]), (8, 8, 1))


@pytest.fixture
def box(tmp_path):
    """A box of quads in two groups and materials, with hard normals and a chart for each side."""
    (folder := tmp_path / "in").mkdir()
    lines = ["# made by an artist", "mtllib box.mtl", "o crate", *(f"v {x} {y} {z}" for x, y, z in CORNERS)]
    lines += [f"vn {normal}" for normal in NORMALS]
    for k, quad in enumerate(QUADS):
        lines += [f"vt {(k + u) / 6} {v}" for u, v in ((0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9))]
        lines += {0: ["g ends", "usemtl wood"], 2: ["g sides", "usemtl steel", "s 1"]}.get(k, [])
        lines += ["f " + " ".join(f"{vertex}/{c - 4}/{k + 1}" for c, vertex in enumerate(quad))]
    (folder / "box.obj").write_text("\r\n".join(lines))
    (folder / "box.mtl").write_text(
        "newmtl wood\nKd 0.5 0.3 0\nNs 12\nnewmtl steel\nKd 0 0 1\nmap_Ks -s 2 2 shine.png\n"
    )
    Image.fromarray(RED).save(folder / "shine.png")
    return load(folder / "box.obj")


def onto(target, **looks):
    """The identity from a copy of the target that has these looks."""
    source, same = Mesh(target.vertices, target.faces, "painted", **looks), np.arange(len(target.vertices))
    return replace(Correspondence.from_vertex_map(source, target, same, same), mirrored=False)


def red(target):
    return onto(target, uv=(target.vertices / 10 + 0.3)[:, :2], texture=RED)


def statements(path, *keywords):
    return [line for line in path.read_text().splitlines() if line.split(" ")[0] in keywords]


def centre_colours(mesh):
    return colours_at(mesh, np.arange(len(mesh.faces)), np.full((len(mesh.faces), 3), 1 / 3))


def test_an_obj_keeps_every_line_but_its_vertices_when_it_is_coloured(box, tmp_path):
    save_colours(onto(box, colours=box.vertices / 4), out := tmp_path / "out.obj")
    kept = "#", "o", "g", "s", "usemtl", "vt", "vn", "f"
    assert statements(out, *kept) == statements(box.path, *kept)
    assert statements(out, "mtllib") == ["mtllib in/box.mtl"]
    assert np.allclose(load(out).colours, box.vertices / 4)


def test_an_obj_keeps_its_quads_normals_uvs_and_materials_when_it_is_textured(box, tmp_path):
    save_texture(red(box), out := tmp_path / "out.obj")
    kept = "o", "g", "s", "usemtl", "v", "vt", "vn", "f"
    assert statements(out, *kept) == statements(box.path, *kept)
    assert (centre_colours(load(out)) == RED[0, 0]).all()
    library = statements(tmp_path / "out.obj.mtl", "newmtl", "Ns", "map_Ks")
    assert library == ["newmtl wood", "Ns 12", "newmtl steel", "map_Ks -s 2 2 in/shine.png"]


def test_new_uvs_leave_an_obj_its_quads_and_normals(box, tmp_path):
    match = red(box)
    save_uv(match, out := tmp_path / "out.obj")
    assert statements(out, "vn", "g", "usemtl") == statements(box.path, "vn", "g", "usemtl")
    assert load(out).polygons.sizes.tolist() == [4] * 6
    assert np.allclose(load(out).uv, match.source.uv)


@pytest.mark.parametrize("side", [1, -1])
def test_a_wrapped_obj_has_its_own_polygons_and_hard_normals_that_face_outwards(box, tmp_path, side):
    same, target = np.arange(8), Mesh(box.vertices[:, [1, 2, 0]] * side, box.faces, units="mm")
    match = replace(Correspondence.from_vertex_map(box, target, same, same), mirrored=side < 0)
    save_wrap(match, out := tmp_path / "out.obj")
    result, expected = load(out), match.wrap()
    assert np.allclose(result.vertices, target.vertices, atol=1e-4)
    assert np.array_equal(result.polygons.indices, expected.polygons.indices)
    assert (result.units, statements(out, "g", "usemtl")) == ("mm", statements(box.path, "g", "usemtl"))
    table = np.array([line.split()[1:] for line in statements(out, "vn")], float)
    normals = table[[int(line.split("/")[-1]) - 1 for line in statements(out, "f")]]
    assert np.allclose(normals, unit(area_vectors(result.vertices, result.faces))[::2], atol=1e-4)
    assert np.allclose(normals, np.loadtxt(NORMALS)[:, [1, 2, 0]] * side, atol=1e-4)


def test_a_ply_keeps_its_quads_normals_and_uvs(box, tmp_path):
    save(replace(box, normals=unit(box.vertices - 1), colours=None), tmp_path / "in.ply")
    target = load(tmp_path / "in.ply")
    save_colours(onto(target, colours=box.vertices / 4), tmp_path / "out.ply")
    result = load(tmp_path / "out.ply", normals=True)
    assert np.allclose(result.normals, unit(box.vertices - 1))
    assert np.array_equal(result.uv, target.uv)
    assert len(result.polygons) == 6


@pytest.mark.parametrize("write", [save_colours, save_texture, save_uv])
def test_a_gltf_keeps_its_rig_animations_and_normals(rigged_dog, tmp_path, validate_gltf, write):
    dog = load(rigged_dog)
    halves = (dog.vertices[dog.faces, 2].mean(axis=1) > 0)[:, None, None] / 2
    match = onto(dog, uv=dog.vertices[dog.faces, :2] / 8 + 0.2 + halves, texture=RED)
    write(match, out := tmp_path / "out.glb")
    assert validate_gltf(out) == []
    result = load(out)
    assert np.abs(centre_colours(result) - RED[0, 0]).max() < 1
    before, after = own_editor(dog), own_editor(result)
    assert after.content["nodes"] == before.content["nodes"]
    normals = [
        next(editor.blocks[0].tables())["NORMAL"].values[editor.mesh.faces] for editor in (before, after)
    ]
    assert np.array_equal(*normals)
    old, new = read_rig(before), read_rig(after)
    for a, b in zip(old.animations, new.animations, strict=True):
        assert np.array_equal(
            old.posed(dog.vertices, a, 0.4)[dog.faces], new.posed(result.vertices, b, 0.4)[result.faces]
        )
    with pytest.warns(UserWarning, match="cannot hold the rig"):
        write(match, tmp_path / "out.obj")


def test_copies_mirrored_nodes_lines_and_own_maps_of_a_gltf_survive(box, tmp_path, validate_gltf):
    save(replace(box, colours=None, texture=RED[..., ::-1].copy()), tmp_path / "one.glb")
    editor = own_editor(load(tmp_path / "one.glb"))
    content = editor.content
    content["materials"][0] |= {"occlusionTexture": {"index": 0}, "extras": {"maker": "me"}}
    line = {"attributes": {"POSITION": Accessor(np.eye(3)[:2])}, "mode": 1}
    appended(content["meshes"][0], "primitives", line)
    copy = appended(content, "nodes", {"mesh": 0, "scale": [-1, 1, 1], "translation": [-1, 0, 0]})
    content["scenes"][0]["nodes"].append(copy)
    editor.save(tmp_path / "two.gltf")
    target = load(tmp_path / "two.gltf")
    left = target.vertices[:, :1] < -0.5
    image = np.hstack([RED, RED[..., [1, 0, 2]]])
    save_texture(
        onto(target, uv=np.where(left, (0.25, 0.5), (0.75, 0.5)), texture=image), out := tmp_path / "out.glb"
    )
    assert validate_gltf(out) == []
    result, after = load(out), own_editor(load(out))
    assert np.array_equal(result.vertices[result.faces], target.vertices[target.faces])
    assert np.array_equal(centre_colours(result)[:, 0] > 200, left[target.faces[:, 0], 0])
    assert np.array_equal(after.own_uv, own_editor(target).own_uv)
    assert after.content["materials"][0]["extras"] == {"maker": "me"}
    assert after.content["materials"][0]["occlusionTexture"] == {"index": 0}
    assert [len(mesh["primitives"]) for mesh in after.content["meshes"]] == [2, 2]


@pytest.mark.parametrize("suffixes", [(".glb", ".obj"), (".obj", ".glb")])
@pytest.mark.parametrize("layout", [[[0, 1], [-1, 0]], [[-0.6, 0.8], [0.8, 0.6]]], ids=["turned", "mirrored"])
def test_a_baked_normal_map_tilts_the_same_way_on_the_surface(tmp_path, validate_gltf, suffixes, layout):
    square = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
    source = Editor(Mesh(square, [[0, 1, 2], [0, 2, 3]], uv=square[:, :2]))
    tilt = np.array([0.6, 0, 0.8])
    images = {"normal": 127.5 * (1 + tilt), "roughness": [50] * 3, "metalness": [220] * 3}
    source.set_images({0: {"colour": RED} | {k: np.tile(np.uint8(v), (8, 8, 1)) for k, v in images.items()}})
    source.save(tmp_path / f"a{suffixes[0]}")
    a = load(tmp_path / f"a{suffixes[0]}")
    target = Mesh(5 * square, a.faces, uv=(square[:, :2] - 0.5) @ layout / 2 + 0.5)
    save_texture(
        Correspondence.from_vertex_map(a, target, np.arange(4), np.arange(4)),
        out := tmp_path / f"b{suffixes[1]}",
    )
    result, middle = own_editor(load(out)), (np.arange(2), np.full((2, 3), 1 / 3))
    normals = layer_at(result.layer("normal"), *middle) / 127.5 - 1
    assert np.allclose(normals[:, :2] @ np.transpose(layout), tilt[:2], atol=0.02)
    for name in "roughness", "metalness":
        assert np.allclose(layer_at(result.layer(name), *middle), images[name])
    glb = a.path if suffixes[0] == ".glb" else out
    assert {problem["code"] for problem in validate_gltf(glb)} <= {"MESH_PRIMITIVE_GENERATED_TANGENT_SPACE"}
