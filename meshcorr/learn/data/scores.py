"""DensePose's average precision and recall, and PCK-Transfer."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from meshcorr.evaluation.geodesic_error import DIAMETER
from meshcorr.geometry.geodesics import Geodesics
from meshcorr.io import MeshLike
from meshcorr.learn.data.coco import FRAME
from meshcorr.learn.data.instances import Instance, cell_centres, look_up
from meshcorr.learn.data.prediction import Prediction

THRESHOLDS = np.linspace(0.5, 0.95, 10)
AREAS = {"": (0, np.inf), "m": (32**2, 96**2), "l": (96**2, np.inf)}
MOST_DETECTIONS = 20


class Comparison(NamedTuple):
    """The detections (d) and true instances (t) of one category in one image."""

    similarity: np.ndarray  # (d, t)
    overlap: np.ndarray  # (d, t): `box_overlap`
    scores: np.ndarray  # (d,), falling
    found_areas: np.ndarray  # (d,)
    true_areas: np.ndarray  # (t,)
    labelled: np.ndarray  # (t,) bool
    crowds: np.ndarray  # (t,) bool


def densepose_scores(
    images: Iterable[tuple[Sequence[Instance], Sequence[Prediction]]], meshes: Sequence[MeshLike | Geodesics]
) -> dict[str, dict[str, float]]:
    """AP and AR × 100 under "GPS" and "GPSm", from each image's true instances and predictions.

    Each has AP, AP50, AP75, APm, APl and the same for AR, averaged over the meshes that occur; a size of
    which there is no instance is NaN. The rules are those of DensePose's own evaluator.

    Args:
        images: For each image, the pair of its true instances and its predictions.
        meshes: The meshes, in the order that the model has them, or their `Geodesics`.
    """
    geodesics = [mesh if isinstance(mesh, Geodesics) else Geodesics(mesh) for mesh in meshes]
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
    """GPS: the mean of exp(-g² / 2κ²) over the points. One on the background or with no vertex scores 0."""
    # The evaluator divides by 255 the coordinates that training divides by 256, and takes whole pixels.
    points = truth.box[:2] + (truth.points - truth.box[:2]) * FRAME / (FRAME - 1)
    frame = np.r_[0, 0, np.floor(found.box[2:] - found.box[:2] + 1e-9).clip(1)]
    vertices = look_up(found.vertices, frame, np.trunc(points - found.box[:2]) + 0.5, outside=-1)
    gaps, seen = np.full(len(vertices), np.inf), (vertices >= 0) & (truth.vertices >= 0)
    if seen.any():
        gaps[seen] = geodesics.between(truth.vertices[seen], vertices[seen]) * DIAMETER / geodesics.diameter
    return float(np.exp(-0.5 * (gaps / truth.tolerances) ** 2).mean()) if len(gaps) else 0.0


def box_overlap(a: np.ndarray, b: np.ndarray, crowds: np.ndarray | bool = False) -> np.ndarray:
    """Intersection over union (n, m) of boxes (n, 4) and (m, 4); over a's area where b is a crowd."""
    shared = (np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])).clip(0).prod(-1)
    return shared / (_areas(a)[:, None] + np.where(crowds, 0, _areas(b) - shared))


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
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)


def _compare(
    truths: Sequence[Instance], found: Sequence[Prediction], geodesics: Geodesics
) -> tuple[Comparison, np.ndarray]:
    """The comparison by GPS, and the masks' intersection over union."""
    true_boxes, boxes = (np.reshape([each.box for each in group], (-1, 4)) for group in (truths, found))
    crowds = np.array([each.is_crowd for each in truths], dtype=bool)
    overlap = box_overlap(boxes, true_boxes, crowds)
    similarity, mask_overlap = np.zeros((2, *overlap.shape))
    for d, t in np.argwhere(overlap > 0):
        similarity[d, t] = point_similarity(truths[t], found[d], geodesics)
        mask_overlap[d, t] = _mask_overlap(truths[t], found[d])
    true_areas = np.array([_mask_area(each) if each.area is None else each.area for each in truths])
    labelled = np.array([len(each.points) > 0 or each.is_annotated for each in truths], dtype=bool)
    scores = np.array([each.score for each in found])
    return Comparison(similarity, overlap, scores, _areas(boxes), true_areas, labelled, crowds), mask_overlap


def _mask_area(animal: Instance | Prediction) -> float:
    return float(_areas(animal.box) * (1 if animal.mask is None else animal.mask.mean()))


def _mask_overlap(truth: Instance, found: Prediction) -> float:
    """As `box_overlap`, for the masks. An instance that has none overlaps nothing."""
    if truth.mask is None:
        return 0.0
    both = np.r_[np.maximum(found.box, truth.box)[:2], np.minimum(found.box, truth.box)[2:]]
    cells = cell_centres(both, FRAME, FRAME)
    shared = (
        _areas(both) * (look_up(found.mask, found.box, cells) & look_up(truth.mask, truth.box, cells)).mean()
    )
    return shared and shared / (_mask_area(found) + (0 if truth.is_crowd else _mask_area(truth) - shared))


def _outcomes(image: Comparison, wanted: np.ndarray, sized: np.ndarray) -> np.ndarray:
    """(thresholds, d): 1 where a detection is right, 0 where it is wrong and -1 where it does not count."""
    matched, excused = np.zeros((2, len(THRESHOLDS), len(image.scores)), bool)
    if not wanted.any():
        return np.full(matched.shape, -1)
    order = np.argsort(~wanted, kind="stable")[::-1]  # The evaluator gives a tie to the last in its list.

    def best(values: np.ndarray, among: np.ndarray) -> int:
        return order[np.where(among, values, -1)[order].argmax()]

    for level, threshold in enumerate(THRESHOLDS):
        free = np.ones(len(wanted), bool)
        for d, similarity in enumerate(image.similarity):
            if (candidates := free & (similarity >= threshold)).any():
                t = best(similarity + wanted, candidates)
                matched[level, d], excused[level, d], free[t] = True, not wanted[t], image.crowds[t]
    # What is unmatched at the strictest threshold goes by its box, and that verdict holds at all of them.
    for d in map(int, np.flatnonzero(~matched[-1])):
        if (candidates := free & (image.overlap[d] >= 0.8)).any():
            t = best(image.overlap[d], candidates)
            excused[:, d], free[t] = not wanted[t], wanted[t] or image.crowds[t]
    return np.where(excused | (~matched & ~sized), -1, matched)


def _accumulate(images: Sequence[Comparison], limits: tuple[float, float]) -> np.ndarray | None:
    """Average precision and recall (2, thresholds) of one category, or None if it has no instance."""

    def within(areas: np.ndarray) -> np.ndarray:
        return (areas >= limits[0]) & (areas <= limits[1])

    wanted = [image.labelled & within(image.true_areas) for image in images]
    if not (total := sum(each.sum() for each in wanted)):
        return None
    order = np.argsort(-np.concatenate([image.scores for image in images]), kind="stable")
    outcomes = [
        _outcomes(image, each, within(image.found_areas)) for image, each in zip(images, wanted, strict=True)
    ]
    curve = []
    for outcome in np.concatenate(outcomes, axis=1)[:, order]:
        right = np.cumsum(outcome[outcome >= 0])
        envelope = np.maximum.accumulate((right / np.arange(1, len(right) + 1))[::-1])[::-1]
        precision = np.r_[envelope, 0][np.searchsorted(right / total, np.linspace(0, 1, 101))]
        curve.append((precision.mean(), right.max(initial=0) / total))
    return np.transpose(curve)
