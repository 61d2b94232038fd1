"""A network that tells from its clues how far skin has slid. It is written once for NumPy and for torch.

As in DiffusionNet (Sharp et al. 2022), samples share what they know by blurs and gradients. Tangents are only
mixed, scaled and multiplied with each other, so no choice of frames and no reflection changes the answer.
"""

from typing import NamedTuple

from meshcorr.matching.auto.prior.network import NUMPY, Array, Backend, Parameters

SCALARS, VECTORS, WIDTH, FIELDS, DEPTH = 54, 12, 48, 12, 4
_BLOCK = {
    "sent": (4 * FIELDS, WIDTH),
    "vectors": (3 * FIELDS, 4 * FIELDS),
    "widened": (2 * WIDTH, WIDTH + 5 * FIELDS),
    "narrowed": (WIDTH + 2 * FIELDS, 2 * WIDTH),
}
LAYERS = {
    "clues": (2 * WIDTH, SCALARS + VECTORS),
    "samples": (WIDTH + VECTORS, 2 * WIDTH),
    "first.vectors": (FIELDS, 2 * VECTORS),
    **{f"{block}.{name}": shape for block in range(DEPTH) for name, shape in _BLOCK.items()},
    "last.vectors": (1, FIELDS),
}
"""The (outputs, inputs) of each matrix. All but those of `vectors` have an `.offset`."""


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
    x, v = first[..., :WIDTH], linear("first.vectors", vectors, vectors * first[..., WIDTH:])
    for block in range(DEPTH):
        own = standardised(x)
        close, wide, whole, height = _columns(linear(f"{block}.sent", own), 4)
        uphill = gradient @ (height + 0j) - slope * height
        p, q, step = _columns(linear(f"{block}.vectors", v, *(blur @ v for blur in blurs), uphill), 3)
        blurred = near @ close, far @ wide, xp.broadcast_to(area @ whole, whole.shape)
        heard = *blurred, xp.tanh((p * q.conj()).real), (divergence @ v).real
        change = linear(f"{block}.narrowed", gelu(linear(f"{block}.widened", own, *heard)))
        kept, taken = _columns(change[..., WIDTH:], 2)
        x, v = x + change[..., :WIDTH], v * (1 + xp.tanh(kept)) + step * (0.5 + taken)
    return 0.01 * linear("last.vectors", v)[..., 0]


def _columns(x: Array, count: int) -> list[Array]:
    return [x[..., k * FIELDS : (k + 1) * FIELDS] for k in range(count)]
