"""The choice among registered candidates, and how far to trust it."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from meshcorr._support.threads import in_threads
from meshcorr.correspondence import round_trip_confidence
from meshcorr.geometry.shell import ElasticShell
from meshcorr.matching.auto.prepare.shape import Prepared
from meshcorr.matching.auto.refine.elastic import Deformed, has_counterpart
from meshcorr.matching.auto.refine.stages import on_coarse_meshes, on_samples
from meshcorr.matching.auto.search.guidance import Guidance
from meshcorr.matching.auto.search.race import distinct, separation
from meshcorr.matching.auto.search.registration import Candidates, concatenate
from meshcorr.matching.auto.select.defects import folded, shell_defect, sketch_defect
from meshcorr.matching.lifting import round_trip

# Only maps within FINAL_MARGIN of the leader are relaxed, so a clear vote is a quick one.
FINALISTS, FINAL_MARGIN = 8, 6.0
# Finalists may differ as little as by a twisted head.
FINALIST_GAP = 0.04
SKETCH_SHARE = 0.7
# Maps this far apart on average are different answers, such as head for tail.
OTHER_MAP = 0.13
SURE_MARGIN = 10.0


class Finalist(NamedTuple):
    """A candidate relaxed on the coarse meshes."""

    maps: tuple[Deformed, Deformed]
    defect: float  # of the geometry alone
    guidance_gap: float  # towards the guidance


class Verdict(NamedTuple):
    winner: Finalist
    margin: float  # by how much it beat the best clearly different map
    runners_up: Candidates

    @property
    def score(self) -> float:
        return overall_score(self.winner.defect, self.margin)


def finalist(a: Prepared, b: Prepared, candidate: Candidates, guidance: Guidance) -> Finalist:
    maps = on_coarse_meshes(a, b, candidate, guidance)
    before_and_after = concatenate([candidate, on_samples(a, b, maps)])
    defect = SKETCH_SHARE * sketch_defect(a.sketch, b.sketch, before_and_after).mean()
    defect += shell_defect(a.coarse, b.coarse, *maps)
    return Finalist(maps, float(defect), SKETCH_SHARE * float(guidance.defect(before_and_after).mean()))


def vote(a: Prepared, b: Prepared, maps: Candidates, defects: np.ndarray, guidance: Guidance) -> Verdict:
    """Relax the leading candidates, and keep the one that strains the shells least."""
    close = np.where(defects < defects.min() + FINAL_MARGIN, defects, np.inf)
    rows = distinct(a, b, maps, close, FINALISTS, FINALIST_GAP)
    finalists = in_threads(finalist, [(a, b, maps.take([row]), guidance) for row in rows])
    totals = np.array([each.defect + each.guidance_gap for each in finalists])
    best = int(totals.argmin())

    behind = np.maximum(defects - defects.min(), 0)
    for row, total in reversed(list(zip(rows, totals, strict=True))):
        behind[separation(a, b, maps, row) <= FINALIST_GAP] = total - totals[best]
    behind[separation(a, b, maps, rows[best]) <= OTHER_MAP] = np.inf
    return Verdict(
        finalists[best], float(behind.min()), maps.take(distinct(a, b, maps, behind, 2, OTHER_MAP))
    )


def aided_margin(chosen: Finalist, unaided: Finalist) -> float:
    """The margin of a map that the user steered: sure, unless geometry alone finds a much better one."""
    return SURE_MARGIN - 1.5 * max(chosen.defect - unaided.defect, 0)


def overall_score(defect: float, margin: float) -> float:
    """In [0, 1]: high if the map strains the shapes little, and no other comes close."""
    return float(expit(min((108 - defect) / 10, 1) + (min(margin, SURE_MARGIN) - 4) / 2))


def vertex_confidence(
    a: ElasticShell, b: ElasticShell, forward: Deformed, backward: Deformed
) -> tuple[np.ndarray, np.ndarray]:
    """In [0, 1] on a and on b: low where a vertex does not return, lies in a fold or has no counterpart."""
    return _one_way_confidence(a, b, forward, backward), _one_way_confidence(b, a, backward, forward)


def _one_way_confidence(
    a: ElasticShell, b: ElasticShell, forward: Deformed, backward: Deformed
) -> np.ndarray:
    returns = round_trip_confidence(round_trip(a.shape, b.shape, forward.points, backward.points))
    return returns * (1 - folded(a, b, forward)) * has_counterpart(b, forward.points)
