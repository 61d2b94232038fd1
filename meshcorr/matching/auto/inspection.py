"""The default matcher's candidates, for finding out why a map failed."""

from dataclasses import replace
from typing import NamedTuple

from meshcorr._support.threads import serial_blas
from meshcorr.correspondence import Correspondence
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.pipeline import sides, working_map
from meshcorr.matching.auto.prepare.shape import pyramid
from meshcorr.matching.auto.refine.stages import on_surfaces
from meshcorr.matching.auto.select.confidence import soundness
from meshcorr.matching.auto.select.rounds import search
from meshcorr.matching.auto.select.vote import score
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.lifting import lift
from meshcorr.matching.prepared_mesh import PreparedMesh, on_whole_meshes


class Candidate(NamedTuple):
    """A map as the vote saw it. `defect` is the sum of the `terms`, each times its weight in `weights`."""

    match: Correspondence
    defect: float
    terms: dict[str, float]
    weights: dict[str, float]


@serial_blas()
def every_candidate(
    source: PreparedMesh, target: PreparedMesh, mirror: bool, settings: Settings
) -> list[Candidate]:
    """All the maps that survive registration, but for copies of one another, best first."""
    a, b = source.largest, target.largest
    is_swapped = pyramid(b).rank > pyramid(a).rank
    shapes = (pyramid(b), pyramid(a)) if is_swapped else (pyramid(a), pyramid(b))
    settings = replace(
        settings,
        finalists=1000,
        grown_finalists=1000,
        final_margin=1e6,
        grown_margin=1e6,
        sure=1,
    )
    verdict, found = search(sides(Pair.of(*shapes, settings), mirror)[0]), []
    for each in verdict.finalists:
        chance = verdict.score if each is verdict.winner else score(each, verdict.winner.total - each.total)
        working = working_map(each.pair, on_surfaces(each.pair, each.maps), chance, soundness(each, []))
        match = on_whole_meshes(source, target, lift(a, b, working.reversed() if is_swapped else working))
        weights = {name: weight for name, weight in settings.weights.items() if name in each.terms}
        found.append(Candidate(match, each.defect, each.terms, weights))
    return found
