"""Elastic registration: each mesh is pressed onto the other, as rigidly as possible."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from meshcorr.geometry.cholesky import Envelope, cholesky, envelope, solve
from meshcorr.geometry.laplacian import cotangents, edge_laplacian
from meshcorr.geometry.neighbours import nearest_both_ways
from meshcorr.geometry.projection import walk_to_closest
from meshcorr.geometry.surface import Points, Triangulation
from meshcorr.mesh.topology import edge_table

POWER, NORMAL, SCALE, SCALE_REACH, MOMENTUM, INNER, REVERSE, FACING = 0.5, 0.03, 1.0, 0.1, 0.0, 1, 1.0, 0.0


class Shell(NamedTuple):
    """A triangulation as springs."""

    vertices: np.ndarray
    faces: np.ndarray
    normals: np.ndarray
    weights: np.ndarray  # (n,) summing to 1; thin parts count for more than their area
    edges: np.ndarray
    springs: np.ndarray  # (e,) positive cotangent weights
    laplacian: Envelope
    smoother: Envelope


def shell(shape: Triangulation) -> Shell:
    edges, edge_of_side, _ = edge_table(shape.faces)
    springs = np.bincount(
        edge_of_side.ravel(), cotangents(shape.vertices, shape.faces).clip(-20, 20).ravel() / 2
    ).clip(0.05, 5)
    weights = shape.mass**POWER
    weights /= weights.sum()
    laplacian = envelope(edge_laplacian(edges, springs, len(weights)))
    return Shell(
        shape.vertices,
        shape.faces,
        shape.normals,
        weights,
        edges,
        springs,
        laplacian,
        cholesky(laplacian, weights / SCALE_REACH**2),
    )


@njit(cache=True, nogil=True, fastmath=True)
def _normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    normals = np.zeros(vertices.shape)
    for f in range(len(faces)):
        i, j, k = faces[f, 0], faces[f, 1], faces[f, 2]
        for x in range(3):
            y, z = (x + 1) % 3, (x + 2) % 3
            part = (vertices[j, y] - vertices[i, y]) * (vertices[k, z] - vertices[i, z])
            part -= (vertices[j, z] - vertices[i, z]) * (vertices[k, y] - vertices[i, y])
            normals[i, x] += part
            normals[j, x] += part
            normals[k, x] += part
    for i in range(len(normals)):
        length = np.sqrt(normals[i, 0] ** 2 + normals[i, 1] ** 2 + normals[i, 2] ** 2) + 1e-30
        for x in range(3):
            normals[i, x] /= length
    return normals


@njit(cache=True, nogil=True, fastmath=True)
def _local_fit(rest: Shell, moved: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's rotation (n, 3, 3), taking its normal to the given one and its edges to theirs, and scale."""
    count = len(moved)
    covariance, before, after = np.zeros((count, 3, 3)), np.zeros(count), np.zeros(count)
    for e in range(len(rest.edges)):
        i, j, spring = rest.edges[e, 0], rest.edges[e, 1], rest.springs[e]
        old = new = 0.0
        for x in range(3):
            step = moved[i, x] - moved[j, x]
            old, new = old + (rest.vertices[i, x] - rest.vertices[j, x]) ** 2, new + step * step
            for y in range(3):
                part = spring * step * (rest.vertices[i, y] - rest.vertices[j, y])
                covariance[i, x, y] += part
                covariance[j, x, y] += part
        for end in (i, j):
            before[end] += spring * old
            after[end] += spring * new
    rotations, old_frame, new_frame = np.empty((count, 3, 3)), np.empty((2, 3)), np.empty((2, 3))
    for i in range(count):
        _tangents(rest.normals[i], old_frame)
        _tangents(normals[i], new_frame)
        cosine, sine = 1e-30, 0.0
        for x in range(3):
            for y in range(3):
                cosine += covariance[i, x, y] * (
                    new_frame[0, x] * old_frame[0, y] + new_frame[1, x] * old_frame[1, y]
                )
                sine += covariance[i, x, y] * (
                    new_frame[1, x] * old_frame[0, y] - new_frame[0, x] * old_frame[1, y]
                )
        length = np.sqrt(cosine * cosine + sine * sine) + 1e-30
        cosine, sine = cosine / length, sine / length
        for x in range(3):
            u, v = (
                cosine * new_frame[0, x] + sine * new_frame[1, x],
                cosine * new_frame[1, x] - sine * new_frame[0, x],
            )
            for y in range(3):
                rotations[i, x, y] = (
                    u * old_frame[0, y] + v * old_frame[1, y] + normals[i, x] * rest.normals[i, y]
                )
    return rotations, np.log((after + 1e-12) / (before + 1e-12)) / 2


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _tangents(normal: np.ndarray, frame: np.ndarray) -> None:
    x, y, z = normal[0], normal[1], normal[2]
    sign = 1.0 if z >= 0 else -1.0
    a = -1 / (sign + z)
    frame[0, 0], frame[0, 1], frame[0, 2] = 1 + sign * x * x * a, sign * x * y * a, -sign * x
    frame[1, 0], frame[1, 1], frame[1, 2] = x * y * a, sign + y * y * a, -y


