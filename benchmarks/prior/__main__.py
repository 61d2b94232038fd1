"""Train the prior on generated shapes, and write its weights into the package."""

from pathlib import Path

import torch

from benchmarks.prior.examples import example
from benchmarks.prior.training import batch_losses, initial_parameters
from benchmarks.training import Course, Plan, command
from meshcorr.matching.auto.prior.belief import KIND, WEIGHTS

COURSE = Course(
    KIND, Path(str(WEIGHTS)), example, initial_parameters, batch_losses, 20_000, Plan(20_000, 128, 2e-3)
)

if __name__ == "__main__":
    torch.set_flush_denormal(True)  # they are slow; this holds for the whole process
    command(COURSE)()
