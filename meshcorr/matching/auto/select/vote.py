"""The choice among finalists, and the chance that it is right."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from meshcorr.matching.auto.search.defects import weighted
from meshcorr.matching.auto.search.race import Field
from meshcorr.matching.auto.search.registration import Candidates, concatenate, distinct, separation
from meshcorr.matching.auto.select.finalists import Finalist

# A lead past this makes a map no surer.
SURE_MARGIN = 12.0


class Verdict(NamedTuple):
    finalists: list[Finalist]  # best first
    margin: float  # by how much the first beat the best clearly different map
    runners_up: list[Finalist | Candidates]  # the best two such

    @property
    def winner(self) -> Finalist:
        return self.finalists[0]

    @property
    def score(self) -> float:
        return score(self.winner, self.margin)

    def challenged(self, lead: float) -> "Verdict":
        """The same, given that it beat the best map of the other side by `lead`."""
        return self._replace(margin=min(self.margin, lead))


def vote(finalists: list[Finalist], field: Field | None = None) -> Verdict:
    """Rank the finalists of one pair. Maps of the `field` that were not relaxed count as rivals too."""
    finalists = sorted(finalists, key=lambda each: each.total)
    pair, count = finalists[0].pair, len(finalists)
    a, b, settings = pair.a.sketch, pair.b.sketch, pair.settings
    maps = concatenate([each.samples.take([1]) for each in finalists])
    behind = np.array([each.total - finalists[0].total for each in finalists])
    if field is not None:
        # The race knows less than the vote, above all about parts, so it speaks only for what it left out.
        gaps = field.defects - field.defects.min()
        is_out = (gaps >= settings.final_margin) & ~np.bool_(pair.is_open)
        maps, behind = concatenate([maps, field.maps]), np.r_[behind, np.where(is_out, gaps, np.inf)]
    behind[gaps_between(finalists[0], maps) <= settings.other_map] = np.inf
    rows = distinct(a, b, maps, behind, 2, settings.other_map)
    runners_up = [finalists[row] if row < count else maps.take([row]) for row in rows]
    return Verdict(finalists, float(min(behind.min(), SURE_MARGIN)), runners_up)


def gaps_between(finalist: Finalist, maps: Candidates) -> np.ndarray:
    """The mean distance (c,) from a finalist to each of some other maps of its pair."""
    both = concatenate([finalist.samples.take([1]), maps])
    return separation(finalist.pair.a.sketch, finalist.pair.b.sketch, both, 0)[1:]


def aided_margin(chosen: Finalist, unaided: Finalist) -> float:
    """The margin of a map that the user steered: sure, unless geometry alone finds a much better one."""
    return SURE_MARGIN - max(chosen.defect - unaided.defect - chosen.pair.settings.misjudgement, 0)


def evidence(winner: Finalist, margin: float) -> dict[str, float]:
    """What the score is a logistic function of."""
    return {"bias": 1.0, "margin": min(margin, SURE_MARGIN), "defect": winner.defect, **winner.terms}


def score(winner: Finalist, margin: float) -> float:
    """The chance that a map is right, from how it strains the shapes and how close another came."""
    settings = winner.pair.settings
    weights = settings.open_score_weights if winner.pair.is_open else settings.closed_score_weights
    return float(expit(weighted(evidence(winner, margin), weights)))
