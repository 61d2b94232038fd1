"""Left or right: the side of a template, of a corrected specimen and of a fragment.

A side is True if it is the other one from the first template's.
"""

import numpy as np
from scipy.special import logit

from meshcorr.correspondence import DOUBTFUL_BELOW
from meshcorr.geometry.shape_statistics import REFLECTION, is_mirror_image
from meshcorr.study.consensus import ELSEWHERE, Votes, gaps_between

# How far one side's maps must lead the other's, in summed log-odds.
CLEAR_LEAD = 1.0


def side_of_landmarks(points: np.ndarray, known: np.ndarray, sides: np.ndarray) -> bool | None:
    """The side of landmarks (L, 3), from those (T, L, 3) of templates whose `sides` (T,) are known.

    None if they are too few or lie too flat to tell: most templates must say so, and none the opposite.
    """
    alike = np.where(sides[:, None, None], known * REFLECTION, known)
    other, same = (sum(is_mirror_image(points * flip, own) for own in alike) for flip in (1, REFLECTION))
    return other > same if min(other, same) == 0 and 2 * max(other, same) > len(known) else None


def template_sides(known: np.ndarray, votes: list[Votes]) -> np.ndarray:
    """The side (T,) of each template.

    Their own landmarks (T, L, 3) tell, without any map. Where those cannot, most of the specimens do.
    """
    balance = np.zeros(len(known))
    for vote in votes:
        balance += np.where(vote.mirrored != vote.mirrored[0], 1, -1) * np.minimum(
            vote.scores, vote.scores[0]
        )
    told = (side_of_landmarks(own, known[:1], np.array([False])) for own in known)
    return np.array([lead > 0 if side is None else side for side, lead in zip(told, balance, strict=True)])


def side_of_maps(same: Votes, other: Votes, known: np.ndarray) -> bool | None:
    """The side of a specimen that every template was aligned with on both sides, or None if neither leads."""
    lead = _support(other, known) - _support(same, known)
    return lead > 0 if abs(lead) > CLEAR_LEAD else None


def _support(votes: Votes, known: np.ndarray) -> float:
    """The summed log-odds of the sure maps whose landmarks another template bears out, if there is another.

    A piece fits somewhere on the wrong side of nearly any template, but seldom so well on all in one place.
    """
    is_sure = votes.scores >= DOUBTFUL_BELOW
    is_backed = (gaps_between(votes, known, is_sure) < ELSEWHERE).any(axis=1) if len(known) > 1 else is_sure
    return float(logit(np.minimum(votes.scores[is_backed], 0.999)).sum())
