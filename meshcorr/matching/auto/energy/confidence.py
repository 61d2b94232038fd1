"""How far to trust a map at each vertex, and where it has no counterpart."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, softmax

from meshcorr.correspondence import round_trip_confidence
from meshcorr.matching.auto.energy.sample_terms import weighted
from meshcorr.matching.auto.energy.score import TEMPERATURE
from meshcorr.matching.auto.energy.shell_terms import TERMS, Relaxed
from meshcorr.matching.auto.hypothesis import Hypothesis
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.refine.elastic import Maps, OneWay
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.lifting import round_trip
from meshcorr.matching.method import Arrays
from meshcorr.mesh.topology import lengths

LOCAL_TERMS = "shell round trip", "folds", "shell broad relief", "twist", "spread of scale"


def vertex_confidence(pair: Pair, maps: Maps, soundness: Arrays) -> Arrays:
    """In [0, 1] on the fine meshes of a and b: the `soundness` there, less where a vertex does not come back.

    It is 0 only where there is no counterpart.
    """
    return (
        soundness[0] * _returns(pair.a, pair.b, *maps, pair.settings),
        soundness[1] * _returns(pair.b, pair.a, *maps[::-1], pair.settings),
    )


def soundness(chosen: Hypothesis, rivals: Sequence[Hypothesis]) -> Arrays:
    """The chance, at each fine vertex of a and of b, that a hypothesis is right around it."""
    a, b, weights = chosen.pair.a.coarsened, chosen.pair.b.coarsened, chosen.pair.settings.confidence_weights
    on_a, on_b = (expit(-weighted(found, weights)) for found in local_evidence(chosen, rivals))
    return a.sample(on_a, a.feet).clip(1e-3, 1), b.sample(on_b, b.feet).clip(1e-3, 1)


def local_evidence(chosen: Hypothesis, rivals: Sequence[Hypothesis]) -> list[dict[str, np.ndarray]]:
    """What counts against a hypothesis at each coarse vertex of a, and of b."""
    everyone = [chosen, *(each for each in rivals if each is not chosen and each.pair is chosen.pair)]
    # The energy is less sure of one limb than of the whole.
    chances = softmax([-each.energy / (2 * TEMPERATURE) for each in everyone])
    found = []
    for side, view in enumerate(chosen.views):
        other = view.other.shape
        gaps = [
            lengths(other.sample(other.vertices, each.maps[side].points) - view.images) for each in everyone
        ]
        local = {name: np.asarray(TERMS[name](view)) for name in LOCAL_TERMS}
        local["dissent"] = chances @ np.minimum(np.array(gaps) / view.other_size, 0.15)
        if belief := chosen.pair.belief:
            sketch = (chosen.pair.b if side else chosen.pair.a).sketch
            images, is_shared = chosen.samples[side][0], view.there.shared[sketch.samples]
            local["surprise"] = belief.ways[side].surprise(images, is_shared)[sketch.cell]
        found.append(_smoothed(view, local))
    return found


def _smoothed(view: Relaxed, local: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    sums = view.own.smooth(
        np.column_stack([*local.values(), np.ones(len(view.weights))]) * (view.there.shared + 1e-3)[:, None],
        0.04 * view.size,
    )
    return {"bias": -np.ones(len(sums)), **dict(zip(local, (sums[:, :-1] / sums[:, -1:]).T, strict=True))}


def _returns(a: Pyramid, b: Pyramid, there: OneWay, back: OneWay, settings: Settings) -> np.ndarray:
    gap = round_trip(a.surface, b.surface, there.points, back.points)
    to_rim = a.sketch.to_vertices[a.sketch.on_rim].min(axis=0, initial=1)[a.coarse_vertex]
    # A vertex on the other's rim has a counterpart if it comes back, or if both shapes end there.
    is_at_rim = np.minimum(5 * gap, 0.8 * (gap + to_rim)) < settings.rim_gap
    return round_trip_confidence(gap) * (there.shared | is_at_rim)