@njit(cache=True, nogil=True, fastmath=True)
def _spring_forces(rest: Shell, rotations: np.ndarray, scales: np.ndarray) -> np.ndarray:
    forces = np.zeros(rest.vertices.shape)
    for e in range(len(rest.edges)):
        i, j = rest.edges[e, 0], rest.edges[e, 1]
        for x in range(3):
            pull = 0.0
            for y in range(3):
                turn = scales[i] * rotations[i, x, y] + scales[j] * rotations[j, x, y]
                pull += rest.springs[e] / 2 * turn * (rest.vertices[i, y] - rest.vertices[j, y])
            forces[i, x] += pull
            forces[j, x] -= pull
    return forces


@njit(cache=True, nogil=True, fastmath=True)
def _attraction(
    a: Shell,
    b: Shell,
    moved: np.ndarray,
    forward: Points,
    backward: Points,
    on_a: np.ndarray,
    on_b: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weight (n,) with which matches in both directions draw each vertex of a, where to, and the normal there."""
    weights, targets, normals = on_a.copy(), np.zeros(moved.shape), np.zeros(moved.shape)
    for i in range(len(moved)):
        for corner in range(3):
            j, share = b.faces[forward.faces[i], corner], on_a[i] * forward.barycentric[i, corner]
            for x in range(3):
                targets[i, x] += share * b.vertices[j, x]
                normals[i, x] += share * b.normals[j, x]
    for j in range(len(b.vertices)):
        face = backward.faces[j]
        for x in range(3):
            gap = b.vertices[j, x]
            for corner in range(3):
                gap -= backward.barycentric[j, corner] * moved[a.faces[face, corner], x]
            for corner in range(3):
                i, share = a.faces[face, corner], on_b[j] * backward.barycentric[j, corner]
                targets[i, x] += share * (moved[i, x] + gap)
                normals[i, x] += share * b.normals[j, x]
                weights[i] += share / 3
    return weights, targets, normals


def _deform(
    a: Shell, b: Shell, moved: np.ndarray, forward: Points, backward: Points, reach: float, rigid: bool = True
) -> np.ndarray:
    weights, targets, normals = _attraction(a, b, moved, forward, backward, a.weights, b.weights * REVERSE)
    factor = cholesky(a.laplacian, weights / reach**2)
    for _ in range(INNER):
        own = _normals(moved, a.faces)
        if FACING:
            own = own + FACING * normals / weights[:, None]
            own /= np.linalg.norm(own, axis=1, keepdims=True) + 1e-12
        rotations, log_scale = _local_fit(a, moved, own)
        scales = np.exp(SCALE * solve(a.smoother, (a.weights * log_scale / SCALE_REACH**2)[:, None])[:, 0])
        moved = solve(factor, _spring_forces(a, rotations, scales) + targets / reach**2)
    return moved


def relax(
    a: Triangulation,
    b: Triangulation,
    shells,
    forward: Points,
    backward: Points,
    reaches: Sequence[float],
    search: int = 3,
    normal=None,
    start=0.02,
):
    """Refine a map; `reaches` are the lengths over which the shells stay stiff, step by step."""
    sa, sb = shells
    normal = normal or NORMAL
    x, y = b.sample(b.vertices, forward), a.sample(a.vertices, backward)
    x = solve(cholesky(sa.laplacian, sa.weights / start**2), x * (sa.weights / start**2)[:, None])
    y = solve(cholesky(sb.laplacian, sb.weights / start**2), y * (sb.weights / start**2)[:, None])
    for step, reach in enumerate(reaches):
        old = x, y
        x, y = _deform(sa, sb, x, forward, backward, reach), _deform(sb, sa, y, backward, forward, reach)
        if MOMENTUM and 0 < step < len(reaches) - 1:
            (x, y), last = (x + MOMENTUM * (x - last[0]), y + MOMENTUM * (y - last[1])), (x, y)
        else:
            last = x, y
        on_a = np.hstack([x, a.vertices, normal * _normals(x, a.faces), normal * a.normals])
        on_b = np.hstack([b.vertices, y, normal * b.normals, normal * _normals(y, b.faces)])
        seeds = (
            nearest_both_ways(on_a, on_b)
            if search and step % search == 0
            else (b.vertex_near(forward), a.vertex_near(backward))
        )
        forward = Points(*walk_to_closest(on_b, b.faces, b.rings, on_a, seeds[0]))
        backward = Points(*walk_to_closest(on_a, a.faces, a.rings, on_b, seeds[1]))
    return forward, backward, x, y
