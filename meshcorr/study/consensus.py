"""From where each template puts the landmarks to one answer for a specimen."""

from typing import NamedTuple

import numpy as np

from meshcorr.correspondence import DOUBTFUL_BELOW
from meshcorr.geometry.shape_statistics import REFLECTION, is_mirror_image

# Templates contradict each other if they are typically this far from their median, in landmarks' RMS radii.
CONTRADICTION = 0.15
# The score that a map needs to overrule another on the side: halfway from doubtful to certain.
OVERRULING = (1 + DOUBTFUL_BELOW) / 2


class Votes(NamedTuple):
    """What T templates say of one specimen.

    Attributes:
        points: (T, L, 3) where each puts the landmarks; NaN where it finds no place, or lacks one itself.
        scores, mirrored, scales: (T,) those of each one's map into the specimen.
    """

    points: np.ndarray
    scores: np.ndarray
    mirrored: np.ndarray
    scales: np.ndarray


class Consensus(NamedTuple):
    """The landmarks (L, 3), the templates' mean distance from each (L,), and which templates counted (T,)."""

    points: np.ndarray
    disagreement: np.ndarray
    counted: np.ndarray
    reflected: bool
    doubtful: bool


def template_sides(landmarks: np.ndarray, votes: list[Votes]) -> np.ndarray:
    """Whether each template (T,) is of the other side from the first.

    Their own landmarks (T, L, 3) tell, without any map. Where those lie too flat, most of the specimens do.
    """
    balance = np.zeros(len(landmarks))
    for vote in votes:
        balance += np.where(vote.mirrored != vote.mirrored[0], 1, -1) * np.minimum(
            vote.scores, vote.scores[0]
        )
    is_other, is_same = (
        np.array([is_mirror_image(own * flip, landmarks[0]) for own in landmarks]) for flip in (1, REFLECTION)
    )
    return is_other | (~is_same & (balance > 0))


def consensus(votes: Votes, sides: np.ndarray, offered: np.ndarray) -> Consensus:
    """The median over the templates whose maps are sure and agree on the side, or else doubtful.

    `offered` (T, L) says which landmarks each template has. One is placed if most of the templates that count
    and have it find its place.
    """
    is_sure = votes.scores >= DOUBTFUL_BELOW
    trusted = is_sure if is_sure.any() else ~is_sure
    says_reflected = votes.mirrored != sides
    weight_for, weight_against = (
        votes.scores[trusted & (says_reflected == side)].sum() for side in (True, False)
    )
    reflected = bool(weight_for > weight_against) if weight_for or weight_against else bool(says_reflected[0])
    counted = trusted & (says_reflected == reflected)

    found = np.isfinite(votes.points[counted]).all(axis=2)
    is_placed = 2 * found.sum(axis=0) > offered[counted].sum(axis=0)
    points = np.full(votes.points.shape[1:], np.nan)
    disagreement, typical = np.full((2, len(points)), np.nan)
    points[is_placed] = geometric_median(votes.points[counted][:, is_placed])
    is_compared = is_placed & (found.sum(axis=0) > 1)
    gaps = np.linalg.norm(votes.points[counted] - points, axis=2)[:, is_compared]
    if is_compared.any():
        disagreement[is_compared], typical[is_compared] = np.nanmean(gaps, axis=0), np.nanmedian(gaps, axis=0)
    is_disputed = (says_reflected != reflected).any() and votes.scores[counted].max() < OVERRULING
    is_split = is_disputed or counted.sum() <= (trusted & ~counted).sum()
    contradict = (
        is_placed.sum() > 2 and is_compared.any() and np.nanmedian(typical) > CONTRADICTION * radius(points)
    )
    doubtful = not is_sure.any() or is_split or contradict or not is_placed.any()
    return Consensus(points, disagreement, counted, reflected, bool(doubtful))


def geometric_median(points: np.ndarray) -> np.ndarray:
    """For points (T, L, 3), of which NaN ones do not count, the L points of least summed distance to them.

    Unlike the median of each coordinate it turns with the specimen. Of two points it is the middle.
    """
    known = np.isfinite(points).all(axis=2, keepdims=True)
    points = np.where(known, points, 0)
    median = points.sum(axis=0) / known.sum(axis=0)
    least = 1e-6 * (np.linalg.norm(points - median, axis=2, keepdims=True) * known).max(axis=0) + 1e-150
    for _ in range(100):  # Weiszfeld's iteration
        weights = known / np.maximum(np.linalg.norm(points - median, axis=2, keepdims=True), least)
        median = median + (weights * (points - median)).sum(axis=0) / weights.sum(axis=0)
    return median


def radius(points: np.ndarray) -> float:
    """The root-mean-square distance of the finite points (L, 3) from their centroid."""
    points = points[np.isfinite(points).all(axis=1)]
    return float(np.sqrt(points.var(axis=0).sum())) if len(points) else 0.0
