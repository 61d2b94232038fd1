"""Exact polyhedral distances, by carrying windows of straight paths across unfolded triangles.

A window is the paths between two rays from one point, its source, once the triangles that they cross are
laid flat. It keeps its own plane, with the source at the origin, so crossing a face only moves an edge:
that takes no division or root. Three rules discard paths that cannot be shortest: an end of the edge
offers a shorter way (Xin and Wang 2009); they would cross the best known path to the opposite vertex and
arrive later than it (Chen and Han 1990; the separating point of Qin et al. 2016); or they come back to an
edge, as they do round a needle. Behind a saddle, only the wedge that no straight path reaches gets windows.

In each round, the nearer windows cross one face each. They do not depend on one another, so the processor
overlaps their work. Order affects only speed.
"""

from math import atan2, copysign, cos, inf, nan, pi, sin, sqrt
from typing import Any, NamedTuple

import numpy as np

from meshcorr._support.kernel import njit
from meshcorr.errors import InputError
from meshcorr.geometry.geodesics.unfolding import (
    APEX,
    APEX_ANGLE,
    APEX_X,
    APEX_Y,
    AROUND,
    BEYOND,
    COLLAPSED,
    HEAD,
    JUNCTION,
    LEFT,
    LENGTH,
    NOTHING,
    RIGHT,
    TAIL,
    Unfolding,
)

TIE = 1e-12  # lengths that differ by this share are equal
# In radians: the narrowest window, the least excess of a saddle, the widest gap that rounding may leave
# between windows, and by how much the directions of tied paths may differ.
NARROWEST, FLAT, GAP, WEDGE_MARGIN = 1e-12, 1e-9, 1e-6, 1e-3
# The share of the windows that move in a round. Those that run too far ahead escape the rules.
MOVING = 0.5
# A vertex sends out windows once it is within this share of the way to the horizon, and so likely final.
LAG = 0.7
MOST_WINDOWS_PER_HALFEDGE = 16

# A window's numbers: x and y of its edge's tail and direction and of its left and right ray, the distance
# travelled to its source, and the least distance of any of its paths at the edge.
TRAVELLED, NEAREST = 8, 9
# Its integers: what it is about to enter, a halfedge that it entered before, and how many it has entered.
ENTERING, MARK, AGE = 0, 1, 2
# How a propagation ends: finished or stopped, without room for its windows, or out of steps.
DONE, FULL, ENDLESS = 0, 1, 2

_index: Any = np.uint32  # spares the check for a negative index
_count: Any = np.int64  # a literal 0 would compile a kernel a second time
# Nothing is allocated inside, so counting references to the arrays (`_nrt`) would only cost time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "forceinline": True, "fastmath": {"contract", "nsz"}}
_kernel = njit(cache=True, nogil=True, error_model="numpy", **_OPTIONS)


class _Front(NamedTuple):
    """The state of one propagation."""

    distance: np.ndarray  # by vertex
    arrivals: np.ndarray  # by vertex: the halfedge that the best path crossed, and where along it
    separators: np.ndarray  # by halfedge: the length of the best path across it to the apex, and where
    windows: np.ndarray  # by window: its numbers
    routes: np.ndarray  # by window: its integers
    chosen: np.ndarray  # a list of windows
    waiting: np.ndarray  # a list of the vertices that have yet to send out windows
    is_waiting: np.ndarray  # by vertex
    reached: np.ndarray  # a list of the vertices that have a distance
    # The numbers of windows and of waiting vertices, whether a window found no room, and the number reached.
    sizes: np.ndarray


