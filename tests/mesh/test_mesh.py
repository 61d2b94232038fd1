from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image

from meshcorr import InputError, Mesh, load, save
from meshcorr.io import as_mesh
from meshcorr.io.formats.polygons import triangulate
from meshcorr.mesh.mesh import MAX_FACES
from meshcorr.mesh.topology import area_vectors

VERTICES = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
FACES = [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]]


def test_lists_float32_and_trimesh_give_one_mesh():
    forms = [
        (VERTICES, FACES),
        (np.float32(VERTICES), np.uint16(FACES)),
        (np.asfortranarray(VERTICES), np.float64(FACES)),
        trimesh.Trimesh(VERTICES, FACES, process=False),
    ]
    assert {as_mesh(form).fingerprint for form in forms} == {Mesh(VERTICES, FACES).fingerprint}


def test_tensors_that_need_gradients_are_read():
    torch = pytest.importorskip("torch")
    vertices = torch.tensor(VERTICES, dtype=torch.bfloat16, requires_grad=True)
    assert Mesh(vertices, torch.tensor(FACES)).fingerprint == Mesh(VERTICES, FACES).fingerprint


def test_the_callers_arrays_are_copied():
    vertices = np.float64(VERTICES)
    mesh = Mesh(vertices, FACES)
    vertices += 1
    assert mesh.vertices.tolist() == VERTICES


def test_a_trimesh_brings_its_colours_or_texture():
    shape = trimesh.Trimesh(VERTICES, FACES, vertex_colors=[[255, 0, 51, 255]] * 4, process=False)
    assert as_mesh(shape).colours.tolist() == [[1, 0, 0.2]] * 4
    uv = np.float64(VERTICES)[:, :2]
    shape.visual = trimesh.visual.TextureVisuals(uv, image=Image.new("RGB", (2, 3), (9, 8, 7)))
    mesh = as_mesh(shape)
    assert np.array_equal(mesh.uv, uv[FACES])
    assert mesh.texture.tolist() == [[[9, 8, 7]] * 2] * 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (([], FACES), "no vertices"),
        ((np.transpose(VERTICES), FACES), r"shape \(n, 3\)"),
        ((VERTICES, [[0, 1, 2, 3]]), "triangles"),
        ((VERTICES, [[0, 1, 2], [0, 1]]), "differ in length"),
        ((VERTICES, np.add(FACES, 1)), "1-based"),
        ((VERTICES, [[0, 1, -1]]), r"face 0 uses vertex -1, outside 0\.\.3"),
        ((VERTICES, [[0, 1, 1.5]]), "whole numbers"),
        ((VERTICES, [[0, 1, np.nan]]), "whole numbers"),
        (([["a", "b", "c"]], FACES), "real numbers"),
        ((VERTICES, np.broadcast_to([0, 1, 2], (MAX_FACES + 1, 3))), "over the limit"),
        (None, "not NoneType"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(InputError, match=message):
        as_mesh(given)


@pytest.mark.parametrize("field", ["colours", "uv", "texture"])
def test_appearance_must_fit(field):
    with pytest.raises(InputError, match=f"dog: {field} must"):
        Mesh(VERTICES, FACES, "dog", **{field: np.zeros((5, 3))})


@pytest.mark.parametrize("seed", range(5))
def test_concave_polygons_are_split_without_folds(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(4, 12, 20)
    turns = np.concatenate([np.arange(size) / size for size in sizes])
    points = random.uniform(0.1, 1, len(turns)) * np.exp(2j * np.pi * turns)
    rotation = np.linalg.qr(random.normal(size=(3, 3)))[0]
    vertices = np.column_stack([points.real, points.imag]) @ rotation[:2]
    corners, polygon = triangulate(vertices, np.arange(len(vertices)), sizes)
    areas = area_vectors(vertices, corners) @ np.cross(*rotation[:2])
    shoelace = [
        (ring.conj() * np.roll(ring, -1)).imag.sum() / 2 for ring in np.split(points, sizes.cumsum()[:-1])
    ]
    assert (areas > 0).all()
    assert np.allclose(np.bincount(polygon, areas), shoelace)


def test_points_in_any_form_are_a_cloud():
    forms = [VERTICES, np.float32(VERTICES), (VERTICES, []), (VERTICES, None), trimesh.PointCloud(VERTICES)]
    for cloud in map(as_mesh, forms):
        assert cloud.is_cloud
        assert cloud.faces.shape == (0, 3)
        assert cloud.vertices.tolist() == VERTICES
        assert cloud.corners.tolist() == [[k] * 3 for k in range(4)]
        assert cloud.fingerprint == Mesh(VERTICES).fingerprint
    assert Mesh(VERTICES, FACES).corners.tolist() == FACES


def test_the_fingerprint_follows_an_edit_in_place():
    mesh = Mesh(VERTICES, FACES)
    before = mesh.fingerprint
    mesh.vertices[:] *= 2
    assert before != mesh.fingerprint == Mesh(np.multiply(VERTICES, 2), FACES).fingerprint


HOUSE = [[0, 1, 2, 3], [3, 2, 4], [1, 0, 5, 6, 7]]


@pytest.fixture
def house(tmp_path):
    points = [(0, 0), (2, 0), (2, 2), (0, 2), (1, 3), (0, -2), (1, -0.5), (2, -2)]
    lines = [f"v {x} {y} 0\nvt {x / 4} {y / 8}" for x, y in points]
    lines += ["f " + " ".join(f"{k + 1}/{k + 1}" for k in ring) for ring in HOUSE]
    (tmp_path / "house.obj").write_text("\n".join(lines) + "\n")
    return load(tmp_path / "house.obj")


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".off"])
def test_polygons_are_written_back(house, tmp_path, suffix):
    save(replace(house, vertices=house.vertices + 1), tmp_path / f"moved{suffix}")
    moved = load(tmp_path / f"moved{suffix}")
    assert [ring.tolist() for ring in moved.polygons] == HOUSE
    assert np.array_equal(moved.faces, house.faces)
    assert suffix == ".off" or np.array_equal(moved.uv, house.uv)


@pytest.mark.parametrize("suffix", [".obj", ".ply"])
def test_a_polygon_with_a_seam_inside_is_written_as_triangles(house, tmp_path, suffix):
    house.uv[1] += 0.25
    save(house, tmp_path / f"torn{suffix}")
    torn = load(tmp_path / f"torn{suffix}")
    assert torn.polygons.sizes.tolist() == [3, 3, 3, 5]
    assert np.array_equal(torn.faces, house.faces)
    assert np.array_equal(torn.uv, house.uv)


def test_polygons_do_not_outlive_their_faces(house):
    assert replace(house, faces=house.faces[:, ::-1]).polygons is None
