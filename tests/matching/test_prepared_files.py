from dataclasses import fields, replace

import numpy as np
import pytest

import meshcorr
from meshcorr import InputError, Mesh
from meshcorr.matching import prepared_archive, prepared_mesh
from meshcorr.matching.prepared_mesh import PreparedMesh
from meshcorr.mesh.mesh import Polygons


def reopened(shape, path):
    shape.save(path)
    return PreparedMesh.of(path)


def assert_same_map(found, expected):
    for way in ("forward", "backward"):
        for x, y in zip(getattr(found, way), getattr(expected, way), strict=True):
            np.testing.assert_array_equal(x, y)
    assert found.score == expected.score


@pytest.fixture(scope="module")
def saved_dog(dog_and_horse, tmp_path_factory):
    path = tmp_path_factory.mktemp("prepared") / "dog.npz"
    meshcorr.prepare(dog_and_horse[0].mesh).save(path)
    return path


def test_loaded_shapes_give_the_same_map_and_are_not_prepared_again(
    dog_and_horse, saved_dog, tmp_path, monkeypatch
):
    _, horse, expected = dog_and_horse
    shapes = PreparedMesh.of(saved_dog), reopened(meshcorr.prepare(horse.mesh), tmp_path / "horse.npz")
    for name in ("working_copy", "find_scenes"):
        monkeypatch.setattr(prepared_mesh, name, None)
    assert_same_map(meshcorr.align(*shapes), expected)


def test_the_file_of_another_release_is_prepared_again(dog_and_horse, saved_dog, monkeypatch):
    monkeypatch.setattr(prepared_archive, "code_digest", lambda: "other code")
    assert prepared_archive.read_prepared(saved_dog)[1] is None
    assert_same_map(meshcorr.align(PreparedMesh.of(saved_dog), dog_and_horse[1].mesh), dog_and_horse[2])


def test_a_cloud_and_several_objects_survive_once_they_have_been_used(dog_and_horse, tmp_path):
    dog, horse = dog_and_horse[:2]
    cloud = meshcorr.prepare(Mesh(dog.vertices[dog.faces].mean(axis=1)))
    both = np.vstack([dog.vertices, horse.vertices + 10]), np.vstack([dog.faces, horse.faces + 2000])
    herd = meshcorr.prepare(both)
    expected = meshcorr.align(cloud, herd, mirror=False)
    shapes = reopened(cloud, tmp_path / "cloud.npz"), reopened(herd, tmp_path / "herd.npz")
    assert_same_map(meshcorr.align(*shapes, mirror=False), expected)


def test_the_mesh_is_stored_whole(dog_and_horse, tmp_path):
    mesh, random = dog_and_horse[0].mesh, np.random.default_rng(0)
    corners = np.arange(mesh.faces.size).reshape(-1, 3)
    mesh = replace(
        mesh,
        name="Körper",
        colours=random.random(mesh.vertices.shape),
        normals=random.random(mesh.vertices.shape),
        uv=random.random((len(mesh.faces), 3, 2)),
        texture=random.integers(0, 256, (4, 5, 3), np.uint8),
        space="RAS",
        units="mm",
        polygons=Polygons(mesh.faces.ravel(), np.full(len(corners), 3), corners),
    )
    found = reopened(PreparedMesh(mesh), tmp_path / "dog.npz").mesh
    for name in {each.name for each in fields(Mesh)} - {"polygons"}:
        np.testing.assert_array_equal(getattr(found, name), getattr(mesh, name))
    np.testing.assert_equal(vars(found.polygons), vars(mesh.polygons))


def test_edited_arrays_are_not_trusted(saved_dog, tmp_path):
    arrays = dict(np.load(saved_dog))
    np.savez(tmp_path / "edited.npz", **arrays | {"mesh_vertices": arrays["mesh_vertices"] * [1, 2, 1]})
    assert prepared_archive.read_prepared(tmp_path / "edited.npz")[1] is None


def test_damaged_and_other_files_are_refused(dog_and_horse, saved_dog, tmp_path):
    whole, path = saved_dog.read_bytes(), tmp_path / "bad.npz"
    middle = len(whole) // 2
    flipped = bytes(255 - byte for byte in whole[middle : middle + 500])
    for damaged in (b"", whole[:middle], whole[:middle] + flipped + whole[middle + 500 :]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            PreparedMesh.of(path)
    np.savez(path, **dict(np.load(saved_dog)) | {"version": 2})
    with pytest.raises(InputError, match="newer meshcorr"):
        PreparedMesh.of(path)
    with pytest.raises(InputError, match=r"must end in \.npz"):
        PreparedMesh.of(saved_dog).save(tmp_path / "dog.ply")
