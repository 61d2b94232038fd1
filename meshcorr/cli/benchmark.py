"""`meshcorr benchmark`."""

import sys
from pathlib import Path
from typing import Any

import click

from meshcorr.cli._shared import PATH, index_base_option
from meshcorr.errors import InputError

COUNT = click.IntRange(1)
DEFAULT_MATCHERS = ("auto", "fmap", "zoomout")


@click.command("benchmark", context_settings={"show_default": True})
@click.argument("data", type=PATH, nargs=-1)
@click.option(
    "--protocol",
    "protocols",
    multiple=True,
    metavar="NAME",
    help="A published protocol, such as faust_r, or all whose sets are in DATA. May be repeated.",
)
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
@click.option("-o", "--out", type=PATH, help="The folder of results.  [default: under out/benchmark]")
@click.option("--list", "listing", help="The pairs: NAME.txt in DATA, a path, or a folder of maps.")
@click.option("--pairs", "count", type=COUNT, help="Use a fixed sample of this many pairs.")
@click.option("--reverse", is_flag=True, help="Match every pair the other way.")
@click.option(
    "--seed", "seeds", type=int, multiple=True, default=(0,), help="Of poses and damage; may be repeated."
)
@click.option(
    "--keep-orientation/--rotate",
    default=None,
    help="Leave the meshes as they lie, or turn, move and scale them.  [default: rotate, unless --protocol]",
)
@click.option("--damage", metavar="KIND+...", help="Done to each source, such as cut or view+noise.")
@click.option("--damage-target", metavar="KIND+...", help="The same for each target.")
@click.option(
    "--distance",
    type=click.Choice(["exact", "edges", "heat"]),
    help="How errors are measured.  [default: exact, or edges with --protocol]",
)
@click.option(
    "--points",
    type=click.IntRange(0),
    help="True pairs to score at most; 0 for all.  [default: 500, or 0 with --protocol]",
)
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
    data: tuple[Path, ...],
    protocols: tuple[str, ...],
    specs: tuple[str, ...],
    maps: tuple[str, ...],
    index_base: int | None,
    out: Path | None,
    seeds: tuple[int, ...],
    figure: str | None,
    jobs: int | None,
    scheduler: str | None,
    timeout: float,
    retry_crashed: bool,
    **options: Any,
) -> None:
    """Score matchers, or another program's maps, on data sets with ground truth.

    DATA is one or more sets, or a folder of sets; by default, the bundled animals. Several sets get one table
    across them. Run it again to resume, or to add rows. Exits with 1 if a pair crashed.

    \b
      meshcorr benchmark FAUST_r -m auto -m my_module:match --pairs 50
      meshcorr benchmark data --protocol all -m auto --seed 0 --seed 1 --seed 2
      meshcorr benchmark SHREC16/cuts --maps results --index-base 0
    """
    from meshcorr._support.cluster import on_cluster
    from meshcorr.benchmark.datasets import BUNDLED
    from meshcorr.benchmark.layouts import sets_in
    from meshcorr.benchmark.matchers import Matcher
    from meshcorr.benchmark.plans import Request
    from meshcorr.benchmark.runner import Comparison
    from meshcorr.benchmark.summary import Outcome, write_summary

    if jobs and scheduler:
        raise InputError("--jobs does not apply to a cluster, which runs a pair on each of its threads")
    if any(":" in spec for spec in specs) and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # an installed command does not look there for modules
    given = {name: options.pop(name) for name in ("keep_orientation", "damage", "damage_target", "points")}
    changes = {name: value for name, value in given.items() if value is not None}
    request = Request(seeds=tuple(dict.fromkeys(seeds)), changes=changes, **options)
    folders = [inner for folder in data or [BUNDLED] for inner in sets_in(folder)]
    plans = request.plans(folders, protocols)
    # What was typed decides where maps and results lie, and not how many sets turn out to be usable.
    is_several = len(set(protocols or folders)) > 1 or "all" in protocols
    comparisons = []
    for plan in plans:
        matchers = [Matcher.parse(spec, plan.name) for spec in (specs if specs or maps else DEFAULT_MATCHERS)]
        matchers += [Matcher.of_files(text, index_base, plan.name * is_several) for text in maps]
        comparisons.append(Comparison(plan, matchers, request.seeds, figure))

    out = out or Path("out", "benchmark", "" if is_several else plans[0].name)
    outcomes, crashed = [], False
    with on_cluster(scheduler):
        for plan, comparison in zip(plans, comparisons, strict=True):
            folder = out / plan.name if is_several else out
            rows, table, own = comparison.run(
                folder, jobs or (-1 if scheduler else 1), timeout, retry_crashed
            )
            outcomes.append(Outcome(plan.name, plan.title, rows, plan.is_published))
            crashed |= own
    if not is_several:
        click.echo(table)
    if is_several or protocols:
        click.echo(write_summary(out, outcomes))
    click.echo(f"The tables and pictures are in {out}", err=True)
    if crashed:
        sys.exit(1)
