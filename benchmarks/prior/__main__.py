"""Train the prior on generated shapes, and write its weights into the package."""

from pathlib import Path

import click
import numpy as np
import torch

from benchmarks.prior.examples import Example, example
from benchmarks.prior.training import Plan, descend, initial_parameters
from meshcorr._support.jobs import run_jobs
from meshcorr._support.progress import progress
from meshcorr._support.storage import read_archive, write_archive
from meshcorr.matching.auto.prior.belief import FORMAT_VERSION, KIND, WEIGHTS

SAVED_EVERY = 100  # steps
# Learning how two samples lie to each other is a third of the cost, and needs doing only once.
RELATIONS = "scalars", "relations"


@click.command(context_settings={"show_default": True})
@click.argument("cache", type=click.Path(file_okay=False, path_type=Path))
@click.option("--populations", default=12_000, help="Generated groups of three to five shapes; 2 MB each.")
@click.option("--steps", default=20_000)
@click.option("--batch", default=32, help="Pairs in a step.")
@click.option("--rate", default=1.5e-3, help="The greatest learning rate.")
@click.option("--start", type=click.Path(exists=True), help="Weights to go on from, in place of random ones.")
@click.option("--jobs", default=-1, help="Worker processes that generate shapes.")
@click.option("--device", default="cuda" if torch.cuda.is_available() else "cpu")
@click.option("-o", "--output", type=click.Path(path_type=Path), default=str(WEIGHTS))
def main(
    cache: Path,
    populations: int,
    steps: int,
    batch: int,
    rate: float,
    start: str | None,
    jobs: int,
    device: str,
    output: Path,
) -> None:
    """Shapes and checkpoints are kept in the folder CACHE, so the same command resumes a stopped run."""
    (cache / "examples").mkdir(parents=True, exist_ok=True)
    examples = run_jobs(
        _kept_example, [(seed, cache) for seed in range(populations)], label="generating", jobs=jobs
    )
    arrays = (
        read_archive(start, KIND, FORMAT_VERSION) if start else initial_parameters(np.random.default_rng(0))
    )
    history = [
        *np.ravel(arrays.pop("history", [])),
        f"{steps * batch:,} pairs of {populations:,} generated populations",
    ]
    checkpoint = cache / f"run-{len(history)}-{populations}-{steps}-{batch}-{rate}.npz"
    arrays = (
        read_archive(checkpoint, "training", 1) if checkpoint.exists() else {**arrays, "step": np.array(0.0)}
    )
    state = {
        name: torch.tensor(each, dtype=torch.float32, device=device)
        for name, each in arrays.items()
        if each.dtype.kind == "f"
    }
    run = descend(state, examples, Plan(steps, batch, rate, RELATIONS if start else ()))
    for _ in progress(run, label="training", total=steps - int(state["step"])):
        if int(state["step"]) % SAVED_EVERY == 0:
            write_archive(
                checkpoint,
                "training",
                1,
                {name: each.numpy(force=True) for name, each in state.items()},
                False,
            )
    weights = {
        name: each.half().numpy(force=True)
        for name, each in state.items()
        if " " not in name and name != "step"
    }
    write_archive(output, KIND, FORMAT_VERSION, {**weights, "history": history})


def _kept_example(seed: int, cache: Path) -> Example:
    if not (path := cache / "examples" / f"{seed}.npz").exists():
        write_archive(path, "example", 1, example(seed, cache), compress=False)
    return dict(read_archive(path, "example", 1))


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # they are slow; this holds for the whole process
    main()
