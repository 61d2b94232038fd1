"""What the training of both networks shares: the optimiser, and a command that can be stopped and resumed."""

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
Example = dict[str, np.ndarray]
TORCH = Backend(
    torch,
    partial(torch.softmax, dim=-1),
    functional.gelu,
    lambda x: functional.layer_norm(x, x.shape[-1:]),
)
SAVED_EVERY = 100  # steps


class Plan(NamedTuple):
    steps: int
    batch: int  # pairs
    rate: float
    frozen: tuple[str, ...] = ()  # layers that stay as they are


class Course(NamedTuple):
    """How one network is trained."""

    kind: str
    weights: Path
    example: Callable[[int, Path], Example]  # from a population's number, and the folder of rest bodies
    initial_parameters: Callable[[Random], dict[str, np.ndarray]]
    losses: Callable[[Sequence[Example], int, Tensors, int, Random], Tensors]  # of a batch, at a step
    populations: int
    plan: Plan  # whose layers are frozen only when it goes on from earlier weights


def random_layers(layers: Mapping[str, tuple[int, int]], random: Random) -> dict[str, np.ndarray]:
    """Matrices of these shapes, each with an `.offset` unless it is a `bias` or acts on `vectors`."""
    matrices = {name: random.normal(0, (3 * shape[1]) ** -0.5, shape) for name, shape in layers.items()}
    return matrices | {
        f"{name}.offset": np.zeros(shape[0])
        for name, shape in layers.items()
        if not name.endswith(("bias", "vectors"))
    }


def stacked(rows: Sequence[tuple], parameters: Tensors) -> list[torch.Tensor]:
    """Each field of the rows along a new leading axis, in single precision and beside the parameters."""
    fields, device = map(np.array, zip(*rows, strict=True)), next(iter(parameters.values())).device
    return [
        torch.tensor(each.astype(np.complex64 if np.iscomplexobj(each) else np.float32), device=device)
        for each in fields
    ]


def descend(state: Tensors, course: Course, examples: Sequence[Example]) -> Iterator[dict[str, float]]:
    """Take the remaining steps, and yield the losses after each.

    `state` holds the parameters, the `step` and the optimiser's moments, and changes in place. Each step's
    batch depends only on its number, so a run that is resumed ends as one that was not.
    """
    (steps, batch, rate, frozen), parameters = course.plan, _parameters(state)
    learnt = {name: each.requires_grad_() for name, each in parameters.items() if not name.startswith(frozen)}
    for step in range(int(state["step"]), steps):
        found = course.losses(examples, batch, parameters, step, np.random.default_rng([steps, step]))
        gradients = torch.autograd.grad(torch.stack(list(found.values())).sum(), list(learnt.values()))
        pace = rate * min((step + 1) / 60, 1 - step / steps)
        with torch.no_grad():
            damping = 1 / torch.stack([each.norm() for each in gradients]).norm().clip(min=1)
            for (name, parameter), gradient in zip(learnt.items(), gradients, strict=True):
                decay = 0.03 * parameter * (parameter.ndim > 1)
                parameter -= pace * (_direction(state, name, damping * gradient, step) + decay)
        state["step"] += 1
        yield {name: each.item() for name, each in found.items()}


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
        plan = Plan(steps, batch, rate, course.plan.frozen if start else ())
        _train(course._replace(populations=populations, plan=plan), start, **rest)

    return main


def _train(course: Course, start: str | None, cache: Path, jobs: int, device: str, output: Path) -> None:
    (folder := cache / course.kind).mkdir(parents=True, exist_ok=True)
    (steps, batch, rate, _), count = course.plan, course.populations
    tasks = [(course.example, seed, folder) for seed in range(count)]
    examples = run_jobs(kept_example, tasks, label="generating", jobs=jobs)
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
        name: torch.tensor(each, dtype=torch.float32, device=device)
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
    """Muon's (Jordan et al. 2024) for the large matrices, scaled like Adam's, which does the rest."""
    mean = state.setdefault(f"mean {name}", torch.zeros_like(gradient)).lerp_(gradient, 0.07)
    if gradient.ndim == 1 or min(gradient.shape) < 36:
        square = state.setdefault(f"square {name}", torch.zeros_like(gradient)).lerp_(gradient.square(), 0.02)
        return mean / ((square / (1 - 0.98 ** (step + 1))).sqrt() + 1e-8)
    is_tall, x = gradient.shape[0] > gradient.shape[1], mean.lerp(gradient, 0.07)
    x = (x.T if is_tall else x) / (x.norm() + 1e-12)
    for _ in range(5):  # brings every singular value near 1
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return 0.2 * max(x.shape) ** 0.5 * (x.T if is_tall else x)
