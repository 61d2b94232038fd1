"""DensePose's average precision and recall, and PCK-Transfer."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from meshcorr.evaluation.geodesic_error import DIAMETER
from meshcorr.geometry.geodesics import Geodesics
from meshcorr.learn.data.instances import Instance, cell_centres, look_up
from meshcorr.learn.data.prediction import Prediction
from meshcorr.mesh import MeshLike

THRESHOLDS = np.linspace(0.5, 0.95, 10)
AREAS = {"": (0, np.inf), "m": (32**2, 96**2), "l": (96**2, np.inf)}
MOST_DETECTIONS = 20


class Comparison(NamedTuple):
    """The detections (d) and true instances (t) of one category in one image."""

    similarity: np.ndarray  # (d, t)
    overlap: np.ndarray  # (d, t): the boxes' intersection over union
    scores: np.ndarray  # (d,), falling
    found_areas: np.ndarray  # (d,)
    true_areas: np.ndarray  # (t,)
    labelled: np.ndarray  # (t,) bool


def densepose_scores(
    images: Iterable[tuple[Sequence[Instance], Sequence[Prediction]]], meshes: Sequence[MeshLike]
) -> dict[str, dict[str, float]]:
    """AP and AR × 100 under "GPS" and "GPSm", from each image's true instances and predictions.

    Each has AP, AP50, AP75, APm, APl and the same for AR, averaged over the meshes that occur; a size of
    which there is no instance is NaN.
    """
    geodesics = [Geodesics(mesh) for mesh in meshes]
    plain: list[list[Comparison]] = [[] for _ in meshes]
    masked: list[list[Comparison]] = [[] for _ in meshes]
    for instances, predictions in images:
        for mesh in range(len(meshes)):
            truths = [each for each in instances if each.mesh == mesh]
            found = sorted((each for each in predictions if each.mesh == mesh), key=lambda each: -each.score)
            comparison, mask_overlap = _compare(truths, found[:MOST_DETECTIONS], geodesics[mesh])
            plain[mesh].append(comparison)
            masked[mesh].append(comparison._replace(similarity=np.sqrt(comparison.similarity * mask_overlap)))
    return {"GPS": precision_and_recall(plain), "GPSm": precision_and_recall(masked)}


def point_similarity(truth: Instance, found: Prediction, geodesics: Geodesics) -> float:
    """GPS: the mean of exp(-g² / 2κ²) over the labelled points, where those on the background score 0."""
    vertices = look_up(found.vertices, found.box, truth.points, outside=-1)
    gaps, seen = np.full(len(vertices), np.inf), vertices >= 0
    if seen.any():
        gaps[seen] = geodesics.between(truth.vertices[seen], vertices[seen]) * DIAMETER / geodesics.diameter
    return float(np.exp(-0.5 * (gaps / truth.tolerances) ** 2).mean()) if len(gaps) else 0.0


def box_overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union (n, m) of boxes (n, 4) and (m, 4)."""
    shared = (np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])).clip(0).prod(-1)
    return shared / (_areas(a)[:, None] + _areas(b) - shared)


def precision_and_recall(categories: Sequence[Sequence[Comparison]]) -> dict[str, float]:
    """COCO's summary of greedy matching by score, at thresholds of similarity from 0.5 to 0.95."""
    summary = {}
    for size, limits in AREAS.items():
        curves = [curve for images in categories if (curve := _accumulate(images, limits)) is not None]
        means = 100 * np.mean(curves, axis=0) if curves else np.full((2, len(THRESHOLDS)), np.nan)
        for name, values in zip(("AP", "AR"), means, strict=True):
            summary[name + size] = float(values.mean())
            if not size:
                summary |= {name + "50": float(values[0]), name + "75": float(values[5])}
    return summary


def correct_transfers(found: np.ndarray, true: np.ndarray, box: np.ndarray, alpha: float = 0.1) -> np.ndarray:
    """Whether each point (n, 2) is within `alpha` of the box's longer side; PCK is the mean of these."""
    return np.linalg.norm(found - true, axis=-1) <= alpha * max(box[2:] - box[:2])


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(-1)


def _compare(
    truths: Sequence[Instance], found: Sequence[Prediction], geodesics: Geodesics
) -> tuple[Comparison, np.ndarray]:
    """The comparison by GPS, and the masks' intersection over union."""
    true_boxes, boxes = (np.reshape([each.box for each in group], (-1, 4)) for group in (truths, found))
    overlap = box_overlap(boxes, true_boxes)
    similarity, mask_overlap = np.zeros((2, *overlap.shape))
    masks = [np.ones((1, 1), bool) if each.mask is None else each.mask for each in truths]
    for d, t in np.argwhere(overlap > 0):
        similarity[d, t] = point_similarity(truths[t], found[d], geodesics)
        both = np.r_[np.minimum(boxes[d], true_boxes[t])[:2], np.maximum(boxes[d], true_boxes[t])[2:]]
        cells = cell_centres(both, 256, 256)
        a, b = look_up(found[d].mask, boxes[d], cells), look_up(masks[t], true_boxes[t], cells)
        mask_overlap[d, t] = (a & b).sum() / max((a | b).sum(), 1)
    true_areas = _areas(true_boxes) * [mask.mean() for mask in masks]
    labelled = np.array([len(each.points) > 0 for each in truths], dtype=bool)
    scores = np.array([each.score for each in found])
    return Comparison(similarity, overlap, scores, _areas(boxes), true_areas, labelled), mask_overlap


def _match(image: Comparison, wanted: np.ndarray, sized: np.ndarray, threshold: float) -> np.ndarray:
    """For each detection: 1 if it is right, 0 if it is wrong and -1 if it does not count."""
    outcome, free = np.zeros(len(image.scores), int), np.ones(len(wanted), bool)
    if len(wanted) and not image.labelled.any():
        return outcome - 1
    for d, similarity in enumerate(image.similarity):
        candidates = free & (similarity >= threshold)
        if candidates.any():
            t = np.argmax(candidates * (similarity + 2 * wanted))
            outcome[d], free[t] = 1 if wanted[t] else -1, False
        elif not sized[d] or (image.overlap[d, ~image.labelled] >= 0.8).any():
            outcome[d] = -1
    return outcome


def _accumulate(images: Sequence[Comparison], limits: tuple[float, float]) -> np.ndarray | None:
    """Average precision and recall (2, thresholds) of one category, or None if it has no instance."""

    def within(areas: np.ndarray) -> np.ndarray:
        return (areas >= limits[0]) & (areas <= limits[1])

    wanted = [image.labelled & within(image.true_areas) for image in images]
    if not (total := sum(each.sum() for each in wanted)):
        return None
    order = np.argsort(-np.concatenate([image.scores for image in images]), kind="stable")
    curve = []
    for threshold in THRESHOLDS:
        outcome = np.concatenate(
            [
                _match(image, each, within(image.found_areas), threshold)
                for image, each in zip(images, wanted, strict=True)
            ]
        )[order]
        right = np.cumsum(outcome[outcome >= 0])
        envelope = np.maximum.accumulate((right / np.arange(1, len(right) + 1))[::-1])[::-1]
        precision = np.r_[envelope, 0][np.searchsorted(right / total, np.linspace(0, 1, 101))]
        curve.append((precision.mean(), right.max(initial=0) / total))
    return np.transpose(curve)
