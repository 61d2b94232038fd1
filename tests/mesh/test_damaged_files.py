"""Whatever happens to a file, reading it gives a mesh or an InputError, for work bounded by its size.

MESHCORR_DAMAGED_FILES sets how many cases each kind of file gets.
"""

import json
import os
import re
import struct
import sys
import time
import tracemalloc
import warnings

import DracoPy
import lzf
import meshopt
import numpy as np
import pytest
import trimesh

from meshcorr import InputError, Mesh, load, save
from meshcorr.io import referenced_files
from meshcorr.io.files import READERS
from meshcorr.io.formats.gltf_document import read_json
from meshcorr.io.formats.gltf_inline import write_container

CASES = int(os.environ.get("MESHCORR_DAMAGED_FILES", "40"))
ISOLATED = (".vtk", ".vtp", ".laz")  # each case starts a process, so they get fewer
WORDS = [b"", b"0", b"-1", b"2", b"255", b"9999999", b"4000000000", b"1e999", b"nan", b"0.5", b"9" * 30]
BYTES = [b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\0", b"\0\0\x80\0", b"\n", b" ", b"/", b"#", b"-"]

QUADS = f"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nv 0 0 1\nv 1 0 1\n#MRGB {'ff102030' * 6}\n"
QUADS += "vt 0 0\nvt 2 0\nvt 0 1\nvt 1 1\nmtllib a.mtl\nusemtl a\nf 1/1/1 2/2/1 4/4/1 3/3/1\n"
QUADS += "usemtl b\nf 1/1 5/2 2/3\nf -5 -2 -1\n"
LIBRARY = "newmtl a\nKd 1 0 0\nmap_Kd -s 2 2 1 -o 0.5 0 -mm 0 1 -clamp on a.ply.png\nnewmtl b\nKd 0 1 0.5\n"
PLY = "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
POINTS = "0 0 0\n1 0 0\n0 1 0\n1 1 0\n"
TEXTS = {
    "quads.obj": QUADS,
    "a.mtl": LIBRARY,
    "strips.ply": f"{PLY}element tristrips 1\nproperty list int int vertex_indices\nend_header\n"
    f"{POINTS}8 0 1 2 3 -1 2 1 0\n",
    "artec.ply": f"{PLY}comment TextureFile a.ply.png\nelement face 2\n"
    "property list uchar int vertex_indices\nelement multi_texture_vertex 3\nproperty float u\n"
    "property float v\nelement multi_texture_face 1\nproperty uchar tx\nproperty uint tn\n"
    "property list uchar int texture_vertex_indices\nend_header\n"
    f"{POINTS}3 0 1 2\n3 1 3 2\n0 0\n1 0\n0 1\n0 1 3 0 1 2\n",
    "text.stl": "solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\n"
    "endfacet\nendsolid a\n",
    "text.pcd": f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nHEIGHT 2\nDATA ascii\n{POINTS}",
    "a.dae": '<COLLADA><library_geometries><geometry id="g"><mesh><source id="p">'
    f'<float_array>{POINTS}</float_array><technique_common><accessor count="4" stride="3" offset="0"/>'
    '</technique_common></source><vertices><input semantic="POSITION" source="#p"/></vertices><polylist>'
    '<input semantic="VERTEX" offset="0"/><input semantic="COLOR" source="#p" offset="1"/><vcount>4</vcount>'
    "<p>0 0 1 1 3 3 2 2</p></polylist></mesh></geometry></library_geometries><library_visual_scenes>"
    '<visual_scene><node><rotate>0 0 1 30</rotate><instance_geometry url="#g"/></node></visual_scene>'
    "</library_visual_scenes></COLLADA>",
    "a.pts": f"4\n{POINTS}4\n{POINTS}",
    "freesurfer.asc": f"#!ascii version of lh.white\n4 1\n{POINTS}0 1 2 0\n",
    "a.vtk": "# vtk DataFile Version 3.0\n\nASCII\nDATASET POLYDATA\n"
    f"POINTS 4 float\n{POINTS}POLYGONS 1 5\n4 0 1 3 2\n",
    "a.vtp": '<VTKFile type="PolyData"><PolyData><Piece NumberOfPoints="4" NumberOfPolys="1"><Points>'
    f'<DataArray type="Float32" NumberOfComponents="3" format="ascii">{POINTS}</DataArray></Points><Polys>'
    '<DataArray type="Int32" Name="connectivity" format="ascii">0 1 3 2</DataArray>'
    '<DataArray type="Int32" Name="offsets" format="ascii">4</DataArray>'
    "</Polys></Piece></PolyData></VTKFile>",
}
SAVED = ["a.ply", "a.off", "a.glb"]
CLOUDS = ["a.xyz", "a.pcd", "a.las", "a.laz"]
EXPORTED = ["a.stl", "a.3mf"]
MADE = ["binary.off", "packed.pcd", "a.gltf", "draco.glb", "meshopt.glb"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A small, sound file of each kind."""
    folder = tmp_path_factory.mktemp("sound")
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    quads, image = load(folder / "quads.obj"), np.full((2, 2, 3), 99, np.uint8)
    vertices, faces = quads.vertices.astype("<f4"), quads.faces.astype("<u4")
    for name in SAVED:
        texture = None if name == "a.off" else image
        save(
            Mesh(vertices, faces, "", quads.colours, quads.uv, texture, polygons=quads.polygons),
            folder / name,
        )
    for name in CLOUDS:
        save(Mesh(vertices, colours=quads.colours, normals=vertices), folder / name)
    for name in EXPORTED:
        trimesh.Trimesh(vertices, faces).export(folder / name)

    polygons = np.array([4, 0, 1, 3, 2, 0, 3, 0, 4, 1, 0], ">i4").tobytes()
    head = b"OFF BINARY\n" + struct.pack(">3i", 6, 2, 0)
    (folder / "binary.off").write_bytes(head + vertices.astype(">f4").tobytes() + polygons)
    packed = lzf.compress(vertices.T.tobytes(), 200)
    head = b"FIELDS x y z\nSIZE 4 4 4\nPOINTS 6\nDATA binary_compressed\n" + struct.pack(
        "<2I", len(packed), 72
    )
    (folder / "packed.pcd").write_bytes(head + packed)

    content, start = read_json(folder / "a.glb")
    (folder / "a.bin").write_bytes((folder / "a.glb").read_bytes()[start:])
    content["buffers"][0]["uri"] = "a.bin"
    content["samplers"], content["textures"][0]["sampler"] = [{"wrapS": 33071, "wrapT": 33648}], 0
    (folder / "a.gltf").write_text(json.dumps(content))

    def compressed(name, data, on_view, on_primitive, **accessor):
        view = {"buffer": 0, "byteLength": len(data), "extensions": on_view}
        primitive = {"attributes": {"POSITION": 0}, "extensions": on_primitive}
        accessors = [{"count": 6, "type": "VEC3", "componentType": 5126, **accessor}]
        content = {"buffers": [{}], "bufferViews": [view], "accessors": accessors}
        with (folder / name).open("wb") as file:
            write_container(file, content | {"meshes": [{"primitives": [primitive]}]}, data)

    draco = {"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {"POSITION": 0}}}
    compressed("draco.glb", DracoPy.encode(vertices, faces), {}, draco)
    data = meshopt.encode_gltf_buffer(vertices, "ATTRIBUTES")
    stream = {"buffer": 0, "byteLength": len(data), "count": 6, "byteStride": 12, "mode": "ATTRIBUTES"}
    compressed("meshopt.glb", data, {"EXT_meshopt_compression": stream}, {}, bufferView=0)
    return folder


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("draco.glb", "DracoPy"),
        ("meshopt.glb", "meshopt"),
        ("packed.pcd", "lzf"),
        ("a.las", "laspy"),
        ("a.xaml", "lxml"),
    ],
)
def test_only_the_rare_formats_need_their_extra(folder, monkeypatch, name, package):
    (folder / "a.xaml").write_text("<Page/>")
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=f"{name}: .* needs {package}, from meshcorr's `formats` extra: "):
        load(folder / name)
    assert all(len(load(folder / common).vertices) for common in ("a.glb", "a.pcd", "a.dae", "a.3mf"))


def damaged(data, random):
    """The bytes after one to three of the accidents that files have."""
    for _ in range(random.integers(1, 4)):
        at, reach = random.integers(len(data) + 1), random.integers(1, 40)
        numbers, patch = list(re.finditer(rb"\d[\d.]*", data)), BYTES[random.integers(len(BYTES))]
        match random.integers(8):
            case 0:
                data = data[:at]
            case 1:
                data = data[:at] + data[at + reach :]
            case 2:
                data = data[: at + reach] + data[at:]
            case 3 | 4 if numbers:
                number = numbers[random.integers(len(numbers))]
                data = data[: number.start()] + WORDS[random.integers(len(WORDS))] + data[number.end() :]
            case 5:
                data = data[:at] + random.bytes(1) + data[at + 1 :]
            case _:
                data = data[:at] + patch + data[at + len(patch) :]
    return data


@pytest.mark.parametrize("name", [*TEXTS, *SAVED, *CLOUDS, *EXPORTED, *MADE])
def test_a_damaged_file_gives_a_mesh_or_an_input_error(folder, name):
    path, random = folder / name, np.random.default_rng(list(name.encode()))
    opened, sound = path if path.suffix in READERS else folder / "quads.obj", path.read_bytes()
    assert len(load(opened).vertices) >= 3
    # Most of a small GLB is JSON, and the compressed data at its end is what is particular to these.
    intact = read_json(path)[1] if name in ("draco.glb", "meshopt.glb") else 0
    tracemalloc.start()
    try:
        for case in range(CASES // 40 if path.suffix in ISOLATED else CASES):
            content = sound[:intact] + damaged(sound[intact:], random)
            path.write_bytes(content.ljust(len(sound), b"\0") if intact else content)
            start = time.process_time()
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                referenced_files(opened)
                try:
                    assert len(load(opened).vertices) < 1000, case
                except InputError as error:
                    assert opened.name in str(error), case
            assert time.process_time() - start < 5, case
            assert tracemalloc.get_traced_memory()[1] < 2**29, case
    finally:
        tracemalloc.stop()
        path.write_bytes(sound)
