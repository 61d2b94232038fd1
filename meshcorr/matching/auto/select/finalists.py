"""The leading maps, relaxed on the coarse meshes and given their defects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.refine.elastic import Maps, overlap_scale, relax
from meshcorr.matching.auto.refine.starts import from_growth, from_samples, on_samples
from meshcorr.matching.auto.search.defects import sketch_terms, weighted
from meshcorr.matching.auto.search.growth import grow
from meshcorr.matching.auto.search.layouts import Growth, distinct_growths, growth_defect, laid_along
from meshcorr.matching.auto.search.race import race
from meshcorr.matching.auto.search.registration import Candidates, concatenate, distinct
from meshcorr.matching.auto.select.terms import relaxed_views, shell_terms

Start = Candidates | Maps


class Finalist(NamedTuple):
    pair: Pair
    maps: Maps
    samples: Candidates  # the same between samples, before and after it was relaxed
    terms: dict[str, float]
    defect: float  # of the geometry alone
    guidance_gap: float  # what it adds to stray from landmarks and features

    @property
    def relaxed(self) -> Candidates:
        return self.samples.take([1])

    @property
    def race_defect(self) -> float:
        """The defect by the race's weights, which have one scale for wholes and parts."""
        return float(weighted(self.terms, self.pair.settings.sketch_weights))

    @property
    def total(self) -> float:
        return self.defect + self.guidance_gap


def grown_leaders(pair: Pair) -> list[Start]:
    """The best grown maps as they are, and the best once registered, which lets proportions change."""
    # Growth does best from the smaller shape, and of two parts that may be either.
    ways = [pair, pair.swapped()] if pair.b.is_open and not pair.mirrored else [pair]
    grown: list[tuple[float, Maps]] = []
    for way in ways:
        for growth in distinct_growths(way, grow(way), pair.settings.grown_finalists):
            there, back = from_growth(way, growth)
            grown.append((growth_defect(way, growth), (there, back) if way is pair else (back, there)))
    defects, starts = (
        np.array([defect for defect, _ in grown]),
        concatenate([on_samples(pair, maps) for _, maps in grown]),
    )
    defects[defects > defects.min() + pair.settings.grown_margin] = np.inf
    defects += pair.settings.growth_guidance * pair.known.defect(*starts[:2])
    rows = distinct(
        pair.a.sketch,
        pair.b.sketch,
        starts,
        defects,
        pair.settings.grown_finalists,
        pair.settings.finalist_gap,
    )
    # Deforming in turns would shrink a whole onto its part.
    registered = race(pair, starts.take(rows), len(rows), in_turns=False).leaders(pair, 2)
    return [*(grown[row][1] for row in rows), *registered]


def finalists(pair: Pair, starts: Sequence[Start]) -> list[Finalist]:
    return in_threads(finalist, [(pair, start) for start in starts])


def finalist(pair: Pair, start: Start, patches: bool = True) -> Finalist:
    """One map, between samples or the coarse meshes, briefly relaxed."""
    if isinstance(start, Candidates):
        before, maps = start, from_samples(pair, start)
    else:
        before, maps = on_samples(pair, start), start
    maps = relax(pair, maps, pair.settings.trial)
    return judged(pair, maps, concatenate([before, on_samples(pair, maps)]), patches)


def judged(pair: Pair, maps: Maps, samples: Candidates, patches: bool = True) -> Finalist:
    """A relaxed map with its terms."""
    terms = {
        name: float(term.mean())
        for name, term in sketch_terms(pair.a.sketch, pair.b.sketch, samples, pair.settings).items()
    }
    terms |= shell_terms(relaxed_views(pair, maps))
    if pair.is_open and patches:
        terms |= {f"patch {name}": term for name, term in _as_patches(pair, maps).terms.items()}
    defect = weighted(terms, pair.weights if patches else pair.settings.closed_weights)
    return Finalist(
        pair,
        maps,
        samples,
        terms,
        float(defect),
        pair.settings.guidance_weight * float(pair.known.defect(*samples[:2]).mean()),
    )


def _as_patches(pair: Pair, maps: Maps) -> Growth:
    """The smaller shape's patches, laid along the map."""
    scale = pair.scale or overlap_scale(pair, pair.a.coarse, pair.b.coarse, maps)
    if scale > 1 and pair.b.is_open:
        pair, maps, scale = pair.swapped(), maps[::-1], 1 / scale
    a, b, (points, shared, moved) = pair.a, pair.b, maps[0]
    sites, on_b = a.coarse_vertex[a.lattice.vertices], b.coarsened
    images = on_b.sample(np.hstack([on_b.vertices, on_b.normals]), points)
    images[~shared, :3] = moved[~shared]
    vertices = on_b.fine_vertex[on_b.vertex_near(points)]
    return laid_along(pair, images[sites], ~shared[sites], vertices[sites], scale, 8)
