from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import meshcorr
from assets.rigged import write_rigged
from meshcorr import InputError
from meshcorr.cli import main
from meshcorr.io.editing import own_editor
from meshcorr.io.editing.gltf_rig import read_rig
from meshcorr.tracking import Track


def played(path, fps):
    """The mesh of a glTF file with one animation, and its vertices at each frame of that."""
    mesh = meshcorr.load(path)
    rig = read_rig(own_editor(mesh))
    (clip,) = rig.animations
    return mesh, np.array([rig.posed(mesh.vertices, clip, k / fps) for k in range(len(clip.shapes.times))])


def test_the_animation_plays_the_frames(tracked, tmp_path, validate_gltf):
    tracked.save(tmp_path / "walk.glb", fps=12)
    np.testing.assert_allclose(played(tmp_path / "walk.glb", 12)[1], tracked.vertices, atol=1e-5)
    assert not validate_gltf(tmp_path / "walk.glb")


def test_a_rigged_mirrored_template_in_other_units_plays_only_the_track(tmp_path, validate_gltf):
    write_rigged(tmp_path / "dog.glb", vertices=500)
    dog = meshcorr.load(tmp_path / "dog.glb")
    vertices = np.array([-1000 * dog.vertices + 50 * k for k in range(3)])
    track = Track(
        dog, vertices, np.ones(vertices.shape[:2], bool), np.ones(3), list("abc"), {}, True, units="mm"
    )
    track.save(tmp_path / "walk.glb")
    mesh, frames = played(tmp_path / "walk.glb", 30)
    np.testing.assert_allclose(frames, vertices, atol=0.01)
    assert mesh.units == "mm" and np.linalg.det(mesh.vertices[mesh.faces]).sum() > 0
    replace(track, vertices=vertices[:1]).save(tmp_path / "one.glb")
    assert not validate_gltf(tmp_path / "walk.glb", tmp_path / "one.glb")


def test_outputs_that_would_lose_something_are_refused(tracked, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path, options, message in [
        (tmp_path, {}, "already exists"),
        (tmp_path / "walk.ply", {}, "a track is written as"),
        (tmp_path / "walk.glb", {"fps": 0}, "frames per second"),
        (tmp_path / "meshes", {"format": "stl"}, "meshes are written as"),
    ]:
        with pytest.raises(InputError, match=message):
            tracked.save(path, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.filterwarnings("default")
def test_the_command_reads_a_folder_in_natural_order(dog_walk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scans").mkdir()
    meshcorr.save(dog_walk.mesh, "dog.obj")
    for k, frame in enumerate(dog_walk.frames[:4], 8):
        meshcorr.save(frame, f"scans/take{k}.ply")
    (tmp_path / "scans/take10.ply").write_bytes(b"")
    first = np.linalg.norm(dog_walk.frames[0].vertices - dog_walk.truth[0, 0], axis=1).argmin()
    (tmp_path / "pairs.txt").write_text(f"0 {first}\n")

    arguments = "track dog.obj scans -o walk.npz -o walk.npy -o meshes --format obj --guide pairs.txt"
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0 and "3 of 4 frames" in result.stdout
    assert "take10.ply: the file is empty" in result.stderr
    with np.load("walk.npz") as saved:
        assert list(saved["names"]) == [f"take{k}.ply" for k in range(8, 12)]
        assert list(saved["scores"] > 0) == list(saved["seen"].any(axis=1)) == [True, True, False, True]
        vertices = saved["vertices"]
    assert dog_walk.errors(vertices).mean() < 1
    np.testing.assert_array_equal(np.load("walk.npy"), vertices)
    np.testing.assert_allclose(meshcorr.load("meshes/take11.obj").vertices, vertices[3], atol=1e-5)
    assert "the file is empty" in (tmp_path / "meshes/frames.csv").read_text().splitlines()[3]

    result = CliRunner().invoke(main, "track dog.obj scans -o scans")
    assert result.exit_code == 1 and "already exists" in result.stderr
