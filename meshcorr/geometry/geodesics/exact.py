"""Exact polyhedral distances, by carrying windows of straight paths across unfolded triangles.

A window is an interval of an edge together with the point from which its paths appear to come once
the triangles they crossed are laid flat. Windows leave a bucket queue roughly by distance; order
affects speed only. Two rules discard paths that cannot be shortest: an end of the edge offers a
shorter way (Xin and Wang 2009), or they would cross the best known path to the opposite vertex and
arrive later than it (Chen and Han 1990; the separating point of Qin et al. 2016). Behind a saddle
only the wedge that no straight path reaches gets new windows, which keeps about a third of them.

Halfedge 3f + i runs from corner i of face f to the next corner. In its frame it lies along the x axis
from the origin, the face's third vertex (the apex) has y > 0, and arriving paths come from y < 0.
"""

from math import atan2, pi, sqrt, tan
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from meshcorr.errors import InputError
from meshcorr.mesh.topology import components

# Lengths below are in units of the mean edge.
TIE = 1e-10
WEDGE_MARGIN = 1e-3  # radians; paths that tie in length differ by less in direction
BUCKETS, BUCKETS_PER_EDGE = 4096, 32
MOST_WINDOWS_PER_HALFEDGE = 256

_index: Any = np.int64  # in a kernel, `int` would keep a table's narrow or unsigned type


class Unfolding(NamedTuple):
    """What the propagation needs to know of a mesh, by halfedge unless noted."""

    frames: np.ndarray  # length, apex x, apex y
    ends: np.ndarray  # tail, head, apex, and the next halfedge around the same edge
    excess: np.ndarray  # by vertex: its angle sum less 2π; infinite where a path may turn any way
    facing: np.ndarray  # halfedges sorted by apex
    facing_start: np.ndarray  # by vertex: where its halfedges begin in `facing`
    longest: float
    unit: float


def unfold(vertices: np.ndarray, faces: np.ndarray) -> Unfolding:
    """Prepare finite vertices (n, 3) and distinct faces (m, 3), of any winding, manifold or not."""
    tail, head, apex = (np.roll(faces, -i, axis=1).ravel() for i in range(3))
    lengths = np.linalg.norm(vertices[head] - vertices[tail], axis=1).reshape(-1, 3)
    unit = float(lengths.mean()) or 1.0
    lengths /= unit
    # Paths must cross zero-area faces, so lengthen all edges just enough to give those a height.
    longest = lengths.max(axis=1)
    lengths += max(0.0, (1e-13 * np.maximum(longest, 1) + 2 * longest - lengths.sum(axis=1)).max())

    c, b, a = np.sort(lengths, axis=1).T  # Kahan's order keeps Heron's formula accurate on slivers
    area = np.sqrt((a + (b + c)) * (c - (a - b)) * (c + (a - b)) * (a + (b - c))) / 4
    base, right, left = (np.roll(lengths, -i, axis=1).ravel() for i in range(3))
    x, y = (base + (left - right) * (left + right) / base) / 2, 2 * np.repeat(area, 3) / base

    edge = np.minimum(tail, head) * len(vertices) + np.maximum(tail, head)
    order = np.argsort(edge, kind="stable")
    first = np.flatnonzero(np.diff(edge[order], prepend=-1))
    following = np.arange(1, len(edge) + 1)
    following[np.append(first[1:], len(edge)) - 1] = first
    around = np.empty_like(order)
    around[order] = order[following]

    excess = np.bincount(tail, np.arctan2(y, x), len(vertices)) - 2 * pi
    excess[_irregular(tail, head, around, len(vertices))] = np.inf
    facing = np.argsort(apex, kind="stable")
    return Unfolding(
        np.column_stack([base, x, y]),
        np.column_stack([tail, head, apex, around]).astype(np.uint32),
        excess,
        facing,
        np.searchsorted(apex[facing], np.arange(len(vertices) + 1)),
        float(lengths.max()),
        unit,
    )


def _irregular(tail: np.ndarray, head: np.ndarray, around: np.ndarray, count: int) -> np.ndarray:
    """Which vertices are not the middle of one closed, consistently wound fan of faces."""
    own = np.arange(len(tail))
    at_head = own - own % 3 + (own + 1) % 3
    fan = components(np.column_stack([own, at_head[around]]), len(own))
    irregular = np.bincount(tail[np.unique(fan, return_index=True)[1]], minlength=count) > 1
    unpaired = (tail[around] == tail) | (around[around] != own)
    irregular[tail[unpaired]] = irregular[head[unpaired]] = True
    return irregular


