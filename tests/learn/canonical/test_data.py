"""Renders, and the annotation files that are read and written."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from scipy.spatial.transform import Rotation

from meshcorr import InputError, learn
from meshcorr.geometry.surface import Surface
from meshcorr.learn.data.bodies import survey
from meshcorr.learn.data.instances import cell_centres, crop, look_up
from meshcorr.mesh import Mesh
from meshcorr.render.posing import distances_from_extremities, random_pose
from meshcorr.render.raster import Camera
from meshcorr.render.scenes import Studio, vertex_labels


def test_a_label_is_the_vertex_under_its_pixel():
    x, y = np.mgrid[:9, :9].reshape(2, -1)
    corner = np.flatnonzero((x < 8) & (y < 8))
    faces = np.r_[np.c_[corner, corner + 9, corner + 10], np.c_[corner, corner + 10, corner + 1]]
    vertices = np.c_[x, y, 0 * x].astype(float)
    camera = Camera.framing(vertices, Rotation.from_euler("xy", (0.3, 0.4)).as_matrix(), (128, 128))
    labels = vertex_labels(camera.rasterise(vertices, faces), faces)
    inner = np.flatnonzero((x % 8 > 0) & (y % 8 > 0))
    columns, rows, _ = camera.project(vertices[inner]).astype(int).T
    assert (labels[rows, columns] == inner).all()
    assert labels[0, 0] == -1


def test_poses_move_the_feet_without_tearing(quadruped):
    dog = quadruped("dog")
    surface = Surface.from_mesh(dog.mesh)
    rest, faces = surface.vertices, surface.faces
    posed = random_pose(rest, surface.mass, distances_from_extremities(rest, faces), np.random.default_rng(0))
    before, after = (np.linalg.norm(each[faces[:, 0]] - each[faces[:, 1]], axis=1) for each in (rest, posed))
    assert np.linalg.norm(posed - rest, axis=1).max() > 0.05
    assert 0.6 < np.quantile(after / before, 0.02) < np.quantile(after / before, 0.98) < 1.6


def test_an_animal_faces_forwards_and_sometimes_sits(quadruped):
    dog = quadruped("dog")
    surface = Surface.from_mesh(dog.mesh)
    marks = {name: surface.nearest[vertex] for name, vertex in dog.keypoints.items()}
    studio = Studio(surface.vertices, surface.faces, surface.frame.rotation[1], marks=marks)
    x, _, z = studio.vertices.T
    assert z[marks["nose"]] > 0.9 * z.max() and x[marks["left_hip"]] > 0 > x[marks["right_hip"]]
    postures = [studio.animal.random_posture(np.random.default_rng(seed), 0)[0] for seed in range(30)]
    rises = [posed[marks["withers"], 1] - posed[marks["croup"], 1] for posed in postures]
    assert np.median(rises) < 0.08 < max(rises)


def test_renders_differ_and_are_labelled_on_their_masks(renders):
    assert [each.mesh for each in renders] == [0, 0, 1, 1]
    assert len({each.image.tobytes() for each in renders}) == 4
    for each in renders:
        assert look_up(each.mask, each.box, each.points).all()
        assert len(np.unique(each.vertices)) > 20


@pytest.mark.parametrize("named", [False, True])
def test_up_is_found_in_any_orientation(meshes, named):
    turns = Rotation.random(2, rng=3).as_matrix()
    turned = [Mesh(mesh.vertices @ turn, mesh.faces) for mesh, turn in zip(meshes, turns, strict=True)]
    # A named axis is believed even if it is upside down, and carried to the other mesh.
    ups = survey([Surface.from_mesh(mesh) for mesh in turned], -turns[0, 1] if named else None).ups
    sign = -1 if named else 1
    assert ((ups * turns[:, 1]).sum(1) * sign > 0.9).all()


def test_a_crop_puts_pixels_where_the_window_says():
    pixels = np.zeros((60, 100, 3), np.uint8)
    pixels[10:20, 80:] = 255
    window = np.array([50.0, -10, 130, 70])
    cropped, centres = crop(Image.fromarray(pixels), window, 160), cell_centres(window, 160, 160)
    assert centres[cropped[..., 0] > 200].mean(0) == pytest.approx([90, 15], abs=0.3)
    assert (cropped[centres[..., 0] > 100] == 116).all()


@pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
def test_pycocotools_and_the_reader_get_back_what_was_written(densepose_file, renders, meshes):
    coco, read = COCO(densepose_file), list(learn.read_densepose(densepose_file, meshes[::-1]))
    for entry, before, after in zip(coco.loadAnns(coco.getAnnIds()), renders, read, strict=True):
        x0, y0, x1, y1 = before.box.astype(int)
        assert (coco.annToMask(entry)[y0:y1, x0:x1] == before.mask).all()
        assert after.mesh == 1 - before.mesh
        assert (after.vertices == before.vertices).all()
        assert after.points == pytest.approx(before.points, abs=0.01)
        assert (
            look_up(after.mask, after.box, cell_centres(after.box, *before.mask.shape)) == before.mask
        ).all()
        assert (np.asarray(Image.open(after.image)) == before.image).all()
    with pytest.raises(InputError, match="new folder"):
        learn.write_densepose(densepose_file, renders, meshes)


@pytest.fixture
def lvis(tmp_path):
    """Writes a small file in LVIS's style, with changes to its first annotation."""
    (tmp_path / "val").mkdir()
    Image.new("RGB", (100, 80)).save(tmp_path / "val" / "1.jpg")

    def write(**changes):
        base = {"image_id": 1, "category_id": 378, "bbox": [10, 20, 64, 32]}
        first = base | {"ref_model": "dog", "dp_x": [128], "dp_y": [64], "dp_vertex": [7]}
        first |= {
            "segmentation": [[10, 20, 42, 20, 42, 52, 10, 52]],
            "keypoints": [15, 25, 2, 30, 30, 1, 0, 0, 0],
        }
        content = {
            "images": [{"id": 1, "coco_url": "http://example.org/val/1.jpg", "width": 100, "height": 80}],
            "categories": [{"id": 378, "name": "hound", "keypoints": ["nose", "eye", "tail"]}],
            "annotations": [first | changes, base, base | {"iscrowd": 1}],
        }
        (tmp_path / "a.json").write_text(json.dumps(content), encoding="utf-8-sig")
        return tmp_path / "a.json"

    return write


