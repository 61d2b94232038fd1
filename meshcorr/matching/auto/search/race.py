"""The search among maps between samples: propose, register, then mend the best one limb at a time."""

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.prepare import limbs
from meshcorr.matching.auto.prepare.shape import Prepared
from meshcorr.matching.auto.search import proposals
from meshcorr.matching.auto.search.guidance import Guidance
from meshcorr.matching.auto.search.registration import Candidates, concatenate, register
from meshcorr.matching.auto.select.defects import sketch_defect

EARLY_LEVELS, LATE_LEVELS = (8, 10, 12, 15), (18, 22, 27, 33, 40)
LIMB_STARTS, SURVIVORS = 24, 20
MENDING_ROUNDS, MENDED, MENDINGS = 3, 3, 24
# A map this far behind the leader is not worth mending; a round that gains less than GAIN is the last.
MENDING_MARGIN, GAIN = 12.0, 0.0
# Two maps are the same if they lie closer than this on average.
SAME_MAP = 0.06
# How much a gap between two tips' hints counts against pairing their limbs.
HINT_PENALTY = 2.0


def separation(a: Prepared, b: Prepared, maps: Candidates, row: int) -> np.ndarray:
    """The mean distance (c,) from each map to the one in `row`, in the direction where it is less."""
    there = b.sketch.distances[maps.forward, maps.forward[row]].mean(axis=1)
    return np.minimum(there, a.sketch.distances[maps.backward, maps.backward[row]].mean(axis=1))


def distinct(
    a: Prepared, b: Prepared, maps: Candidates, defects: np.ndarray, count: int, gap: float
) -> list[int]:
    """The rows of up to `count` maps, best first, no two of them within `gap`."""
    rows: list[int] = []
    defects = defects.copy()
    while len(rows) < count and np.isfinite(defects).any():
        rows.append(int(defects.argmin()))
        defects[separation(a, b, maps, rows[-1]) <= gap] = np.inf
    return rows


def search(a: Prepared, b: Prepared, guidance: Guidance) -> tuple[Candidates, np.ndarray]:
    """Registered candidates and their defects (c,). If one shape may be a part, it should be a."""
    tips = a.limbs.tips, b.limbs.tips
    penalty = limbs.unlikeness(a.limbs, b.limbs) + HINT_PENALTY * guidance.hint_gaps[np.ix_(*tips)]

    def limb_starts(assignments: np.ndarray) -> Candidates:
        return proposals.limb_starts(a.sketch, b.sketch, (a.limbs, b.limbs), assignments)

    starts = [
        lambda: proposals.intrinsic_starts(a.sketch, b.sketch, a.unbent, b.unbent),
        lambda: limb_starts(limbs.posed_assignments(a.limbs, b.limbs, penalty, LIMB_STARTS)),
        lambda: proposals.rigid_starts(a.sketch, b.sketch),
    ]
    if a.is_open:
        starts.append(lambda: proposals.part_starts(a.sketch, b.sketch, a.limbs))
    if guidance.hints[0].shape[1]:
        starts.append(lambda: proposals.hinted_starts(a.sketch, b.sketch, guidance.hints))
    proposed = concatenate(in_threads(lambda make: make(), [(make,) for make in starts]))
    # Deforming in turns suits a scan with holes. It would shrink a whole onto a piece that was cut from it.
    races = [
        _race(a, b, guidance, proposed, SURVIVORS, in_turns) for in_turns in (True, False)[: 1 + a.is_open]
    ]
    maps, defects = (
        concatenate([maps for maps, _ in races]),
        np.concatenate([defects for _, defects in races]),
    )

    tried: set[tuple[int, ...]] = set()
    for _ in range(MENDING_ROUNDS):
        fresh: list[tuple[int, ...]] = []
        for row in distinct(a, b, maps, defects, MENDED, SAME_MAP):
            if defects[row] < defects.min() + MENDING_MARGIN:
                gaps = b.sketch.distances[np.ix_(maps.forward[row, tips[0]], tips[1])]
                gaps += a.sketch.distances[np.ix_(tips[0], maps.backward[row, tips[1]])]
                nearby = limbs.nearby_assignments(a.limbs, b.limbs, penalty, limbs.implied_assignment(gaps))
                fresh += [key for key in map(tuple, nearby.tolist()) if key not in tried][:MENDINGS]
                tried.update(fresh)
        if not fresh:
            break
        mended, mended_defects = _race(a, b, guidance, limb_starts(np.array(fresh)), max(len(fresh) // 3, 1))
        gain = defects.min() - mended_defects.min()
        maps, defects = concatenate([maps, mended]), np.concatenate([defects, mended_defects])
        if gain < GAIN:
            break
    return maps, defects


def _race(
    a: Prepared, b: Prepared, guidance: Guidance, maps: Candidates, survivors: int, in_turns: bool = True
) -> tuple[Candidates, np.ndarray]:
    """Register all the maps coarsely, and only the best of them finely."""
    maps.pins[np.isin(maps.pins, guidance.on_samples[:, 1])] = -1
    maps.pins[:, guidance.on_samples[:, 0]] = guidance.on_samples[:, 1]

    def run(batch: Candidates, levels: tuple[int, ...]) -> tuple[Candidates, np.ndarray]:
        batch = register(a.sketch, b.sketch, batch, levels, in_turns)
        return batch, sketch_defect(a.sketch, b.sketch, batch) + guidance.defect(batch)

    for levels in (EARLY_LEVELS, LATE_LEVELS):
        rows = np.arange(len(maps.forward))
        batches = np.array_split(rows, min(2 * -(-len(rows) // 40), len(rows)))
        done = in_threads(run, [(maps.take(batch), levels) for batch in batches])
        defects = np.concatenate([defect for _, defect in done])
        best = np.argsort(defects, kind="stable")[:survivors]
        maps, defects = concatenate([batch for batch, _ in done]).take(best), defects[best]
    return maps, defects
