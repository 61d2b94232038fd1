import base64
import json
import socket
from dataclasses import replace

import DracoPy
import meshopt
import numpy as np
import pytest

from meshcorr import InputError, Mesh, load, save
from meshcorr.io.formats.gltf_document import read_json
from meshcorr.io.formats.materials import png_bytes
from meshcorr.transfer.texture import sample

TRIANGLE = np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0]])
QUARTER_TURN = [0, 0, np.sqrt(0.5), np.sqrt(0.5)]  # about z


@pytest.fixture
def read(tmp_path):
    """Load a glTF whose accessor k holds arrays[k], with eight bytes of padding after each row."""

    def write_and_load(arrays, primitives, nodes, uri=None, edit=None, **extra):
        data, views, accessors = b"", [], []
        for k, array in enumerate(arrays):
            rows = b"".join(row.tobytes() + bytes(8) for row in array)
            stride = len(rows) // len(array)
            views.append(
                {"buffer": 0, "byteOffset": len(data), "byteLength": len(rows), "byteStride": stride}
            )
            kind = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[array[0].size]
            component = {"f": 5126, "B": 5121, "H": 5123}[array.dtype.char]
            accessors.append({"bufferView": k, "count": len(array), "type": kind, "componentType": component})
            data += rows
        (tmp_path / "the data.bin").write_bytes(data)
        buffer = {"uri": uri or "data:application/octet-stream;base64," + base64.b64encode(data).decode()}
        document = {"buffers": [buffer], "bufferViews": views, "accessors": accessors, "nodes": nodes}
        document |= {"meshes": [{"primitives": primitives}], **extra}
        if edit:
            edit(document)
        (tmp_path / "a.gltf").write_text(json.dumps(document))
        return load(tmp_path / "a.gltf")

    return write_and_load


PLAIN = [{"attributes": {"POSITION": 0}}]


def test_node_transforms_apply_to_each_instance_on_show(read):
    mirror = np.diag([-1.0, 1, 1, 1])
    mirror[3, 2] = 5  # glTF stores columns first
    nodes = [
        {"children": [1, 2], "translation": [10, 0, 0]},
        {"mesh": 0, "rotation": QUARTER_TURN, "scale": [2, 3, 1]},
        {"mesh": 0, "matrix": mirror.ravel().tolist()},
        {"mesh": 0},
    ]
    mesh = read([TRIANGLE], PLAIN, nodes, uri="the%20data.bin", scenes=[{"nodes": [0]}])
    assert np.allclose(mesh.vertices, [[10, 0, 0], [10, 2, 0], [7, 0, 0], [10, 0, 5], [9, 0, 5], [10, 1, 5]])
    assert mesh.faces.tolist() == [[0, 1, 2], [3, 5, 4]]


def test_joints_place_a_skinned_mesh_and_its_own_node_does_not(read):
    joints, weights = np.uint8([[0, 1, 0, 0]] * 3), np.float32([[1, 0, 0, 0], [0, 1, 0, 0], [0.5, 0.5, 0, 0]])
    inverse_bind = np.float32([np.eye(4), np.eye(4)])
    inverse_bind[1, 3, 0] = -2
    nodes = [
        {"mesh": 0, "skin": 0, "scale": [100, 100, 100]},
        {"children": [2], "translation": [0, 0, 1]},
        {"translation": [2, 0, 0], "rotation": QUARTER_TURN},
    ]
    primitives = [{"attributes": {"POSITION": 0, "JOINTS_0": 1, "WEIGHTS_0": 2}}]
    skins = [{"joints": [1, 2], "inverseBindMatrices": 3}]
    mesh = read([TRIANGLE, joints, weights, inverse_bind], primitives, nodes, skins=skins)
    assert np.allclose(mesh.vertices, [[0, 0, 1], [2, -1, 1], [0.5, -0.5, 1]])


def test_sparse_morph_targets_apply_at_their_default_weights(read):
    def edit(document):
        sparse = {
            "count": 1,
            "indices": {"bufferView": 1, "componentType": 5123},
            "values": {"bufferView": 2},
        }
        document["accessors"].append({"count": 3, "type": "VEC3", "componentType": 5126, "sparse": sparse})

    arrays = [TRIANGLE, np.uint16([2]), np.float32([[0, 0, 4]])]
    mesh = read(
        arrays, [PLAIN[0] | {"targets": [{"POSITION": 3}]}], [{"mesh": 0, "weights": [0.5]}], edit=edit
    )
    assert mesh.vertices[:, 2].tolist() == [0, 0, 2]


def test_strips_and_fans_share_their_vertices_and_lines_are_passed_over(read):
    square = np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]])
    mesh = read([square], [PLAIN[0] | {"mode": mode} for mode in (5, 1, 6)], [{"mesh": 0}])
    assert len(mesh.vertices) == 4
    assert mesh.faces.tolist() == [[0, 1, 2], [1, 3, 2], [1, 2, 0], [2, 3, 0]]


