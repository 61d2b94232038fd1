"""One map between two scenes, from maps between single objects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from meshcorr.correspondence import DOUBTFUL_BELOW, Correspondence, PointMap, point_map
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.matching.following import between_cavities, between_supports, pieces_along, turned_with_layout
from meshcorr.matching.landmarks import pin
from meshcorr.matching.pairing import Pair, choose_partners
from meshcorr.mesh.clean import are_finite
from meshcorr.mesh.objects import Object, Part, Scene
from meshcorr.mesh.topology import components

AlignPair = Callable[[Part, Part, np.ndarray, Correspondence | None], Correspondence]
"""Aligns two parts' meshes, given landmarks (L, 2) and perhaps an initial map, both on those meshes."""

MOST_ALTERNATIVES = 3


def align_objects(
    a: Scene,
    b: Scene,
    align_pair: AlignPair,
    landmarks: np.ndarray,
    initial: Correspondence | None = None,
    is_steered: bool = False,
) -> Correspondence:
    """The map between two scenes' meshes that takes each object to its own partner.

    Landmarks (L, 2) and an initial map decide the partners that they touch. A support follows the objects
    onto one that lies in the same place. Nothing is mapped onto what has no partner, and there the confidence
    is 0. If the user has steered the maps, no object is turned otherwise than its own map has it.
    """
    if a.is_plain and b.is_plain:
        return align_pair(a.objects[0].outer, b.objects[0].outer, landmarks, initial)
    return _Matcher(*_tied_by(landmarks, a, b), align_pair, landmarks, initial).best(is_steered)


def align_along(
    guide: Correspondence, a: Scene, b: Scene, align_pair: AlignPair
) -> tuple[Correspondence, bool]:
    """The same, keeping every object that fits its partner where and as `guide` lays it.

    The flag says whether anything but a support rests on the guide.
    """
    if not (laid := pieces_along(guide, a, b)):
        return guide, True
    result = _Matcher(a, b, align_pair, np.empty((0, 2), int), None, laid).best()
    is_guided = not all(a.objects[i].is_support and b.objects[j].is_support for i, j in laid)
    return replace(result, make_alternatives=guide.make_alternatives) if is_guided else result, is_guided


@dataclass(eq=False)
class _Matcher:
    a: Scene
    b: Scene
    align_pair: AlignPair
    landmarks: np.ndarray
    initial: Correspondence | None
    matches: dict[Pair, Correspondence] = field(default_factory=dict)

    def best(self, is_steered: bool = False) -> Correspondence:
        here, there = ([each.outer.mesh for each in scene.objects] for scene in (self.a, self.b))
        pairs, rival, is_open = choose_partners(here, there, self.match, self.given_pairs())
        if not is_steered:
            matches = [self.match(*pair) for pair in pairs]
            parts = [(self.a.objects[i].outer, self.b.objects[j].outer) for i, j in pairs]
            self.matches.update(zip(pairs, turned_with_layout(parts, matches), strict=True))
        result = self.merged({pair: self.match(*pair) for pair in pairs}, is_open)
        return replace(result, make_alternatives=partial(self.alternatives, pairs, rival, is_open))

    def match(self, i: int, j: int) -> Correspondence:
        if (i, j) not in self.matches:
            here, there = self.a.objects[i].outer, self.b.objects[j].outer
            landmarks = np.c_[_positions(here, self.landmarks[:, 0]), _positions(there, self.landmarks[:, 1])]
            initial = self.initial and _restricted(self.initial, here, there)
            self.matches[i, j] = self.align_pair(
                here, there, landmarks[(landmarks >= 0).all(axis=1)], initial
            )
        return self.matches[i, j]

    def given_pairs(self) -> list[Pair]:
        """The partners already matched, then those that landmarks join, and then those of an initial map."""
        on_a, on_b = _owners(self.a), _owners(self.b)
        wanted = [*self.matches, *zip(on_a[self.landmarks[:, 0]], on_b[self.landmarks[:, 1]], strict=True)]
        if self.initial is not None:
            reached = np.where(self.initial.overlap, on_b[self.initial.vertex_map], -1)
            wanted += [
                (i, np.bincount(reached[on_a == i] + 1).argmax() - 1) for i in range(len(self.a.objects))
            ]
        partners: dict[int, int] = {}
        for i, j in wanted:
            if min(i, j) >= 0 and j not in partners.values():
                partners.setdefault(int(i), int(j))
        return list(partners.items())

    def alternatives(
        self, pairs: Sequence[Pair], rival: Sequence[Pair], is_open: bool
    ) -> tuple[Correspondence, ...]:
        """The rival partners if they are as good, and the other maps of one object at a time."""
        chosen = {pair: self.match(*pair) for pair in pairs}
        choices = [{pair: self.match(*pair) for pair in rival}] if is_open else []
        for pair in sorted(pairs, key=lambda pair: chosen[pair].score):
            if len(choices) < MOST_ALTERNATIVES:
                choices += [chosen | {pair: other} for other in chosen[pair].alternatives]
        others = (self.merged(choice, is_open) for choice in choices)
        return tuple(sorted(others, key=lambda other: -other.score))

    def merged(self, matches: dict[Pair, Correspondence], is_open: bool) -> Correspondence:
        partners = [(self.a.objects[i], self.b.objects[j], match) for (i, j), match in matches.items()]
        forward = _one_way(self.a, self.b, partners)
        backward = _one_way(self.b, self.a, [(there, here, match.inverse) for here, there, match in partners])
        sizes = [np.array([each.outer.area for each in scene.objects]) for scene in (self.a, self.b)]
        paired = [
            size[list(own)] / size.sum() for size, own in zip(sizes, zip(*matches, strict=True), strict=True)
        ]
        # Which way round a floor lies on another says nothing of what stands on them.
        counts = np.array([not (here.is_support and there.is_support) for here, there, _ in partners])
        shares = np.sqrt(paired[0] * paired[1]) * (counts | ~counts.any())
        shares /= shares.sum()
        scores, scales, sides = np.array([(m.score, m.scale, m.mirrored) for m in matches.values()]).T
        # The map is as doubtful as its worst object, unless that is a very small one.
        score = float((1 - (1 - scores) * np.minimum(10 * shares / shares.max(), 1)).min())
        # One file may hold more than the other. But what is left over in both may have belonged together.
        score *= min(float(max(each.sum() for each in paired)), 1.0)
        result = Correspondence(
            self.a.mesh,
            self.b.mesh,
            forward,
            backward,
            0.9 * DOUBTFUL_BELOW * score if is_open else score,
            mirrored=bool(shares @ sides > 0.5),
            scale=float(np.exp(shares @ np.log(scales))),
        )
        return pin(result, self.landmarks) if len(self.landmarks) else result