def exact_rows(
    unfolding: Unfolding, sources: np.ndarray, goals: np.ndarray | None, stop: np.ndarray
) -> np.ndarray:
    """Distances (k, n) from the sources (k,), or (k,) to each one's goal, computed without the GIL.

    A search ends at its goal, and costs only as much as it has covered. Setting `stop[0]` abandons the work.
    """
    count, halfedges = len(unfolding.excess), len(unfolding.links)

    def blank(capacity: int) -> _Front:
        paths = np.full(count, inf), np.empty((count, 2)), np.full((halfedges, 2), nan)
        windows = np.empty((capacity, 10)), np.empty((capacity, 3), np.int32), np.empty(capacity, np.uint32)
        vertices = np.empty(count, np.uint32), np.zeros(count, bool), np.empty(count, np.uint32)
        return _Front(*paths, *windows, *vertices, np.zeros(4, np.int64))

    found = np.empty((len(sources), count) if goals is None else len(sources))
    # No surface needs more than a quadratic number of steps (Chen and Han 1990).
    front, steps = blank(2**14 + halfedges // 4), 2**22 + halfedges**2 // 4
    for k, source in enumerate(sources.tolist()):
        goal = -1 if goals is None else int(goals[k])
        while (ended := _propagate(unfolding, front, source, goal, steps, stop)) != DONE:
            capacity = 4 * len(front.windows)
            if ended == ENDLESS or capacity > 2**21 + MOST_WINDOWS_PER_HALFEDGE * halfedges:
                raise InputError(
                    "exact geodesics branch without end on this mesh, as they do where sheets or flattened "
                    "faces lie on one another and share their edges; remove those, or use method='edges'"
                )
            front = blank(capacity)
        found[k] = front.distance if goals is None else front.distance[goal]
    return found * unfolding.unit


@_kernel
def _propagate(mesh: Unfolding, front: _Front, source: int, goal: int, steps: int, stop: np.ndarray) -> int:
    """Fill `front.distance` from one source, in at most so many steps. Returns how it ended."""
    distance, windows, chosen, waiting, sizes = (
        front.distance,
        front.windows,
        front.chosen,
        front.waiting,
        front.sizes,
    )
    for earlier in range(sizes[3]):  # undo the last propagation, which may have covered little
        vertex = front.reached[earlier] + 0
        distance[vertex], front.is_waiting[vertex] = inf, False
        for slot in range(mesh.facing_start[vertex], mesh.facing_start[vertex + 1]):
            front.separators[mesh.facing[slot], 0] = nan
    distance[source], waiting[0], front.reached[0] = 0.0, source, source
    sizes[0], sizes[1], sizes[3] = 0, 1, 1
    # The horizon lies `depth` beyond the nearest work. It adapts, as faces may be of any size.
    least, depth = 0.0, 1.0
    while sizes[0] + sizes[1] and not (stop[0] or sizes[2] or (goal >= 0 and least > distance[goal])):
        horizon, settled, total, busy, least = least + depth, least + LAG * depth, sizes[0] + sizes[1], 0, inf
        for slot in range(sizes[1] - 1, -1, -1):
            vertex = waiting[slot] + 0
            least = min(least, distance[vertex])
            if distance[vertex] <= settled:
                sizes[1], busy = sizes[1] - 1, busy + 1
                waiting[slot], front.is_waiting[vertex] = waiting[sizes[1]], False
                _send_out(mesh, front, vertex, vertex == source)
        moving = _count(0)
        for i in range(sizes[0]):
            nearest = windows[i, NEAREST]
            chosen[_index(moving)], moving, least = i, moving + (nearest <= horizon), min(least, nearest)
        _meet_vertices(mesh, front, _cross_faces(mesh, front, moving, horizon))
        depth = min(depth * (1.2 if busy + moving < MOVING * total else 1 / 1.2) + TIE, 1 + least)
        steps -= busy + moving
        if steps < 0:
            return ENDLESS
    return FULL if sizes[2] else DONE


@_kernel
def _cross_faces(mesh: Unfolding, front: _Front, count: int, horizon: float) -> int:
    """Move those of the first `count` chosen windows that pass clear of a vertex. The rest stay chosen."""
    frames, links, distance = mesh.frames, mesh.links, front.distance
    windows, routes, chosen, kept = front.windows, front.routes, front.chosen, _count(0)
    for slot in range(count):
        i = chosen[slot]
        if routes[i, ENTERING] >= 0:
            h, travelled = _index(routes[i, ENTERING]), windows[i, TRAVELLED]
            ax, ay, ux, uy, lx, ly, rx, ry = _plane(windows, i)
            # Distances to the edge are compared times the sine at which their ray meets it.
            tail = (distance[_index(links[h, TAIL])] - travelled) * abs(ux * ry - uy * rx)
            head = (distance[_index(links[h, HEAD])] - travelled + frames[h, LENGTH]) * abs(ux * ly - uy * lx)
            height = ux * ay - uy * ax - TIE * (horizon + frames[h, LENGTH])
            cx, cy = _place(ax, ay, ux, uy, frames[h, APEX_X], frames[h, APEX_Y])
            # A point's cross product with a ray is positive if it lies to the ray's right.
            off_left, off_right = cx * ly - cy * lx, cx * ry - cy * rx
            if height > tail - (ax * ry - ay * rx) or height > head + (ax * ly - ay * lx):
                routes[i, ENTERING] = NOTHING
            elif max(-off_left, off_right) > GAP * (abs(cx) + abs(cy)):
                _leave(mesh, front, i, h, (ax, ay, ux, uy, lx, ly, rx, ry), (cx, cy), off_left)
                continue
        chosen[_index(kept)], kept = i, kept + 1
    return kept


@_kernel
def _meet_vertices(mesh: Unfolding, front: _Front, count: int) -> None:
    """Split the first `count` chosen windows at a vertex, branch them at a junction, or remove them."""
    frames, links, windows, routes, sizes = mesh.frames, mesh.links, front.windows, front.routes, front.sizes
    separators = front.separators
    for slot in range(count - 1, -1, -1):  # backwards, as the last window fills the gap of one removed
        i = front.chosen[slot]
        h, travelled = routes[i, ENTERING] + 0, windows[i, TRAVELLED]
        ax, ay, ux, uy, lx, ly, rx, ry = _plane(windows, i)
        to_left = to_right = False
        if h <= JUNCTION:
            e = JUNCTION - h
            g, length = links[e, AROUND], frames[e, LENGTH]
            while g != e:
                new = _copy(windows, routes, i, _add_window(sizes, len(windows)))
                routes[new, ENTERING] = g
                if links[g, TAIL] == links[e, TAIL]:  # mirror the plane, and start from the other end
                    _set_plane(windows, new, (-ax - length * ux, ay + length * uy, ux, -uy, -rx, ry, -lx, ly))
                g = links[g, AROUND]
        elif h >= 0:
            cx, cy = _place(ax, ay, ux, uy, frames[h, APEX_X], frames[h, APEX_Y])
            off_left, off_right, straight = cx * ly - cy * lx, cx * ry - cy * rx, sqrt(cx * cx + cy * cy)
            # The paths that leave by the left side end at ray m, and the others begin at ray n.
            mx, my = (rx, ry) if off_right > 0 else (cx / straight, cy / straight)
            nx, ny = (lx, ly) if off_left < 0 else (cx / straight, cy / straight)
            # Where rounding left a gap, a slightly bent path from the window's side bridges it.
            sx, sy = (nx, ny) if off_left < 0 else (mx, my)
            place = (ay * sx - ax * sy) / (ux * sy - uy * sx)
            place = min(place, frames[h, LENGTH]) if place > 0 else 0.0
            qx, qy = ax + place * ux, ay + place * uy
            reached = travelled + sqrt(qx * qx + qy * qy) + sqrt((cx - qx) ** 2 + (cy - qy) ** 2)
            if not reached * (1 + TIE) >= separators[h, 0]:
                separators[h, 0], separators[h, 1] = reached, place
                _reach(mesh.excess, front, links[h, APEX] + 0, reached, h, place)
            elif (travelled + straight) * (1 + TIE) > separators[h, 0]:  # in a tie, the first one stays
                px, py = ax + separators[h, 1] * ux, ay + separators[h, 1] * uy
                far = sqrt(px * px + py * py)
                mx, my = (px / far, py / far) if px * my < py * mx else (mx, my)
                nx, ny = (px / far, py / far) if px * ny > py * nx else (nx, ny)
            to_left, to_right = mx * ly - my * lx > NARROWEST, rx * ny - ry * nx > NARROWEST
            for side in range(int(to_right), -1 if to_left else 0, -1):
                new = _copy(windows, routes, i, _add_window(sizes, len(windows))) if side and to_left else i
                rays = (nx, ny, rx, ry) if side else (lx, ly, mx, my)
                _leave(mesh, front, new, _index(h), (ax, ay, ux, uy, *rays), (cx, cy), 0.5 - side)
        if not (to_left or to_right):
            sizes[0] -= 1
            _copy(windows, routes, _index(sizes[0]), i)


@_kernel
def _send_out(mesh: Unfolding, front: _Front, vertex: int, is_source: bool) -> None:
    """Follow a vertex's edges, and open windows at least π, both ways round, from the path to it."""
    frames, links, windows, routes = mesh.frames, mesh.links, front.windows, front.routes
    travelled, whole = front.distance[vertex], is_source or mesh.excess[vertex] == inf
    e, turned, first, last = 0, 0.0, pi - WEDGE_MARGIN, pi + mesh.excess[vertex] + WEDGE_MARGIN
    if not whole:
        e = int(front.arrivals[vertex, 0])
        cx, cy, place = frames[e, APEX_X], frames[e, APEX_Y], front.arrivals[vertex, 1]
        turned = -atan2(place * cy, cy * cy + cx * (cx - place))
    for slot in range(mesh.facing_start[vertex], mesh.facing_start[vertex + 1]):
        e = mesh.facing[slot] if whole else e
        following, previous = _next(e), _next(_next(e))
        to_tail, to_head = frames[previous, LENGTH], frames[following, LENGTH]
        _reach(mesh.excess, front, links[e, TAIL] + 0, travelled + to_tail, following, to_head)
        _reach(mesh.excess, front, links[e, HEAD] + 0, travelled + to_head, previous, 0.0)
        after = turned + frames[e, APEX_ANGLE]
        if min(to_tail, to_head) >= COLLAPSED if whole else after > first and turned < last:
            lx, ly, rx, ry = -frames[e, RIGHT], -frames[e, RIGHT + 1], frames[e, LEFT], frames[e, LEFT + 1]
            ax, ay = lx * to_head, ly * to_head
            if not whole and last < after:
                lx, ly = _place(0.0, 0.0, rx, ry, cos(last - turned), sin(last - turned))
            if not whole and first > turned:
                rx, ry = _place(0.0, 0.0, rx, ry, cos(first - turned), sin(first - turned))
            new = _add_window(front.sizes, len(windows))
            _set_plane(windows, new, (ax, ay, 1.0, 0.0, lx, ly, rx, ry))
            windows[new, TRAVELLED] = windows[new, NEAREST] = travelled
            routes[new, ENTERING], routes[new, MARK], routes[new, AGE] = links[following, BEYOND], -1, 0
        turned, e = after, _next(links[following, AROUND] + 0)


@_kernel
def _reach(
    excess: np.ndarray, front: _Front, vertex: int, length: float, halfedge: int, place: float
) -> None:
    if length * (1 + TIE) < front.distance[vertex]:
        if front.distance[vertex] == inf:
            front.reached[front.sizes[3]] = vertex
            front.sizes[3] += 1
        front.distance[vertex], front.arrivals[vertex, 0], front.arrivals[vertex, 1] = length, halfedge, place
        if excess[vertex] > FLAT and not front.is_waiting[vertex]:
            front.waiting[front.sizes[1]], front.is_waiting[vertex] = vertex, True
            front.sizes[1] += 1


@_kernel
def _leave(mesh: Unfolding, front: _Front, i: int, h: int, plane: tuple, apex: tuple, sign: float) -> None:
    """Store window i at the left side of halfedge h's face, or with a negative `sign` at the right.

    Arithmetic stands in for branches here, as they would be as good as random.
    """
    ax, ay, ux, uy, lx, ly, rx, ry = plane
    side, right = _index(sign < 0), 0.5 - copysign(0.5, sign)
    x, y = mesh.frames[h, _index(LEFT + 2 * side)], mesh.frames[h, _index(LEFT + 1 + 2 * side)]
    ax, ay = ax * (1 - right) + apex[0] * right, ay * (1 - right) + apex[1] * right
    ux, uy = ux * x - uy * y, ux * y + uy * x
    _set_plane(front.windows, i, (ax, ay, ux, uy, lx, ly, rx, ry))
    square_on = copysign(1.0, -(lx * ux + ly * uy) * (rx * ux + ry * uy))  # 1 if some ray meets the edge so
    sine = max(ux * ly - uy * lx, ux * ry - uy * rx, square_on, 1e-30)
    front.windows[i, NEAREST] = front.windows[i, TRAVELLED] + max(ux * ay - uy * ax, 0.0) / sine
    # Moving the mark at every age that is a power of two finds any cycle (Brent 1980).
    beyond, mark, age = mesh.links[h, _index(BEYOND + side)], front.routes[i, MARK], front.routes[i, AGE]
    front.routes[i, ENTERING] = NOTHING if beyond == mark else beyond
    front.routes[i, MARK], front.routes[i, AGE] = mark + (beyond - mark) * (age & (age - 1) == 0), age + 1


@_kernel
def _add_window(sizes: np.ndarray, capacity: int) -> int:
    sizes[2] |= sizes[0] == capacity
    sizes[0] = min(sizes[0] + 1, capacity)
    return _index(sizes[0] - 1)


@_kernel
def _copy(windows: np.ndarray, routes: np.ndarray, old: int, new: int) -> int:
    for column in range(10):
        windows[new, column] = windows[old, column]
    for column in range(3):
        routes[new, column] = routes[old, column]
    return new


@_kernel
def _plane(w: np.ndarray, i: int) -> tuple:
    return w[i, 0], w[i, 1], w[i, 2], w[i, 3], w[i, 4], w[i, 5], w[i, 6], w[i, 7]


@_kernel
def _set_plane(w: np.ndarray, i: int, plane: tuple) -> None:
    w[i, 0], w[i, 1], w[i, 2], w[i, 3], w[i, 4], w[i, 5], w[i, 6], w[i, 7] = plane


@_kernel
def _place(ax: float, ay: float, ux: float, uy: float, x: float, y: float) -> tuple[float, float]:
    """The point (x, y) of the frame whose origin is a and whose first axis is u."""
    return ax + x * ux - y * uy, ay + x * uy + y * ux


@_kernel
def _next(halfedge: int) -> int:
    return halfedge - 2 if halfedge % 3 == 2 else halfedge + 1
