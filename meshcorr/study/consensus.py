"""From where each template puts the landmarks to one answer for a specimen."""

from typing import NamedTuple

import numpy as np

from meshcorr.correspondence import DOUBTFUL_BELOW

# Templates contradict each other if they are typically this far from their median, in landmarks' RMS radii.
CONTRADICTION = 0.15
# Two maps that typically lie further apart than this, in those radii, are not versions of one map.
ELSEWHERE = 0.5
# The score that a map needs to overrule another on the side: halfway from doubtful to certain.
OVERRULING = (1 + DOUBTFUL_BELOW) / 2


class Votes(NamedTuple):
    """What T templates say of one specimen.

    Attributes:
        points: (T, L, 3) where each puts the landmarks; NaN where it finds no place, or lacks one itself.
        scores, mirrored, scales: (T,) those of each one's map into the specimen.
        shares: (T,) how much of each one's area has a counterpart on the specimen.
    """

    points: np.ndarray
    scores: np.ndarray
    mirrored: np.ndarray
    scales: np.ndarray
    shares: np.ndarray


class Consensus(NamedTuple):
    """The landmarks (L, 3), the templates' mean distance from each (L,), and which templates counted (T,).

    `doubt` says why they are not to be trusted, and is empty if they are.
    """

    points: np.ndarray
    disagreement: np.ndarray
    counted: np.ndarray
    reflected: bool
    doubt: str


def consensus(votes: Votes, sides: np.ndarray, known: np.ndarray) -> Consensus:
    """The median over the templates whose maps are sure and agree on the side.

    `known` (T, L, 3) are the templates' own landmarks, and `sides` (T,) says which are of the other side
    from the first. A landmark is placed if most of the templates that count and have it find its place.
    """
    is_sure = votes.scores >= DOUBTFUL_BELOW
    trusted = is_sure if is_sure.any() else ~is_sure
    says_reflected = votes.mirrored != sides
    weight_for, weight_against = (
        votes.scores[trusted & (says_reflected == side)].sum() for side in (True, False)
    )
    reflected = bool(weight_for > weight_against) if weight_for or weight_against else bool(says_reflected[0])
    on_side = trusted & (says_reflected == reflected)
    gaps = gaps_between(votes, known, on_side)
    is_backed = (gaps < ELSEWHERE).any(axis=1)
    counted = on_side & (is_backed | ~(gaps[:, is_backed] >= ELSEWHERE).any(axis=1))

    found = np.isfinite(votes.points).all(axis=2)
    is_placed = 2 * found[counted].sum(axis=0) > np.isfinite(known[counted]).all(axis=2).sum(axis=0)
    points = np.full(votes.points.shape[1:], np.nan)
    points[is_placed] = geometric_median(votes.points[counted][:, is_placed])
    distances = np.ma.masked_invalid(np.linalg.norm(votes.points - points, axis=2))
    # A template that was outvoted still shows in the disagreement.
    disagreement = np.where(
        found[on_side].sum(axis=0) > 1, distances[on_side].mean(axis=0).filled(np.nan), np.nan
    )
    compared = distances[counted][:, is_placed & (found[counted].sum(axis=0) > 1)]
    typical = np.median(np.ma.median(compared, axis=0).data) if compared.size else 0
    typical /= _whole_radius(votes, known, counted)

    is_disputed = (says_reflected != reflected).any() and votes.scores[counted].max() < OVERRULING
    if not is_sure.any():
        doubt = f"no template's map is sure; the best scores {votes.scores.max():.2f}"
    elif is_disputed or on_side.sum() <= (trusted & ~on_side).sum():
        doubt = "the templates differ on whether it is a left or a right one"
    elif typical > CONTRADICTION:
        doubt = f"the templates contradict each other, typically by {typical:.0%} of the landmarks' radius"
    elif not is_placed.any():
        doubt = "most of the templates find no place for any landmark"
    else:
        doubt = ""
    return Consensus(points, disagreement, counted, reflected, doubt)


def gaps_between(votes: Votes, known: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """How far apart (T, T) two of the `chosen` (T,) templates typically put a landmark, in radii.

    It is NaN for the others, on the diagonal, and for two that place no landmark in common.
    """
    distances = np.ma.masked_invalid(np.linalg.norm(votes.points[:, None] - votes.points, axis=3))
    gaps = np.ma.median(distances, axis=2).filled(np.nan) / _whole_radius(votes, known, chosen)
    return np.where(chosen[:, None] & chosen & ~np.eye(len(chosen), dtype=bool), gaps, np.nan)


def _whole_radius(votes: Votes, known: np.ndarray, chosen: np.ndarray) -> float:
    """The landmarks' radius on the specimen if it were whole; infinite for a single landmark."""
    radii = (votes.scales * [radius(own) for own in known])[chosen]
    return float(np.median(radii[radii > 0])) if radii.any() else np.inf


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
