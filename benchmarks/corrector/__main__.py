"""Train the corrector on generated pairs, and write its weights into the package."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from assets.variation import Random
from benchmarks.corrector.examples import example
from benchmarks.training import TORCH, Course, Example, Plan, Tensors, command, random_layers, stacked
from meshcorr.matching.auto.refine.correction import KIND, WEIGHTS
from meshcorr.matching.auto.refine.corrector import LAYERS, Clues, slide

NOISE = 0.25  # on each scalar, and again on each kind of scalar: real surfaces are not like generated ones
AS_GOOD = 0.003  # a miss that is as good as none


def initial_parameters(random: Random) -> dict[str, np.ndarray]:
    """Each block starts by changing little."""
    found = random_layers(LAYERS, random)
    return {
        name: each / 3 if name.endswith(("narrowed", "last.vectors")) else each
        for name, each in found.items()
    }


def batch_losses(
    examples: Sequence[Example], batch: int, parameters: Tensors, _: int, random: Random
) -> Tensors:
    """What is left of the drawn maps' error, as a share of it. The worse maps count for a little more."""
    rows: list[tuple] = []
    while len(rows) < batch:
        group = examples[int(random.integers(len(examples)))]
        k = random.integers(len(group["source"]))
        if group["weight"][k].any():
            shape, scalars = (
                [group[name][group["source"][k]] for name in Clues._fields[:3]],
                group["scalars"][k],
            )
            noise = NOISE * (random.normal(size=scalars.shape) + random.normal(size=scalars.shape[1]))
            rows.append(
                (*shape, scalars + noise, *(group[name][k] for name in ("vectors", "slide", "weight")))
            )
    *seen, true, weights = stacked(rows, parameters)
    before, after = (
        ((miss.real**2 + miss.imag**2 + AS_GOOD**2).sqrt() * weights).sum(1) / weights.sum(1)
        for miss in (true, true - slide(parameters, Clues(*seen), TORCH))
    )
    return {"left": (after / before**0.7).sum() / (before**0.3).sum()}


COURSE = Course(KIND, Path(str(WEIGHTS)), example, initial_parameters, batch_losses, 600, Plan(8000, 4, 3e-3))

if __name__ == "__main__":
    torch.set_flush_denormal(True)  # they are slow; this holds for the whole process
    command(COURSE)()
