"""A mesh as tables of flat triangles, for laying them out one after another in the plane.

Halfedge 3f + i runs from corner i of face f, its tail, to the next corner, its head. In its frame it lies
along the x axis from the origin, and the face's third vertex, the apex, has y > 0. Seen from the halfedge,
the side from the tail to the apex is on the left, and that from the apex to the head on the right.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from meshcorr.mesh.topology import components

# Columns of `Unfolding.frames`. A side's direction takes two, as the x and y of a unit vector.
LENGTH, APEX_X, APEX_Y, LEFT, RIGHT, APEX_ANGLE = 0, 1, 2, 3, 5, 7
# Columns of `Unfolding.links`: three vertices, what lies beyond the left side and then the right,
# and the next halfedge around the same edge.
TAIL, HEAD, APEX, BEYOND, AROUND = 0, 1, 2, 3, 5
# Beyond a side lies the opposite halfedge, or nothing, or a junction: several faces, or one wound the
# other way. That of halfedge h is JUNCTION - h.
NOTHING, JUNCTION = -1, -2

# In units of the typical edge: an edge this short counts as a point, and a vertex this near to the far
# side of a face cannot tell the direction from which a path arrived.
COLLAPSED, CRAMPED = 1e-8, 1e-3
ENDLESS_EDGE = 1e12  # rounding leaves nothing of a typical face that is unfolded beside an edge this long
FLATTEST = 1e-9  # the least sine of a face's widest angle


class Unfolding(NamedTuple):
    """What the propagation needs to know of a mesh. Lengths are in multiples of `unit`."""

    frames: np.ndarray  # by halfedge
    links: np.ndarray  # by halfedge
    excess: np.ndarray  # by vertex: its angle sum less 2π; infinite where a path may turn any way
    facing: np.ndarray  # halfedges sorted by apex
    facing_start: np.ndarray  # by vertex: where its halfedges begin in `facing`
    unit: float  # the mean edge, spikes aside


def unfold(vertices: np.ndarray, faces: np.ndarray) -> Unfolding:
    """Prepare finite vertices (n, 3) and distinct faces (m, 3), of any winding, manifold or not."""
    frames, unit = halfedge_frames(vertices, faces)
    tail, head, apex = (_following(faces.ravel(), steps) for steps in range(3))
    around, count = _around_edges(tail, head, len(vertices)), len(vertices)

    own = np.arange(len(tail))
    paired = (tail[around] != tail) & (around[around] == own)
    across = np.where(paired, around, JUNCTION - own)
    # A path through a collapsed edge may as well go through its ends, which are then free to turn it.
    across[(around == own) | (frames[:, LENGTH] < COLLAPSED)] = NOTHING
    # Paths go round the foot of so tall a spike.
    shortest = reduce(np.minimum, frames[:, LENGTH].reshape(-1, 3).T).repeat(3).clip(1)
    rounded_off = frames[:, LENGTH] > ENDLESS_EDGE * shortest
    across[rounded_off | rounded_off[around]] = NOTHING

    excess = np.bincount(apex, frames[:, APEX_ANGLE], count) - 2 * np.pi
    outside = frames[:, APEX_X] - frames[:, APEX_X].clip(0, frames[:, LENGTH])
    excess[apex[np.hypot(outside, frames[:, APEX_Y]) < CRAMPED]] = np.inf
    excess[tail[across < 0]] = excess[head[across < 0]] = np.inf
    fan = components(np.column_stack([own, _following(own)[around]]), len(own))
    centres = np.empty(fan.max() + 1, np.int64)
    centres[fan] = tail
    excess[np.bincount(centres, minlength=count) > 1] = np.inf

    links = np.stack([tail, head, apex, _following(across, 2), _following(across), around], 1, dtype=np.int32)
    facing = np.argsort(apex, kind="stable")
    facing_start = np.searchsorted(apex[facing], np.arange(count + 1))
    return Unfolding(frames, links, excess, facing, facing_start, unit)


def halfedge_frames(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, float]:
    """`Unfolding.frames` (3m, 8) and their unit. Each face is measured alone: none spoils another."""
    sides = vertices.take(np.roll(faces, -1, axis=1), axis=0) - vertices.take(faces, axis=0)
    lengths = np.sqrt(np.einsum("fcd,fcd->fc", sides, sides))
    directions = sides / np.maximum(lengths, 1e-300)[..., None]
    real = lengths[lengths > 0] if lengths.any() else np.ones(1)
    unit = float(real[real <= 100 * np.median(real)].mean())
    lengths /= unit

    # Only the two shortest sides give a needle's area accurately; the law of sines gives the other angles.
    face, longest = np.arange(len(faces)), lengths.argmax(axis=1)
    widest = np.linalg.norm(np.cross(directions[face, longest - 1], directions[face, longest - 2]), axis=1)
    ratio = np.maximum(widest, FLATTEST) / np.maximum(lengths[face, longest], 1e-300)
    sine = np.roll(lengths * ratio[:, None], -1, axis=1).ravel()
    cosine = -np.einsum("fcd,fcd->fc", directions, np.roll(directions, 1, axis=1)).ravel()

    length = lengths.ravel()
    left = _following(length, 2)
    columns = length, left * cosine, left * sine, cosine, sine, _following(cosine), -_following(sine)
    return np.column_stack([*columns, _following(np.arctan2(sine, cosine), 2)]), unit


def _following(values: np.ndarray, steps: int = 1) -> np.ndarray:
    """For each halfedge, the value of the one this many steps on around its face."""
    return values.reshape(-1, 3).take((np.arange(3) + steps) % 3, axis=1).ravel()


def _around_edges(tail: np.ndarray, head: np.ndarray, count: int) -> np.ndarray:
    """For each halfedge, the next in a cycle through all those of its edge."""
    edge = np.minimum(tail, head) * count + np.maximum(tail, head)
    order = np.argsort(edge, kind="stable")
    first = np.flatnonzero(np.diff(edge[order], prepend=-1))
    following = np.arange(1, len(edge) + 1)
    following[np.append(first[1:], len(edge)) - 1] = first
    around = np.empty_like(order)
    around[order] = order[following]
    return around
