import pickle
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import trimesh

import meshcorr
from assets.hard_cases import part
from meshcorr import Correspondence, InputError, Mesh
from meshcorr.correspondence import Deferred


@pytest.fixture(scope="module")
def identity(quadruped):
    dog = quadruped("dog").mesh
    return Correspondence.from_vertex_map(dog, dog, np.arange(1000))


def reloaded(match, folder, **options):
    match.save(folder / "match.npz", **options)
    return Correspondence.load(folder / "match.npz")


def test_a_saved_map_keeps_what_it_and_its_meshes_knew(identity, tmp_path):
    a, b = replace(identity.source, space="LPS", units="um"), replace(identity.target, space="RAS")
    loaded = reloaded(replace(identity, source=a, target=b, mirrored=True, scale=2.5), tmp_path)
    assert (loaded.mirrored, loaded.scale, loaded.inverse.scale) == (True, 2.5, 0.4)
    as_arrays = Correspondence.load(tmp_path / "match.npz", (a.vertices, a.faces), (b.vertices, b.faces))
    for match in (loaded, as_arrays):
        assert [(mesh.space, mesh.units) for mesh in (match.source, match.target)] == [
            ("LPS", "um"),
            ("RAS", None),
        ]


def test_quads_and_clouds_are_saved(tmp_path):
    (tmp_path / "quads.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 0 0 1\nf 1 2 3 4\nf 1 5 2\n")
    quads = meshcorr.load(tmp_path / "quads.obj")
    cloud = Mesh(quads.vertices, normals=np.ones((5, 3)))
    loaded = reloaded(Correspondence.from_vertex_map(quads, cloud, np.arange(5)), tmp_path)
    assert loaded.source.polygons.sizes.tolist() == [4, 3]
    assert loaded.target.is_cloud and np.array_equal(loaded.target.normals, cloud.normals)
    assert np.array_equal(loaded.points, quads.vertices) and np.array_equal(loaded.faces, loaded.vertex_map)


def test_alternatives_are_saved_only_once_someone_has_asked_for_them(identity, tmp_path):
    calls = []
    match = replace(identity, make_alternatives=lambda: calls.append(1) or (replace(identity, score=0.25),))
    assert reloaded(match, tmp_path).alternatives == reloaded(match.inverse, tmp_path).alternatives == ()
    assert not calls
    loaded = reloaded(match, tmp_path, alternatives=True)
    for holder in (match, match.inverse, loaded, loaded.inverse):
        assert [other.score for other in reloaded(holder, tmp_path).alternatives] == [0.25]
    assert calls == [1]


def test_a_pickle_leaves_the_working_data_behind_but_can_still_give_alternatives(identity):
    working_data, afresh = np.zeros(10**6), partial(tuple, ["made afresh"])
    match = replace(identity, make_alternatives=Deferred(lambda: working_data, afresh))
    weight = len(pickle.dumps(match))
    assert match.points.shape == match.inverse.points.shape
    assert len(pickle.dumps(match)) == weight < 200_000
    assert pickle.loads(pickle.dumps(match)).alternatives == ("made afresh",)


def test_a_file_of_format_1_opens():
    match = Correspondence.load(Path(__file__).with_name("correspondence_format_1.npz"))
    assert match.vertex_map.tolist() == [1, 2, 3, 0]
    assert match.inverse.points[0].tolist() == [0, 0, 3]
    assert match.overlap.all()


def test_format_1_gains_a_side_and_a_scale_and_its_folds_are_inside_the_overlap(quadruped, tmp_path):
    dog = quadruped("dog")
    front = part(dog, dog.rest[:, 0] > -0.1)
    same = (dog.vertices[:, None] == front.vertices).all(axis=2)
    indices = np.where(same.any(axis=1), same.argmax(axis=1), -1)
    match = Correspondence.from_vertex_map(dog, (front.vertices * [3, 3, -3], front.faces), indices)
    match.save(path := tmp_path / "match.npz")
    with np.load(path) as saved:
        arrays = {name: array for name, array in saved.items() if name not in ("mirrored", "scales")}
    arrays["forward_confidence"][0, dog.keypoints["nose"]] = 0
    np.savez(path, **arrays | {"version": 1})
    loaded = Correspondence.load(path)
    assert loaded.mirrored and loaded.scale == pytest.approx(3) and loaded.score == match.score
    assert loaded.overlap[indices >= 0].all() and loaded.overlap[indices < 0].mean() < 0.05
    assert np.array_equal(loaded.points, match.points)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer meshcorr"),
        ({"kind": "outline model"}, "not a correspondence"),
        ({"scores": np.array([{}], object)}, "damaged"),
        ({"scales": np.array([0.0])}, "damaged"),
        ({"source_space": "up"}, "damaged"),
        ({"forward_faces": np.full((1, 8), 10**6)}, "damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, change, message):
    box = trimesh.creation.box()
    Correspondence.from_vertex_map(box, box, np.arange(8)).save(path := tmp_path / "match.npz")
    with np.load(path) as saved:
        arrays = dict(saved) | change
    np.savez(path, **arrays)
    with pytest.raises(InputError, match=message):
        Correspondence.load(path)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="damaged"):
        Correspondence.load(path)
