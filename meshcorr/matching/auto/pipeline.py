"""The default matcher: prepare, propose, search, refine. `align` then lifts its map."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from meshcorr._support.threads import in_threads, serial_blas
from meshcorr.geometry.surface import Surface
from meshcorr.matching.auto.bridges.cutting import unfuse
from meshcorr.matching.auto.guidance import NO_LANDMARKS
from meshcorr.matching.auto.names import checked
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import pyramid, reversed_corners, working_copy
from meshcorr.matching.auto.prior.terms import both_sides, informed, standing_terms
from meshcorr.matching.auto.refine.detail import with_detail
from meshcorr.matching.auto.refine.elastic import Maps, overlap_scale
from meshcorr.matching.auto.refine.given import given_on_samples, reverses_orientation, worth_keeping
from meshcorr.matching.auto.refine.stages import refine
from meshcorr.matching.auto.search.defects import weighted
from meshcorr.matching.auto.search.layouts import SCALE_LIMITS
from meshcorr.matching.auto.search.lids import shut_and_opened
from meshcorr.matching.auto.search.registration import Candidates, concatenate
from meshcorr.matching.auto.select.confidence import soundness, vertex_confidence
from meshcorr.matching.auto.select.finalists import Finalist, finalist, finalists
from meshcorr.matching.auto.select.rounds import search
from meshcorr.matching.auto.select.steering import steered_vote
from meshcorr.matching.auto.select.vote import Verdict, aided_margin, score
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.method import Arrays, WorkingMap

__all__ = ["conclude", "decide", "match", "sides", "working_copy", "working_map"]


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
        verdict = decide([each for side in sides(pair, mirror) for each in shut_and_opened(side)])
        found = with_detail(a, b, pair, conclude(verdict))
    offer_mirror = mirror is None and not len(landmarks)
    return replace(found, make_alternatives=partial(_alternatives, pair, verdict, offer_mirror))


def sides(pair: Pair, mirror: bool | None) -> list[Pair]:
    """The informed problem of the side that is asked for, or of each."""
    return both_sides(pair) if mirror is None else [informed(pair.reflected() if mirror else pair)]


def decide(problems: Sequence[Pair]) -> Verdict:
    """The verdict on whichever problem has the map of least energy: direct or mirrored, shut or opened.

    The likeliest is searched first, and another only if a better fit could still make up for its own terms.
    """
    settings = problems[0].settings
    verdicts: list[Verdict] = []
    standing = [float(weighted(standing_terms(each), settings.weights)) for each in problems]
    for k in np.argsort(standing, kind="stable"):
        handicap = standing[k] - min(standing)
        if not verdicts or handicap < settings.greatest_gain * (verdicts[0].winner.total - min(standing)):
            verdicts = sorted([*verdicts, select(problems[k])], key=lambda each: each.winner.total)
    best = verdicts[0].winner
    leads = [
        each.winner.total - best.total for each in verdicts if each.winner.pair.mirrored != best.pair.mirrored
    ]
    return verdicts[0].challenged(min(leads, default=np.inf))


def select(pair: Pair) -> Verdict:
    """The vote on one problem. Landmarks steer a second search only if the first misses them."""
    if pair.b.rank > pair.a.rank:  # as it may once a lid is off
        return select(pair.swapped()).swapped()
    if not len(pair.known.on_surfaces):
        return search(pair)
    unaided = search(pair._replace(known=pair.known.without_landmarks()))
    steered = finalists(pair, [each.maps for each in unaided.finalists[:3]])
    if pair.known.missed(*unaided.winner.relaxed[:2]).any():
        steered += search(pair, concatenate([each.relaxed for each in unaided.finalists])).finalists
    return steered_vote(steered, unaided.winner)


def conclude(verdict: Verdict) -> WorkingMap:
    """The winner refined, once any bridges that a scanner made have been cut."""
    if (unfused := unfuse(verdict.finalists)) is None:
        return finish(verdict.winner, verdict.score, verdict.finalists)
    return finish(unfused, score(unfused, verdict.margin))


def finish(chosen: Finalist, chance: float, rivals: Sequence[Finalist] = ()) -> WorkingMap:
    """A finalist, refined on the surfaces."""
    maps = refine(chosen.pair, chosen.maps, chosen.race_defect)
    return working_map(chosen.pair, maps, chance, soundness(chosen, rivals))


def working_map(pair: Pair, maps: Maps, chance: float, sound: Arrays) -> WorkingMap:
    """Maps between the fine shells, with their confidence, onto the shapes that the caller gave."""
    forward = reversed_corners(maps[0].points) if pair.mirrored else maps[0].points
    scale = pair.scale or overlap_scale(pair, pair.a.fine, pair.b.fine, maps)
    found = WorkingMap(
        forward, maps[1].points, vertex_confidence(pair, maps, sound), chance, pair.mirrored, scale
    )
    for cut in reversed(pair.cuts):
        found = cut.restored(found)
    return found


def _refine_given(pair: Pair, given: Arrays, mirror: bool | None) -> WorkingMap:
    """The given map, refined where that betters it. A mirror image stays one."""
    start = given_on_samples(pair, given)
    is_mirrored = reverses_orientation(pair, start) if mirror is None else mirror
    problems = sides(pair, mirror)
    # The user chose the side, so nothing is charged for it.
    chosen = finalist(
        next(each for each in problems if each.mirrored == is_mirrored)._replace(charges=None), start
    )
    maps = refine(chosen.pair, chosen.maps, chosen.race_defect)
    unaided = decide([each._replace(known=pair.known.without_landmarks()) for each in problems])
    return replace(
        working_map(
            chosen.pair, maps, score(chosen, aided_margin(chosen, unaided.winner)), soundness(chosen, [])
        ),
        kept=worth_keeping(chosen.pair, given, maps),
    )


@serial_blas()
def _alternatives(pair: Pair, verdict: Verdict, offer_mirror: bool) -> tuple[WorkingMap, ...]:
    """The runners-up and perhaps the best map of the other side, best first."""
    winner, rivals = verdict.winner, list(verdict.runners_up)
    if offer_mirror:
        rivals.append(search(sides(pair, not winner.pair.mirrored)[0]).winner)

    def beaten(rival: Finalist | Candidates) -> WorkingMap:
        rival = rival if isinstance(rival, Finalist) else finalist(winner.pair, rival)
        return finish(rival, min(score(rival, min(winner.total - rival.total, 0)), 0.99 * verdict.score))

    return tuple(sorted(in_threads(beaten, [(rival,) for rival in rivals]), key=lambda found: -found.score))
