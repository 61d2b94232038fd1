"""What labels and cycle losses are worth: `python -m benchmarks.canonical_maps_ablation --help`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.canonical_maps import PATH, alignment, disguised_shapes, parsed, spread
from benchmarks.canonical_maps_photos import AnimalPose
from meshcorr import learn
from meshcorr.benchmark.datasets import Shape
from meshcorr.benchmark.markup import markdown_table
from meshcorr.learn.data.bodies import survey
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training import run, starts
from meshcorr.learn.training.examples import UNLABELLED, Examples
from meshcorr.learn.training.optimisation import optimise
from meshcorr.learn.training.processes import usable_device
from meshcorr.learn.training.settings import Settings

# The points on a labelled animal, and the share of the animals that are labelled.
LABELS = {"all": (20, 1.0), "three": (3, 1.0), "tenth": (3, 0.1), "none": (0, 0.0)}
# Unlabelled photographs are used wherever there is an image cycle.
LOSSES: dict[str, dict[str, Any]] = {
    "supervised": {"m2m": 0},
    "m2m": {"embeddings": "free"},
    "i2m": {"m2m": 0, "i2m": 0.3},
    "i2m-all": {"m2m": 0, "i2m_all": 0.3},
    "m2m+i2m-all": {"embeddings": "free", "i2m_all": 0.3},
}


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("data", type=PATH)
@click.argument("folder", type=PATH)
@click.option("--names", metavar="A,B,...", help="The meshes to train on.  [default: all]")
@click.option("-s", "--set", "options", multiple=True, metavar="KEY=VALUE", help="An option of training.")
@click.option("--labels", default="three,tenth,none", show_default=True, help=f"Of {', '.join(LABELS)}.")
@click.option("--losses", default=",".join(LOSSES), show_default=True)
@click.option("--seeds", default=3, show_default=True, help="They share renders, and nothing else.")
@click.option(
    "--stand-ins", default="cat=leopard,horse=cow,sheep=cow", show_default=True, help="Species=mesh."
)
@click.option("--half", type=click.Choice(["test", "train"]), default="test", help="Which to score on.")
@click.option("--save", type=PATH, help="Keep the last model in this file.")
def main(
    data: Path,
    folder: Path,
    names: str | None,
    options: tuple[str, ...],
    labels: str,
    losses: str,
    seeds: int,
    stand_ins: str,
    half: str,
    save: Path | None,
) -> None:
    """Train on renders of DATA's meshes and on the train half of Animal-Pose in FOLDER, partly labelled."""
    shapes, photos, rows = disguised_shapes(data, names), AnimalPose(folder, half), []
    meshes = dict(pair.split("=") for pair in stand_ins.split(","))
    trials = Trials(shapes, photos, meshes, Settings(**parsed(options)))
    for regime in labels.split(","):
        for variant in losses.split(","):
            results = []
            for seed in range(seeds):
                model = trials.trained(*LABELS[regime], LOSSES[variant], seed)
                results.append(alignment(model.align, shapes) | photos.scores(model))
                figures = ", ".join(f"{name} {value:.1f}" for name, value in results[-1].items())
                click.echo(f"{regime}, {variant}, seed {seed}: {figures}", err=True)
            rows.append([regime, variant, *spread(results)])
    click.echo(markdown_table(["Labels", "Losses", *results[0]], rows))
    if save:
        model.save(save)


class Trials:
    """`learn.train` in parts, so that the trunk sees each image once for all the runs."""

    def __init__(
        self, shapes: Sequence[Shape], photos: AnimalPose, stand_ins: Mapping[str, str], settings: Settings
    ) -> None:
        self.settings, self.trunk = settings, learn.Trunk(settings.trunk).to(usable_device(None))
        self.templates = [learn.Template.from_mesh(mesh, settings.samples) for mesh, _ in shapes]
        self.found = survey([each.surface for each in self.templates])
        model = self._blank(settings)
        self.examples = run.gather_examples(model, photos.instances(model, stand_ins), settings)

    def trained(self, points: int, share: float, losses: Mapping[str, Any], seed: int) -> CanonicalMaps:
        """A model that knows so many `points` on a random `share` of the photographed animals."""
        settings = replace(self.settings, seed=seed, **losses)
        examples = self._partly_labelled(points, share, bool(settings.i2m or settings.i2m_all), seed)
        model = self._blank(settings)
        run.standardise(model.encoder, examples)
        starts.start_embeddings(model, self.templates, self.found, examples, settings)
        optimise(model, run.with_mirrors(model, self.templates), examples, settings)
        return model.eval()

    def _blank(self, settings: Settings) -> CanonicalMaps:
        found = self.found
        return run.blank_model(self.trunk, self.templates, found.ups, found.people, found.marks, settings)

    def _partly_labelled(self, points: int, share: float, keeps_rest: bool, seed: int) -> Examples:
        """An example's points are in random order, so its first few are a random choice."""
        is_photograph = self.examples.group == 0
        rest = np.zeros_like(is_photograph)
        rest[is_photograph] = (
            np.random.default_rng(seed).permutation(count := is_photograph.sum()) >= share * count
        )
        kept = ~rest | keeps_rest
        examples, rest = self.examples.only(kept), rest[kept]
        examples.count = np.where(
            examples.group == 0, examples.count.clip(max=points) * ~rest, examples.count
        )
        examples.mesh[rest] = UNLABELLED
        return examples


if __name__ == "__main__":
    main()
