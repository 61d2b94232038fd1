"""What the training of both networks shares: the optimiser, and a command that can be stopped and resumed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import torch
from torch.nn import functional

from assets.variation import Random
from meshcorr._support.jobs import run_jobs
from meshcorr._support.progress import progress
from meshcorr._support.storage import read_archive, write_archive
from meshcorr.matching.auto.prior.belief import FORMAT_VERSION
from meshcorr.matching.auto.prior.network import Backend

Tensors = dict[str, torch.Tensor]
Example = dict[str, Any]  # arrays, or tensors for each member
TORCH = Backend(
    torch,
    partial(torch.softmax, dim=-1),
    functional.gelu,
    lambda x: functional.layer_norm(x, x.shape[-1:]),
)
SAVED_EVERY = 500  # steps
DECAY = 0.05  # of the matrices, for each unit of the learning rate


class Plan(NamedTuple):
    steps: int
    batch: int  # pairs
    rate: float


class Course(NamedTuple):
    """How one network is trained."""

    kind: str
    weights: Path
    example: Callable[[int, Path], Example]  # from a population's number, and the folder of rest bodies
    initial_parameters: Callable[[Random], dict[str, np.ndarray]]
    losses: Callable[[Sequence[Example], int, Tensors, Random], Tensors]  # of a batch of that size
    populations: int
    plan: Plan


def random_layers(layers: Mapping[str, tuple[int, int]], random: Random) -> dict[str, np.ndarray]:
    """Matrices of these shapes, each with an `.offset` unless it is a `bias` or acts on `vectors`."""
    matrices = {name: random.normal(0, (3 * shape[1]) ** -0.5, shape) for name, shape in layers.items()}
    return matrices | {
        f"{name}.offset": np.zeros(shape[0])
        for name, shape in layers.items()
        if not name.endswith(("bias", "vectors"))
    }


def on_device(example: Example, device: str) -> Example:
    """With its largest arrays there, as sending them for each batch would take longer than the step."""
    return example | {
        name: torch.tensor(example[name], device=device).unbind() for name in ("distances", "bearings")
    }


def stacked(rows: Sequence[tuple], parameters: Tensors) -> list[torch.Tensor]:
    """Each field of the rows along a new leading axis, in single precision and beside the parameters."""
    device = next(iter(parameters.values())).device
    fields = (
        torch.stack(each) if torch.is_tensor(each[0]) else torch.from_numpy(np.array(each))
        for each in zip(*rows, strict=True)
    )
    return [each.to(device).to(torch.complex64 if each.is_complex() else torch.float32) for each in fields]


def noisy(values: torch.Tensor, on_each: float, on_columns: float, random: Random) -> torch.Tensor:
    """Values (b, s, c) with Gaussian noise of these deviations on each one, and on each shape's columns."""
    generator = torch.Generator(values.device).manual_seed(int(random.integers(2**31)))
    noise = torch.randn(2, *values.shape, generator=generator, device=values.device)
    return values + on_each * noise[0] + on_columns * noise[1, :, :1]


def descend(state: Tensors, course: Course, examples: Sequence[Example]) -> Iterator[Tensors]:
    """Take the remaining steps, and yield the losses after each.

    `state` holds the parameters, the `step` and the optimiser's moments, and changes in place. Each step's
    batch depends only on its number, so a run that is resumed ends as one that was not.
    """
    (steps, batch, rate), parameters, groups = course.plan, _parameters(state), defaultdict(list)
    for name, each in parameters.items():  # those of one shape are stepped at once
        groups[str(tuple(each.requires_grad_().shape))].append(name)
    while (step := int(state["step"])) < steps:
        found = course.losses(examples, batch, parameters, np.random.default_rng([steps, step]))
        slopes = torch.autograd.grad(torch.stack(list(found.values())).sum(), list(parameters.values()))
        slope_of, pace = (
            dict(zip(parameters, slopes, strict=True)),
            rate * min((step + 1) / 60, 1 - step / steps),
        )
        with torch.no_grad():
            gradients = {
                shape: torch.stack([slope_of[name] for name in names]) for shape, names in groups.items()
            }
            damping = 1 / torch.stack([each.norm() for each in gradients.values()]).norm().clip(min=1)
            for shape, gradient in gradients.items():
                members = [parameters[name] for name in groups[shape]]
                change = pace * _direction(state, shape, damping * gradient, step)
                torch._foreach_mul_(members, 1 - pace * DECAY * (gradient.ndim > 2))
                torch._foreach_sub_(members, change.unbind())
        state["step"] += 1
        yield {name: each.detach() for name, each in found.items()}


