from pathlib import Path

import numpy as np
import pytest

from meshcorr import Correspondence, load, save
from meshcorr.transfer import Landmarks, write_landmarks


@pytest.fixture
def poses(run, dogs):
    """Two sheared copies of b.ply, and what they make of a.obj."""
    Correspondence.from_vertex_map("a.obj", "b.ply", dogs).save("map.npz")
    b, wanted = load("b.ply"), {}
    Path("poses").mkdir()
    for name, shear in ("lean.ply", 0.2), ("back.1.off", -0.1):
        vertices = b.vertices + shear * b.vertices[:, :1] * [0, 0, 1]
        save((vertices, b.faces), f"poses/{name}")
        wanted[Path(name).stem] = vertices[dogs][:, [2, 0, 1]] / 3
    return wanted


def test_one_pose_gives_a_mesh_and_a_folder_gives_a_folder(run, poses):
    run("transfer b.ply a.obj --map map.npz --pose poses/lean.ply --keep-pose -o lean.ply")
    assert np.allclose(load("lean.ply").vertices, poses["lean"], atol=1e-3)
    for _ in range(2):
        run("transfer b.ply a.obj --map map.npz --pose poses -o out")
    for name, vertices in poses.items():
        result, a = load(f"out/{name}.obj"), load("a.obj")
        assert np.allclose(result.vertices, vertices, atol=1e-3)
        assert np.array_equal(result.uv, a.uv) and np.array_equal(result.texture, a.texture)


def test_bad_poses_are_refused_before_anything_is_written(run, poses):
    command = "transfer b.ply a.obj --map map.npz --pose"
    run(f"{command} poses -o out.obj", fails="written to a folder")
    run(f"{command} poses -o poses", fails="also an input")
    run(f"{command} poses/lean.ply -o poses/lean.ply", fails="also an input")
    run(f"{command} missing.ply -o out.obj", fails="no such file")
    Path("empty").mkdir()
    run(f"{command} empty -o out", fails="no mesh files")
    save(load("a.obj").vertices[:9], "poses/stray.ply")
    run(f"{command} poses -o out", fails="stray.ply: has 9 vertices")
    save(load("b.ply"), "poses/lean.obj")
    run(f"{command} poses -o out", fails="would both give lean.obj")
    assert not Path("out").exists()


def test_guide_points_are_met(run, dogs, quadruped):
    a, b, nose = load("a.obj"), load("b.ply"), quadruped("dog", vertices=500).keypoints["nose"]
    beside = next(vertex for vertex in a.faces[(a.faces == nose).any(axis=1)][0] if vertex != nose)
    Path("pairs.txt").write_text(f"{nose + 1} {dogs[beside] + 1}\n")
    run("transfer a.obj b.ply --guide pairs.txt --index-base 1 --indices -o one.txt")
    write_landmarks(Landmarks(points=a.vertices[[nose]]), "a.csv")
    write_landmarks(Landmarks(points=b.vertices[[dogs[beside]]]), "b.csv")
    run("transfer a.obj b.ply --guide a.csv --guide b.csv --indices -o two.txt")
    assert np.loadtxt("one.txt")[nose] - 1 == np.loadtxt("two.txt")[nose] == dogs[beside]


@pytest.mark.parametrize("command", ["wrap", "morph", "transfer"])
def test_bad_guides(run, dogs, command):
    Path("pairs.txt").write_text("3 9999\n")
    command = f"{command} a.obj b.ply -o out.glb --guide pairs.txt"
    run(command, fails="9999")
    run(f"{command} --map map.npz", fails="--map gives the map")
    run(f"{command} --guide pairs.txt --guide pairs.txt", fails="once")
