"""The network, written once for NumPy, which runs it, and for torch, which trains it.

It is a transformer (Vaswani et al. 2017) over the samples of two shapes. Within a shape, attention is biased
by how two samples lie to each other, and each head also averages the directions in which it looked. The
cross products of those tell left from right. Attention across the two shapes follows in every block.

Arrays have a leading axis of 2 b shapes: the first of each of b pairs, and then the second of each.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from meshcorr._support import activations
from meshcorr.matching.auto.prior.invariants import Invariants

Array = Any  # of NumPy or of torch
Parameters = Mapping[str, Array]
HEADS, HINTS = 4, 3


class Backend(NamedTuple):
    """An array library, with its quickest way to do three things along the last axis."""

    xp: Any
    softmax: Callable[[Array], Array]
    gelu: Callable[[Array], Array]
    standardised: Callable[[Array], Array]


class Prediction(NamedTuple):
    embedding: Array  # (2 b, s, 64) whose products are the logits of a sample's matches
    shared: Array  # (2 b, s) the logit that a sample has a counterpart
    lid: Array  # (2 b, s) that it lies on a surface which only closes a break
    alike: Array  # (2 b,) that the two shapes are of one kind and side
    symmetric: Array  # (2 b,) that the kind is its own mirror image


NUMPY = Backend(np, activations.softmax, activations.gelu, activations.standardised)


def predict(parameters: Parameters, shapes: Invariants, hints: Array, backend: Backend = NUMPY) -> Prediction:
    """`hints` (2 b, s, HINTS) are the geodesic distances to the landmarks, or infinite."""
    xp, softmax, gelu, standardised = backend
    count, size = shapes.traits.shape[:2]
    depth, channels = sum(name.endswith(".decay") for name in parameters), len(parameters["samples"]) // HEADS

    def linear(name: str, x: Array) -> Array:
        y = x.reshape(-1, x.shape[-1]) @ parameters[name].mT + parameters[f"{name}.offset"]
        return y.reshape(*x.shape[:-1], -1)

    def on_pairs(name: str, x: Array) -> Array:
        # Left to broadcast a matrix by itself, torch would transpose all of x.
        return xp.broadcast_to(parameters[name], (count, size, *parameters[name].shape)) @ x

    def heads(x: Array) -> list[Array]:
        x = x.reshape(count, size, -1, HEADS, channels)
        return [x[:, :, k].swapaxes(1, 2) for k in range(x.shape[2])]

    def flat(x: Array) -> Array:
        return x.reshape(count, size, -1)

    scalars, vectors = _relations(shapes, xp)
    hidden = gelu(on_pairs("scalars", scalars) + parameters["scalars.offset"][:, None])
    relations = on_pairs("relations", hidden) + parameters["relations.offset"][:, None]
    traits = xp.concat([shapes.traits, 4 * xp.exp(-hints / 0.1), 3 * xp.exp(-hints / 0.4)], axis=-1)
    x, scale = linear("samples", gelu(linear("traits", traits))), channels**-0.5
    for block in range(depth):
        queries, keys, values = heads(linear(f"{block}.within", standardised(x)))
        decay = xp.exp(parameters[f"{block}.decay"])[:, None] * shapes.distances[:, :, None]
        bias = on_pairs(f"{block}.bias", relations) - decay
        attention = softmax(bias + (scale * queries @ keys.mT).swapaxes(1, 2))
        directions = (vectors @ attention.mT).reshape(count, size, 2, -1)
        mixed = (directions.reshape(-1, 3 * HEADS) @ parameters[f"{block}.vectors"].mT).reshape(
            count, size, 2, 2, -1
        )
        (px, qx), (py, qy) = ((mixed[:, :, axis, 0], mixed[:, :, axis, 1]) for axis in (0, 1))
        gathered = [
            flat((attention.swapaxes(1, 2) @ values).swapaxes(1, 2)),
            flat(attention @ relations.mT),
            xp.tanh(px * qx + py * qy),
            xp.tanh(px * qy - py * qx),
        ]
        x = x + linear(f"{block}.gathered", xp.concat(gathered, axis=-1))
        keys, values = heads(linear(f"{block}.across", standardised(x)))
        attention = softmax(scale * keys @ xp.roll(keys, count // 2, 0).mT)
        x = x + linear(f"{block}.received", flat((attention @ xp.roll(values, count // 2, 0)).swapaxes(1, 2)))
        x = x + linear(f"{block}.narrowed", gelu(linear(f"{block}.widened", standardised(x))))
    logits = linear("logits", x := standardised(x))
    return Prediction(linear("embedding", x), logits[..., 0], logits[..., 1], *logits[..., 2:].mean(1).mT)


def _relations(shapes: Invariants, xp: Any) -> tuple[Array, Array]:
    """How sample j lies to sample i: scalars (2 b, i, 8, j), and three tangents at i (2 b, i, 6, j)."""
    _, positions, frames, distances, bearings = shapes
    chords = frames @ (positions.mT[:, None] - positions[..., None])
    length = xp.sqrt((chords * chords).sum(2))
    chords, normals = chords / (length[:, :, None] + 1e-4), frames @ frames[:, None, :, 2].mT
    (cx, cy, cz), (nx, ny, nz) = ([each[:, :, k] for k in range(3)] for each in (chords, normals))
    scalars = [
        2 * distances - 1,
        3 * xp.exp(-distances / 0.1),
        length / (distances + 0.01),
        nz,
        cz,
        -cz.mT,
        nx * cy - ny * cx,
        xp.log(distances + 0.03),
    ]
    near = xp.exp(-distances / 0.4)
    vectors = [bearings[:, :, 0], near * cx, near * nx, bearings[:, :, 1], near * cy, near * ny]
    return xp.stack(scalars, axis=2), xp.stack(vectors, axis=2)
