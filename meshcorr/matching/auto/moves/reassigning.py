"""A wrong map is usually wrong in one limb: a leg has gone to the tail, or to an elephant's ear."""

import numpy as np

from meshcorr.matching.auto.hypothesis import Hypothesis
from meshcorr.matching.auto.prepare.limbs import implied_assignment, nearby_assignments
from meshcorr.matching.auto.proposals.race import leaders, race
from meshcorr.matching.auto.proposals.sample_maps import SampleMaps, concatenate, distinct
from meshcorr.matching.auto.proposals.sources import limb_maps, limb_penalties


def reassigned(pool: list[Hypothesis]) -> list[SampleMaps]:
    """Maps that differ from the leading ones in a limb or two, sought for as long as they promise more."""
    pair, maps = pool[0].pair, concatenate([each.samples for each in pool])
    a, b, settings, estimates = pair.a, pair.b, pair.settings, np.array([each.energy for each in pool])
    tips, penalties = (a.limbs.tips, b.limbs.tips), limb_penalties(pair)
    tried: set[tuple[int, ...]] = set()
    found: list[tuple[SampleMaps, np.ndarray]] = []
    for _ in range(settings.mending_rounds):
        close, fresh = np.where(estimates < estimates.min() + 2 * settings.margin, estimates, np.inf), []
        for row in distinct(a.sketch, b.sketch, maps, close, 3, 2 * settings.same_map):
            gaps = b.sketch.distances[np.ix_(maps.forward[row, tips[0]], tips[1])]
            gaps += a.sketch.distances[np.ix_(tips[0], maps.backward[row, tips[1]])]
            nearby = nearby_assignments(a.limbs, b.limbs, penalties, implied_assignment(gaps))
            fresh += [key for key in map(tuple, nearby.tolist()) if key not in tried][: settings.limb_starts]
            tried.update(fresh)
        if not fresh:
            break
        maps, estimates = race(pair, limb_maps(pair, np.array(fresh)), len(fresh) // 3 + 1)
        found.append((maps, estimates))
        if len(found) > 1 and estimates[0] > found[-2][1][0]:
            break
    if not found:
        return []
    return leaders(
        pair, concatenate([each for each, _ in found]), np.concatenate([each for _, each in found])
    )
