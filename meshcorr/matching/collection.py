"""Maps among many shapes, from a number of alignments that grows linearly."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from meshcorr._support.jobs import run_jobs
from meshcorr._support.storage import PathLike
from meshcorr._support.threads import serial_blas
from meshcorr.correspondence import Correspondence
from meshcorr.geometry.surface import SurfacePoints, Triangulation
from meshcorr.matching.auto.energy.score import margin, score
from meshcorr.matching.auto.hypothesis import Hypothesis, as_given, from_given, hypothesis, ranked
from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.pipeline import conclude, with_cuts, working_map
from meshcorr.matching.auto.prepare.shape import Pyramid, pyramid, reversed_corners
from meshcorr.matching.auto.refine.elastic import OneWay
from meshcorr.matching.auto.refine.stages import polish
from meshcorr.matching.auto.search import problems, search
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.lifting import carry, lift
from meshcorr.matching.method import Arrays, WorkingMap
from meshcorr.matching.prepared_mesh import PreparedMesh, on_whole_meshes
from meshcorr.matching.readings import Reading
from meshcorr.matching.routes import (
    Link,
    Route,
    cycle_errors,
    most_typical,
    profile,
    routes_from,
    with_neighbours,
)
from meshcorr.mesh import Mesh
from meshcorr.mesh.objects import Scene

Read = Callable[[PreparedMesh, PreparedMesh], Reading]

WITNESSES = 3


@dataclass(frozen=True, eq=False, repr=False)
class Collection:
    """Shapes in correspondence: `collection[i, j]` is the Correspondence from mesh i into mesh j."""

    template: int
    _shapes: Sequence[PreparedMesh]
    _from_template: Sequence[WorkingMap]
    _settings: Settings

    @property
    def meshes(self) -> list[Mesh]:
        return [shape.mesh for shape in self._shapes]

    @property
    def prepared(self) -> list[PreparedMesh]:
        """Each mesh as the one object that takes part, which `align` takes without reducing it again."""
        return list(self._shapes)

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
            found = _identity(a.largest)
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

        pair, forward = Pair.of(a, b, self._settings), composed(b, to_a, to_b)
        if to_a.mirrored != to_b.mirrored:
            pair, forward = pair.reflected(), forward._replace(points=reversed_corners(forward.points))
        maps = polish(pair, (forward, composed(a, to_b, to_a)))
        sound = np.maximum(to_a.confidence[1], 1e-3), np.maximum(to_b.confidence[1], 1e-3)
        return working_map(pair, maps, min(to_a.score, to_b.score), sound)


def match_collection(
    meshes: Sequence[Mesh],
    read: Read,
    template: int | None,
    mirror: bool | None,
    settings: Settings,
    jobs: int | None,
    checkpoint: PathLike | None,
) -> Collection:
    def each(*arguments: Any, label: str, keys: list[tuple] | None = None) -> list:
        keys = keys and [(*key, repr(settings)) for key in keys]
        return run_jobs(*arguments, label=label, jobs=jobs, checkpoint=checkpoint, keys=keys)

    shapes = each(_prepared, [(mesh,) for mesh in meshes], label="preparing")
    shapes = _narrowed(shapes, read, each, mirror)
    names, profiles = [_name(shape) for shape in shapes], [profile(shape.largest) for shape in shapes]
    template = most_typical(profiles) if template is None else template
    hub = pyramid(shapes[template].completed().largest)

    def from_template(function: Callable[..., tuple], label: str, given: dict[int, Any]) -> dict[int, tuple]:
        calls = [(hub, shapes[k], own) for k, own in given.items()]
        keys = [(names[template], names[k], own) for k, own in given.items()]
        return dict(zip(given, each(partial(function, settings), calls, label=label, keys=keys), strict=True))

    direct = from_template(_aligned, "aligning", {k: mirror for k in range(len(shapes)) if k != template})
    found = {k: fields for k, (fields, _, _) in direct.items()}
    unsure = [k for k in found if not found[k]]
    links = {(template, k): both for k, (_, both, _) in direct.items()}
    distances = [direct[k][2] if k in direct else hub.sketch.distances for k in range(len(shapes))]

    groups = with_neighbours(profiles, template, unsure)
    calls, keys = ([(mirror, *(items[k] for k in group)) for group in groups] for items in (shapes, names))
    detours = each(partial(_links, settings), calls, label="finding detours", keys=keys)
    for (k, *partners), own in zip(groups, detours, strict=True):
        links |= {(k, other): both for other, both in zip(partners, own, strict=True)}
    ways: dict[tuple[int, int], Link] = {}
    for (i, j), both in links.items():
        ways[i, j], ways[j, i] = (Link(*one) for one in both)
    routes = routes_from(template, ways, cycle_errors(distances, ways))
    found |= from_template(_refined, "refining", {k: routes[k] for k in unsure})

    maps = [_from_fields(*fields) for fields in found.values()]
    maps.insert(template, _identity(hub.surface))
    return Collection(template, shapes, maps, settings)


def _prepared(mesh: Mesh) -> PreparedMesh:
    return PreparedMesh(mesh).after(profile).lean()


def _narrowed(
    shapes: list[PreparedMesh], read: Read, each: Callable[..., list], mirror: bool | None
) -> list[PreparedMesh]:
    """Each mesh as the one object that takes part. All are read against the same one, so that they agree."""

    def scenes(pairs: list[tuple[PreparedMesh, PreparedMesh]]) -> list[Scene]:
        keys = [(_name(own), _name(other), mirror) for own, other in pairs]
        choices = each(_choice, [(read, *pair) for pair in pairs], label="finding clutter", keys=keys)
        found = (own.scenes[depth] for (own, _), (depth, _) in zip(pairs, choices, strict=True))
        return [
            scene if is_apart else scene.together for scene, (_, is_apart) in zip(found, choices, strict=True)
        ]

    narrowed = {k: shape.narrowed(shape.scenes[0]) for k, shape in enumerate(shapes) if shape.is_settled}
    if not narrowed:
        # Two floors may happen to fit, so the first mesh's stays only if several others have its like.
        tried = scenes([(shapes[0], other) for other in shapes[1 : 1 + WITNESSES]])
        narrowed[0] = shapes[0].narrowed(max(tried, key=lambda scene: len(scene.supports)))
    rest, reference = [k for k in range(len(shapes)) if k not in narrowed], narrowed[min(narrowed)]
    for k, scene in zip(rest, scenes([(shapes[k], reference) for k in rest]), strict=True):
        narrowed[k] = shapes[k].narrowed(scene)
    return [narrowed[k] for k in range(len(shapes))]


def _choice(read: Read, shape: PreparedMesh, other: PreparedMesh) -> tuple[int, bool]:
    """How many supports the pair's reading sets aside from a mesh, and whether it takes its pieces apart."""
    scene = read(shape.lean(), other).a
    return len(scene.supports), scene.has_touching


