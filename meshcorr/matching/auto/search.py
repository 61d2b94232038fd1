"""One search: moves of growing cost add to a pool of hypotheses, until the best of them is sure."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from meshcorr.matching.auto.energy.prior_terms import standing_terms
from meshcorr.matching.auto.energy.sample_terms import weighted
from meshcorr.matching.auto.energy.score import margin, most_margin, score
from meshcorr.matching.auto.hypothesis import Hypothesis, Start, hypotheses, ranked
from meshcorr.matching.auto.moves.grafting import grafted
from meshcorr.matching.auto.moves.lids import shut_and_opened
from meshcorr.matching.auto.moves.proposing import expected, grown, proposed
from meshcorr.matching.auto.moves.reflecting import sides
from meshcorr.matching.auto.pair import Pair

MOVES: dict[str, Callable[[list[Hypothesis]], Sequence[Start]]] = {
    "proposing": proposed,
    "growing": grown,
    "grafting": grafted,
}
"""Each takes the hypotheses of one problem, best first, and returns maps to start new ones from."""


def problems(pair: Pair, mirror: bool | None) -> list[Pair]:
    """The pair on the side that is asked for, or on each; with its lids on, and with any cut off."""
    return [each.ordered() for side in sides(pair, mirror) for each in shut_and_opened(side)]


def search(problems: Sequence[Pair], earlier: Sequence[Hypothesis] = ()) -> list[Hypothesis]:
    """All the hypotheses that were needed, best first. Any `earlier` ones are judged again."""
    for number, pool in enumerate(rounds(problems, earlier)):
        lead = min(margin(pool), most_margin(pool[0].terms, number > 0))
        if score(pool[0], lead) > pool[0].pair.settings.sure:
            break
    return pool


def rounds(problems: Sequence[Pair], earlier: Sequence[Hypothesis] = ()) -> Iterator[list[Hypothesis]]:
    """The pool with the prior's map, and again after each move.

    A problem takes part while a better fit could still make up for what the prior holds against it.
    """
    settings = problems[0].settings
    standing = [float(weighted(standing_terms(each), settings.weights)) for each in problems]
    pool: list[Hypothesis] = []
    for move in (None, *(move for name, move in MOVES.items() if name in settings.moves)):
        for own, pair in sorted(zip(standing, problems, strict=True), key=lambda each: each[0]):
            if pool and own - min(standing) > settings.greatest_gain * (pool[0].energy - min(standing)):
                break
            if move:
                starts = move([each for each in pool if each.pair is pair])
            else:
                starts = [expected(pair), *(x.maps for x in earlier if x.pair.changes is pair.changes)]
            pool = ranked(pool + hypotheses(pair, starts, is_moved=bool(move)))
        yield pool


def every_hypothesis(pair: Pair) -> list[Hypothesis]:
    """What all the moves find for one informed problem when nothing is left off their shortlists."""
    lenient = replace(pair.settings, finalists=pair.settings.survivors, margin=1e6)
    return list(rounds([pair._replace(settings=lenient)]))[-1]
