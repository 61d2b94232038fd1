"""Train canonical maps on meshes with ground truth: `python -m benchmarks.canonical_maps --help`."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.canonical_maps_photos import AnimalPose
from meshcorr import Mesh, learn
from meshcorr.benchmark.datasets import BUNDLED, Dataset, Shape
from meshcorr.benchmark.tables import markdown_table
from meshcorr.benchmark.trials import Disguise, generator
from meshcorr.evaluation import accuracy, geodesic_errors
from meshcorr.evaluation.truth import shared_keypoints
from meshcorr.learn.data.bodies import survey
from meshcorr.learn.data.instances import Instance
from meshcorr.learn.data.renders import renders_of
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training import run, starts
from meshcorr.learn.training.optimisation import optimise
from meshcorr.learn.training.processes import process_group
from meshcorr.learn.training.settings import Settings

PATH = click.Path(path_type=Path)
ABLATION = {
    "baseline": (),
    "m2m": ("m2m",),
    "i2m": ("i2m",),
    "i2m-all": ("i2m_all",),
    "m2m + i2m-all": ("m2m", "i2m_all"),
}


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("data", type=PATH, default=BUNDLED)
@click.option("--names", metavar="A,B,...", help="The meshes to train on.  [default: all]")
@click.option("-s", "--set", "options", multiple=True, metavar="KEY=VALUE", help="An option of training.")
@click.option("--ablation", is_flag=True, help="Train with each set of cycle losses, over three seeds.")
@click.option("--photos", type=PATH, help="With --ablation: Animal-Pose's folder, for PCK-Transfer.")
@click.option("--save", type=PATH, help="Without --ablation: keep the model in this file.")
def main(
    data: Path,
    names: str | None,
    options: tuple[str, ...],
    ablation: bool,
    photos: Path | None,
    save: Path | None,
) -> None:
    """Train on DATA's meshes in random orientations and vertex orders, using none of their keypoints."""
    dataset = Dataset(data)
    shapes = [disguised(dataset.shape(name)) for name in (names.split(",") if names else dataset.names)]
    pairs = (option.split("=", 1) for option in options)
    chosen = {key: type(getattr(Settings, key))(value) for key, value in pairs}
    if ablation:
        ablate(shapes, Settings(**chosen), AnimalPose(photos) if photos else None)
        return
    start = time.perf_counter()
    model = learn.train([mesh for mesh, _ in shapes], **chosen)
    click.echo(f"trained in {time.perf_counter() - start:.0f} s")
    if save:
        model.save(save)
    figures = alignment(model, shapes) | dense_pose(model, unseen_renders(model))
    click.echo(markdown_table(["", *figures], [["model", *(f"{value:.1f}" for value in figures.values())]]))


def disguised(shape: Shape) -> Shape:
    mesh, keypoints = shape
    disguise = Disguise.of(mesh, generator(mesh.name))
    moved = disguise.new_vertex
    return Mesh(*disguise.arrays, mesh.name), {name: int(moved[vertex]) for name, vertex in keypoints.items()}


def alignment(model: CanonicalMaps, shapes: Sequence[Shape]) -> dict[str, float]:
    """GErr and GPS along edges, averaged over all ordered pairs."""
    scores = []
    for i, j in itertools.combinations(range(len(shapes)), 2):
        match, truth = model.align(i, j), shared_keypoints(shapes[i][1], shapes[j][1])
        for each, pairs in ((match, truth), (match.inverse, truth[:, ::-1])):
            scores.append(accuracy(geodesic_errors(each, pairs, distance="edges")))
    return {name: float(np.mean([score[name] for score in scores])) for name in ("GErr", "GPS")}


def unseen_renders(model: CanonicalMaps, count: int = 12, points: int = 8) -> list[Instance]:
    """Renders from a seed that training does not use, labelled about as sparsely as DensePose-LVIS."""
    return [
        replace(each, points=each.points[:points], vertices=each.vertices[:points])
        for i, up in enumerate(model.ups)
        for each in renders_of(model.surface(i), i, up, range(count), seed=2**33)
    ]


def dense_pose(model: CanonicalMaps, instances: Sequence[Instance]) -> dict[str, float]:
    """AP and AR in the true boxes, with the category predicted."""
    scores = learn.densepose_scores(
        (([each], model.predict(each.image, each.box)) for each in instances), model.meshes
    )
    return {f"{name} {kind}": scores[kind][name] for kind in ("GPS", "GPSm") for name in ("AP", "AR")}


def ablate(shapes: Sequence[Shape], settings: Settings, photos: AnimalPose | None) -> None:
    """Print the mean and deviation of each variant. The seeds share renders, not starts or batches."""
    meshes, rows = [mesh for mesh, _ in shapes], []
    weights = {"m2m": settings.m2m, "i2m": settings.i2m_all, "i2m_all": settings.i2m_all}
    with process_group(None) as device:
        trunk = learn.Trunk(settings.trunk).to(device)
    templates = [learn.Template.from_mesh(mesh, settings.samples) for mesh in meshes]
    found = survey([each.surface for each in templates])
    first = run.blank_model(trunk, templates, found.ups, found.people, settings)
    examples, unseen = run.gather_examples(first, templates, (), settings), unseen_renders(first)
    for label, used in ABLATION.items():
        results = []
        for seed in range(3):
            changes: dict[str, Any] = {name: weight * (name in used) for name, weight in weights.items()}
            variant = replace(settings, seed=seed, **changes)
            model = run.blank_model(trunk, templates, found.ups, found.people, variant)
            starts.start_embeddings(model, templates, found, variant)
            model.encoder.mean, model.encoder.deviation = first.encoder.mean, first.encoder.deviation
            optimise(model, dict(enumerate(templates)), examples, variant)
            figures = alignment(model.eval(), shapes) | dense_pose(model, unseen)
            results.append(figures | (photos.scores(model) if photos else {}))
            click.echo(
                f"{label}, seed {seed}: " + ", ".join(f"{k} {v:.1f}" for k, v in results[-1].items()),
                err=True,
            )
        columns = np.array([list(result.values()) for result in results]).T
        rows.append([label, *(f"{column.mean():.1f} ± {column.std(ddof=1):.1f}" for column in columns)])
    click.echo(markdown_table(["Losses", *results[0]], rows))


if __name__ == "__main__":
    main()
