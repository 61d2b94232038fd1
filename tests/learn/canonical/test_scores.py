"""DensePose's AP and AR, and keypoint transfer."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from meshcorr import geodesic_distances
from meshcorr.learn import Instance, Prediction, densepose_scores
from meshcorr.learn.data.scores import Comparison, box_overlap, correct_transfers, precision_and_recall
from meshcorr.learn.encoder import grid_positions

BOX = np.array([0.0, 0, 100, 100])


def test_precision_and_recall_are_cocos():
    rng, images, truths, found = np.random.default_rng(0), [], [], []
    for image in range(30):
        corners = rng.uniform(0, 100, (rng.integers(1, 4), 2))
        true = np.c_[corners, corners + rng.uniform(20, 150, corners.shape)]
        boxes = np.r_[true, true, [BOX]] + rng.normal(0, 4, (2 * len(true) + 1, 4))
        scores, overlap = -np.sort(-rng.random(len(boxes))), box_overlap(boxes, true)
        areas = [(each[:, 2:] - each[:, :2]).prod(1) for each in (boxes, true)]
        images.append(
            Comparison(overlap, overlap, scores, *areas, np.ones(len(true), bool), np.zeros(len(true), bool))
        )
        for listing, group, values in ((truths, true, areas[1]), (found, boxes, scores)):
            for box, value in zip(group, values, strict=True):
                entry = {"id": len(listing) + 1, "image_id": image, "category_id": 1, "iscrowd": 0}
                listing.append(
                    entry | {"bbox": [*box[:2], *(box[2:] - box[:2])], "area": value, "score": value}
                )
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(30)],
        "categories": [{"id": 1}],
        "annotations": truths,
    }
    coco.createIndex()
    peer = COCOeval(coco, coco.loadRes(found), "bbox")
    peer.evaluate(), peer.accumulate(), peer.summarize()
    ours = precision_and_recall([images])
    # By size, DensePose excuses detections that COCO counts, so only recall is the same.
    names = ["AP", "AP50", "AP75", "AR", "ARm", "ARl"]
    assert [ours[name] for name in names] == pytest.approx(100 * peer.stats[[0, 1, 2, 8, 10, 11]])


def predicted(vertices, box=BOX, score=1.0, grid=None):
    return Prediction(box, score, 0, 0, np.array(vertices), grid, grid, torch.zeros(64, 64))


def test_gps_and_gpsm_by_hand(meshes):
    distances = geodesic_distances(meshes[0])
    gps = np.exp(-0.5 * (distances[0] * 2.27 / distances.max() / 0.255) ** 2)
    near = int(abs(gps - 0.825).argmin())
    assert 0.8 < gps[near] < 0.845
    truth = Instance(None, BOX, 0, [[20, 50]], [0], np.ones((1, 1), bool))
    scores = densepose_scores([([truth], [predicted([[near, -1]])])], meshes)
    # GPS passes the thresholds up to 0.8, and √(GPS × ½) those up to 0.6.
    assert (scores["GPS"]["AP"], scores["GPSm"]["AR"]) == pytest.approx((70, 30))
    assert densepose_scores([([truth], [predicted([[-1, 0]])])], meshes)["GPS"]["AP"] == 0


def test_detections_of_unlabelled_instances_do_not_count(meshes):
    truth, bare = Instance(None, BOX, 0, [[20, 50]], [0]), Instance(None, BOX + 200, 0)
    found = [predicted([[0]], score=0.5), predicted([[0]], BOX + 200, 0.9)]
    assert densepose_scores([([truth, bare], found), ([bare], found)], meshes)["GPS"]["AP"] == pytest.approx(
        100
    )
    assert densepose_scores([([truth], found)], meshes)["GPS"]["AP"] == pytest.approx(50)


def test_detections_count_only_where_the_image_has_truth_of_their_kind_and_size(meshes):
    truth, right = Instance(None, BOX, 0, [[20, 50]], [0]), predicted([[0]], score=0.5)
    wrong = predicted([[-1]], score=0.9)
    assert densepose_scores([([truth], [right]), ([], [wrong])], meshes)["GPS"]["AP"] == 100
    # The stated area, not the box, makes the second of medium size.
    scores = densepose_scores([([truth], [right]), ([replace(truth, area=2000)], [wrong])], meshes)["GPS"]
    assert (scores["APl"], scores["APm"], scores["AP"]) == pytest.approx((100, 0, 50 * 51 / 101))


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (Instance(None, 3 * BOX + 200, 0, is_crowd=True), 100),  # Both lie wholly within the crowd.
        (Instance(None, 3 * BOX + 200, 0), 100 / 3),  # They cover a ninth of one animal.
        (Instance(None, BOX + 200, 0), 50),  # One animal excuses one detection.
        (Instance(None, BOX + 200, 0, is_annotated=True), 100 / 3 * 51 / 101),  # It cannot be found.
    ],
)
def test_what_excuses_a_detection(meshes, other, expected):
    truth, stray = Instance(None, BOX, 0, [[20, 50]], [0]), predicted([[0]], BOX + 200, 0.9)
    scores = densepose_scores([([truth, other], [predicted([[0]], score=0.5), stray, stray])], meshes)
    assert scores["GPS"]["AP"] == pytest.approx(expected)


def test_a_point_without_a_vertex_scores_zero(meshes):
    truth = Instance(None, BOX, 0, [[20, 50]] * 3, [0, 0, -1])
    # A GPS of 2/3 passes four of the ten thresholds.
    assert densepose_scores([([truth], [predicted([[0]])])], meshes)["GPS"]["AP"] == pytest.approx(40)


def test_points_are_placed_by_255ths_of_the_box(meshes):
    truth = Instance(None, 10 * BOX, 0, [[499, 500]], [0])
    assert densepose_scores([([truth], [predicted([[-1, 0]], 10 * BOX)])], meshes)["GPS"]["AP"] == 100


def test_transfer_follows_the_embedding_into_a_mirrored_box():
    grid = torch.cat([(2 * grid_positions(16)).sin(), (2 * grid_positions(16)).cos()], -1)
    source, target = predicted([[0]], grid=grid), predicted([[0]], 2 * BOX + 50, grid=grid.flip(1))
    points = np.array([[30.0, 40], [75, 20]])
    expected = 2 * (points * [-1, 1] + [100, 0]) + 50
    found = source.transfer(points, target)
    assert found == pytest.approx(expected, abs=4)
    assert correct_transfers(found + np.array([[15, 0], [25, 0]]), expected, target.box).tolist() == [
        True,
        False,
    ]
