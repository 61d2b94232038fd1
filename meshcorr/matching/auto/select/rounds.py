"""The search of one problem, in rounds of growing cost, until the judge is sure."""

from collections.abc import Iterator

from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.prior.terms import expected_map
from meshcorr.matching.auto.search.race import mend, propose, race
from meshcorr.matching.auto.search.registration import Candidates, concatenate, register
from meshcorr.matching.auto.select.finalists import finalists, grown_leaders
from meshcorr.matching.auto.select.vote import Verdict, vote


def search(pair: Pair, starts: Candidates | None = None) -> Verdict:
    """The first verdict that is sure, or else the last. Any `starts` join the proposals."""
    for verdict in rounds(pair, starts):
        if verdict.score > pair.settings.sure:
            break
    return verdict


def rounds(pair: Pair, starts: Candidates | None = None) -> Iterator[Verdict]:
    """The vote on the proposals; again with limbs reassigned; and again with maps grown from patches."""
    settings, guess = pair.settings, expected_map(pair)
    # Deforming in turns would shrink a whole onto its part, and few modes would undo a strong pose.
    smoothed = register(pair.a.sketch, pair.b.sketch, guess, settings.late_levels, settings, in_turns=False)
    field = race(pair, concatenate([*propose(pair), guess, *filter(None, [starts])]), settings.survivors)
    leaders = field.leaders(pair, settings.finalists)
    yield (verdict := vote(finalists(pair, [guess, smoothed, *leaders]), field))
    mended = mend(pair, field)
    fresh = mended.leaders(pair, settings.finalists, since=len(field.defects))
    yield (verdict := vote(verdict.finalists + finalists(pair, fresh), mended))
    if pair.is_open and settings.grown_finalists:
        yield vote(verdict.finalists + finalists(pair, grown_leaders(pair)), mended)
