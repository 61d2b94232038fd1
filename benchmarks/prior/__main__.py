"""Train the prior on generated shapes, and write its weights into the package."""

from pathlib import Path

import torch

from benchmarks.prior.examples import example
from benchmarks.prior.training import batch_losses, initial_parameters
from benchmarks.training import Course, Plan, command
from meshcorr.matching.auto.prior.belief import KIND, WEIGHTS

# Learning how two samples lie to each other is a third of the cost, and needs doing only once.
PLAN = Plan(20_000, 32, 1.5e-3, frozen=("scalars", "relations"))
COURSE = Course(KIND, Path(str(WEIGHTS)), example, initial_parameters, batch_losses, 12_000, PLAN)

if __name__ == "__main__":
    torch.set_flush_denormal(True)  # they are slow; this holds for the whole process
    command(COURSE)()
