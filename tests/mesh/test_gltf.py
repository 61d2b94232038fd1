import base64
import json
import socket

import numpy as np
import pytest

from meshcorr import InputError, load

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
