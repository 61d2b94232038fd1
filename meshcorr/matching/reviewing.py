"""Vertex maps from other methods and tools, as the default matcher's judge sees them."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from meshcorr._support.threads import in_threads, serial_blas
from meshcorr.correspondence import Correspondence, round_trip_confidence
from meshcorr.correspondence.point_maps import LEAST_CONFIDENCE
from meshcorr.correspondence.vertex_maps import similarity_of
from meshcorr.geometry.surface import Surface
from meshcorr.matching.auto.energy.confidence import soundness
from meshcorr.matching.auto.energy.score import margin, score
from meshcorr.matching.auto.hypothesis import as_given, from_given, hypothesis, ranked
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.pipeline import working_map
from meshcorr.matching.auto.prepare.shape import pyramid, working_copy
from meshcorr.matching.auto.proposals.sample_maps import ELSEWHERE
from meshcorr.matching.auto.refine.given import given_on_samples
from meshcorr.matching.auto.refine.stages import on_surfaces
from meshcorr.matching.auto.search import problems, search
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.lifting import lift, round_trip
from meshcorr.matching.method import Arrays, WorkingMap
from meshcorr.mesh import Mesh

# Rivals are sought by the quick moves only.
_SETTINGS = Settings(moves=("opening", "proposing"))
# The mean distance from the truth, at unit area, under which the score counts a map as right.
RIGHT = 0.1


class Review(NamedTuple):
    score: float
    soundness: Arrays  # (n,) and (m,) the chance that the map is right around each vertex


@serial_blas()
def review(a: Mesh, b: Mesh, forward: np.ndarray, backward: np.ndarray | None, mirrored: bool) -> Review:
    """Of the map that takes vertex i of a to vertex forward[i] of b, or to none where that is -1.

    The map is relaxed and joins the matcher's own hypotheses. It is right if the relaxed map is, and if it
    lies close to that. `backward` is the inverse, if that was found in its own right.
    """
    source, target = in_threads(working_copy, [(a, False), (b, False)])
    pair = Pair.of(pyramid(source), pyramid(target), _SETTINGS)
    back = None if backward is None else _lowered(target, source, backward)
    start, among = (
        given_on_samples(pair, _lowered(source, target, forward), back),
        problems(pair.ordered(), None),
    )
    own = ranked(hypothesis(x, from_given(x, start[:2])) for x in among if x.mirrored == mirrored)[0]
    pool, relaxed = [own, *search(among)], as_given([own])
    found = working_map(
        own.pair, on_surfaces(own.pair, own.maps), score(own, margin(pool)), soundness(own, pool)
    )
    there, on_a = _closeness(source, target, forward, relaxed.forward[0])
    home, on_b = (1.0, 1.0) if backward is None else _closeness(target, source, backward, relaxed.backward[0])
    sound = found.confidence[0][source.nearest] * on_a, found.confidence[1][target.nearest] * on_b
    return Review(
        found.score * min(there, home), (sound[0].clip(LEAST_CONFIDENCE), sound[1].clip(LEAST_CONFIDENCE))
    )


def from_vertex_maps(a: Surface, b: Surface, forward: np.ndarray, backward: np.ndarray) -> WorkingMap:
    """Vertex maps between working copies, with -1 for no counterpart."""
    forward, backward = np.asarray(forward), np.asarray(backward)
    there, back = b.at_vertices(forward), a.at_vertices(backward)
    meshes = Mesh(a.vertices, a.faces), Mesh(b.vertices, b.faces)
    mirrored, scale = similarity_of(*meshes, forward)
    found = review(*meshes, forward, backward, mirrored)
    on_a = found.soundness[0] * round_trip_confidence(round_trip(a, b, there, back)) * (forward >= 0)
    on_b = found.soundness[1] * round_trip_confidence(round_trip(b, a, back, there)) * (backward >= 0)
    return WorkingMap(there, back, (on_a, on_b), found.score, mirrored, scale)


def lift_vertex_maps(a: Surface, b: Surface, forward: np.ndarray, backward: np.ndarray) -> Correspondence:
    """The Correspondence between the user's meshes, from vertex maps between their working copies."""
    return lift(a, b, from_vertex_maps(a, b, forward, backward), unfold=False)


def _lowered(source: Surface, target: Surface, given: np.ndarray) -> np.ndarray:
    """A vertex map between the working copies. Where the map is sparse, any vertex may stand for its own."""
    lowered, has = np.full(len(source.vertices), -1), given >= 0
    lowered[source.nearest[has]] = target.nearest[given[has]]
    return lowered


def _closeness(
    source: Surface, target: Surface, given: np.ndarray, relaxed: np.ndarray
) -> tuple[float, np.ndarray]:
    """From 0 to 1, whether a vertex map passes for one (s,) between samples: in all, and at each vertex."""
    a, b = pyramid(source), pyramid(target)
    gaps = b.sketch.distances[relaxed[a.sample_of(source.nearest)], b.sample_of(target.nearest[given])]
    worst = max(gaps[given >= 0].mean() / RIGHT, np.mean(gaps[given >= 0] > ELSEWHERE) / _SETTINGS.other_limb)
    return float(expit(6 * (1 - worst))), expit(6 * (1 - gaps / ELSEWHERE))