def test_material_colours_become_srgb_vertex_colours(read):
    materials = [{"pbrMetallicRoughness": {"baseColorFactor": [0.214, 0, k, 1]}} for k in (0, 1)]
    primitives = [{"attributes": {"POSITION": k}, "material": k} for k in (0, 1)]
    mesh = read([TRIANGLE, TRIANGLE + 1], primitives, [{"mesh": 0}], materials=materials)
    assert np.allclose(mesh.colours, [[0.5, 0, 0]] * 3 + [[0.5, 0, 1]] * 3, atol=1e-3)


def test_nothing_is_downloaded(read):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/remote"
        with pytest.raises(InputError, match="nothing is downloaded"):
            read([TRIANGLE], PLAIN, [{"mesh": 0}], uri=url)
        mesh = read(
            [TRIANGLE, TRIANGLE[:, :2]],
            [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "material": 0}],
            [{"mesh": 0}],
            materials=[{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
            textures=[{"source": 0}],
            images=[{"uri": url}],
        )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert mesh.texture is None
    assert mesh.uv.tolist() == [[[0, 1], [1, 1], [0, 0]]]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda document: document["accessors"][0].update(count=10**9), "over the limit"),
        (lambda document: document["accessors"][0].update(count=6), "past the end"),
        (lambda document: document.update(extensionsRequired=["EXT_mesh_gpu_instancing"]), "instancing"),
        (lambda document: document.update(nodes=[{"children": [1]}, {"children": [1]}]), "occurs twice"),
        (lambda document: document.update(nodes=[{}]), "no faces"),
    ],
)
def test_unusable_files_name_the_cause(read, edit, message):
    with pytest.raises(InputError, match=message):
        read([TRIANGLE], PLAIN, [{"mesh": 0}], edit=edit)


def embedded(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


IMAGE = np.random.default_rng(0).integers(256, size=(4, 6, 4), dtype=np.uint8)
REPEAT, CLAMP, MIRROR = 10497, 33071, 33648


def textured(read, uv, samplers, material=None, factor=(1, 1, 1, 1)):
    """One primitive for each sampler, all with the same image and the same separate triangles."""
    surfaces = [{"baseColorTexture": {"index": k}, "baseColorFactor": factor} for k in range(len(samplers))]
    return read(
        [np.tile(TRIANGLE, (len(uv), 1)), np.float32(uv).reshape(-1, 2)],
        [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "material": k} for k in range(len(samplers))],
        [{"mesh": 0}],
        materials=[{"pbrMetallicRoughness": surface, **(material or {})} for surface in surfaces],
        textures=[{"source": 0, "sampler": k} for k in range(len(samplers))],
        samplers=[{"wrapS": across, "wrapT": down} for across, down in samplers],
        images=[{"uri": embedded(png_bytes(IMAGE))}],
    )


def texel(index, size, mode):
    """OpenGL's wrapping of whole texel coordinates."""
    mirrored = np.minimum(index % (2 * size), (-1 - index) % (2 * size))
    return {REPEAT: index % size, CLAMP: index.clip(0, size - 1), MIRROR: mirrored}[mode]


MODES = [(across, down) for across in (REPEAT, CLAMP, MIRROR) for down in (REPEAT, CLAMP, MIRROR)]


@pytest.mark.parametrize("samplers", [*([pair] for pair in MODES), MODES], ids=str)
def test_each_wrap_mode_shows_what_a_viewer_does(read, samplers):
    random = np.random.default_rng(1)
    centres = random.integers(-15, 20, size=(60, 1, 2))
    centres[0] = 3000  # far out
    reach = random.integers(-7, 8, size=(60, 1, 2)) * np.array([[1, 0], [-1, 1], [0, -1]])
    mesh = textured(read, (centres + reach + 0.5) / [6, 4], samplers)
    x, y = centres[:, 0].T
    expected = np.vstack([IMAGE[texel(y, 4, down), texel(x, 6, across), :3] for across, down in samplers])
    assert np.allclose(sample(mesh.texture, mesh.uv.mean(axis=1)), expected, atol=0.5)


def test_uvs_within_the_image_are_kept_under_any_wrap_mode(read):
    mesh = textured(read, [TRIANGLE[:, :2]], [(CLAMP, MIRROR)])
    assert mesh.uv.tolist() == [[[0, 1], [1, 1], [0, 0]]]
    assert np.array_equal(mesh.texture, IMAGE[..., :3])


@pytest.mark.parametrize(
    ("material", "alpha"),
    [
        ({}, None),
        ({"alphaMode": "MASK"}, 255 * (0.8 * IMAGE[..., 3] >= 127.5)),
        ({"alphaMode": "MASK", "alphaCutoff": 0.2}, 255 * (0.8 * IMAGE[..., 3] >= 51)),
        ({"alphaMode": "BLEND"}, np.round(0.8 * IMAGE[..., 3])),
    ],
)
def test_the_alpha_mode_survives_loading_and_saving(read, tmp_path, material, alpha):
    mesh = textured(read, [TRIANGLE[:, :2]], [(REPEAT, REPEAT)], material, factor=(1, 1, 1, 0.8))
    assert np.array_equal(
        mesh.texture, IMAGE[..., :3] if alpha is None else np.dstack([IMAGE[..., :3], alpha])
    )
    save(mesh, tmp_path / "b.glb")
    assert read_json(tmp_path / "b.glb")[0]["materials"][0]["alphaMode"] == material.get(
        "alphaMode", "OPAQUE"
    )
    assert np.array_equal(load(tmp_path / "b.glb").texture, mesh.texture)


