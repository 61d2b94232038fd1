"""`meshcorr benchmark`."""

import sys
from pathlib import Path
from typing import Any

import click

from meshcorr.cli._shared import PATH, index_base_option

COUNT = click.IntRange(1)
DEFAULT_MATCHERS = ("auto", "fmap", "zoomout")


@click.command("benchmark", context_settings={"show_default": True})
@click.argument("data", type=PATH, required=False)
@click.option(
    "-m",
    "--matcher",
    "specs",
    multiple=True,
    help="A method of meshcorr.align or module:function, then any ,key=value. Repeat for each row.  "
    "[default: auto, fmap and zoomout, unless there are --maps]",
)
@click.option(
    "--maps", multiple=True, metavar="FOLDER", help="A row of another program's maps, named A_B.txt."
)
@index_base_option
@click.option("-o", "--out", type=PATH, help="The folder of results.  [default: out/benchmark/DATA]")
@click.option("--list", "listing", help="The pairs: NAME.txt in DATA, a path, or a folder of maps.")
@click.option("--pairs", "count", type=COUNT, help="Use a fixed sample of this many pairs.")
@click.option("--reverse", is_flag=True, help="Match every pair the other way.")
@click.option(
    "--seed", "seeds", type=int, multiple=True, default=(0,), help="Of poses and damage; may be repeated."
)
@click.option("--keep-orientation", is_flag=True, help="Do not turn, move or scale the meshes.")
@click.option(
    "--damage", default="", metavar="KIND+...", help="Done to each source, such as cut or view+noise."
)
@click.option("--damage-target", default="", metavar="KIND+...", help="The same for each target.")
@click.option(
    "--distance",
    type=click.Choice(["exact", "edges", "heat"]),
    default="exact",
    help="How errors are measured.",
)
@click.option("--points", type=click.IntRange(0), default=500, help="True pairs to score at most; 0 for all.")
@click.option("--truth", metavar="FOLDER", help="The subfolder of ground truth, if DATA has several.")
@click.option(
    "--truth-base", type=click.Choice([0, 1]), help="What true A_B maps count from, if they do not show it."
)
@click.option("--figure", metavar="A,B,...", help="Draw A's colours on these shapes, in place of a choice.")
@click.option("--jobs", type=COUNT, help="Pairs at once; times are comparable only at 1.  [default: 1]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on all workers of this Dask cluster.")
@click.option("--timeout", type=click.FloatRange(0, 1e6, True), default=3600.0, help="Seconds for one pair.")
@click.option("--retry-crashed", is_flag=True, help="Run again the pairs that crashed before.")
def command(
    data: Path | None,
    specs: tuple[str, ...],
    maps: tuple[str, ...],
    index_base: int | None,
    out: Path | None,
    listing: str | None,
    count: int | None,
    reverse: bool,
    seeds: tuple[int, ...],
    keep_orientation: bool,
    damage: str,
    damage_target: str,
    points: int,
    truth: str | None,
    truth_base: int | None,
    **running: Any,
) -> None:
    """Score matchers, or another program's maps, on a data set with ground truth.

    DATA is by default the bundled animals. Run it again to resume, or to add rows to the table. Exits with 1
    if a pair crashed.

    \b
      meshcorr benchmark FAUST_r -m auto -m my_module:match --pairs 50
      meshcorr benchmark SHREC16/cuts --maps results --index-base 0
    """
    from meshcorr.benchmark.datasets import BUNDLED, Dataset
    from meshcorr.benchmark.matchers import Matcher
    from meshcorr.benchmark.runner import compare
    from meshcorr.benchmark.trials import Protocol

    if any(":" in spec for spec in specs) and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # an installed command does not look there for modules
    protocol = Protocol(keep_orientation, damage, damage_target, points)
    dataset = Dataset(data or BUNDLED, truth_base, truth)
    matchers = [Matcher.parse(spec) for spec in (specs if specs or maps else DEFAULT_MATCHERS)]
    matchers += [Matcher.of_files(text, index_base) for text in maps]
    pairs, seeds = dataset.pairs(listing, count, reverse), tuple(dict.fromkeys(seeds))
    title = f"{dataset.name}: {len(pairs)}{' reversed' * reverse} pairs, seed {', '.join(map(str, seeds))}"
    title = "; ".join([title, *protocol.changes])
    out = out or Path("out", "benchmark", dataset.folder.resolve().name)
    table, crashed = compare(dataset, matchers, pairs, protocol, out=out, title=title, seeds=seeds, **running)
    click.echo(table)
    click.echo(f"The tables and pictures are in {out}", err=True)
    if crashed:
        sys.exit(1)
