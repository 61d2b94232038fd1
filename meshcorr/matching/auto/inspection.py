"""The default matcher's candidates, for finding out why a map failed."""

from typing import NamedTuple

from meshcorr._support.threads import serial_blas
from meshcorr.correspondence import Correspondence
from meshcorr.matching.auto.energy.confidence import soundness
from meshcorr.matching.auto.energy.score import margin, score
from meshcorr.matching.auto.moves.reflecting import sides
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.pipeline import working_map
from meshcorr.matching.auto.prepare.shape import pyramid
from meshcorr.matching.auto.refine.stages import on_surfaces
from meshcorr.matching.auto.search import every_hypothesis
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.lifting import lift
from meshcorr.matching.prepared_mesh import PreparedMesh, on_whole_meshes


class Candidate(NamedTuple):
    """A map as the judge saw it. `defect` is its energy: the sum of the `terms`, each times its weight."""

    match: Correspondence
    defect: float
    terms: dict[str, float]
    weights: dict[str, float]


@serial_blas()
def every_candidate(
    source: PreparedMesh, target: PreparedMesh, mirror: bool, settings: Settings
) -> list[Candidate]:
    """All the maps that the search finds when it never stops early, best first."""
    a, b = source.largest, target.largest
    pair = Pair.of(pyramid(a), pyramid(b), settings).ordered()
    pool, found = every_hypothesis(sides(pair, mirror)[0]), []
    for each in pool:
        chance = score(each, margin(pool) if each is pool[0] else pool[0].energy - each.energy)
        working = working_map(each.pair, on_surfaces(each.pair, each.maps), chance, soundness(each, []))
        weights = {name: weight for name, weight in settings.weights.items() if name in each.terms}
        found.append(
            Candidate(on_whole_meshes(source, target, lift(a, b, working)), each.energy, each.terms, weights)
        )
    return found
