"""Scores, repair by landmarks, and collections: `python -m benchmarks.reliability --help`."""

import itertools
import time
from pathlib import Path

import click
import numpy as np
from scipy.stats import mannwhitneyu

import meshcorr
from assets.quadrupeds import SPECIES, quadruped
from meshcorr import Correspondence, Mesh
from meshcorr.benchmark.datasets import Dataset, Pair
from meshcorr.benchmark.tables import markdown_table
from meshcorr.correspondence import DOUBTFUL_BELOW
from meshcorr.evaluation import accuracy, geodesic_errors
from meshcorr.evaluation.truth import shared_keypoints

FAILED, MOST_POINTS = 15, 100
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group()
def main() -> None:
    """Errors are measured along edges, and a map has failed if its error is above 15."""


@main.command()
@click.argument("folders", type=FOLDER, nargs=-1, required=True, metavar="DATA...")
@click.option(
    "--pairs", "count", type=click.IntRange(1), default=18, show_default=True, help="From each set."
)
def score(folders: tuple[Path, ...], count: int) -> None:
    """How well the score tells failed maps from good ones. The sets should be of unrelated kinds of shape.

    Each set's pairs come from its all.txt if it has one. Every third is also flipped on purpose, by two
    landmarks that exchange its ends. Mismatched pairs take a shape from each of two sets.
    """
    scores: dict[str, list[float]] = {kind: [] for kind in ("good", "failed", "flipped", "mismatched")}
    sources = []
    for dataset in map(Dataset, folders):
        pairs = dataset.pairs("all" if (dataset.folder / "all.txt").is_file() else None, count)
        sources.append([dataset.shape(name)[0] for name, _ in pairs[::3]])
        for number, pair in enumerate(pairs):
            a, b, truth = _with_truth(dataset, pair)
            match = meshcorr.align(a, b)
            scores["failed" if _error(match, truth) > FAILED else "good"].append(match.score)
            if number % 3 == 0:
                places = a.vertices[truth[:, 0]]
                ends = np.argwhere((gaps := np.linalg.norm(places[:, None] - places, axis=2)) == gaps.max())[
                    0
                ]
                match = meshcorr.align(a, b, landmarks=np.c_[truth[ends, 0], truth[ends[::-1], 1]])
                scores["flipped" if _error(match, truth) > FAILED else "good"].append(match.score)
    for some, others in itertools.combinations(sources, 2):
        scores["mismatched"] += [meshcorr.align(a, b).score for a, b in zip(some, others, strict=False)]

    scores["all but the good"] = [*scores["failed"], *scores["flipped"], *scores["mismatched"]]
    good, lines = scores["good"], []
    for kind, values in filter(lambda item: item[1], scores.items()):
        auc = mannwhitneyu(good, values).statistic / len(good) / len(values) if good else np.nan
        doubtful = sum(value < DOUBTFUL_BELOW for value in values)
        lines.append(
            (kind, len(values), f"{np.median(values):.2f}", doubtful, "" if values is good else f"{auc:.3f}")
        )
    click.echo(markdown_table(("maps", "count", "median score", "doubtful", "ROC AUC against good"), lines))


@main.command()
@click.argument("folder", type=FOLDER, metavar="DATA")
@click.argument("pairs", nargs=-1, required=True, metavar="A,B...")
def repair(folder: Path, pairs: tuple[str, ...]) -> None:
    """Errors as the worst matched true point, then the next, is given as a landmark and no longer scored."""
    dataset, lines = Dataset(folder), []
    for pair in pairs:
        a, b, truth = _with_truth(dataset, pair.partition(",")[::2])
        given: list[int] = []
        errors = []
        for _ in range(3):
            match = meshcorr.align(a, b, landmarks=truth[given])
            errors.append(f"{_error(match, np.delete(truth, given, axis=0)):.1f}")
            given.append(
                int(np.linalg.norm(match.points[truth[:, 0]] - b.vertices[truth[:, 1]], axis=1).argmax())
            )
        lines.append((pair, *errors))
    click.echo(markdown_table(("pair", "no landmark", "one", "two"), lines))


@main.command()
@click.argument("folder", type=FOLDER, metavar="DATA")
@click.option("--list", "listing", help="The pairs to score; the collection is the shapes in them.")
def collection(folder: Path, listing: str | None) -> None:
    """The accuracy of `align_collection`."""
    dataset = Dataset(folder)
    pairs = dataset.pairs(listing)
    names = sorted({name for pair in pairs for name in pair})
    maps = meshcorr.align_collection([dataset.shape(name)[0] for name in names])
    figures = {
        (a, b): _accuracy(maps[names.index(a), names.index(b)], _with_truth(dataset, (a, b))[2])
        for a, b in pairs
    }
    lines = []
    for label, chosen in (("all", pairs), ("held out", list(filter(dataset.is_held_out, pairs)))):
        error, gerr = (np.array([figures[pair][name] for pair in chosen]) for name in ("error", "GErr"))
        lines.append(
            (label, len(chosen), f"{error.mean():.2f}", f"{gerr.mean():.2f}", (error > FAILED).sum())
        )
    click.echo(f"template: {names[maps.template]}")
    click.echo(markdown_table(("pairs", "count", "error", "GErr", "failed"), lines))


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
    (a, on_a), (b, on_b) = map(dataset.shape, pair)
    return a, b, np.random.default_rng(0).permutation(shared_keypoints(on_a, on_b))[:MOST_POINTS]


def _accuracy(match: Correspondence, truth: np.ndarray) -> dict[str, float]:
    return accuracy(geodesic_errors(match, truth, distance="edges"))


def _error(match: Correspondence, truth: np.ndarray) -> float:
    return _accuracy(match, truth)["error"]


if __name__ == "__main__":
    main()
