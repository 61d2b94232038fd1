"""Scores, repair by landmarks, and collections: `python -m benchmarks.reliability --help`."""

import csv
import itertools
import time
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

import meshcorr
from assets.quadrupeds import SPECIES, quadruped
from meshcorr import Correspondence, Mesh
from meshcorr.benchmark.datasets import Dataset, Pair
from meshcorr.benchmark.flaws import ASTRAY, FAILED, FLAWED
from meshcorr.benchmark.markup import markdown_table
from meshcorr.correspondence import DOUBTFUL_BELOW
from meshcorr.evaluation import accuracy, geodesic_errors

GOOD, RIGHT, MOST_POINTS = 5, 10, 500
BANDS = 0.2, 0.5, 0.8, 0.95
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group()
def main() -> None:
    """Errors are measured along edges, and a map has failed if its error is above 15."""


@main.command()
@click.argument("results", type=FOLDER, nargs=-1, required=True)
@click.option("--plot", type=click.Path(path_type=Path), help="Draw the calibration into this picture.")
def score(results: tuple[Path, ...], plot: Path | None) -> None:
    """How well the default matcher's score foretells its errors, in the RESULTS folders of the benchmark."""
    rows = [
        row
        for folder in results
        for row in csv.DictReader((folder / "pairs.csv").read_text("utf-8-sig").splitlines())
    ]
    scores, errors = np.array(
        [(row["score"], row["error"]) for row in rows if row["matcher"] == "auto"], float
    ).T
    groups = [group for k in range(len(BANDS) + 1) if (group := np.digitize(scores, BANDS) == k).any()]
    lines = [
        (scores[k].mean(), (errors[k] < RIGHT).mean(), k.sum(), (errors[k] > FAILED).sum()) for k in groups
    ]
    header = "mean score", f"share with an error under {RIGHT}", "maps", "failed"
    click.echo(
        markdown_table(header, [(f"{mean:.2f}", f"{right:.2f}", *counts) for mean, right, *counts in lines])
    )
    doubtful = scores < DOUBTFUL_BELOW
    click.echo(
        f"{(doubtful & (errors > FAILED)).sum()} of {(errors > FAILED).sum()} failed maps are doubtful"
    )
    click.echo(
        f"{(doubtful & (errors < GOOD)).sum()} of {(errors < GOOD).sum()} with an error under {GOOD} are"
    )
    if plot:
        figure = Figure((4, 3.6), layout="constrained")
        axes = figure.add_subplot(xlabel="Score", ylabel=f"Share of maps with an error under {RIGHT}")
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.plot(*np.array(lines)[:, :2].T, "o-")
        for mean, right, count, _ in lines:
            axes.annotate(
                str(count),
                (mean, right),
                xytext=(0, 6 if mean > BANDS[-1] else -14),
                textcoords="offset points",
                ha="center",
            )
        figure.savefig(plot, dpi=110)


@main.command()
@click.argument("folder", type=FOLDER, metavar="DATA")
@click.option("--pairs", "count", type=click.IntRange(1), default=10, show_default=True)
def confidence(folder: Path, count: int) -> None:
    """The mean error of each quarter of a map's true points, from the least confident to the most."""
    dataset, quarters = Dataset(folder), []
    for pair in dataset.pairs(count=count):
        a, b, truth = _with_truth(dataset, pair)
        match = meshcorr.align(a, b)
        errors = _errors(match, truth[np.argsort(match.confidence[truth[:, 0]])])
        quarters.append([part.mean() for part in np.array_split(errors, 4)])
    click.echo(
        markdown_table(
            ("least", "second", "third", "most"), [[f"{x:.2f}" for x in np.mean(quarters, axis=0)]]
        )
    )


@main.command()
@click.argument("folder", type=FOLDER, metavar="DATA")
@click.option("--list", "listing", help="The pairs to try.")
def repair(folder: Path, listing: str | None) -> None:
    """The flawed pairs, as the worst matched true point, and then the next, is given as a landmark.

    A cell has the error and the % of points astray. Those that were given are no longer scored.
    """
    dataset, lines = Dataset(folder), []
    for pair in dataset.pairs(listing):
        a, b, truth = _with_truth(dataset, pair)
        errors = _errors(match := meshcorr.align(a, b), truth)
        if np.mean(is_astray := errors > ASTRAY) < FLAWED:
            continue
        confidences = (match.confidence[truth[each, 0]].mean() for each in (is_astray, ~is_astray))
        line, landmarks = [", ".join(pair), *(f"{each:.2f}" for each in confidences), _cell(errors)], []
        for _ in range(2):
            landmarks.append(truth[worst := errors.argmax()])
            truth = np.delete(truth, worst, axis=0)
            line.append(_cell(errors := _errors(meshcorr.align(a, b, landmarks=landmarks), truth)))
        lines.append(line)
    header = "pair", "confidence where astray", "elsewhere", "no landmark", "one", "two"
    click.echo(markdown_table(header, lines))


@main.command()
@click.argument("folder", type=FOLDER, metavar="DATA")
@click.option("--list", "listing", help="The pairs to score; the collection is the shapes in them.")
def collection(folder: Path, listing: str | None) -> None:
    """The accuracy of `align_collection`."""
    dataset = Dataset(folder)
    pairs = dataset.pairs(listing)
    names = sorted({name for pair in pairs for name in pair})
    maps = meshcorr.align_collection([dataset.shape(name)[0] for name in names])
    figures = [
        _accuracy(maps[names.index(a), names.index(b)], _with_truth(dataset, (a, b))[2]) for a, b in pairs
    ]
    error, gerr = (np.array([own[name] for own in figures]) for name in ("error", "GErr"))
    line = len(pairs), f"{error.mean():.2f}", f"{gerr.mean():.2f}", (error > FAILED).sum()
    click.echo(f"template: {names[maps.template]}")
    click.echo(markdown_table(("pairs", "error", "GErr", "failed"), [line]))


@main.command()
@click.argument("counts", type=click.IntRange(2), nargs=-1, required=True, metavar="MESHES...")
def growth(counts: tuple[int, ...]) -> None:
    """The time of `align_collection` on generated animals of 2,000 vertices, with a worker for each core."""
    species = itertools.cycle(SPECIES)
    meshes = [quadruped(next(species), seed, 2000, seed).mesh for seed in range(max(counts))]
    meshcorr.align_collection(meshes[:2] * 2, jobs=-1)
    lines = []
    for count in counts:
        start = time.perf_counter()
        meshcorr.align_collection(meshes[:count], jobs=-1)
        lines.append((count, f"{time.perf_counter() - start:.1f}"))
    click.echo(markdown_table(("meshes", "seconds"), lines))


def _with_truth(dataset: Dataset, pair: Pair) -> tuple[Mesh, Mesh, np.ndarray]:
    rows = np.random.default_rng(0).permutation(dataset.truth(pair).rows)
    return dataset.mesh(pair[0]), dataset.mesh(pair[1]), rows[rows[:, 1] >= 0][:MOST_POINTS]


def _accuracy(match: Correspondence, truth: np.ndarray) -> dict[str, float]:
    return accuracy(geodesic_errors(match, truth, distance="edges"))


def _errors(match: Correspondence, truth: np.ndarray) -> np.ndarray:
    return geodesic_errors(match, truth, distance="edges").normalised


def _cell(errors: np.ndarray) -> str:
    return f"{errors.mean():.1f} ({100 * np.mean(errors > ASTRAY):.0f})"


if __name__ == "__main__":
    main()
