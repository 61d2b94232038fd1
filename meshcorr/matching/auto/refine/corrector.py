"""A network that tells from its clues how far skin has slid. It is written once for NumPy and for torch.

As in DiffusionNet (Sharp et al. 2022), samples share what they know by blurs and gradients. Tangents are only
mixed, scaled and multiplied with each other, so no choice of frames and no reflection changes the answer.
"""

from typing import NamedTuple

from meshcorr.matching.auto.prior.network import NUMPY, Array, Backend, Parameters

SCALARS, VECTORS = 54, 12


class Clues(NamedTuple):
    """Of one direction of a map, at s samples. The network takes b of them along a leading axis."""

    distances: Array  # (s, s)
    bearings: Array  # (s, 2, s)
    area: Array  # (s,)
    scalars: Array  # (s, SCALARS), each of about unit size
    vectors: Array  # (s, VECTORS) complex

    def batched(self) -> "Clues":
        return Clues(*(each[None] for each in self))


def slide(parameters: Parameters, clues: Clues, backend: Backend = NUMPY) -> Array:
    """The tangent (b, s) by which each sample's match should move, before the map turns and scales it."""
    (xp, _, gelu, standardised), (distances, bearings, area, scalars, vectors) = backend, clues
    width, depth = len(parameters["samples"]) - VECTORS, sum(name.endswith(".sent") for name in parameters)

    def linear(name: str, *parts: Array) -> Array:
        x, matrix = xp.concat(parts, axis=-1), parameters[name].mT
        return x @ (matrix + 0j) if name.endswith("vectors") else x @ matrix + parameters[f"{name}.offset"]

    bearings, area = bearings[:, :, 0] + 1j * bearings[:, :, 1], area[:, None]
    near, far = (xp.exp((distances**2 / -(reach**2)).clip(-20)) * area for reach in (0.075, 0.2))
    near, far = near / near.sum(-1)[..., None], far / far.sum(-1)[..., None]
    transport, gradient = -bearings * bearings.mT.conj(), bearings * (40 * near * distances)
    blurs, divergence = (transport * near, transport * far), gradient.mT.conj()
    slope = gradient.sum(-1)[..., None]
    first = linear("samples", gelu(linear("clues", scalars, xp.log(1 + abs(vectors)))))
    x, v = first[..., :width], linear("first.vectors", vectors, vectors * first[..., width:])
    for block in range(depth):
        own = standardised(x)
        close, wide, whole, height = _columns(linear(f"{block}.sent", own), 4)
        uphill = gradient @ (height + 0j) - slope * height
        p, q, step = _columns(linear(f"{block}.vectors", v, *(blur @ v for blur in blurs), uphill), 3)
        blurred = near @ close, far @ wide, xp.broadcast_to(area @ whole, whole.shape)
        heard = *blurred, xp.tanh((p * q.conj()).real), (divergence @ v).real
        change = linear(f"{block}.narrowed", gelu(linear(f"{block}.widened", own, *heard)))
        kept, taken = _columns(change[..., width:], 2)
        x, v = x + change[..., :width], v * (1 + xp.tanh(kept)) + step * (0.5 + taken)
    return 0.01 * linear("last.vectors", v)[..., 0]


def _columns(x: Array, count: int) -> list[Array]:
    size = x.shape[-1] // count
    return [x[..., k * size : (k + 1) * size] for k in range(count)]
