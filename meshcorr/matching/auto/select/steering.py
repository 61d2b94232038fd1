"""The vote when landmarks are given: change no more of the map than they call for."""

import numpy as np

from meshcorr.matching.auto.search.registration import concatenate, separation
from meshcorr.matching.auto.select.finalists import Finalist
from meshcorr.matching.auto.select.vote import SURE_MARGIN, Verdict, aided_margin, score, vote


def steered_vote(steered: list[Finalist], unaided: Finalist) -> Verdict:
    """Rank maps that were given the landmarks, knowing the best that was found without them."""
    pair = steered[0].pair
    settings, maps = pair.settings, concatenate([each.relaxed for each in (unaided, *steered)])
    # A landmark speaks of its own limb, so of two maps that meet it, the one that upsets less else wins.
    changes = separation(pair.a.sketch, pair.b.sketch, maps, 0)[1:].clip(max=2 * settings.other_map)
    gaps, missed = np.array([each.guidance_gap for each in steered]), pair.known.missed(*maps[:2])[1:]

    def ranked(gaps: np.ndarray) -> Verdict:
        gaps = gaps + settings.loyalty * changes
        return vote([each._replace(guidance_gap=float(gap)) for each, gap in zip(steered, gaps, strict=True)])

    verdict = ranked(gaps)
    if score(verdict.winner, SURE_MARGIN) < settings.hopeless:
        # No plausible map meets the landmarks, so the unaided one with a local detour may be the better.
        verdict = ranked(
            np.where(missed, np.minimum(gaps, gaps.min() + settings.landmark_worth * missed**2), gaps)
        )
    is_met = not pair.known.missed(*verdict.winner.relaxed[:2]).any()
    return verdict.challenged(aided_margin(verdict.winner, unaided) if is_met else 0)
