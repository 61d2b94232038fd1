"""Maps among many shapes, from a number of alignments that grows linearly.

Each shape is aligned with a central one and with its most similar neighbours. A wrong map fails to close
the triangles that it is part of, so each shape reaches the template along the maps that close theirs.
"""

import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from meshcorr._support.progress import progress
from meshcorr._support.threads import serial_blas
from meshcorr.correspondence import Correspondence
from meshcorr.geometry.surface import Surface, SurfacePoints, Triangulation
from meshcorr.matching.auto.pipeline import finish, working_copy
from meshcorr.matching.auto.prepare.shape import Prepared, prepare
from meshcorr.matching.auto.refine.stages import on_samples, polish
from meshcorr.matching.auto.search.guidance import NO_LANDMARKS, guidance
from meshcorr.matching.auto.search.race import search
from meshcorr.matching.auto.search.registration import unpinned
from meshcorr.matching.auto.select.closing import reconsider
from meshcorr.matching.auto.select.vote import SURE_MARGIN, finalist, vertex_confidence, vote
from meshcorr.matching.lifting import WorkingMap, carry, lift, vertex_matching
from meshcorr.mesh import Mesh

NEIGHBOURS = 4
# A triangle of maps is closed if it moves points less than this on average.
CLOSED = 0.1


class Link(NamedTuple):
    """One direction of a map between two shapes' samples."""

    samples: np.ndarray
    defect: float
    margin: float


@dataclass(frozen=True, eq=False, repr=False)
class Collection:
    """Shapes in correspondence: `collection[i, j]` is the Correspondence from mesh i into mesh j."""

    template: int
    _surfaces: Sequence[Surface]
    _shapes: Sequence[Prepared]
    _from_template: Sequence[WorkingMap]

    @property
    def meshes(self) -> list[Mesh]:
        return [surface.mesh for surface in self._surfaces]

    def __len__(self) -> int:
        return len(self._surfaces)

    def __repr__(self) -> str:
        return f"<Collection of {len(self)} meshes, template {self.meshes[self.template].name}>"

    def __getitem__(self, pair: tuple[int, int]) -> Correspondence:
        i, j = (range(len(self))[operator.index(index)] for index in pair)
        if i == j:
            matching = _identity(self._surfaces[i])
        elif i == self.template:
            matching = self._from_template[j]
        elif j == self.template:
            matching = self._from_template[i].reversed()
        else:
            matching = self._through_template(i, j)
        return lift(self._surfaces[i], self._surfaces[j], matching)

    def _through_template(self, i: int, j: int) -> WorkingMap:
        """The composed map, with the detail restored that the template lacks."""
        a, b, template = self._shapes[i], self._shapes[j], self._shapes[self.template].surface
        to_a, to_b = self._from_template[i], self._from_template[j]

        def composed(target: Triangulation, first: SurfacePoints, second: SurfacePoints) -> SurfacePoints:
            return target.closest(*carry(template, target, second, first))

        maps = (
            composed(b.surface, to_a.backward, to_b.forward),
            composed(a.surface, to_b.backward, to_a.forward),
        )
        forward, backward = polish(a, b, maps, NO_LANDMARKS)
        confidence = vertex_confidence(a.fine, b.fine, forward, backward)
        return WorkingMap(forward.points, backward.points, confidence, min(to_a.score, to_b.score))


def match_collection(meshes: Sequence[Mesh], template: int | None, jobs: int | None) -> Collection:
    def each(function: Callable[..., Any], calls: Sequence[tuple], label: str) -> list:
        tasks = (delayed(function)(*arguments) for arguments in calls)
        results = Parallel(jobs, return_as="generator", max_nbytes=None)(tasks)
        return list(progress(results, label=label, total=len(calls)))

    surfaces, shapes = zip(*each(_prepare, [(mesh,) for mesh in meshes], "preparing"), strict=True)
    hub, pairs = plan(shapes)
    links: dict[tuple[int, int], Link] = {}
    for (i, j), both in zip(
        pairs, each(_link, [(shapes[i], shapes[j]) for i, j in pairs], "aligning"), strict=True
    ):
        links[i, j], links[j, i] = both
    template = hub if template is None else template
    routes = routes_from(template, links, cycle_errors(shapes, links))
    others = [i for i in range(len(shapes)) if i != template]
    refined = each(_refine, [(shapes[template], shapes[i], *routes[i]) for i in others], "refining")
    refined.insert(template, _identity(surfaces[template]))
    return Collection(template, surfaces, shapes, refined)


