"""One map between two files that hold several objects, or clutter, from maps between single objects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from meshcorr.correspondence import DOUBTFUL_BELOW, Correspondence, PointMap, point_map, round_trip_confidence
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.matching.landmarks import pin
from meshcorr.matching.pairing import Pair, choose_partners
from meshcorr.mesh.clean import are_finite
from meshcorr.mesh.clutter import spread_points
from meshcorr.mesh.objects import Object, Part, Scene
from meshcorr.mesh.topology import components, lengths

AlignPair = Callable[[Part, Part, np.ndarray, Correspondence | None], Correspondence]
"""Aligns two parts' meshes, given landmarks (L, 2) and perhaps an initial map, both on those meshes."""

MOST_ALTERNATIVES = 3
# Objects that touch are taken for the parts of one, unless they match this much better apart.
BETTER_APART = 0.1
# How far from the wall of a cavity its counterpart may be, in radii of the object.
WALL_REACH = 0.25


def align_objects(
    a: Scene, b: Scene, align_pair: AlignPair, landmarks: np.ndarray, initial: Correspondence | None = None
) -> Correspondence:
    """The map between two scenes' meshes that takes each object to its own partner.

    Landmarks (L, 2) and an initial map decide the partners that they touch. Nothing is mapped onto clutter or
    onto an object without a partner, and there the confidence is 0.
    """
    if a.is_plain and b.is_plain:
        return align_pair(a.objects[0].outer, b.objects[0].outer, landmarks, initial)
    together = None
    if len(a.objects) != len(b.objects) and all(len(s.objects) == 1 or s.is_assembly for s in (a, b)):
        whole_a, whole_b = (scene.joined(np.zeros(len(scene.objects))) for scene in (a, b))
        together = _Matcher(whole_a, whole_b, align_pair, landmarks, initial).best()
        if together.score > 1 - BETTER_APART:
            return together
    apart = _Matcher(*_tied_by(landmarks, a, b), align_pair, landmarks, initial).best()
    return together if together and together.score > apart.score - BETTER_APART else apart


@dataclass(eq=False)
class _Matcher:
    a: Scene
    b: Scene
    align_pair: AlignPair
    landmarks: np.ndarray
    initial: Correspondence | None
    matches: dict[Pair, Correspondence] = field(default_factory=dict)

    def best(self) -> Correspondence:
        here, there = ([each.outer.mesh for each in scene.objects] for scene in (self.a, self.b))
        pairs, rival, is_open = choose_partners(here, there, self.match, self.given_pairs())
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
        """The partners that landmarks join, and then those that most of an initial map joins."""
        on_a, on_b = _owners(self.a), _owners(self.b)
        wanted = list(zip(on_a[self.landmarks[:, 0]], on_b[self.landmarks[:, 1]], strict=True))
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
        shares = np.array([_radius(here.outer) ** 2 for here, _, _ in partners])
        shares /= shares.sum()
        scores, scales, sides = np.array([(m.score, m.scale, m.mirrored) for m in matches.values()]).T
        # The map is as doubtful as its worst object, unless that is a very small one.
        score = float((1 - (1 - scores) * np.minimum(10 * shares / shares.max(), 1)).min())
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


def _radius(part: Part) -> float:
    corners = part.mesh.corners[are_finite(part.mesh.vertices)[part.mesh.corners].all(axis=1)]
    return float(np.sqrt(spread_points(part.mesh.vertices, corners, 2000).points.var(axis=0).sum()))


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
    for here, there, match in partners:
        maps = [(here.outer, there.outer, match.forward)]
        if here.inner and there.inner:
            maps.append((here.inner, there.inner, _between_cavities(here.inner, there, match)))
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


def _between_cavities(walls: Part, partner: Object, outside: Correspondence) -> PointMap:
    """Inner walls have few features of their own, so they follow the outer map, extended smoothly inwards."""
    from scipy.interpolate import RBFInterpolator

    assert partner.inner is not None
    source, centre = outside.source, walls.mesh.vertices.mean(axis=0)
    usable = np.flatnonzero(are_finite(source.vertices))
    tree, spread = KDTree(source.vertices[usable]), spread_points(source.vertices, source.corners, 500).points
    anchors = usable[np.unique(tree.query(spread)[1])]
    size = lengths(source.vertices[anchors] - centre).mean()
    smoothing = 1e-3 / (outside.confidence[anchors] + 1e-3)
    warp = RBFInterpolator(
        (source.vertices[anchors] - centre) / size,
        outside.points[anchors],
        smoothing=smoothing,
        kernel="linear",
        degree=1,
    )
    expected = warp((walls.mesh.vertices - centre) / size)
    faces, barycentric = ClosestPoints(partner.inner.mesh)(expected)
    found = np.einsum(
        "pc,pcx->px", barycentric, partner.inner.mesh.vertices[partner.inner.mesh.corners[faces]]
    )
    gap = lengths(found - expected) / _radius(partner.outer)
    beside = outside.confidence[usable[tree.query(walls.mesh.vertices, eps=0.1)[1]]]
    confidence = beside * round_trip_confidence(gap / 4) * (gap < WALL_REACH)
    return point_map(partner.inner.mesh, faces, barycentric, confidence)
