"""Compare matchers on a folder of meshes with ground truth: `python -m benchmarks.compare --help`."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from benchmarks.datasets import BUNDLED, Dataset, Pair
from benchmarks.figure import draw_figure
from benchmarks.matchers import Matcher
from benchmarks.results import Results
from benchmarks.tables import write_report
from benchmarks.trials import Trial
from meshcorr import InputError
from meshcorr._support.cluster import on_cluster
from meshcorr.geometry.geodesics import METHODS

MOST_COLUMNS = 5
PATH, COUNT = click.Path(path_type=Path), click.IntRange(1)


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.argument("data", type=PATH, default=BUNDLED)
@click.option(
    "-m",
    "--matcher",
    "specs",
    multiple=True,
    default=("auto", "fmap", "zoomout"),
    help="A method of meshcorr.align, pyfm, or module:function, then any ,key=value. Repeat for each row.",
)
@click.option("-o", "--out", type=PATH, help="The folder of results.  [default: out/benchmark/DATA]")
@click.option("--list", "listing", help="A list of pairs: NAME.txt in DATA, or a path.  [default: pairs]")
@click.option("--pairs", "count", type=COUNT, help="Use a fixed sample of this many pairs.")
@click.option("--reverse", is_flag=True, help="Match every pair the other way.")
@click.option("--seed", "seeds", type=int, multiple=True, default=(0,), help="Of the poses; may be repeated.")
@click.option(
    "--distance", type=click.Choice(list(METHODS)), default="exact", help="How errors are measured."
)
@click.option("--figure", metavar="A,B,...", help="Draw A's colours on these shapes, in place of a choice.")
@click.option("--jobs", type=COUNT, help="Pairs at once; times are comparable only at 1.  [default: 1]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on all workers of this Dask cluster.")
@click.option("--timeout", type=click.FloatRange(0, 1e6, True), default=3600.0, help="Seconds for one pair.")
@click.option("--retry-crashed", is_flag=True, help="Run again the pairs that crashed before.")
def main(**settings: Any) -> None:
    """Match pairs of DATA (by default the bundled animals) in random poses and vertex orders.

    Run it again to resume, or to add matchers to the table. Exits with 1 if a pair crashed.
    """
    try:
        sys.exit(compare(**settings))
    except (InputError, OSError) as error:
        raise click.ClickException(str(error)) from None


def compare(
    data: Path,
    specs: Sequence[str],
    out: Path | None,
    listing: str | None,
    count: int | None,
    reverse: bool,
    seeds: Sequence[int],
    distance: str,
    figure: str | None,
    jobs: int | None,
    scheduler: str | None,
    timeout: float,
    retry_crashed: bool,
) -> int:
    """Run what is missing and write the reports; returns the exit status."""
    dataset, named = Dataset(data), [Matcher.parse(spec) for spec in specs]
    if len({matcher.label for matcher in named}) < len(named):
        raise InputError("two matchers have the same label")
    if jobs and scheduler:
        raise InputError("--jobs does not apply to a cluster, which runs a pair on each of its threads")
    pairs, seeds = dataset.pairs(listing, count, reverse), list(dict.fromkeys(seeds))
    pictured = _pictured_pairs(pairs, figure)

    def trials(matcher: Matcher, pairs: Sequence[Pair], seeds: Sequence[int]) -> list[Trial]:
        shape = dataset.shape
        return [Trial(matcher, (a, b), shape(a), shape(b), seed) for seed in seeds for a, b in pairs]

    todo = [trial for row in named for trial in trials(row, pairs, seeds) + trials(row, pictured, seeds[:1])]
    results = Results(out or Path("out", "benchmark", data.resolve().name), distance)
    matchers = results.register(named)
    for earlier in (matcher for matcher in matchers if matcher not in named):
        todo += filter(results.map, trials(earlier, pairs, seeds))  # maps that may lack only their scores
    with on_cluster(scheduler):
        results.complete(todo, jobs or (-1 if scheduler else 1), timeout, retry_crashed)

    rows, pictures = {}, {}
    for matcher in matchers:
        row = trials(matcher, pairs, seeds)
        if not all(figures := [results.figures(trial) for trial in row]):
            click.echo(f"{matcher.label} is left out: it has not been run on all of these pairs", err=True)
            continue
        rows[matcher.label] = [
            dict(found, source=t.pair[0], target=t.pair[1], seed=t.seed, held_out=dataset.is_held_out(t.pair))
            for t, found in zip(row, figures, strict=True)
        ]
        if all(map(results.figures, row := trials(matcher, pictured, seeds[:1]))):
            pictures[matcher.label] = row
    title = f"{dataset.name}: {len(pairs)}{' reversed' * reverse} pairs, seed {', '.join(map(str, seeds))}"
    click.echo(write_report(results, rows, title))
    draw_figure(results, pictures)
    click.echo(f"The tables and pictures are in {results.folder}", err=True)
    return int(any("crash" in record for matcher in named for record in rows[matcher.label]))


def _pictured_pairs(pairs: Sequence[Pair], figure: str | None) -> list[Pair]:
    """Maps into one shape: the chosen ones, or those into the commonest target, which cost nothing more."""
    if figure:
        painted, *others = (name.strip() for name in figure.split(","))
        if not others:
            raise InputError("--figure takes two or more names, separated by commas")
        return [(other, painted) for other in others]
    painted = Counter(target for _, target in pairs).most_common(1)[0][0]
    return [pair for pair in pairs if pair[1] == painted][:MOST_COLUMNS]


if __name__ == "__main__":
    main()
