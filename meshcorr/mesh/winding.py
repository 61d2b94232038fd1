"""Which side of a surface is its outside."""

import numpy as np
from scipy.spatial import KDTree

from meshcorr.mesh.topology import area_vectors, components, lengths, side_partners, sides, sum_by, unit

# The weights of the evidence on an open patch. On half of a ball, volume and bending give about 1 each.
VOLUME, BENDING = 5.0, 0.2
# A rim that runs beside another's for all of its length, and two flat patches that could face one camera.
SEAM, ONE_VIEW = 8.0, 4.0
# A flat shape has no outside, so the winding of most of its faces stands.
AS_GIVEN = 0.01
# With less rim than this on a unit of area, a patch's volume is enough.
NEARLY_CLOSED = 0.5
# A face's corners from each of them on, forwards and then backwards.
_TURNS = np.array([[0, 1, 2], [1, 2, 0], [2, 0, 1], [0, 2, 1], [1, 0, 2], [2, 1, 0]])


def wind_outwards(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The faces, wound consistently and with outward normals, each starting at its lowest corner.

    A closed patch encloses a positive volume. An open one bulges outwards on the whole, and faces the same
    way as the patches beside it, which settles those that are thin, flat or hollow.
    """
    vertices = vertices - vertices[faces.min()]  # volumes about a far origin would lose their digits
    partner, ends = side_partners(faces), sides(faces)
    first = np.flatnonzero(partner > np.arange(len(partner)))
    second = partner[first]
    twins = np.stack([first // 3, second // 3], axis=1)
    patch, sign = _two_colour(twins, ends.take(2 * first) == ends.take(2 * second), len(faces))

    normals = area_vectors(vertices, faces) * sign[:, None]
    outward = np.bincount(patch, np.einsum("fx,fx->f", vertices.take(faces[:, 0], axis=0), normals))
    if len(rim := np.flatnonzero(partner < 0)):

        def along(some: np.ndarray) -> np.ndarray:
            tail, head = vertices.take(ends.take(some, axis=0).T, axis=0)
            return (head - tail) * sign[some // 3, None]

        area, middle = lengths(normals), sum(vertices.take(corner, axis=0) for corner in faces.T) / 3
        size = np.sqrt(np.bincount(patch, area)) + 1e-50
        centroid, net = (sum_by(patch, x) / size[:, None] ** 2 for x in (middle * area[:, None], normals))
        volume = (outward / size**2 - (centroid * net).sum(axis=1)) / size
        openness = np.bincount(patch[rim // 3], lengths(along(rim)), len(size)) / size
        is_open, normals, largest = openness > NEARLY_CLOSED, unit(normals), size.argmax()
        bent = np.flatnonzero(is_open[patch[twins[:, 0]]])
        turn = np.einsum("ex,ex->e", np.cross(*normals.take(twins[bent].T, axis=0)), along(first[bent]))
        bending = np.bincount(patch[twins[bent, 0]], turn, len(size)) / size
        own = np.where(is_open, VOLUME * volume + BENDING * bending, SEAM * np.sign(volume))
        # Flat patches enclose nothing alone, but may together.
        offset = (centroid - size**2 @ centroid / area.sum()) / np.sqrt(area.sum())
        own += VOLUME * (offset * net).sum(axis=1) * size**2 / area.sum()
        own[largest] += AS_GIVEN * (area * sign)[patch == largest].sum() / size[largest] ** 2
        seams = _seams(vertices[ends[rim]].mean(axis=1), along(rim), normals[rim // 3], patch[rim // 3], size)
        outward = np.where(openness > 0, _together(own, net @ net[largest], largest, *seams), outward)
    a, b, c = faces.T
    turn = (a > np.minimum(b, c)) * (1 + (b > c)) + 3 * (outward[patch] * sign < 0)
    return faces.take(_TURNS.take(turn, axis=0) + np.arange(0, faces.size, 3)[:, None])


def agreeing_signs(pairs: np.ndarray, evidence: np.ndarray, count: int) -> np.ndarray:
    """A sign for each of `count` nodes, given the evidence (e,) that the pairs (e, 2) have equal signs.

    Groups of nodes merge along their strongest links, and the links between two groups add up, so that no
    single wrong link turns a whole region over (Jakob, Buchenau and Guthe 2019).
    """
    group, signs = np.arange(count), np.ones(count)
    tail, head = pairs.T
    while (live := (tail != head) & (evidence != 0)).any():
        keys = (np.minimum(tail, head) * count + np.maximum(tail, head))[live]
        keys, link = np.unique(keys, return_inverse=True)
        (tail, head), evidence = np.divmod(keys, count), np.bincount(link, evidence[live])
        # Positive floats sort as their bits do. The index below them breaks ties, so merges form no cycle.
        rank = np.abs(evidence).astype(np.float32).view(np.int32).astype(np.int64) << 32 | np.arange(
            len(keys)
        )
        best = np.full(count, -1)
        np.maximum.at(best, tail, rank)
        np.maximum.at(best, head, rank)
        best = np.sort(best[best >= 0])
        chosen = best[len(best) // 2 :] & 0xFFFFFFFF  # the doubtful half waits for more evidence
        merged, flip = _two_colour(
            np.stack([tail[chosen], head[chosen]], axis=1), evidence[chosen] < 0, count
        )
        signs, evidence = signs * flip[group], evidence * flip[tail] * flip[head]
        group, tail, head, count = merged[group], merged[tail], merged[head], merged.max() + 1
    return signs


def _two_colour(pairs: np.ndarray, differ: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each node's connected component, and signs that differ across just the pairs (e, 2) so marked."""
    if not differ.any():
        return components(pairs, count), np.ones(count)
    # Node 2i is node i and 2i + 1 its opposite, so a component and its opposite are two components.
    links = 2 * pairs
    links[:, 1] += differ
    given, opposite = components(np.concatenate([links, links ^ 1]), 2 * count).reshape(count, 2).T
    label = np.minimum(given, opposite)
    return (np.cumsum(np.bincount(label) > 0) - 1)[label], np.where(given <= opposite, 1.0, -1.0)


def _together(
    own: np.ndarray, parallel: np.ndarray, largest: np.integer, pairs: np.ndarray, seams: np.ndarray
) -> np.ndarray:
    """Each patch's sign, from its own evidence, its mean normal times the largest's, and `_seams`."""
    each, outside = np.arange(len(own)), len(own)  # one more node stands for the outside itself
    alone = 1 - np.minimum(np.bincount(pairs.ravel(), np.abs(seams).repeat(2), len(own)), 1)
    with_all = [np.stack([each, np.full_like(each, other)], axis=1) for other in (largest, outside)]
    evidence = np.concatenate([SEAM * seams, ONE_VIEW * alone * parallel, own])
    signs = agreeing_signs(np.concatenate([pairs, *with_all]), evidence, outside + 1)
    return signs[:-1] * signs[-1]


def _seams(
    middle: np.ndarray, along: np.ndarray, normals: np.ndarray, patch: np.ndarray, size: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of patches (e, 2) whose rims meet, and the signed share of the smaller's rim on which they agree.

    The arrays (r, ...) describe the sides on the rims. Two rims of one surface run in opposite directions.
    """
    length = lengths(along) + 1e-50
    gap, near = KDTree(middle).query(middle, range(1, min(8, len(middle)) + 1))
    closeness = np.exp(-np.square(gap / (length[:, None] + length[near]))) * (patch[near] != patch[:, None])
    closeness /= np.maximum(closeness.sum(axis=1, keepdims=True), 1)
    side, rank = np.nonzero(closeness)
    other, along = near[side, rank], along / length[:, None]
    # Where three faces meet, as under a fin, the directions cancel and the normals decide.
    agreement = (0.2 * normals[side] * normals[other] - along[side] * along[other]).sum(axis=1)
    pairs = np.stack([patch[side], patch[other]], axis=1)
    # A patch that is nearly closed is judged as if it had the rim of a disc.
    rim = np.maximum(np.bincount(patch, length, len(size)), 3.5 * size)
    return pairs, agreement * closeness[side, rank] * length[side] / (2 * rim[pairs].min(axis=1))