def exact_rows(unfolding: Unfolding, sources: np.ndarray, goals: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Distances (len(sources), n), computed without the GIL. Setting `stop[0]` abandons the work.

    A row whose goal is not -1 is finished only as far as that vertex.
    """
    rows = np.empty((len(sources), len(unfolding.excess)))
    capacity = 2**16 + len(unfolding.ends)
    for source, goal, row in zip(sources, goals, rows, strict=True):
        while not _propagate(*unfolding[:-1], source, goal, row, capacity, stop):
            capacity *= 4
            if capacity > 2**22 + MOST_WINDOWS_PER_HALFEDGE * len(unfolding.ends):
                raise InputError(
                    "exact geodesics branch without end on this mesh, as they do where sheets lie on one "
                    "another and share their edges; remove the extra sheets, or use method='edges'"
                )
    return rows * unfolding.unit


@njit(cache=True, error_model="numpy")
def _beaten(x: float, y: float, allowance: float) -> bool:
    """Whether the vector (x, y) is longer than the allowance."""
    return allowance < 0 or x * x + y * y > allowance * allowance


@njit(cache=True, error_model="numpy")
def _shadow(sx: float, sy: float, px: float, py: float) -> float:
    """Where the ray from s through p meets the x axis."""
    return sx + (px - sx) * sy / min(sy - py, -1e-300)


@njit(cache=True)
def _next(halfedge: int) -> int:
    return halfedge - 2 if halfedge % 3 == 2 else halfedge + 1


@njit(cache=True)
def _previous(halfedge: int) -> int:
    return halfedge + 2 if halfedge % 3 == 0 else halfedge - 1


@njit(cache=True)
def _whole_fan(frames: np.ndarray, fan: np.ndarray, children: np.ndarray, exits: np.ndarray) -> int:
    """Windows in every direction from the vertex that the halfedges `fan` face; returns their count."""
    for i, e in enumerate(fan):
        children[i, 0], children[i, 1], exits[i] = 0.0, frames[e, 0], e
        children[i, 2], children[i, 3] = frames[e, 0] - frames[e, 1], -frames[e, 2]
    return len(fan)


@njit(cache=True, error_model="numpy")
def _wedge(
    frames: np.ndarray,
    ends: np.ndarray,
    e: int,
    place: float,
    excess: float,
    children: np.ndarray,
    exits: np.ndarray,
) -> int:
    """Windows at least π, both ways round, from the path that reached a saddle across halfedge `e`."""
    first, last, count = pi - WEDGE_MARGIN, pi + excess + WEDGE_MARGIN, 0
    turned = atan2(-frames[e, 1], frames[e, 2]) - atan2(place - frames[e, 1], frames[e, 2])
    while turned < last:
        length, cx, cy = frames[e, 0], frames[e, 1], frames[e, 2]
        zero = atan2(-cx, cy) - turned  # the path's direction, from the perpendicular onto this edge
        after = atan2(length - cx, cy) - zero
        if after > first:
            children[count, 0] = length - cx - cy * tan(zero + last) if last < after else 0.0
            children[count, 1] = length - cx - cy * tan(zero + first) if first > turned else length
            children[count, 2], children[count, 3], exits[count] = length - cx, -cy, e
            count += 1
        turned, e = after, _next(_index(ends[_next(e), 3]))
    return count


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz"})
def _propagate(
    frames: np.ndarray,
    ends: np.ndarray,
    excess: np.ndarray,
    facing: np.ndarray,
    facing_start: np.ndarray,
    longest: float,
    source: int,
    goal: int,
    distance: np.ndarray,
    capacity: int,
    stop: np.ndarray,
) -> bool:
    """Fill `distance` from one source; False if the queue needs more than `capacity` entries."""
    # A window holds its interval, its apparent source, the distance already travelled to that source,
    # and the length and place on the edge of the straight line towards the apex.
    windows = np.empty((capacity, 7))
    owner = np.empty(capacity, np.int32)  # a window's halfedge, or ~vertex for a vertex just reached
    link = np.empty(capacity, np.int32)  # the next entry of its bucket, or the next free entry
    buckets = np.full(BUCKETS, -1, np.int32)
    separator = np.full((len(ends), 2), np.inf)  # the best path to the apex: length, place on the edge
    arrival, arrival_place = np.empty(len(distance), np.int64), np.empty(len(distance))
    most = 2 + np.diff(facing_start).max()
    children, exits = np.empty((most, 4)), np.empty(most, np.int64)
    now, queued, used, free = 0, 0, 0, -1

    # These are closures because handing arrays to a function costs more than the geometry does.
    def enqueue(key: float, whose: int, travelled: float) -> int:
        nonlocal queued, used, free
        new = free
        if new >= 0:
            free = link[new]
        else:
            new, used = min(used, capacity - 1), used + 1
        slot = min(max(int(key * BUCKETS_PER_EDGE), now), now + BUCKETS - 1) & (BUCKETS - 1)
        owner[new], windows[new, 4], link[new], buckets[slot] = whose, travelled, buckets[slot], new
        queued += 1
        return new

    def reach(halfedge: int, place: float, length: float) -> None:
        vertex = _index(ends[halfedge, 2])
        if length < distance[vertex] - TIE:
            distance[vertex], arrival[vertex], arrival_place[vertex] = length, halfedge, place
            enqueue(length, ~vertex, length)

    distance[:] = np.inf
    distance[source] = 0.0
    enqueue(0.0, ~source, 0.0)
    while queued and used <= capacity:
        entry = buckets[now & (BUCKETS - 1)]
        if entry < 0:
            now += 1
            if stop[0] or (goal >= 0 and now > (distance[goal] + longest) * BUCKETS_PER_EDGE):
                break
            continue
        buckets[now & (BUCKETS - 1)] = link[entry]
        link[entry], free = free, entry
        queued -= 1
        h, travelled, count = _index(owner[entry]), windows[entry, 4], 0

        if h < 0:
            vertex = ~h
            if travelled > distance[vertex]:
                continue
            fan = facing[facing_start[vertex] : facing_start[vertex + 1]]
            for e in fan:
                reach(_next(e), frames[_next(e), 0], travelled + frames[_previous(e), 0])
                reach(_previous(e), 0.0, travelled + frames[_next(e), 0])
            if vertex == source or excess[vertex] == np.inf:
                count = _whole_fan(frames, fan, children, exits)
            elif excess[vertex] > 1e-9:
                came = arrival[vertex], arrival_place[vertex]
                count = _wedge(frames, ends, came[0], came[1], excess[vertex], children, exits)
        else:
            b0, b1, sx, sy = windows[entry, 0], windows[entry, 1], windows[entry, 2], windows[entry, 3]
            length, cx, cy = frames[h, 0], frames[h, 1], frames[h, 2]
            if _beaten(b1 - sx, sy, distance[ends[h, 0]] + b1 - travelled + TIE):
                continue
            if _beaten(b0 - sx, sy, distance[ends[h, 1]] + length - b0 - travelled + TIE):
                continue
            split = windows[entry, 6]
            left_end, right_start = min(b1, split), max(b0, split)
            if windows[entry, 5] > separator[h, 0] + TIE:
                left_end, right_start = min(left_end, separator[h, 1]), max(right_start, separator[h, 1])
            # Each child is turned into the frame of a consistently wound face beyond its edge.
            if left_end > b0:
                e = _previous(h)
                ux, uy = cx / frames[e, 0], cy / frames[e, 0]
                tx, ty = ux * sx + uy * sy, ux * sy - uy * sx
                children[0, 0] = _shadow(tx, ty, ux * b0, -uy * b0)
                children[0, 1] = _shadow(tx, ty, ux * left_end, -uy * left_end)
                children[0, 2], children[0, 3], exits[0] = tx, ty, e
                count = 1
            if right_start < b1:
                e = _next(h)
                side = frames[e, 0]
                ux, uy = (length - cx) / side, -cy / side
                tx, ty = side + ux * (sx - length) + uy * sy, ux * sy - uy * (sx - length)
                p0, p1 = right_start - length, b1 - length
                children[count, 0] = _shadow(tx, ty, side + ux * p0, -uy * p0)
                children[count, 1] = _shadow(tx, ty, side + ux * p1, -uy * p1)
                children[count, 2], children[count, 3], exits[count] = tx, ty, e
                count += 1

        for child in range(count):
            e = exits[child]
            length, sy = frames[e, 0], children[child, 3]
            start, finish = max(children[child, 0], 0.0), min(children[child, 1], length)
            if not (finish - start > 1e-12 * length and sy < 0):
                continue
            g = _index(ends[e, 3])
            while g != e:
                b0, b1, sx = start, finish, children[child, 2]
                if ends[g, 0] == ends[e, 0]:
                    b0, b1, sx = length - b1, length - b0, length - sx
                cx, cy = frames[g, 1], frames[g, 2]
                split = sx + (cx - sx) * sy / (sy - cy)
                straight = travelled + sqrt((cx - sx) ** 2 + (cy - sy) ** 2)
                place, reached = min(max(split, b0), b1), straight
                # Rounding leaves hairline gaps between windows; a slightly bent path bridges them.
                if abs(place - split) < 1e-4 * length:
                    if place != split:
                        reached = travelled + np.hypot(place - sx, sy) + np.hypot(cx - place, cy)
                    if reached < separator[g, 0]:
                        separator[g, 0], separator[g, 1] = reached, place
                        reach(g, place, reached)
                new = enqueue(travelled + sqrt(((b0 + b1) / 2 - sx) ** 2 + sy * sy), g, travelled)
                windows[new, 0], windows[new, 1], windows[new, 2], windows[new, 3] = b0, b1, sx, sy
                windows[new, 5], windows[new, 6] = straight, split
                g = _index(ends[g, 3])
    return used <= capacity