SQUARE, HALVES = np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 2]]), np.uint32([[0, 1, 2], [1, 3, 2]])


def test_draco_gives_the_mesh_that_was_compressed(read):
    colours = np.uint8([[255, 0, 0], [0, 255, 0], [0, 0, 255], [0, 0, 0]])
    data = DracoPy.encode(SQUARE, HALVES, quantization_bits=20, preserve_order=True, colors=colours)
    numbers = {entry["attribute_type"]: entry["unique_id"] for entry in DracoPy.decode(data).attributes}
    packed = {"bufferView": 0, "attributes": {"POSITION": numbers[0], "COLOR_0": numbers[2]}}

    def edit(document):
        document["buffers"] = [{"uri": embedded(data)}]
        document["bufferViews"] = [{"buffer": 0, "byteLength": len(data)}]
        document["accessors"][1]["normalized"] = True
        for accessor in document["accessors"]:
            del accessor["bufferView"]

    primitive = {"attributes": {"POSITION": 0, "COLOR_0": 1}, "indices": 2}
    primitive["extensions"] = {"KHR_draco_mesh_compression": packed}
    arrays = [SQUARE, colours, np.uint16(HALVES).ravel()]
    mesh = read(arrays, [primitive], [{"mesh": 0}], edit=edit)
    assert np.allclose(mesh.vertices, SQUARE, atol=1e-5)
    assert np.array_equal(mesh.faces, HALVES)
    assert np.allclose(mesh.colours, colours / 255)
    data = data[:20]
    with pytest.raises(InputError, match="Draco data is damaged"):
        read(arrays, [primitive], [{"mesh": 0}], edit=edit)


@pytest.mark.parametrize("name", ["EXT_meshopt_compression", "KHR_meshopt_compression"])
def test_meshopt_gives_the_mesh_that_was_compressed(read, name):
    points = meshopt.encode_gltf_buffer(meshopt.encode_filter_exp(SQUARE, 20), "ATTRIBUTES")
    faces = meshopt.encode_gltf_buffer(HALVES.ravel(), "TRIANGLES")
    packed = [
        {
            "buffer": 0,
            "byteLength": len(points),
            "count": 4,
            "byteStride": 12,
            "mode": "ATTRIBUTES",
            "filter": "EXPONENTIAL",
        },
        {"buffer": 1, "byteLength": len(faces), "count": 6, "byteStride": 2, "mode": "TRIANGLES"},
    ]

    def edit(document):
        document["buffers"] = [{"uri": embedded(points)}, {"uri": embedded(faces)}, {"byteLength": 48}]
        document["bufferViews"] = [{"buffer": 2, "extensions": {name: entry}} for entry in packed]

    arrays, primitives = [SQUARE, np.uint16(HALVES).ravel()], [PLAIN[0] | {"indices": 1}]
    mesh = read(arrays, primitives, [{"mesh": 0}], edit=edit, extensionsRequired=[name])
    assert np.array_equal(mesh.vertices, SQUARE)
    for face, half in zip(mesh.faces, HALVES, strict=True):  # the codec may start at any corner
        assert np.array_equal(np.roll(face, -face.argmin()), half)
    packed[0]["count"] = 10**7
    with pytest.raises(InputError, match="meshopt data"):
        read(arrays, primitives, [{"mesh": 0}], edit=edit)


def test_written_files_pass_khronos_validator(tmp_path, validate_gltf):
    random = np.random.default_rng(0)
    plain = Mesh(SQUARE, HALVES, space="RAS", units="mm")
    painted = replace(plain, colours=random.random((4, 3)), uv=random.random((2, 3, 2)), texture=IMAGE)
    meshes = [
        plain,
        painted,
        replace(painted, normals=random.normal(size=(4, 3)), vertices=SQUARE + np.pi * 1e7),
        replace(painted, normals=SQUARE, uv=painted.uv * 1e60),
        *(replace(painted, vertices=[*SQUARE[:3], [wild, 0, 0]]) for wild in (np.nan, np.inf, 1e60)),
        Mesh(SQUARE, colours=painted.colours, normals=SQUARE + 1),
    ]
    for k, mesh in enumerate(meshes):
        save(mesh, tmp_path / f"{k}.glb")
    assert validate_gltf(*tmp_path.iterdir()) == []


def test_a_scan_far_from_the_origin_keeps_its_precision_despite_a_speck_there(tmp_path):
    vertices = np.vstack([np.random.default_rng(0).random((30, 3)) + 4e6, TRIANGLE])
    save((vertices, np.arange(33).reshape(-1, 3)), tmp_path / "a.glb")
    assert np.allclose(load(tmp_path / "a.glb").vertices[:30], vertices[:30], rtol=0, atol=1e-6)
