"""Kernels that lay a shape's patches on another surface, each rigidly and all at one scale.

A motion is (4, 3): the images of the three axes, then a translation. `feet` (p, 8) holds each site's position
and normal on the other surface, the vertex there, and 1 if it lies beyond the rim.
"""

from typing import Any

import numpy as np

from meshcorr._support.kernel import kernel, njit
from meshcorr._support.lanes import WIDTH, Lanes, lane, load, load_tile, store
from meshcorr.geometry.sliding import Osculating, land
from meshcorr.geometry.vectors import ZERO, Vector, cross, dot, normalised, plus, read, write

VERTEX, BEYOND = 6, 7
_RETURN = 0.6  # radians, or the equivalent length


@kernel(fastmath=True)
def _turned(motion: np.ndarray, x: Vector) -> Vector:
    in_plane = plus(plus(ZERO, x[0], read(motion, 0, 0)), x[1], read(motion, 1, 0))
    return plus(in_plane, x[2], read(motion, 2, 0))


@kernel(fastmath=True)
def _moved(motion: np.ndarray, scale: float, points: np.ndarray, site: int) -> tuple[Vector, Vector]:
    position = plus(read(motion, 3, 0), scale, _turned(motion, read(points, site, 0)))
    return position, _turned(motion, read(points, site, 3))


@kernel(fastmath=True, forceinline=True)
def _drop(
    surface: Osculating, feet: np.ndarray, site: int, guide: int, point: Vector, normal: Vector, radian: float
) -> None:
    """Land a site, starting from where the site `guide` lies."""
    start: Any = np.int64(feet[guide, VERTEX])
    vertex, foot, up, beyond = land(surface, start, point, normal, radian)
    if feet[guide, BEYOND] > 0 and not beyond:
        # What has left the surface comes back only where it fits, not wherever it passes nearest.
        offset, turn = plus(point, -1.0, foot), plus(normal, -1.0, up)
        if dot(offset, offset) / radian**2 + dot(turn, turn) > _RETURN**2:
            vertex, foot, up, beyond = start, point, normal, True
    write(feet, site, 0, foot)
    write(feet, site, 3, up)
    feet[site, VERTEX], feet[site, BEYOND] = vertex, beyond


@kernel()
def _position(foot: Lanes) -> Vector:
    return lane(foot, 0), lane(foot, 1), lane(foot, 2)


@kernel()
def _normal(foot: Lanes) -> Vector:
    return lane(foot, 3), lane(foot, 4), lane(foot, 5)