def _owners(scene: Scene) -> np.ndarray:
    """For each vertex its object, or -1."""
    owner = np.full(len(scene.mesh.vertices), -1)
    for number, each in enumerate(scene.objects):
        for part in filter(None, (each.outer, each.inner)):
            owner[part.vertices] = number
    return owner


def _tied_by(landmarks: np.ndarray, a: Scene, b: Scene) -> tuple[Scene, Scene]:
    """The scenes, with the objects that landmarks send to one partner taken as one."""
    links = np.c_[_owners(a)[landmarks[:, 0]], _owners(b)[landmarks[:, 1]]]
    count = len(a.objects)
    label = components(np.add(links[(links >= 0).all(axis=1)], (0, count)), count + len(b.objects))
    return a.joined(label[:count]), b.joined(label[count:])


def _positions(part: Part, vertices: np.ndarray) -> np.ndarray:
    """The part's numbers for the user's vertices, or -1."""
    place = np.searchsorted(part.vertices, vertices).clip(max=len(part.vertices) - 1)
    return np.where(part.vertices[place] == vertices, place, -1)


def _restricted(initial: Correspondence, here: Part, there: Part) -> Correspondence | None:
    """An initial map as one between two parts; None if it does not join them."""
    maps = []
    for match, source, target in (initial, here, there), (initial.inverse, there, here):
        faces, barycentric = ClosestPoints(target.mesh)(match.points[source.vertices])
        lands = _positions(target, match.vertex_map[source.vertices]) >= 0
        maps.append(point_map(target.mesh, faces, barycentric, match.confidence[source.vertices] * lands))
    if not (maps[0].confidence.any() and maps[1].confidence.any()):
        return None
    return Correspondence(
        here.mesh, there.mesh, maps[0], maps[1], initial.score, mirrored=initial.mirrored, scale=initial.scale
    )


def _one_way(a: Scene, b: Scene, partners: list[tuple[Object, Object, Correspondence]]) -> PointMap:
    count = len(a.mesh.vertices)
    faces, barycentric, confidence = np.full(count, -1), np.zeros((count, 3)), np.zeros(count)
    maps = between_supports(a, b, [match for _, _, match in partners])
    for here, there, match in partners:
        maps.append((here.outer, there.outer, match.forward))
        if here.inner and there.inner:
            maps.append((here.inner, there.inner, between_cavities(here.inner, there, match)))
    for source, target, points in maps:
        faces[source.vertices] = target.faces[points.faces]
        barycentric[source.vertices], confidence[source.vertices] = points.barycentric, points.confidence
    # Every vertex needs an image. The rest borrow one from a vertex nearby, with no confidence.
    is_finite, rest = are_finite(a.mesh.vertices), np.flatnonzero(faces < 0)
    lenders = np.flatnonzero((faces >= 0) & is_finite)
    lenders = lenders[:: len(lenders) // 2000 + 1]
    places = np.where(is_finite[rest, None], a.mesh.vertices[rest], 0).clip(-1e100, 1e100)
    lender = lenders[KDTree(a.mesh.vertices[lenders]).query(places, eps=0.1)[1]]
    faces[rest], barycentric[rest] = faces[lender], barycentric[lender]
    return point_map(b.mesh, faces, barycentric, confidence)
