"""The chance that the best hypothesis is right."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from meshcorr.matching.auto.energy.sample_terms import weighted
from meshcorr.matching.auto.hypothesis import Hypothesis, as_given
from meshcorr.matching.auto.prior.belief import sureness
from meshcorr.matching.auto.proposals.sample_maps import ELSEWHERE, disagreement
from meshcorr.matching.auto.settings import Weights

# A lead past this makes a map no surer.
SURE_MARGIN = 20.0
# A lead of this much makes a map e times as likely as another.
TEMPERATURE = 2.5


def margin(pool: Sequence[Hypothesis]) -> float:
    """By how much the first hypothesis leads the best that is of the other side, or puts a limb elsewhere."""
    first = pool[0]
    is_rival = disagreement(*first.pair.given, as_given(pool), 0) > first.pair.settings.other_limb
    is_rival |= np.array([each.pair.mirrored != first.pair.mirrored for each in pool])
    return float(np.array([each.energy - first.energy for each in pool])[is_rival].min(initial=SURE_MARGIN))


def most_margin(terms: dict[str, float], is_opposed: bool) -> float:
    """Before any rival is sought, the prior's map leads only as far as the prior is sure."""
    return SURE_MARGIN * (1 if is_opposed else sureness(1 - terms["distrust"]))


def evidence(terms: dict[str, float], margin: float) -> dict[str, float]:
    """What the score is a logistic function of. Each counts against a map, but for the bias."""
    shortfall = SURE_MARGIN - min(margin, SURE_MARGIN)
    found = {"bias": -1.0, "shortfall": shortfall, "tie": min(shortfall / SURE_MARGIN, 1.5) ** 4, **terms}
    # The margin holds this surprise already, so here it counts only as the chance that the kind is symmetric.
    return found | {"mirrored, though symmetric": -np.expm1(-terms.get("mirrored, though symmetric", 0))}


def score(winner: Hypothesis, margin: float) -> float:
    """The chance that a map is right, from its terms and from how close another came."""
    return chance(evidence(winner.terms, margin), winner.pair.settings.score_weights)


def chance(evidence: dict[str, float], weights: Weights) -> float:
    # However well it fits, a map that ties with another is right less than half of the time.
    most = (SURE_MARGIN - evidence["shortfall"]) / TEMPERATURE - 0.5
    return float(expit(min(-float(weighted(evidence, weights)), most)))


def aided_score(chosen: Hypothesis, unaided: Hypothesis) -> float:
    """The score of a map that the user steered. Their word is a sure lead, which added strain wears away."""
    missed = chosen.pair.known.missed(chosen.samples[:2], chosen.pair.settings).max(initial=0) / ELSEWHERE
    lead = SURE_MARGIN * max(1 - missed, 0) - 2 * max(chosen.strain - unaided.strain, 0)
    # The prior's surprise at being corrected does not make the pair any harder to match.
    return max(score(chosen, lead), score(unaided, lead))
