from pathlib import Path

import click

from meshcorr.cli._shared import PATH, check_outputs, check_suffix


@click.command("train-shells", context_settings={"show_default": True})
@click.argument("folder", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The weights to write (.safetensors).")
@click.option("--steps", default=90, help="Optimiser steps.")
@click.option("--batch", default=4, help="Pairs of meshes in a step.")
@click.option("--samples", default=450, help="Points on each mesh of a pair.")
@click.option("--seed", default=0, help="Of the first weights, the pairs and the samples.")
@click.option("--device", help="A torch device.  [default: a GPU if there is one]")
def command(
    folder: Path, output: Path, steps: int, batch: int, samples: int, seed: int, device: str | None
) -> None:
    """Train Deep Shells on a folder of meshes, without labels.

    Use the result with `meshcorr align A B --method deep_shells --option weights=OUTPUT`.
    """
    check_suffix(output, [".safetensors"], "the weights")
    from meshcorr.io import mesh_files

    check_outputs([output], mesh_files(folder))
    from meshcorr.learn.deep_shells import train

    losses: list[float] = []
    model = train(
        folder,
        steps=steps,
        batch=batch,
        samples=samples,
        seed=seed,
        device=device,
        report=lambda _, loss: losses.append(loss),
    )
    model.save(output)
    tenth = max(steps // 10, 1)
    first, last = (sum(part) / tenth for part in (losses[:tenth], losses[-tenth:]))
    click.echo(f"{output}: the loss went from {first:.3g} to {last:.3g} in {steps} steps")
