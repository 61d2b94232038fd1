"""The choice among finalists, and the chance that it is right."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from meshcorr.matching.auto.search.defects import weighted
from meshcorr.matching.auto.search.race import Field
from meshcorr.matching.auto.search.registration import (
    Candidates,
    concatenate,
    disagreement,
    distinct,
    separation,
)
from meshcorr.matching.auto.select.finalists import Finalist

# A lead past this makes a map no surer.
SURE_MARGIN = 20.0
# A lead of this much makes a map e times as likely as another.
DEFECT_UNIT = 2.5


class Verdict(NamedTuple):
    finalists: list[Finalist]  # best first
    margin: float  # by how much the first beat the best map that puts some limb elsewhere
    runners_up: list[Finalist | Candidates]  # the best two clearly different maps

    @property
    def winner(self) -> Finalist:
        return self.finalists[0]

    @property
    def score(self) -> float:
        return score(self.winner, self.margin)

    def challenged(self, lead: float) -> "Verdict":
        """The same, given that it beat a map from outside the vote by `lead`."""
        return self._replace(margin=min(self.margin, lead))

    def swapped(self) -> "Verdict":
        """The same, from b into a."""
        rivals = [
            each.swapped() if isinstance(each, Finalist) else each.reversed() for each in self.runners_up
        ]
        return Verdict([each.swapped() for each in self.finalists], self.margin, rivals)


def vote(finalists: list[Finalist], field: Field | None = None) -> Verdict:
    """Rank the finalists of one pair. If they all agree, the `field` supplies the runners-up."""
    finalists = sorted(finalists, key=lambda each: each.total)
    pair, count = finalists[0].pair, len(finalists)
    a, b, gap = pair.a.sketch, pair.b.sketch, pair.settings.other_map
    maps = concatenate([each.relaxed for each in finalists])
    behind = np.array([each.total - finalists[0].total for each in finalists])
    margin = behind[disagreement(a, b, maps, 0) > pair.settings.other_limb].min(initial=SURE_MARGIN)
    if field is not None:
        maps, behind = (
            concatenate([maps, field.maps]),
            np.r_[behind, behind[-1] + SURE_MARGIN + field.defects],
        )
    behind[separation(a, b, maps, 0) <= gap] = np.inf
    runners_up = [
        finalists[row] if row < count else maps.take([row]) for row in distinct(a, b, maps, behind, 2, gap)
    ]
    return Verdict(finalists, float(margin), runners_up)


def aided_margin(chosen: Finalist, unaided: Finalist) -> float:
    """The margin of a map that the user steered: sure, unless geometry alone finds a much better one."""
    return SURE_MARGIN - 2 * max(chosen.defect - unaided.defect - chosen.pair.settings.misjudgement, 0)


def evidence(terms: dict[str, float], margin: float) -> dict[str, float]:
    """What the score is a logistic function of. Each counts against a map, but for the bias."""
    shortfall = SURE_MARGIN - min(margin, SURE_MARGIN)
    return {"bias": -1.0, "shortfall": shortfall, "tie": min(shortfall / SURE_MARGIN, 1.5) ** 4, **terms}


def score(winner: Finalist, margin: float) -> float:
    """The chance that a map is right, from how it strains the shapes and how close another came."""
    odds = -weighted(evidence(winner.terms, margin), winner.pair.settings.score_weights)
    # However well it fits, a map that ties with another is right less than half of the time.
    return float(expit(min(float(odds), margin / DEFECT_UNIT - 0.5)))