def command(course: Course) -> click.Command:
    @click.command(context_settings={"show_default": True})
    @click.argument("cache", type=click.Path(file_okay=False, path_type=Path))
    @click.option(
        "--populations",
        default=course.populations,
        help="Generated groups of three to five shapes; 2 MB each.",
    )
    @click.option("--steps", default=course.plan.steps)
    @click.option("--batch", default=course.plan.batch, help="Pairs in a step.")
    @click.option("--rate", default=course.plan.rate, help="The greatest learning rate.")
    @click.option(
        "--start", type=click.Path(exists=True), help="Weights to go on from, in place of random ones."
    )
    @click.option("--jobs", default=-1, help="Worker processes that generate shapes.")
    @click.option("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    @click.option("-o", "--output", type=click.Path(path_type=Path), default=course.weights)
    def main(populations: int, steps: int, batch: int, rate: float, start: str | None, **rest: Any) -> None:
        """Shapes and checkpoints are kept in the folder CACHE, so the same command resumes a stopped run."""
        _train(course._replace(populations=populations, plan=Plan(steps, batch, rate)), start, **rest)

    return main


def _train(course: Course, start: str | None, cache: Path, jobs: int, device: str, output: Path) -> None:
    (folder := cache / course.kind).mkdir(parents=True, exist_ok=True)
    (steps, batch, rate), count = course.plan, course.populations
    tasks = [(course.example, seed, folder) for seed in range(count)]
    examples = [
        on_device(each, device) for each in run_jobs(kept_example, tasks, label="generating", jobs=jobs)
    ]
    arrays = (
        read_archive(start, course.kind, FORMAT_VERSION)
        if start
        else course.initial_parameters(np.random.default_rng(0))
    )
    history = [
        *np.ravel(arrays.pop("history", [])),
        f"{steps * batch:,} pairs of {count:,} generated populations",
    ]
    checkpoint = folder / f"run-{len(history)}-{count}-{steps}-{batch}-{rate}.npz"
    arrays = (
        read_archive(checkpoint, "training", 1) if checkpoint.exists() else {**arrays, "step": np.array(0.0)}
    )
    state = {
        name: torch.tensor(each, dtype=torch.float32, device="cpu" if name == "step" else device)
        for name, each in arrays.items()
        if each.dtype.kind == "f"
    }
    for _ in progress(descend(state, course, examples), label="training", total=steps - int(state["step"])):
        if int(state["step"]) % SAVED_EVERY == 0:
            moments = {name: each.numpy(force=True) for name, each in state.items()}
            write_archive(checkpoint, "training", 1, moments, compress=False)
    weights = {name: each.half().numpy(force=True) for name, each in _parameters(state).items()}
    write_archive(output, course.kind, FORMAT_VERSION, {**weights, "history": history})


def kept_example(example: Callable[[int, Path], Example], seed: int, folder: Path) -> Example:
    if not (path := folder / f"{seed}.npz").exists():
        write_archive(path, "example", 1, example(seed, folder.parent), compress=False)
    return dict(read_archive(path, "example", 1))


def _parameters(state: Tensors) -> Tensors:
    return {name: each for name, each in state.items() if " " not in name and name != "step"}


def _direction(state: Tensors, name: str, gradient: torch.Tensor, step: int) -> torch.Tensor:
    """For a stack of parameters: Muon's (Jordan et al. 2024) if they are large matrices, and else Adam's."""
    mean = state.setdefault(f"mean {name}", torch.zeros_like(gradient)).lerp_(gradient, 0.07)
    if gradient.ndim == 2 or min(gradient.shape[1:]) < 36:
        square = state.setdefault(f"square {name}", torch.zeros_like(gradient)).lerp_(gradient.square(), 0.02)
        return mean / ((square / (1 - 0.98 ** (step + 1))).sqrt() + 1e-8)
    is_tall, x = gradient.shape[1] > gradient.shape[2], mean.lerp(gradient, 0.07)
    x = (x.mT if is_tall else x) / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):  # brings every singular value near 1
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return 0.2 * x.shape[2] ** 0.5 * (x.mT if is_tall else x)  # of the size of Adam's
