"""Maps for what has too few features of its own, and follows the map of what lies around it."""

import numpy as np
from scipy.spatial import KDTree

from meshcorr.correspondence import Correspondence, PointMap, point_map, round_trip_confidence
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.procrustes import best_rotation, best_similarity, transformed
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.mesh.clean import are_finite
from meshcorr.mesh.clutter import spread_points
from meshcorr.mesh.objects import Object, Part, Scene
from meshcorr.mesh.topology import lengths

# In radii of an object: how far from where it is expected a counterpart may be, and the root mean square gap
# within which two surfaces are one shape, meshed twice.
REACH, CONGRUENT = 0.25, 0.02
MOST_STRETCH = 1.25  # of one direction over another, where nothing but the layout speaks for a map
SAMPLES, ROUNDS = 400, 12


def turned_with_layout(parts: list[tuple[Part, Part]], matches: list[Correspondence]) -> list[Correspondence]:
    """The maps between partners, with symmetric objects turned the way that the files lie on each other.

    A box or a board fits its partner as well upside down, and only the objects around it can tell.
    """
    if len(parts) < 2:
        return matches
    side = _side(matches)
    here, there = ([part.spread(SAMPLES) for part in own] for own in zip(*parts, strict=True))
    turns = []
    for (source, _), spread, match in zip(parts, here, matches, strict=True):
        images = spread._replace(corners=np.searchsorted(source.vertices, spread.corners)).of(match.points)
        turns.append(best_rotation(side * spread.points, images))
    x, y = (_centred(np.array([each.points.mean(axis=0) for each in own])) for own in (here, there))
    x, y = side * x / (np.linalg.norm(x) + 1e-100), y / (np.linalg.norm(y) + 1e-100)
    # Objects in a row leave the turn about it open, so their own maps have a small say.
    layout, turned = nearest_rotation(x.T @ y + 0.02 * np.mean(turns, axis=0)), list(matches)
    if np.linalg.norm(x @ layout - y) > REACH:  # they were laid out anew
        return matches
    departs = np.linalg.norm(turns - layout, axis=(1, 2)) > REACH
    for k in np.flatnonzero(departs | [match.doubtful for match in matches]):
        if laid := _laid_on(*parts[k], side * layout, MOST_STRETCH):
            turned[k] = laid
    return turned


def _laid_on(
    source: Part, target: Part, turn: np.ndarray, most_stretch: float = np.inf
) -> Correspondence | None:
    """The affine map near a turn (3, 3), which acts on rows, that lays one part on the other, if any does."""
    here, there = source.spread(SAMPLES), target.spread(SAMPLES)
    start, end, radius = here.points.mean(axis=0), there.points.mean(axis=0), there.radius
    # The one that gives them the same spread in every direction. The floor under it serves flat parts.
    own, other = (
        np.cov(x.T) + 1e-5 * x.var(axis=0).sum() * np.eye(3) for x in (here.points @ turn, there.points)
    )
    root = _root(own)
    first = turn @ np.linalg.solve(root, np.linalg.solve(root, _root(root @ other @ root)).T)
    onto_source, onto_target, linear = ClosestPoints(source.mesh), ClosestPoints(target.mesh), first
    for _ in range(ROUNDS):
        x = np.r_[here.points, onto_source.points((there.points - end) @ np.linalg.inv(linear) + start)[1]]
        y = np.r_[onto_target.points((here.points - start) @ linear + end)[1], there.points]
        start, end, ridge = x.mean(axis=0), y.mean(axis=0), 1e-5 * len(x) * here.radius**2
        x, y = x - start, y - end
        linear = np.linalg.solve(x.T @ x + ridge * np.eye(3), x.T @ y + ridge * first)
    stretches, gap = np.linalg.svdvals(linear), np.sqrt(np.square(x @ linear - y).sum(axis=1).mean())
    if gap > CONGRUENT * radius or stretches[0] > most_stretch * stretches[2]:
        return None
    forward = _landing((source.mesh.vertices - start) @ linear + end, target, radius)
    backward = _landing((target.mesh.vertices - end) @ np.linalg.inv(linear) + start, source, here.radius)
    score, is_mirrored = float(round_trip_confidence(gap / radius / 4)), bool(np.linalg.det(turn) < 0)
    return Correspondence(
        source.mesh, target.mesh, forward, backward, score, tuple, is_mirrored, radius / here.radius
    )


