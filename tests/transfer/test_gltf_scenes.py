"""A glTF file keeps its clips, scenes, extensions and extras, and is in metres."""

import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from meshcorr import Correspondence, Mesh, load, save
from meshcorr.io.editing import own_editor
from meshcorr.io.editing.gltf_clips import read_tracks, write_tracks
from meshcorr.io.editing.gltf_nodes import with_descendants
from meshcorr.io.editing.gltf_rig import read_rig
from meshcorr.io.formats.gltf_document import Document
from meshcorr.io.formats.gltf_inline import UNSIGNED_SHORT, Accessor, appended
from meshcorr.mesh.rig import Track
from meshcorr.transfer import save_colours, save_morph, save_rig, save_texture, save_wrap

CREDIT = {"author": "A. Sculptor", "license": "CC-BY-4.0"}
TIMES = np.array([0, 1.0])
SHEET = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0.2], [0, 1, 0]]), np.array([[0, 1, 2], [0, 2, 3]])


def pointer(path):
    return {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": path}}}


def onto(source, vertices, side=1, units=None):
    same, target = np.arange(len(vertices)), Mesh(vertices, source.faces[:, ::side], "scan", units=units)
    return replace(Correspondence.from_vertex_map(source, target, same, same), mirrored=side < 0)


def extent_elsewhere(path):
    """As a program that knows nothing of meshcorr's notes shows the file."""
    return trimesh.load(path).extents


def shown(content):
    names = (
        {content["nodes"][k].get("name") for k in with_descendants(scene["nodes"], content)}
        for scene in content["scenes"]
    )
    return [own - {"rig", None} for own in names]


def errors(problems):
    return [problem for problem in problems if problem["severity"] == 0]


@pytest.fixture(scope="module")
def staged(rigged_dog, tmp_path_factory):
    """The dog in two scenes, with a moving camera, extras, and a clip that changes several kinds of thing."""
    editor = own_editor(load(rigged_dog))
    content = editor.content
    content["asset"]["extras"], content["extensionsUsed"] = dict(CREDIT), ["KHR_animation_pointer"]
    content["cameras"] = [{"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1}}]
    camera = appended(content, "nodes", {"name": "camera", "camera": 0})
    content["scenes"].append({"nodes": list(content["scenes"][0]["nodes"]), "name": "bare"})
    content["scenes"][0]["nodes"].append(camera)
    content["nodes"][content["skins"][0]["joints"][3]]["extras"] = {"socket": "collar"}
    content["skins"][0]["extras"] = content["meshes"][0]["extras"]["tool"] = {"version": 3}
    clip, mesh = content["animations"][1], editor.blocks[0].node
    clip["extras"] = {"loop": True}
    slide, swell = Track(TIMES, np.eye(3)[:2, None]), Track(TIMES, TIMES[:, None, None])
    write_tracks(clip, {(camera, "translation"): slide, (mesh, "weights"): swell, (camera, "scale"): slide})
    clip["channels"][-1]["target"] = pointer("/materials/0/emissiveFactor")
    content["materials"][0]["emissiveFactor"] = [0, 0, 0]
    clip["channels"][-3]["target"] = pointer(f"/nodes/{camera}/translation")
    clip["channels"][0]["target"] = pointer("/nodes/{node}/{path}".format(**clip["channels"][0]["target"]))
    editor.save(path := tmp_path_factory.mktemp("staged") / "dog.gltf")
    return load(path)


@pytest.mark.parametrize(("write", "side"), [(save_wrap, 1), (save_morph, -1)])
def test_a_wrap_or_morph_keeps_every_clip_scene_and_extra(staged, tmp_path, validate_gltf, write, side):
    match = onto(staged, staged.vertices * [1200, 800, 1000 * side], side, "mm")
    write(match, out := tmp_path / "out.glb")
    assert errors(validate_gltf(out)) == []
    old, new = own_editor(staged).content, own_editor(load(out)).content
    assert CREDIT.items() <= new["asset"]["extras"].items()
    assert shown(new) == shown(old)
    for kind in "nodes", "skins", "animations":
        for key in "name", "extras":
            assert [one.get(key) for one in new[kind]][: len(old[kind])] == [
                one.get(key) for one in old[kind]
            ]
    assert new["meshes"][0]["extras"]["tool"] == {"version": 3}
    assert len(new["animations"]) == 3 + (write is save_morph)
    for before, after in zip(old["animations"], new["animations"], strict=False):
        targets = [channel["target"] for channel in before["channels"]]
        assert [channel["target"] for channel in after["channels"]][: len(targets)] == targets
    camera = len(old["nodes"]) - 1, "translation"
    assert np.array_equal(read_tracks(new["animations"][1])[camera].values, np.eye(3)[:2])


def test_a_mirrored_morph_of_a_rig_ends_on_the_wrap_in_metres(staged, tmp_path):
    match = onto(staged, staged.vertices * [120, 80, -100] + 50, -1, "cm")
    save_morph(match, tmp_path / "out.glb", steps=2, travel=True)
    mesh = load(tmp_path / "out.glb")
    end = mesh.vertices + read_rig(own_editor(mesh)).shapes["scan"]
    assert np.allclose(end, match.wrap().vertices / 100, atol=1e-5)


def test_a_new_skeleton_leaves_the_target_its_scenes_and_its_camera(
    staged, rigged_dog, tmp_path, validate_gltf
):
    save_rig(
        Correspondence.from_vertex_map(load(rigged_dog), staged, np.arange(1000)), out := tmp_path / "out.glb"
    )
    assert errors(validate_gltf(out)) == []
    content = own_editor(load(out)).content
    assert shown(content) == shown(own_editor(staged).content)
    moved = {(content["nodes"][node]["name"], path) for node, path in read_tracks(content["animations"][0])}
    assert moved == {("camera", "translation"), ("dog", "weights")}
    assert len(content["animations"][0]["channels"]) == 3


@pytest.mark.parametrize("offset", [0, 1e7])
def test_a_wrap_keeps_a_mesh_on_its_node_and_what_an_unknown_extension_refers_to(
    tmp_path, validate_gltf, offset
):
    save(Mesh(*SHEET), tmp_path / "in.glb")
    editor = own_editor(load(tmp_path / "in.glb"))
    content = editor.content
    content["nodes"][0] |= {"scale": [-2, 3, 1], "rotation": [0.6, 0, 0, 0.8]}
    content["asset"]["extras"], content["extensionsUsed"] = "by A. Sculptor", ["ACME_table"]
    content["extensions"] = {"ACME_table": {"values": appended(content, "bufferViews", {"data": b"kept"})}}
    editor.save(tmp_path / "in.gltf")
    source = load(tmp_path / "in.gltf")
    save_wrap(onto(source, 5 * source.vertices + offset, units="in"), out := tmp_path / "out.glb")
    assert errors(validate_gltf(out)) == []
    result, document = load(out), Document(out)
    assert np.allclose(result.vertices, 5 * source.vertices + offset, rtol=0, atol=1e-4)
    assert np.array_equal(result.faces, source.faces)
    assert document.json["nodes"][0] == own_editor(source).content["nodes"][0]
    assert bytes(document.view(document.json["extensions"]["ACME_table"]["values"])) == b"kept"
    assert document.json["asset"]["extras"]["notes"] == "by A. Sculptor"
    assert np.allclose(extent_elsewhere(out), 5 * 0.0254 * np.ptp(source.vertices, axis=0))


def test_a_mesh_with_units_is_written_in_metres_and_read_back_as_it_was(rigged_dog, tmp_path):
    dog = load(rigged_dog)
    match = onto(dog, 1000 * dog.vertices, units="mm")
    save(match.target, tmp_path / "saved.glb")
    save_rig(match, tmp_path / "rigged.glb")
    save_wrap(match, tmp_path / "wrapped.glb")
    grazing = lambda mesh: (rig := read_rig(own_editor(mesh))).posed(mesh.vertices, rig.animations[1], 0.5)  # noqa: E731
    for path in tmp_path.iterdir():
        mesh = load(path)
        assert mesh.units == "mm"
        assert np.allclose(mesh.vertices, match.target.vertices, atol=0.01)
        assert path.stem == "saved" or np.allclose(grazing(mesh), 1000 * grazing(dog), atol=1)
        assert path.stem == "wrapped" or np.allclose(extent_elsewhere(path), np.ptp(dog.vertices, axis=0))


def test_a_file_that_was_stored_in_millimetres_is_read_so_and_comes_out_in_metres(tmp_path):
    save(Mesh(*SHEET), tmp_path / "in.glb")
    own_editor(load(tmp_path / "in.glb")).save(path := tmp_path / "in.gltf")
    content = json.loads(path.read_text())
    content["asset"]["extras"] = {"coordinates": "SPACE=RAS UNITS=mm"}
    path.write_text(json.dumps(content))
    save_colours(
        Correspondence.from_vertex_map(Mesh(*SHEET, colours=SHEET[0]), path, np.arange(4)),
        out := tmp_path / "out.glb",
    )
    for mesh in load(path), load(out):
        assert (mesh.space, mesh.units) == ("RAS", "mm")
        assert np.allclose(mesh.vertices, SHEET[0])
    assert np.allclose(extent_elsewhere(out), [1e-3, 1e-3, 2e-4])


@pytest.fixture
def painted():
    image = (
        np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8).repeat(16, axis=0).repeat(16, axis=1)
    )
    return Mesh(*SHEET, uv=0.1 + 0.8 * SHEET[0][:, :2], texture=image)


@pytest.mark.parametrize("write", [save_colours, save_texture])
def test_every_variant_of_a_material_shows_what_is_transferred(painted, tmp_path, validate_gltf, write):
    save(replace(painted, texture=None), tmp_path / "in.glb")
    editor, name = own_editor(load(tmp_path / "in.glb")), "KHR_materials_variants"
    content = editor.content
    content |= {"extensionsUsed": [name], "extensions": {name: {"variants": [{"name": "rust"}]}}}
    rust = appended(content, "materials", {"pbrMetallicRoughness": {"baseColorFactor": [0.5, 0.1, 0, 1]}})
    content["meshes"][0]["primitives"][0]["extensions"] = {
        name: {"mappings": [{"material": rust, "variants": [0]}]}
    }
    editor.save(tmp_path / "in.gltf")
    write(
        Correspondence.from_vertex_map(painted, tmp_path / "in.gltf", np.arange(4)),
        out := tmp_path / "out.glb",
    )
    assert validate_gltf(out) == []
    plain, variant = (material["pbrMetallicRoughness"] for material in Document(out).json["materials"])
    assert variant["baseColorFactor"] == [1, 1, 1, 1]
    assert variant.get("baseColorTexture") == plain.get("baseColorTexture")


@pytest.mark.parametrize(("normalized", "tiles"), [(True, 1), (False, 1), (True, 5)])
def test_a_bake_fills_the_image_of_quantised_uvs(painted, tmp_path, normalized, tiles):
    save(replace(painted, texture=painted.texture // 2), tmp_path / "in.glb")
    editor = own_editor(load(tmp_path / "in.glb"))
    steps, unit = np.round(1023 * SHEET[0][:, 1::-1]), 65535 if normalized else 1
    editor.blocks[0].set("TEXCOORD_0", Accessor(steps / unit, UNSIGNED_SHORT, normalized))
    placing = {"KHR_texture_transform": {"scale": [tiles * unit / 1023] * 2}}
    editor.content["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["extensions"] = placing
    editor.content["extensionsUsed"] = [*placing, "KHR_mesh_quantization"]
    editor.save(tmp_path / "in.gltf")
    match = Correspondence.from_vertex_map(painted, tmp_path / "in.gltf", np.arange(4))
    save_texture(match, tmp_path / "out.glb", size=64)
    result = load(tmp_path / "out.glb")
    assert np.allclose(np.ptp(result.uv, axis=(0, 1)), 1)
    # The new layout has u along y, and glTF's v, which points down, along x.
    assert np.array_equal(result.texture[4, 60], painted.texture[10, 10])
