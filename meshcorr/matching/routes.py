"""Which pairs of a collection to align, and along which of their maps each shape reaches the template.

Each shape is aligned with the template and, unless that map is sure, with its most similar neighbours. A
wrong map fails to close the triangles that it is part of, so such a shape goes along maps that close theirs.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from meshcorr.correspondence import DOUBTFUL_BELOW
from meshcorr.geometry.surface import Surface
from meshcorr.matching.auto.prepare.shape import pyramid

NEIGHBOURS = 4
# A triangle of maps is closed if it moves points less than this on average.
CLOSED = 0.1
# The share of a link's score that the links of a detour need, to count against it.
CREDIBLE = 0.05


class Link(NamedTuple):
    """One direction of a map between two shapes' samples."""

    samples: np.ndarray
    strain: float
    score: float
    mirrored: bool = False


class Route(NamedTuple):
    """Maps between samples, from the template and to it, and the score of the weakest link on the way."""

    there: np.ndarray
    back: np.ndarray
    score: float
    mirrored: bool


class Profile(NamedTuple):
    """What tells, without a map, how alike two shapes are."""

    spread: np.ndarray  # quantiles of the distances along the surface, and of its girths
    is_open: bool


def profile(surface: Surface) -> Profile:
    """The profile of a working copy, which keeps it even without its pyramid."""
    if "profile" not in surface.derived:
        shape, levels = pyramid(surface), np.linspace(0.02, 0.98, 16)
        spread = [np.quantile(x, levels) for x in (shape.sketch.distances, shape.sketch.traits[:, 0] / 4)]
        surface.derived["profile"] = Profile(np.concatenate(spread), shape.is_open)
    return surface.derived["profile"]


def most_typical(profiles: Sequence[Profile]) -> int:
    """The whole shape that is least unlike the others."""
    spreads, is_open = zip(*profiles, strict=True)
    return int(np.lexsort((cdist(spreads, spreads).sum(axis=1), is_open))[0])


def with_neighbours(profiles: Sequence[Profile], template: int, unsure: Sequence[int]) -> list[list[int]]:
    """Each unsure shape, followed by those besides the template to align it with. No pair comes twice."""
    spreads = np.array([each.spread for each in profiles])
    partners: dict[int, list[int]] = {}
    for k in unsure:
        nearest = np.argsort(np.linalg.norm(spreads - spreads[k], axis=1), kind="stable")
        some = nearest[nearest != k][:NEIGHBOURS].tolist()
        partners[k] = [other for other in some if other != template and k not in partners.get(other, ())]
    return [[k, *some] for k, some in partners.items() if some]


def cycle_errors(
    distances: Sequence[np.ndarray], links: dict[tuple[int, int], Link]
) -> dict[tuple[int, int], float]:
    """How far each link is from the detours through a third shape; NaN if it has none.

    `distances` are between each shape's samples. Detours along links that are themselves in error count for
    less and less (Lerman and Shi 2022).
    """
    partners: list[set[int]] = [set() for _ in distances]
    for i, j in links:
        partners[i].add(j)

    def gap(i: int, k: int, j: int) -> float:
        detour = links[k, j].samples[links[i, k].samples]
        return float(distances[j][detour, links[i, j].samples].mean())

    def witnesses(i: int, j: int) -> list[int]:
        """A way through a stray object says nothing against a far surer link."""
        least = CREDIBLE * links[i, j].score
        return [k for k in partners[i] & partners[j] if min(links[i, k].score, links[k, j].score) >= least]

    gaps = {(i, j): {k: min(gap(i, k, j), gap(j, k, i)) for k in witnesses(i, j)} for i, j in links}
    errors = dict.fromkeys(links, 0.0)
    for sharpness in (0, 5, 10, 20, 40):
        before = errors.copy()
        for (i, j), detours in gaps.items():
            weights = np.exp([-sharpness * np.nansum([before[i, k], before[k, j]]) for k in detours]) + 1e-300
            errors[i, j] = float(np.average(list(detours.values()), weights=weights)) if detours else np.nan
    return errors


def routes_from(
    template: int, links: dict[tuple[int, int], Link], errors: dict[tuple[int, int], float]
) -> dict[int, Route]:
    """For each other shape, the safest path."""
    cost, scores = np.zeros((max(links)[0] + 1,) * 2), {}
    for pair, link in links.items():
        error = errors[pair]
        # Triangles that close make a link no surer, as look-alikes close them around one wrong map.
        scores[pair] = link.score * (DOUBTFUL_BELOW if error >= CLOSED else 1)
        # A steep cost prefers several easy steps to one that strains the shapes.
        strain = link.strain / 20 + np.nan_to_num(error, nan=CLOSED) / CLOSED * 2
        cost[pair] = np.exp(min(strain, 50)) / (link.score + 0.05)
    previous = dijkstra(cost, indices=template, return_predecessors=True)[1]
    routes = {}
    for end in set(range(len(cost))) - {template}:
        path = [end]
        while path[-1] != template:
            path.append(int(previous[path[-1]]))
        steps = list(itertools.pairwise(path))
        back, there = links[steps[0]].samples, links[steps[0][::-1]].samples
        for i, j in steps[1:]:
            back, there = links[i, j].samples[back], there[links[j, i].samples]
        mirrored = sum(bool(links[step].mirrored) for step in steps) % 2 == 1
        routes[end] = Route(there, back, float(min(scores[step] for step in steps)), mirrored)
    return routes