def _name(shape: PreparedMesh) -> tuple[str, str]:
    return shape.mesh.fingerprint, shape.scenes[0].core.key


def _identity(shape: Triangulation) -> WorkingMap:
    own, ones = shape.at_vertices(np.arange(len(shape.vertices))), np.ones(len(shape.vertices))
    return WorkingMap(own, own, (ones, ones), 1.0)


def _passing_pyramid(shape: PreparedMesh) -> Pyramid:
    """A pyramid that the shape does not keep. Making it again takes less than one alignment."""
    return pyramid(shape.lean().largest)


def _searched(settings: Settings, a: Pyramid, b: Pyramid, mirror: bool | None) -> list[Hypothesis]:
    return search(problems(Pair.of(a, b, settings).ordered(), mirror))


def _both_ways(pool: list[Hypothesis]) -> tuple[Link, Link]:
    forward, backward, _ = as_given(pool[:1])
    rest = pool[0].strain, score(pool[0], margin(pool)), pool[0].pair.mirrored
    return Link(forward[0], *rest), Link(backward[0], *rest)


@serial_blas()
def _aligned(settings: Settings, hub: Pyramid, shape: PreparedMesh, mirror: bool | None) -> tuple:
    """The map from the template if it is sure, its two links, and the distances of the shape's samples."""
    own = _passing_pyramid(shape)
    links = _both_ways(pool := _searched(settings, hub, own, mirror))
    return (
        _fields(conclude(with_cuts(pool))) if links[0].score > settings.sure else (),
        links,
        own.sketch.distances,
    )


@serial_blas()
def _links(settings: Settings, mirror: bool | None, shape: PreparedMesh, *partners: PreparedMesh) -> tuple:
    own = _passing_pyramid(shape)
    return tuple(_both_ways(_searched(settings, own, _passing_pyramid(each), mirror)) for each in partners)


@serial_blas()
def _refined(settings: Settings, hub: Pyramid, shape: PreparedMesh, route: Route) -> tuple:
    """The map along a route."""
    among = problems(Pair.of(hub, _passing_pyramid(shape), settings).ordered(), route.mirrored)
    maps = route.there[None], route.back[None]
    found = conclude(with_cuts(ranked(hypothesis(pair, from_given(pair, maps)) for pair in among)[:1]))
    return _fields(replace(found, score=min(route.score, found.score)))


def _fields(found: WorkingMap) -> tuple:
    """What a checkpoint can hold of a map."""
    return found.forward, found.backward, found.confidence, found.score, found.mirrored, found.scale


def _from_fields(forward: Arrays, backward: Arrays, confidence: Arrays, *rest: Any) -> WorkingMap:
    chance, side, scale = rest
    points = SurfacePoints(*forward), SurfacePoints(*backward)
    return WorkingMap(*points, confidence, float(chance), bool(side), float(scale))