@kernel(fastmath=True)
def _fit(
    motion: np.ndarray, scale: float, patch: np.ndarray, points: np.ndarray, feet: np.ndarray, radian: float
) -> float:
    """One Newton step of the motion towards the patch's feet. Returns the scale that they suggest."""
    count, middle, before = len(patch), ZERO, 1e-12
    sums = squares = by_x = by_y = by_z = up_x = up_y = up_z = load(feet, WIDTH * patch[0]) * 0
    for site in patch:  # a row of `feet` just fills the lanes
        old, foot = read(points, site, 0), load(feet, WIDTH * site)
        middle, before = plus(middle, 1 / count, old), before + dot(old, old)
        sums, squares = sums + foot, squares + foot * foot
        by_x, by_y, by_z = by_x + foot * old[0], by_y + foot * old[1], by_z + foot * old[2]
    for site in patch:
        normal, foot = read(points, site, 3), load(feet, WIDTH * site)
        up_x, up_y, up_z = up_x + foot * normal[0], up_y + foot * normal[1], up_z + foot * normal[2]
    centre, weight = _position(sums * (1 / count)), scale * radian * radian
    x = plus(_position(by_x - sums * middle[0]), weight, _normal(up_x))
    y = plus(_position(by_y - sums * middle[1]), weight, _normal(up_y))
    z = plus(_position(by_z - sums * middle[2]), weight, _normal(up_z))
    before = max(before - count * dot(middle, middle), 1e-12)
    after = max(dot(_position(squares), (1.0, 1.0, 1.0)) - count * dot(centre, centre), 0.0) + 1e-12
    u, v, w = read(motion, 0, 0), read(motion, 1, 0), read(motion, 2, 0)
    # In the patch's own axes, the Hessian is the covariance's trace less its symmetric part.
    xx, yy, zz = dot(x, u), dot(y, v), dot(z, w)
    torque = dot(y, w) - dot(z, v), dot(z, u) - dot(x, w), dot(x, v) - dot(y, u)
    xy, xz, yz = (dot(x, v) + dot(y, u)) / 2, (dot(x, w) + dot(z, u)) / 2, (dot(y, w) + dot(z, v)) / 2
    trace = abs(xx + yy + zz) * 1.03 + 0.5 * np.sqrt(dot(torque, torque)) + 1e-12
    first, second, third = (trace - xx, -xy, -xz), (-xy, trace - yy, -yz), (-xz, -yz, trace - zz)
    minors = cross(second, third)
    half = dot(minors, torque), dot(cross(third, first), torque), dot(cross(first, second), torque)
    half = _turned(motion, plus(ZERO, 0.5 / (abs(dot(first, minors)) + 1e-3 * trace**3), half))
    for axis in range(3):
        old = read(motion, axis, 0)
        swing = cross(half, old)
        write(motion, axis, 0, plus(old, 2 / (1 + dot(half, half)), plus(swing, 1.0, cross(half, swing))))
    write(motion, 3, 0, plus(centre, -scale, _turned(motion, middle)))
    return np.sqrt(after / before)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def seat(
    motions: np.ndarray,
    scales: np.ndarray,
    starts: np.ndarray,
    patch: np.ndarray,
    parents: np.ndarray,
    points: np.ndarray,
    surface: Osculating,
    radian: float,
    absent: float,
) -> np.ndarray:
    """Improve placements (c,) of one patch in place, by closest points, and return their misfits.

    The patch's first site starts at the vertex in `starts`, and each other where its site in `parents` lies.
    """
    feet, misfits = np.empty((len(points), 8)), np.zeros(len(motions))
    for c in range(len(motions)):
        feet[patch[0], VERTEX], feet[patch[0], BEYOND] = starts[c], 0
        for step in range(4):
            if step:
                scales[c] = _fit(motions[c], scales[c], patch, points, feet, radian)
            misfits[c] = 0
            for k, site in enumerate(patch):
                point, normal = _moved(motions[c], scales[c], points, site)
                _drop(surface, feet, site, site if step else parents[k], point, normal, radian * scales[c])
                offset, turn = plus(point, -1.0, read(feet, site, 0)), plus(normal, -1.0, read(feet, site, 3))
                misfit = np.sqrt(dot(offset, offset) / scales[c] ** 2 + radian**2 * dot(turn, turn))
                misfits[c] += misfit + absent * feet[site, BEYOND]
        starts[c] = feet[patch[0], VERTEX]
    return misfits / len(patch)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def spread(
    motions: np.ndarray,
    feet: np.ndarray,
    scale: float,
    order: np.ndarray,
    parents: np.ndarray,
    patches: np.ndarray,
    points: np.ndarray,
    surface: Osculating,
    radian: float,
) -> None:
    """Place the nodes in `order`, each starting as its parent lies. One that is its own has been placed."""
    fixed = np.zeros(len(points), np.bool_)
    for k, node in enumerate(order):
        motion, patch = motions[node], patches[node]
        for axis in range(4):
            write(motion, axis, 0, read(motions[parents[k]], axis, 0))
        for _ in range(3):
            for site in patch:
                if not fixed[site]:
                    point, normal = _moved(motion, scale, points, site)
                    guide = site if feet[site, VERTEX] >= 0 else parents[k]
                    _drop(surface, feet, site, guide, point, normal, radian * scale)
            _fit(motion, scale, patch, points, feet, radian)
        for site in patch[: len(patch) // 2]:
            fixed[site] = True


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def settle(
    motions: np.ndarray,
    feet: np.ndarray,
    scale: float,
    limits: tuple[float, float],
    sweeps: int,
    patches: np.ndarray,
    points: np.ndarray,
    surface: Osculating,
    radian: float,
) -> float:
    """Slide the sites to where their patches agree, and return the scale."""
    wanted, before = np.empty((len(points), 8)), np.zeros((len(points), 3))
    # A motion as the map from a site's position, its normal and 1 to the same on the other surface.
    affine = np.zeros((WIDTH, WIDTH))
    affine[6, 6] = 1
    for sweep in range(sweeps):
        wanted[:] = 0
        suggested = 0.0
        for node in range(len(patches)):
            motion = motions[node]
            suggested += _fit(motion, scale, patches[node], points, feet, radian) / len(patches)
            for axis in range(3):
                write(affine, axis, 0, plus(ZERO, scale, read(motion, axis, 0)))
                write(affine, 3 + axis, 3, read(motion, axis, 0))
            write(affine, 6, 0, read(motion, 3, 0))
            rows = load_tile(affine, 0)
            for site in patches[node]:
                image = rows[6]
                for k in range(6):
                    image += rows[k] * points[np.uint64(site), k]
                store(wanted, WIDTH * site, load(wanted, WIDTH * site) + image)
        momentum = 0.7 if 0 < sweep < sweeps - 2 else 0.0
        for site in range(len(points)):
            if wanted[site, 6]:
                mean = plus(ZERO, 1 / wanted[site, 6], read(wanted, site, 0))
                point = plus(mean, momentum, plus(mean, -1.0, read(before, site, 0)))
                write(before, site, 0, mean)
                _drop(surface, feet, site, site, point, normalised(read(wanted, site, 3)), radian * scale)
        # Feet lie inside convex bends, so the scale that they suggest is a little small.
        scale = min(max(suggested * 1.01, limits[0]), limits[1])
    return scale