def test_lvis_polygons_and_instances_without_points(lvis, meshes):
    labelled, bare, crowd = learn.read_densepose(lvis(), meshes)
    assert (labelled.points.tolist(), labelled.vertices.tolist()) == ([[42, 28]], [7])
    assert labelled.mask[:, :125].all() and not labelled.mask[:, 131:].any()
    assert (bare.mesh, len(bare.points), bare.mask) == (0, 0, None)
    assert [each.is_crowd for each in (labelled, bare, crowd)] == [False, False, True]


def test_densepose_coco_parts(lvis, meshes):
    top = {"size": [256, 256], "counts": [0, 64, 192] + [64, 192] * 255}
    instance = next(learn.read_densepose(lvis(dp_masks=[[], top], dp_I=[23.0]), meshes))
    assert instance.mask[:64].all() and not instance.mask[64:].any()
    assert instance.tolerances == pytest.approx([0.15])


def test_only_visible_keypoints_are_labels(lvis, meshes):
    table = {"hound": {"mesh": "horse", "nose": 5, "eye": 6, "tail": 7}}
    instance = next(learn.read_keypoints(lvis(), meshes, table))
    assert (instance.mesh, instance.points.tolist(), instance.vertices.tolist()) == (1, [[15, 25]], [5])
    with pytest.raises(InputError, match="no keypoint 'snout'"):
        learn.read_keypoints(lvis(), meshes, {"hound": {"snout": 5}})
    with pytest.raises(InputError, match="negative vertex"):
        list(learn.read_keypoints(lvis(), meshes, {"hound": {"mesh": "dog", "nose": -1}}))


def test_training_leaves_out_crowds_and_points_without_a_vertex(lvis, meshes, small):
    def trained(data):
        return learn.train(meshes[:1], data=data, up="y", **small | {"renders": 0}).embedding(0)()

    clean = list(learn.read_densepose(lvis(), meshes))[:2]
    marked = learn.read_densepose(lvis(dp_x=[9, 128], dp_y=[9, 64], dp_vertex=[-1, 7]), meshes)
    assert trained(marked).equal(trained(clean))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dp_vertex": [1000]}, "annotation 0: dog.ply has vertices 0 to 999"),
        ({"dp_vertex": [1.5]}, "whole numbers"),
        ({"dp_vertex": [1, 2]}, "each of 2 vertices"),
        ({"ref_model": "cat_7466"}, "labels cat_7466, but the meshes are dog, horse"),
        ({"bbox": [0, 0, -4, 4]}, "a box is"),
        ({"bbox": None}, "not in COCO's format"),
        ({"dp_masks": {"size": [10**6, 10**6], "counts": "0"}}, "a mask's size"),
    ],
)
def test_faults_are_named(lvis, meshes, changes, message):
    with pytest.raises(InputError, match=message):
        list(learn.read_densepose(lvis(**changes), meshes))


def test_resized_images_are_refused(lvis, meshes, tmp_path):
    Image.new("RGB", (50, 40)).save(tmp_path / "val" / "1.jpg")
    with pytest.raises(InputError, match="is 50 by 40, but is listed as 100 by 80"):
        list(learn.read_densepose(lvis(), meshes))
