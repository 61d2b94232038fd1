"""The default map beside the one-to-one map: error, folds, conformal distortion, round trips and time.

python -m benchmarks.one_to_one DATA --pairs 8
"""

import time
from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np

from meshcorr import Correspondence, InputError, align, sample
from meshcorr.benchmark.datasets import BUNDLED, Dataset
from meshcorr.evaluation import accuracy, geodesic_errors, quality
from meshcorr.geometry.projection import interpolate
from meshcorr.mesh.topology import face_areas, lengths

POINTS, TRUE_POINTS = 20_000, 300
COLUMNS = "error", "flipped %", "conformal", "round trip", "seconds", "CPU seconds"


def worst_round_trip(match: Correspondence) -> float:
    """The farthest that random points of A's faces land from themselves, there and back, at unit area."""
    mesh, random = match.source, np.random.default_rng(0)
    points = random.integers(len(mesh.faces), size=POINTS), random.dirichlet(np.ones(3), POINTS)
    back = match.inverse.map_points(*match.map_points(*points))
    start, end = (interpolate(mesh.vertices, mesh.faces[faces], weights) for faces, weights in (points, back))
    return lengths(end - start)[back[0] >= 0].max() / np.sqrt(face_areas(mesh.vertices, mesh.faces).sum())


def measured(dataset: Dataset, pair: tuple[str, str], bijective: bool) -> list[float]:
    """COLUMNS for one pair. Of a mirrored map, what keeps its orientation counts as flipped."""
    meshes, truth = [dataset.mesh(name) for name in pair], dataset.truth(pair).rows
    truth = truth[truth[:, 1] >= 0]
    wall, cpu = time.perf_counter(), time.process_time()
    match = align(*meshes, bijective=bijective)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    error = geodesic_errors(match, truth[:: len(truth) // TRUE_POINTS + 1], distance="edges")
    figures = quality(match, round_trip=False)
    flipped = figures["flipped"]
    flipped = max(100 - flipped - figures["collapsed"], 0) if match.mirrored else flipped
    return [accuracy(error)["error"], flipped, figures["conformal"], worst_round_trip(match), wall, cpu]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(path_type=Path), default=BUNDLED)
@click.option("--pairs", type=int, default=8, help="How many of the set's pairs, by a fixed sample.")
def main(data: Path, pairs: int) -> None:
    dataset, defaults, both = Dataset(data), [], []
    align(*map(sample, ("dog", "horse")), bijective=True)  # loads the kernels
    click.echo(f"pair: the default map, then the one-to-one map ({', '.join(COLUMNS)})")
    for pair in dataset.pairs(count=pairs):
        defaults.append(measured(dataset, pair, False))
        try:
            both.append(defaults[-1] + measured(dataset, pair, True))
            click.echo(_line(" ".join(pair), both[-1]))
        except InputError as error:
            click.echo(f"{_line(' '.join(pair), defaults[-1])}  {str(error).split(';')[0]}")
    click.echo(_line("mean of all", np.mean(defaults, axis=0)))
    if both:
        click.echo(_line(f"mean of the {len(both)} with both", np.mean(both, axis=0)))
        click.echo(_line("worst of those", np.max(both, axis=0)))


def _line(name: str, numbers: Iterable[float]) -> str:
    return f"{name:30.30}" + "".join(f"{number:9.3g}" for number in numbers)


if __name__ == "__main__":
    main()
