"""Maps among many shapes, from a number of alignments that grows linearly."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from meshcorr._support.jobs import run_jobs
from meshcorr._support.storage import PathLike
from meshcorr._support.threads import serial_blas
from meshcorr.correspondence import Correspondence
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.pipeline import conclude, decide, working_map
from meshcorr.matching.auto.prepare.shape import Pyramid, pyramid, reversed_corners
from meshcorr.matching.auto.refine.elastic import OneWay
from meshcorr.matching.auto.refine.stages import polish
from meshcorr.matching.auto.search.registration import unpinned
from meshcorr.matching.auto.select.finalists import finalist
from meshcorr.matching.auto.select.vote import vote
from meshcorr.matching.lifting import carry, lift
from meshcorr.matching.method import WorkingMap
from meshcorr.matching.prepared_mesh import PreparedMesh, on_whole_meshes
from meshcorr.matching.routes import Link, Route, cycle_errors, plan, routes_from
from meshcorr.mesh import Mesh


@dataclass(frozen=True, eq=False, repr=False)
class Collection:
    """Shapes in correspondence: `collection[i, j]` is the Correspondence from mesh i into mesh j."""

    template: int
    _shapes: Sequence[PreparedMesh]
    _from_template: Sequence[WorkingMap]

    @property
    def meshes(self) -> list[Mesh]:
        return [shape.mesh for shape in self._shapes]

    @property
    def mirrored(self) -> list[bool]:
        """Whether each mesh is of the other side than the template."""
        return [found.mirrored for found in self._from_template]

    def __len__(self) -> int:
        return len(self._shapes)

    def __repr__(self) -> str:
        return f"<Collection of {len(self)} meshes, template {self.meshes[self.template].name}>"

    def __getitem__(self, pair: tuple[int, int]) -> Correspondence:
        i, j = (range(len(self))[operator.index(index)] for index in pair)
        a, b = self._shapes[i], self._shapes[j]
        if i == j:
            found = _identity(pyramid(a.largest))
        elif i == self.template:
            found = self._from_template[j]
        elif j == self.template:
            found = self._from_template[i].reversed()
        else:
            found = self._through_template(i, j)
        return on_whole_meshes(a, b, lift(a.largest, b.largest, found))

    @serial_blas()
    def _through_template(self, i: int, j: int) -> WorkingMap:
        """The composed map, with the detail restored that the template lacks."""
        a, b, template = (pyramid(self._shapes[k].largest) for k in (i, j, self.template))
        to_a, to_b = self._from_template[i], self._from_template[j]

        def composed(target: Pyramid, first: WorkingMap, second: WorkingMap) -> OneWay:
            points = target.surface.closest(
                *carry(template.surface, target.surface, second.forward, first.backward)
            )
            onwards = second.confidence[0][template.surface.vertex_near(first.backward)]
            return OneWay(points, (first.confidence[1] > 0) & (onwards > 0))

        pair, forward = _pair(a, b, to_a.mirrored != to_b.mirrored), composed(b, to_a, to_b)
        if pair.mirrored:
            forward = forward._replace(points=reversed_corners(forward.points))
        maps = polish(pair, (forward, composed(a, to_b, to_a)))
        sound = np.maximum(to_a.confidence[1], 1e-3), np.maximum(to_b.confidence[1], 1e-3)
        return working_map(pair, maps, min(to_a.score, to_b.score), sound)


def match_collection(
    meshes: Sequence[Mesh],
    template: int | None,
    mirror: bool | None,
    jobs: int | None,
    checkpoint: PathLike | None,
) -> Collection:
    each, names = partial(run_jobs, jobs=jobs, checkpoint=checkpoint), [mesh.fingerprint for mesh in meshes]
    prepared = each(PreparedMesh.completed, [(PreparedMesh(mesh),) for mesh in meshes], label="preparing")
    shapes = [pyramid(shape.largest) for shape in prepared]
    hub, pairs = plan(shapes)
    calls, keys = ([(items[i], items[j], mirror) for i, j in pairs] for items in (shapes, names))
    links: dict[tuple[int, int], Link] = {}
    for (i, j), both in zip(pairs, each(_link, calls, label="aligning", keys=keys), strict=True):
        links[i, j], links[j, i] = (Link(*one) for one in both)
    template = hub if template is None else template
    routes = routes_from(template, links, cycle_errors(shapes, links))
    tasks, labels = (
        [(items[template], items[i], routes[i]) for i in sorted(routes)] for items in (shapes, names)
    )
    refined = [
        WorkingMap(
            SurfacePoints(*forward),
            SurfacePoints(*backward),
            confidence,
            float(chance),
            bool(side),
            float(scale),
        )
        for forward, backward, confidence, chance, side, scale in each(
            _refine, tasks, label="refining", keys=labels
        )
    ]
    refined.insert(template, _identity(shapes[template]))
    return Collection(template, prepared, refined)


def _pair(a: Pyramid, b: Pyramid, mirrored: bool = False) -> Pair:
    pair = Pair.of(a, b)
    return pair.reflected() if mirrored else pair


def _identity(shape: Pyramid) -> WorkingMap:
    own, ones = (
        shape.surface.at_vertices(np.arange(len(shape.surface.vertices))),
        np.ones(len(shape.surface.vertices)),
    )
    return WorkingMap(own, own, (ones, ones), 1.0)


@serial_blas()
def _link(a: Pyramid, b: Pyramid, mirror: bool | None) -> tuple[Link, Link]:
    if b.rank > a.rank:
        return _link(b, a, mirror)[::-1]
    verdict = decide(_pair(a, b), mirror)
    winner = verdict.winner
    (forward, backward, _), rest = winner.relaxed, (winner.race_defect, verdict.score, winner.pair.mirrored)
    return Link(forward[0], *rest), Link(backward[0], *rest)


@serial_blas()
def _refine(a: Pyramid, b: Pyramid, route: Route) -> tuple:
    """The fields of the map along a route, as far as they can be saved."""
    is_swapped = b.rank > a.rank
    shapes, maps = ((b, a), route[1::-1]) if is_swapped else ((a, b), route[:2])
    chosen = finalist(_pair(*shapes, route.mirrored), unpinned(maps[0][None], maps[1][None]))
    found = conclude(vote([chosen]))
    found = found.reversed() if is_swapped else found
    return (
        found.forward,
        found.backward,
        found.confidence,
        min(route.score, found.score),
        found.mirrored,
        found.scale,
    )
