from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from assets.rigged import write_rigged
from meshcorr import Correspondence, Mesh, load, save
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.io.editing import own_editor
from meshcorr.io.editing.gltf_rig import read_rig
from meshcorr.mesh.topology import side_lengths


@pytest.fixture
def mapped(run, dogs):
    Correspondence.from_vertex_map("a.obj", "b.ply", dogs).save("map.npz")
    return dogs


def test_a_scan_is_aligned_rigged_and_then_moves_without_tearing(run, quadruped, validate_gltf):
    write_rigged("dog.glb", vertices=1000)
    save(quadruped("dog", "trot", seed=1).mesh, "scan.ply")
    run("transfer --rig dog.glb scan.ply -o rigged.glb")
    assert validate_gltf("rigged.glb") == []
    mesh = load("rigged.glb")
    rig = read_rig(own_editor(mesh))
    other_foot = rig.posed(mesh.vertices, rig.animations[0], 0.5)
    assert np.linalg.norm(other_foot - mesh.vertices, axis=1).max() > 0.2
    stretch = side_lengths(other_foot, mesh.faces) / side_lengths(mesh.vertices, mesh.faces)
    assert np.quantile(np.abs(stretch - 1), 0.9) < 0.2


def test_wrap_keeps_the_uvs_and_texture_of_the_source(run, mapped):
    run("wrap a.obj b.ply --map map.npz -o wrapped.obj")
    a, result = load("a.obj"), load("wrapped.obj")
    assert np.allclose(result.vertices, load("b.ply").vertices[mapped], atol=1e-4)
    assert np.array_equal(result.uv, a.uv)
    assert np.array_equal(result.texture, a.texture)


def test_wrap_lies_on_a_cloud(run, quadruped):
    a, b = quadruped("dog"), quadruped("dog", "trot")
    random = np.random.default_rng(0)
    corners, weights = b.faces.repeat(10, axis=0), random.dirichlet(np.ones(3), 10 * len(b.faces))
    cloud = Mesh(np.vstack([b.vertices, np.einsum("pc,pcd->pd", weights, b.vertices[corners])]))
    save(a.mesh, "a.ply")
    save(cloud, "cloud.ply")
    back = np.append(np.arange(1000), corners[np.arange(len(corners)), weights.argmax(axis=1)])
    Correspondence.from_vertex_map("a.ply", "cloud.ply", np.arange(1000), back).save("map.npz")
    run("wrap a.ply cloud.ply --map map.npz -o wrapped.ply")
    result = load("wrapped.ply").vertices
    assert ClosestPoints(b.mesh).distances(result).mean() < 0.002
    assert np.linalg.norm(result - b.vertices, axis=1).mean() < 0.01


def test_morph_writes_targets_a_film_or_one_moment(run, mapped, validate_gltf):
    for options in "-o m.glb", "-o m.gif --steps 3 --travel", "-o half.ply --at 0.5 --travel":
        run(f"morph a.obj b.ply --map map.npz {options}")
    assert validate_gltf("m.glb") == []
    shapes = read_rig(own_editor(load("m.glb"))).shapes
    assert len(shapes) == 8
    assert np.abs(shapes["b"]).max() < 1e-4
    with Image.open("m.gif") as film:
        assert film.n_frames == 6
    a, half = load("a.obj"), load("half.ply")
    assert np.allclose(
        side_lengths(half.vertices, a.faces), np.sqrt(3) * side_lengths(a.vertices, a.faces), atol=1e-4
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("wrap a.obj b.ply -o a.obj", "is also an input"),
        ("wrap a.obj b.ply -o out.stl", "meshes are written as"),
        ("wrap a.obj b.ply --map a.obj --mirror -o out.obj", "--map gives the map"),
        ("morph a.obj b.ply -o out.obj", "a whole morph is written as"),
        ("morph a.obj b.ply --at 2 -o out.obj", "from 0 to 1"),
        ("morph a.obj b.ply --steps 0 -o out.gif", "from 1 to 200 steps"),
        ("transfer --rig a.obj b.ply -o out.glb", "a.obj: has no skeleton"),
        ("transfer --keep-pose a.obj b.ply -o out.glb", "goes with --rig"),
        ("transfer --bake a.obj b.ply -o out.glb", "b.ply: has no UVs to bake into"),
        ("transfer --colours --size 64 a.obj b.ply -o out.glb", "are for a texture"),
    ],
)
def test_mistakes_are_refused_before_the_alignment(run, dogs, monkeypatch, arguments, message):
    monkeypatch.delattr("meshcorr.api.align")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run(arguments, fails=message)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
