"""The default matcher: prepare, propose, register, select, unfuse, refine. `align` then lifts its map."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from meshcorr._support.threads import in_threads, serial_blas
from meshcorr.errors import InputError
from meshcorr.geometry.surface import Surface
from meshcorr.matching.auto.bridges.cutting import unfuse
from meshcorr.matching.auto.guidance import NO_LANDMARKS
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prepare.shape import pyramid, reversed_corners, working_copy
from meshcorr.matching.auto.refine.detail import with_detail
from meshcorr.matching.auto.refine.elastic import Maps, overlap_scale
from meshcorr.matching.auto.refine.given import given_on_samples, reverses_orientation, worth_keeping
from meshcorr.matching.auto.refine.stages import refine
from meshcorr.matching.auto.search.layouts import SCALE_LIMITS
from meshcorr.matching.auto.search.race import mend, propose, race
from meshcorr.matching.auto.search.registration import Candidates, concatenate
from meshcorr.matching.auto.select.confidence import soundness, vertex_confidence
from meshcorr.matching.auto.select.finalists import Finalist, finalist, finalists, grown_leaders
from meshcorr.matching.auto.select.sides import may_be_mirrored, mirror_lead
from meshcorr.matching.auto.select.steering import steered_vote
from meshcorr.matching.auto.select.vote import Verdict, aided_margin, score, vote
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.method import Arrays, WorkingMap

__all__ = ["conclude", "decide", "match", "search", "working_copy", "working_map"]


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
    if not isinstance(settings, Settings | None):
        raise InputError(f"settings must be a meshcorr.Settings, not {settings!r}")
    if pyramid(b).rank > pyramid(a).rank:
        initial, features = (both and (both[1], both[0]) for both in (initial, features))
        swapped = partial(match, b, a, landmarks=landmarks[:, ::-1], initial=initial, features=features)
        return swapped(mirror=mirror, scale=scale and 1 / scale, settings=settings).reversed()
    scale = scale and float(np.clip(scale, *SCALE_LIMITS))
    pair = Pair.of(pyramid(a), pyramid(b), settings, landmarks=landmarks, features=features, scale=scale)
    with serial_blas():
        if initial is not None:
            return with_detail(a, b, pair, _refine_given(pair, initial, mirror))
        verdict = decide(pair, mirror)
        found = with_detail(a, b, pair, conclude(verdict))
    offer_mirror = mirror is None and not len(landmarks)
    return replace(found, make_alternatives=partial(_alternatives, pair, verdict, offer_mirror))


def decide(pair: Pair, mirror: bool | None) -> Verdict:
    """The verdict on the side that is asked for, or on the one that the shapes call for."""
    direct = select(pair.reflected() if mirror else pair)
    if mirror is not None or not may_be_mirrored(direct.winner):
        return direct
    mirrored = select(pair.reflected())
    lead = mirror_lead(direct.winner, mirrored.winner)
    return (mirrored if lead > 0 else direct).challenged(abs(lead))


def select(pair: Pair) -> Verdict:
    """The vote among the maps of one side. Landmarks steer a second search only if the first misses them."""
    if not len(pair.known.on_surfaces):
        return search(pair)
    unaided = search(pair._replace(known=pair.known.without_landmarks()))
    steered = finalists(pair, [each.maps for each in unaided.finalists[:3]])
    if pair.known.missed(*unaided.winner.relaxed[:2]).any():
        steered += search(pair, concatenate([each.relaxed for each in unaided.finalists])).finalists
    return steered_vote(steered, unaided.winner)


def search(pair: Pair, starts: Candidates | None = None) -> Verdict:
    """Propose, register and vote. Any `starts` join the proposals."""
    proposals, settings = concatenate([propose(pair), *filter(None, [starts])]), pair.settings
    field = mend(pair, race(pair, proposals, settings.survivors))
    leaders = field.leaders(pair, settings.open_finalists if pair.is_open else settings.finalists)
    verdict = vote(finalists(pair, leaders), field)
    is_whole = (
        verdict.score > settings.whole_enough and verdict.winner.terms["lacking"] < settings.whole_lacking
    )
    if pair.is_open and settings.grown_finalists and not is_whole:
        verdict = vote(verdict.finalists + finalists(pair, grown_leaders(pair)), field)
    return verdict


def conclude(verdict: Verdict) -> WorkingMap:
    """The winner refined, once any bridges that a scanner made have been cut."""
    if (unfused := unfuse(verdict.finalists)) is None:
        return finish(verdict.winner, verdict.score, verdict.finalists)
    return unfused.restored(finish(unfused.chosen, score(unfused.chosen, verdict.margin)))


def finish(chosen: Finalist, chance: float, rivals: Sequence[Finalist] = ()) -> WorkingMap:
    """A finalist, refined on the surfaces."""
    maps = refine(chosen.pair, chosen.maps, chosen.race_defect)
    return working_map(chosen.pair, maps, chance, soundness(chosen, rivals))


def working_map(pair: Pair, maps: Maps, chance: float, sound: Arrays) -> WorkingMap:
    """Maps between the fine shells, with their confidence, onto the shape that the caller gave."""
    forward = reversed_corners(maps[0].points) if pair.mirrored else maps[0].points
    scale = pair.scale or overlap_scale(pair, pair.a.fine, pair.b.fine, maps)
    return WorkingMap(
        forward, maps[1].points, vertex_confidence(pair, maps, sound), chance, pair.mirrored, scale
    )


def _refine_given(pair: Pair, given: Arrays, mirror: bool | None) -> WorkingMap:
    """The given map, refined where that betters it. A mirror image stays one."""
    start, unaided = given_on_samples(pair, given), pair._replace(known=pair.known.without_landmarks())
    is_mirrored = reverses_orientation(pair, start) if mirror is None else mirror
    chosen = finalist(pair.reflected() if is_mirrored else pair, start)
    maps = refine(chosen.pair, chosen.maps, chosen.race_defect)
    chance = score(chosen, aided_margin(chosen, decide(unaided, mirror).winner))
    return replace(
        working_map(chosen.pair, maps, chance, soundness(chosen, [])),
        kept=worth_keeping(chosen.pair, given, maps),
    )


@serial_blas()
def _alternatives(pair: Pair, verdict: Verdict, offer_mirror: bool) -> tuple[WorkingMap, ...]:
    """The runners-up and perhaps the best map of the other side, best first."""
    winner, rivals = verdict.winner, list(verdict.runners_up)
    if offer_mirror:
        rivals.append(search(pair if winner.pair.mirrored else pair.reflected()).winner)

    def beaten(rival: Finalist | Candidates) -> WorkingMap:
        rival = rival if isinstance(rival, Finalist) else finalist(winner.pair, rival)
        return finish(rival, min(score(rival, min(winner.total - rival.total, 0)), 0.99 * verdict.score))

    return tuple(sorted(in_threads(beaten, [(rival,) for rival in rivals]), key=lambda found: -found.score))
