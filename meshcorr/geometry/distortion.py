"""The distortion of a triangle as one corner moves, for kernels that relax a map one vertex at a time.

With J the derivative of the map from the triangle at rest, it is (|J|² + pressure) / det J. The first term is
least where angles are kept (Hormann and Greiner 2000), and the second resists shrinking. Both bar the
triangle from turning over, unless the determinant is softened (Garanzha et al. 2021): then one that has
turned is drawn back.
"""

from typing import NamedTuple

import numpy as np

from meshcorr._support.kernel import kernel
from meshcorr.geometry.vectors import ZERO, Vector, cross, dot, normalised, plus, read

# The share of its squared sides that is added to each side of a triangle at rest, so that none is flat.
PLUMPNESS = 0.01

Axes = tuple[Vector, Vector]


class Quadratic(NamedTuple):
    """An energy with its gradient and a positive Hessian, along the two axes on which a vertex moves."""

    value: float
    x: float
    y: float
    xx: float
    xy: float
    yy: float


@kernel(fastmath=True)
def tangents(normal: Vector) -> Axes:
    """Two unit vectors square to a unit normal and to each other. The first is level, except at the poles."""
    first = normalised(cross((0.0, 0.0, 1.0) if abs(normal[2]) < 0.9 else (1.0, 0.0, 0.0), normal))
    return first, cross(normal, first)


@kernel(fastmath=True, forceinline=True)
def rest_shape(vertices: np.ndarray, i: int, j: int, k: int) -> tuple[Vector, float]:
    """The cotangents at a triangle's three corners, and twice its area."""
    x = read(vertices, i, 0)
    p, q = plus(read(vertices, j, 0), -1.0, x), plus(read(vertices, k, 0), -1.0, x)
    pp, pq, qq = dot(p, p), dot(p, q), dot(q, q)
    extra = PLUMPNESS * (pp + qq - pq) + 1e-20
    pp, pq, qq = pp + 2 * extra, pq + extra, qq + 2 * extra
    area = np.sqrt(pp * qq - pq * pq)
    return (pq / area, (pp - pq) / area, (qq - pq) / area), area


@kernel(fastmath=True, forceinline=True)
def sides_and_normal(
    positions: np.ndarray, normals: np.ndarray, i: int, j: int, k: int
) -> tuple[Vector, ...]:
    """A triangle's two sides from its first corner, and the mean of the normals at its corners."""
    x, normal = read(positions, i, 0), plus(read(normals, i, 0), 1.0, read(normals, j, 0))
    p, q = plus(read(positions, j, 0), -1.0, x), plus(read(positions, k, 0), -1.0, x)
    return p, q, plus(ZERO, 1 / 3, plus(normal, 1.0, read(normals, k, 0)))


@kernel(fastmath=True, forceinline=True)
def with_triangle(
    total: Quadratic,
    weight: float,
    rest: tuple[Vector, float],
    p: Vector,
    q: Vector,
    area: float,
    growth: Vector,
    axes: Axes,
    pressure: float,
    softness: float,
) -> Quadratic:
    """The total, plus the weighted distortion of a triangle whose other corners are p and q from the vertex.

    `area` is twice its signed area, and `growth` the gradient of that. Without softness it must be positive.
    """
    (at_x, at_p, at_q), rest_area = rest
    root = np.sqrt(area * area + (softness * rest_area) ** 2)
    softened = (area + root) / 2 if area > 0 else (softness * rest_area) ** 2 / (2 * (root - area))
    inverse, side = 1 / softened, plus(q, -1.0, p)
    value = (at_q * dot(p, p) + at_p * dot(q, q) + at_x * dot(side, side) + pressure * rest_area) * inverse
    pull = plus(plus(ZERO, -2 * at_q * inverse, p), -2 * at_p * inverse, q)
    grow_x, grow_y = dot(growth, axes[0]) / root, dot(growth, axes[1]) / root
    x, y = dot(pull, axes[0]) - value * grow_x, dot(pull, axes[1]) - value * grow_y
    stiffness = 2 * (at_p + at_q) * inverse
    return Quadratic(
        total.value + weight * value,
        total.x + weight * x,
        total.y + weight * y,
        total.xx + weight * (stiffness * dot(axes[0], axes[0]) - 2 * x * grow_x),
        total.xy + weight * (stiffness * dot(axes[0], axes[1]) - x * grow_y - y * grow_x),
        total.yy + weight * (stiffness * dot(axes[1], axes[1]) - 2 * y * grow_y),
    )


@kernel(fastmath=True, forceinline=True)
def with_spring(total: Quadratic, stiffness: float, reach: float, offset: Vector, axes: Axes) -> Quadratic:
    """The total, plus a spring that is stretched by `offset`, and pulls no harder beyond `reach`."""
    slack = np.sqrt(1 + dot(offset, offset) / reach**2)
    weight = 2 * stiffness / slack
    return Quadratic(
        total.value + 2 * stiffness * reach**2 * (slack - 1),
        total.x + weight * dot(offset, axes[0]),
        total.y + weight * dot(offset, axes[1]),
        total.xx + weight * dot(axes[0], axes[0]),
        total.xy + weight * dot(axes[0], axes[1]),
        total.yy + weight * dot(axes[1], axes[1]),
    )


@kernel()
def newton_step(energy: Quadratic, axes: Axes) -> tuple[Vector, float]:
    """The step to the least of the quadratic, and the fall that it promises. The second axis may be zero."""
    yy = energy.yy + 1e-12 * energy.xx
    determinant = energy.xx * yy - energy.xy**2
    x = (energy.xy * energy.y - yy * energy.x) / determinant
    y = (energy.xy * energy.x - energy.xx * energy.y) / determinant
    return plus(plus(ZERO, x, axes[0]), y, axes[1]), -(x * energy.x + y * energy.y) / 2