def plan(shapes: Sequence[Prepared]) -> tuple[int, list[tuple[int, int]]]:
    """The most typical whole shape, and the pairs to align, judged by the spread of distances and girths."""
    levels = np.linspace(0.02, 0.98, 16)
    signatures = [
        np.concatenate(
            [np.quantile(x, levels) for x in (shape.sketch.distances, shape.sketch.traits[:, 0] / 4)]
        )
        for shape in shapes
    ]
    unlike = cdist(signatures, signatures)
    hub = int(np.lexsort((unlike.sum(axis=1), [shape.is_open for shape in shapes]))[0])
    np.fill_diagonal(unlike, np.inf)
    partners = [{hub, *np.argsort(row, kind="stable")[:NEIGHBOURS].tolist()} for row in unlike]
    return hub, sorted({(min(i, j), max(i, j)) for i, some in enumerate(partners) for j in some if i != j})


def cycle_errors(
    shapes: Sequence[Prepared], links: dict[tuple[int, int], Link]
) -> dict[tuple[int, int], float]:
    """How far each link is from the detours through a third shape; NaN if it has none.

    Detours along links that are themselves in error count for less and less (Lerman and Shi 2022).
    """
    partners: list[set[int]] = [set() for _ in shapes]
    for i, j in links:
        partners[i].add(j)

    def gap(i: int, k: int, j: int) -> float:
        detour = links[k, j].samples[links[i, k].samples]
        return float(shapes[j].sketch.distances[detour, links[i, j].samples].mean())

    gaps = {(i, j): {k: min(gap(i, k, j), gap(j, k, i)) for k in partners[i] & partners[j]} for i, j in links}
    errors = dict.fromkeys(links, 0.0)
    for sharpness in (0, 5, 10, 20, 40):
        before = errors.copy()
        for (i, j), detours in gaps.items():
            weights = np.exp([-sharpness * (before[i, k] + before[k, j]) for k in detours]) + 1e-300
            errors[i, j] = float(np.average(list(detours.values()), weights=weights)) if detours else np.nan
    return errors


def routes_from(
    template: int, links: dict[tuple[int, int], Link], errors: dict[tuple[int, int], float]
) -> dict[int, tuple[np.ndarray, np.ndarray, float]]:
    """For each other shape, the maps from and to the template along the safest path, and their margin."""
    cost = np.zeros((max(links)[0] + 1,) * 2)
    margins = {}
    for pair, link in links.items():
        error = errors[pair]
        # A steep cost prefers several easy steps to one that strains the shapes.
        cost[pair] = np.exp(min(link.defect / 20 + np.nan_to_num(error, nan=CLOSED) / CLOSED * 2, 50))
        margins[pair] = link.margin if np.isnan(error) else SURE_MARGIN if error < CLOSED else 0.0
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
        routes[end] = there, back, min(margins[step] for step in steps)
    return routes


def _identity(surface: Surface) -> WorkingMap:
    own = np.arange(len(surface.vertices))
    return vertex_matching(surface, surface, own, own)


@serial_blas()
def _prepare(mesh: Mesh) -> tuple[Surface, Prepared]:
    surface = working_copy(mesh)
    # Workers are sent the bare working copy, without the user's mesh behind it.
    return surface, prepare(Triangulation(surface.vertices, surface.faces))


@serial_blas()
def _link(a: Prepared, b: Prepared) -> tuple[Link, Link]:
    if b.rank > a.rank:
        return _link(b, a)[::-1]
    nothing = guidance(a, b, NO_LANDMARKS)
    winner, margin, _ = reconsider(a, b, vote(a, b, *search(a, b, nothing), nothing), nothing)
    forward, backward, _ = on_samples(a, b, winner.maps)
    return Link(forward[0], winner.defect, margin), Link(backward[0], winner.defect, margin)


@serial_blas()
def _refine(a: Prepared, b: Prepared, forward: np.ndarray, backward: np.ndarray, margin: float) -> WorkingMap:
    nothing = guidance(a, b, NO_LANDMARKS)
    return finish(a, b, finalist(a, b, unpinned(forward[None], backward[None]), nothing), margin, nothing)
