"""Which of the objects in one file goes with which in another.

Their proportions, sizes and layout propose partners, and only those are aligned. Each map then says how good
the partners are, and how the one file lies on the other, which proposes again.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from meshcorr.correspondence import Correspondence
from meshcorr.geometry.procrustes import best_similarity, transformed
from meshcorr.mesh import Mesh
from meshcorr.mesh.clutter import spread_points
from meshcorr.mesh.topology import lengths

Pair = tuple[int, int]

# Costs are in units of the score. Proportions and sizes are differences of logarithms.
PROPORTIONS, SIZE, LAYOUT = 0.5, 0.5, 0.3
MIRRORED = 0.1  # so that a left bone takes the left of two
UNTRIED = 0.1  # what a map is expected to lose; a pair that loses less is not challenged
UNPARTNERED = 1.0
CLOSE_CALL = 0.02
SPARE_ALIGNMENTS = 4
# Later maps add little, and every layout costs memory, and an assignment a round.
MAPS_FOR_LAYOUTS, MOST_LAYOUTS = 8, 32


class Pairing(NamedTuple):
    """Rows (object of A, object of B); another choice, if any was examined; and whether it was as good."""

    pairs: tuple[Pair, ...]
    rival: tuple[Pair, ...]
    is_open: bool


class _Summary(NamedTuple):
    centres: np.ndarray  # (k, 3)
    sizes: np.ndarray  # (k,) root mean square radii
    proportions: np.ndarray  # (k, 3)


def choose_partners(
    a: Sequence[Mesh], b: Sequence[Mesh], match: Callable[[int, int], Correspondence], given: Sequence[Pair]
) -> Pairing:
    """Partners among the objects, which include those `given`. `match(i, j)` aligns two, and remembers."""
    if len(given) == min(len(a), len(b)) or len(a) == len(b) == 1:
        return Pairing(tuple(sorted(given)) or ((0, 0),), (), False)
    here, there = _summary(a), _summary(b)
    unlike = PROPORTIONS * cdist(here.proportions, there.proportions)
    verdicts = np.full(unlike.shape, UNTRIED)
    for i, j in given:
        unlike[i], unlike[:, j] = 1e3, 1e3
        unlike[i, j] = -1e3
    tried: set[Pair] = set()
    layouts: list[np.ndarray] = []

    def examine(i: int, j: int) -> None:
        result = match(i, j)
        tried.add((i, j))
        verdicts[i, j] = 1 - result.score + MIRRORED * result.mirrored
        if len(tried) <= MAPS_FOR_LAYOUTS:
            proposed = chain(layouts, _layout_costs(result, i, here, there))
            layouts[:] = heapq.nsmallest(
                MOST_LAYOUTS, proposed, lambda x: _assignment(unlike + verdicts + x)[0]
            )

    # The first map shows how the files lie. Where it may have met a twin, the twin is tried too.
    largest, prior = 0, unlike + _standing_costs(here, there)
    line = (
        [(largest, j) for j in range(len(b))] if len(a) <= len(b) else [(i, largest) for i in range(len(a))]
    )
    line.sort(key=lambda pair: prior[pair])
    for pair in line[:3]:
        if not tried or prior[pair] < min(prior[other] + verdicts[other] for other in tried) + 0.05:
            examine(*pair)

    while True:
        options: dict[tuple[Pair, ...], float] = {}
        for layout in layouts:
            total, pairs = _assignment(unlike + verdicts + layout)
            options[pairs] = min(total, options.get(pairs, np.inf))
        if min(unlike.shape) == 1:
            options |= {(pair,): float((unlike + verdicts)[pair]) for pair in tried}
        best, *others = sorted(options, key=options.__getitem__)
        untried = [pair for pair in best if pair not in tried]
        if not untried or len(tried) >= min(unlike.shape) + SPARE_ALIGNMENTS:
            rival = others[0] if others else ()
            return Pairing(best, rival, bool(rival) and options[rival] < options[best] + CLOSE_CALL)
        examine(*untried[0])


def _summary(meshes: Sequence[Mesh]) -> _Summary:
    samples = [spread_points(mesh.vertices, mesh.corners, 2000).points for mesh in meshes]
    variances = np.array([np.linalg.eigvalsh(np.cov(points.T)) for points in samples]).clip(0)
    sizes = np.sqrt(variances.sum(axis=1))
    centres = np.array([points.mean(axis=0) for points in samples])
    return _Summary(centres, sizes, np.log(0.1 + np.sqrt(variances) / sizes[:, None]))


def _standing_costs(here: _Summary, there: _Summary) -> np.ndarray:
    """How unlike (k, l) objects are in size and in distance from the middle, each within its own file."""
    if len(here.sizes) != len(there.sizes):
        return np.zeros((len(here.sizes), len(there.sizes)))
    standings = []
    for centres, sizes, _ in here, there:
        outlying = lengths(centres - centres.mean(axis=0))
        outlying /= outlying.mean() + sizes.mean()
        standings.append(np.c_[SIZE * np.log(sizes / sizes.mean()), LAYOUT * outlying])
    return cdist(*standings, "cityblock")


def _layout_costs(match: Correspondence, i: int, here: _Summary, there: _Summary) -> Iterator[np.ndarray]:
    """Costs (k, l) of size and place, if the files lie as object i does on its match, or parallel."""
    step = len(match.confidence) // 2000 + 1
    points, images = match.source.vertices[::step], match.points[::step]
    weights = match.confidence[::step] + 1e-6
    side = -1 if match.mirrored else 1
    motion = best_similarity(side * points, images, weights)
    scale = np.cbrt(np.linalg.det(motion[:3, :3]))
    # Individuals differ in size by a tenth or so for no reason.
    size = SIZE * np.maximum(np.abs(np.log(scale * here.sizes[:, None] / there.sizes + 1e-12)) - 0.1, 0)
    moved = transformed(motion, side * here.centres)
    for centre in there.centres:
        # Objects may have been laid out anew, so being far from the expected place costs only so much.
        gaps = cdist(moved - moved[i] + centre, there.centres)
        yield size + LAYOUT * gaps / (gaps + there.sizes + scale * here.sizes[:, None])


def _assignment(costs: np.ndarray) -> tuple[float, tuple[Pair, ...]]:
    """The cheapest partners and their cost. Poor ones are parted, but one pair always remains."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and most files hold one object

    rows, columns = linear_sum_assignment(np.minimum(costs, UNPARTNERED + 1e-3 * costs))
    chosen = costs[rows, columns]
    kept = (chosen < UNPARTNERED) | (np.arange(len(chosen)) == chosen.argmin())
    total = chosen[kept].sum() + UNPARTNERED * (~kept).sum()
    return float(total), tuple(zip(rows[kept].tolist(), columns[kept].tolist(), strict=True))
