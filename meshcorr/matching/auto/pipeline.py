"""The default matcher: prepare, propose, search, refine. `align` then lifts its map."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from meshcorr._support.threads import in_threads, meanwhile, serial_blas
from meshcorr.geometry.surface import Surface
from meshcorr.matching.auto.energy.confidence import soundness, vertex_confidence
from meshcorr.matching.auto.energy.score import aided_score, margin, score
from meshcorr.matching.auto.guidance import NO_LANDMARKS
from meshcorr.matching.auto.hypothesis import Hypothesis, as_given, hypothesis, ranked
from meshcorr.matching.auto.moves.bridges import unfused
from meshcorr.matching.auto.moves.reflecting import sides
from meshcorr.matching.auto.moves.stiffening import stiffened
from meshcorr.matching.auto.moves.twisting import untwisted
from meshcorr.matching.auto.names import checked
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import Pyramid, pyramid, working_copy
from meshcorr.matching.auto.proposals.sample_maps import ELSEWHERE, disagreement, distinct, separation
from meshcorr.matching.auto.refine.detail import with_detail
from meshcorr.matching.auto.refine.elastic import SCALE_LIMITS, Maps, overlap_scale
from meshcorr.matching.auto.refine.given import given_on_samples, reverses_orientation, worth_keeping
from meshcorr.matching.auto.refine.stages import refine
from meshcorr.matching.auto.search import every_hypothesis, problems, search
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.method import Arrays, WorkingMap

__all__ = ["conclude", "match", "with_cuts", "working_copy", "working_map"]


def match(
    a: Surface,
    b: Surface,
    *,
    landmarks: np.ndarray = NO_LANDMARKS,
    initial: Arrays | None = None,
    features: Arrays | None = None,
    mirror: bool | None = None,
    scale: float | None = None,
    settings: Settings | None = None,
) -> WorkingMap:
    """The map between two working copies; `matching.method` explains the options."""
    if pyramid(b).rank > pyramid(a).rank:
        initial, features = (both and (both[1], both[0]) for both in (initial, features))
        swapped = partial(match, b, a, landmarks=landmarks[:, ::-1], initial=initial, features=features)
        return swapped(mirror=mirror, scale=scale and 1 / scale, settings=settings).reversed()
    scale = scale and float(np.clip(scale, *SCALE_LIMITS))
    pair = Pair.of(
        pyramid(a), pyramid(b), checked(settings), landmarks=landmarks, features=features, scale=scale
    )
    with serial_blas():
        if initial is not None:
            return with_detail(a, b, pair, _refine_given(pair, initial, mirror))
        pool, unaided = guided_search(pair, mirror)
        found = with_detail(a, b, pair, conclude(pool, unaided))
    offer_mirror = mirror is None and not len(landmarks)
    return replace(found, make_alternatives=partial(_alternatives, pair, pool[0], found.score, offer_mirror))


def guided_search(pair: Pair, mirror: bool | None) -> tuple[list[Hypothesis], Hypothesis | None]:
    """The pool; and the best hypothesis without the landmarks, if there are any.

    They steer a second search only if that one misses them, and it stays in the running even then.
    """
    among = problems(pair.with_landmarks(), mirror)
    with meanwhile(Pyramid.warm_up, [(shape, None if pair.is_open else 1.0) for shape in among[0][:2]]):
        best, *others = with_cuts(search([each.steered() for each in among]))
    if not len(pair.known.on_surfaces):
        return [best, *others], None
    guided = best.pair.guided_like(pair)
    missed = guided.known.missed(best.samples[:2], pair.settings)[0]
    if not missed.any():
        return [best._replace(pair=guided)], best
    # The prior reads only the first few landmarks, so those that have most to tell go first.
    pair = pair.with_landmarks(pair.known.on_surfaces[np.argsort(-missed, kind="stable")])
    among += [best.pair] * all(each.changes is not best.pair.changes for each in among)
    among = in_threads(lambda each: each.guided_like(pair).informed().steered(), [(each,) for each in among])
    pool = with_cuts(search(among, [best, *others][: pair.settings.finalists]))
    # Some wrong map may happen to meet a landmark that the right one narrowly misses. So a map pays for the
    # area in which it leaves the unaided one, unless the landmarks show that one to be turned about them.
    shared = best.maps[0].shared[guided.a.sketch.samples], best.maps[1].shared[guided.b.sketch.samples]
    accord = 1 - min(guided.known.discord(best.samples[:2], shared).max(), 1)
    away = disagreement(*pair.given, as_given([best, *pool]), 0)[1:]
    charges = 3 * pair.settings.weights.get("moved", 0) * accord * away
    return ranked(x._replace(energy=x.energy + own) for x, own in zip(pool, charges, strict=True)), best


def with_cuts(pool: list[Hypothesis]) -> list[Hypothesis]:
    """The pool, and any maps that come of cutting bridges, which the score can overlook."""
    if "cutting" not in pool[0].pair.settings.moves:
        return pool
    return ranked(pool + unfused(pool[0], score(pool[0], margin(pool))))


def conclude(pool: list[Hypothesis], unaided: Hypothesis | None = None) -> WorkingMap:
    """The best hypothesis, mended and refined."""
    best, chance = pool[0], aided_score(pool[0], unaided) if unaided else score(pool[0], margin(pool))
    for name, move in ("stiffening", stiffened), ("twisting", untwisted):
        best = move(best) if name in best.pair.settings.moves else best
    return _finished(best, chance, pool)


def working_map(pair: Pair, maps: Maps, chance: float, sound: Arrays) -> WorkingMap:
    """Maps between the fine shells, with their confidence, onto the shapes that the caller gave."""
    scale = pair.scale or overlap_scale(pair, pair.a.fine, pair.b.fine, maps)
    found = WorkingMap(
        maps[0].points, maps[1].points, vertex_confidence(pair, maps, sound), chance, False, scale
    )
    for change in reversed(pair.changes):
        found = change.restored(found)
    return found


def _finished(chosen: Hypothesis, chance: float, pool: Sequence[Hypothesis] = ()) -> WorkingMap:
    return working_map(chosen.pair, refine(chosen.pair, chosen.maps), chance, soundness(chosen, pool))


def _refine_given(pair: Pair, given: Arrays, mirror: bool | None) -> WorkingMap:
    """The given map, refined where that betters it. A mirror image stays one."""
    start = given_on_samples(pair, *given)
    (side,) = sides(pair, reverses_orientation(pair, start) if mirror is None else mirror)
    chosen, unaided = hypothesis(side, start), search([side.with_landmarks()])[0]
    maps, chance = refine(side, chosen.maps), aided_score(chosen, unaided)
    return replace(
        working_map(side, maps, chance, soundness(chosen, [])), kept=worth_keeping(side, given, maps)
    )


@serial_blas()
def _alternatives(
    pair: Pair, winner: Hypothesis, chance: float, offer_mirror: bool
) -> tuple[WorkingMap, ...]:
    """The best two maps that are clearly others, and perhaps the best of the other side; best first."""
    pool = [winner, *every_hypothesis(winner.pair)]
    maps, energies = as_given(pool), np.array([each.energy for each in pool])
    energies[separation(*pair.given, maps, 0) <= ELSEWHERE] = np.inf
    rivals = [pool[row] for row in distinct(*pair.given, maps, energies, 2, ELSEWHERE)]
    if offer_mirror:
        rivals.append(search(problems(pair, not winner.pair.mirrored))[0])

    def beaten(rival: Hypothesis) -> WorkingMap:
        return _finished(rival, min(score(rival, min(winner.energy - rival.energy, 0)), 0.99 * chance))

    return tuple(sorted(in_threads(beaten, [(rival,) for rival in rivals]), key=lambda found: -found.score))