def pieces_along(guide: Correspondence, a: Scene, b: Scene) -> dict[tuple[int, int], Correspondence]:
    """Affine maps between those objects that fit each other as a map of everything at once lays them.

    Such a map knows which way up a chair's legs are, but is strained where they meet the seat.
    """
    targets = [each.outer.spread(SAMPLES).points for each in b.objects]
    tree, owner = KDTree(np.vstack(targets)), np.arange(len(targets)).repeat(list(map(len, targets)))
    found: dict[tuple[int, int], Correspondence] = {}
    side = _side([guide])
    for i, each in enumerate(a.objects):
        # Vertices cannot vote: half of a modelled leg's lie on the seat.
        spread = each.outer.spread(SAMPLES)
        images, is_matched = spread.of(guide.points), spread.of(guide.overlap) > 0.5
        j = int(np.bincount(owner[tree.query(images)[1]], is_matched).argmax())
        if is_matched.mean() > 0.5 and all(j != taken for _, taken in found):
            turn = side * best_rotation(side * spread.points, images)
            if laid := _laid_on(each.outer, b.objects[j].outer, turn):
                found[i, j] = laid
    return found


def between_supports(a: Scene, b: Scene, matches: list[Correspondence]) -> list[tuple[Part, Part, PointMap]]:
    """Each support of a, moved rigidly with all that it bears, onto any support of b that it then meets."""
    if not (a.supports and b.supports):
        return []
    points = np.vstack([match.source.vertices[match.overlap] for match in matches])
    images = np.vstack([match.points[match.overlap] for match in matches])
    side, radius, maps = _side(matches), b.core.radius, []
    motion = best_similarity(side * points, images, np.ones(len(points)))
    for own in a.supports:
        expected = transformed(motion, side * own.mesh.vertices)
        # A slight error in the turn lifts a support the more, the farther it reaches.
        reach = np.maximum(radius, lengths(expected - images.mean(axis=0)) / 2)
        tried = [(own, other, _landing(expected, other, reach)) for other in b.supports]
        maps.append(max(tried, key=lambda each: each[2].confidence.sum()))
    return [each for each in maps if each[2].confidence.any()]


def between_cavities(walls: Part, partner: Object, outside: Correspondence) -> PointMap:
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
    beside = outside.confidence[usable[tree.query(walls.mesh.vertices, eps=0.1)[1]]]
    return _landing(expected, partner.inner, partner.outer.radius, beside)


def _landing(
    expected: np.ndarray, target: Part, radius: np.ndarray | float, trust: np.ndarray | float = 1.0
) -> PointMap:
    """The points of a part closest to those expected (p, 3), less sure the farther off they are."""
    faces, barycentric = ClosestPoints(target.mesh)(expected)
    found = np.einsum("pc,pcx->px", barycentric, target.mesh.vertices[target.mesh.corners[faces]])
    gap = lengths(found - expected) / radius
    return point_map(target.mesh, faces, barycentric, trust * round_trip_confidence(gap / 4) * (gap < REACH))


def _centred(points: np.ndarray) -> np.ndarray:
    return points - points.mean(axis=0)


def _root(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.abs(values)) @ vectors.T


def _side(matches: list[Correspondence]) -> int:
    """-1 if most of the maps are mirrored, and otherwise 1."""
    return -1 if np.mean([match.mirrored for match in matches]) > 0.5 else 1
