"""Train the corrector on generated pairs, and write its weights into the package."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from assets.variation import Random
from benchmarks.corrector.examples import example
from benchmarks.training import TORCH, Course, Example, Plan, Tensors, command, noisy, random_layers, stacked
from meshcorr.matching.auto.refine.correction import KIND, WEIGHTS
from meshcorr.matching.auto.refine.corrector import SCALARS, VECTORS, Clues, slide

NOISE = 0.25  # on each scalar, and again on each kind of scalar: real surfaces are not like generated ones
AS_GOOD = 0.003  # a miss that is as good as none
WIDTH, FIELDS, DEPTH = 64, 16, 4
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
"""The (outputs, inputs) of each matrix."""


def initial_parameters(random: Random) -> dict[str, np.ndarray]:
    """Each block starts by changing little."""
    found = random_layers(LAYERS, random)
    return {
        name: each / 3 if name.endswith(("narrowed", "last.vectors")) else each
        for name, each in found.items()
    }


def drawn_map(examples: Sequence[Example], random: Random) -> tuple:
    """The `Clues` of one map, its true slide and the weights of that."""
    while True:
        group = examples[int(random.integers(len(examples)))]
        k = random.integers(len(group["source"]))
        if group["weight"][k].any():
            of_shape = (group[name][group["source"][k]] for name in Clues._fields[:3])
            return (*of_shape, *(group[name][k] for name in ("scalars", "vectors", "slide", "weight")))


def batch_losses(examples: Sequence[Example], batch: int, parameters: Tensors, random: Random) -> Tensors:
    """What is left of the drawn maps' error, as a share of it. The worse maps count for a little more."""
    *fields, true, weights = stacked([drawn_map(examples, random) for _ in range(batch)], parameters)
    seen = Clues(*fields)
    seen = seen._replace(scalars=noisy(seen.scalars, NOISE, NOISE, random))
    before, after = (
        ((miss.real**2 + miss.imag**2 + AS_GOOD**2).sqrt() * weights).sum(1) / weights.sum(1)
        for miss in (true, true - slide(parameters, seen, TORCH))
    )
    return {"left": (after / before**0.7).sum() / (before**0.3).sum()}


COURSE = Course(KIND, Path(str(WEIGHTS)), example, initial_parameters, batch_losses, 600, Plan(8000, 4, 3e-3))

if __name__ == "__main__":
    torch.set_flush_denormal(True)  # they are slow; this holds for the whole process
    command(COURSE)()
