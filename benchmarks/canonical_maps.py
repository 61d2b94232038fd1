"""Train canonical maps on meshes with ground truth: `python -m benchmarks.canonical_maps --help`."""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from meshcorr import Correspondence, Mesh, align_collection, learn
from meshcorr.benchmark.datasets import BUNDLED, Dataset, Shape
from meshcorr.benchmark.markup import markdown_table
from meshcorr.benchmark.trials import Disguise, generator
from meshcorr.evaluation import accuracy, geodesic_errors
from meshcorr.evaluation.truth import shared_keypoints
from meshcorr.learn.data.instances import Instance
from meshcorr.learn.data.renders import renders_for
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training.settings import Settings

PATH = click.Path(path_type=Path)


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("data", type=PATH, default=BUNDLED)
@click.option("--names", metavar="A,B,...", help="The meshes to train on.  [default: all]")
@click.option("-s", "--set", "options", multiple=True, metavar="KEY=VALUE", help="An option of training.")
@click.option("--save", type=PATH, help="Keep the model in this file.")
def main(data: Path, names: str | None, options: tuple[str, ...], save: Path | None) -> None:
    """Train on DATA's meshes in random orientations and vertex orders, using none of their keypoints."""
    shapes = disguised_shapes(data, names)
    meshes, start = [mesh for mesh, _ in shapes], time.perf_counter()
    model = learn.train(meshes, **parsed(options))
    click.echo(f"trained in {time.perf_counter() - start:.0f} s")
    if save:
        model.save(save)
    collection = align_collection(meshes, mirror=False)
    click.echo("align_collection: GErr {GErr:.2f}".format(**alignment(lambda i, j: collection[i, j], shapes)))
    figures = alignment(model.align, shapes) | dense_pose(model, unseen_renders(model))
    click.echo(markdown_table(["", *figures], [["model", *(f"{value:.2f}" for value in figures.values())]]))


def parsed(options: Sequence[str]) -> dict[str, Any]:
    """Options of training, from words of the form KEY=VALUE."""
    kinds = {each.name: each.metadata["kind"] for each in fields(Settings)}
    return {key: kinds[key](value) for key, value in (option.split("=", 1) for option in options)}


def spread(results: Sequence[Mapping[str, float]]) -> list[str]:
    """The mean and standard deviation of each figure, over runs."""
    columns = np.array([list(result.values()) for result in results]).T
    return [f"{each.mean():.1f} ± {each.std(ddof=len(each) > 1):.1f}" for each in columns]


def disguised_shapes(data: Path, names: str | None) -> list[Shape]:
    dataset = Dataset(data)
    return [disguised(dataset.shape(name)) for name in (names.split(",") if names else dataset.names)]


def disguised(shape: Shape) -> Shape:
    mesh, keypoints = shape
    disguise = Disguise.of(mesh, generator(mesh.name))
    moved = disguise.new_vertex
    return Mesh(*disguise.arrays, mesh.name), {name: int(moved[vertex]) for name, vertex in keypoints.items()}


def alignment(maps: Callable[[int, int], Correspondence], shapes: Sequence[Shape]) -> dict[str, float]:
    """GErr and GPS along edges, averaged over all ordered pairs."""
    scores = []
    for i, j in itertools.combinations(range(len(shapes)), 2):
        match, truth = maps(i, j), shared_keypoints(shapes[i][1], shapes[j][1])
        for each, pairs in ((match, truth), (match.inverse, truth[:, ::-1])):
            scores.append(accuracy(geodesic_errors(each, pairs, distance="edges")))
    return {name: float(np.mean([score[name] for score in scores])) for name in ("GErr", "GPS")}


def unseen_renders(model: CanonicalMaps, count: int = 12, points: int = 8) -> list[Instance]:
    """Renders from a seed that training does not use, labelled about as sparsely as DensePose-LVIS."""
    return [
        replace(each, points=each.points[:points], vertices=each.vertices[:points])
        for i in range(len(model.meshes))
        for each in renders_for(model, i, range(count), seed=2**33)
    ]


def dense_pose(model: CanonicalMaps, instances: Sequence[Instance]) -> dict[str, float]:
    """AP and AR in the true boxes, with the category predicted."""
    scores = learn.densepose_scores(
        (([each], model.predict(each.image, each.box)) for each in instances), model.meshes
    )
    return {f"{name} {kind}": scores[kind][name] for kind in ("GPS", "GPSm") for name in ("AP", "AR")}


if __name__ == "__main__":
    main()
