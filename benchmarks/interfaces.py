"""Every job, from files to files, as a Python call and as a command: `python -m benchmarks.interfaces`.

Each is timed at a size and at a tenth of it. The call is timed in a process that has already made it once on
small inputs; the command is a whole process. Memory is the command's peak, of its largest process.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import click

from benchmarks.peak_memory import wait_for_peak


class Job(NamedTuple):
    inputs: str  # the function of `interface_jobs` that writes them
    command: str = ""  # some jobs are only calls


# For each kind of input: the size to warm up on, and the larger one to time.
SIZES = {
    "write_meshes": (8000, 1_000_000),
    "write_cloud": (20_000, 10_000_000),
    "write_pair": (8000, 200_000),
    "write_folder": (3, 200),
    "write_model": (8000, 200_000),
    "write_walk": (3, 200),
    "write_outlines": (3, 240),
}
_PAIR = "dog.ply horse.ply --map map.npz"
JOBS = {
    "align": Job("write_meshes", "align dog.ply horse.ply -o out/map.npz"),
    "cloud": Job("write_cloud", "align cloud.ply {horse} -o out/map.npz"),
    "bijective": Job("write_pair", "align dog.ply horse.ply --bijective -o out/map.npz"),
    "labels": Job("write_pair", f"transfer {_PAIR} --labels labels.txt -o out/labels.txt"),
    "landmarks": Job("write_pair", f"transfer {_PAIR} --landmarks dog.csv -o out/horse.csv"),
    "colours": Job("write_pair", f"transfer {_PAIR} --colours -o out/horse.ply"),
    "texture": Job("write_pair", "transfer painted.glb horse.ply -o out/horse.glb"),
    "rig": Job("write_pair", "transfer --rig rigged.glb horse.ply -o out/horse.glb"),
    "wrap": Job("write_pair", f"wrap {_PAIR} -o out/dog.ply"),
    "morph": Job("write_pair", f"morph {_PAIR} -o out/morph.glb"),
    "guided": Job("write_pair", "wrap dog.ply horse.ply --guide pairs.txt -o out/dog.ply"),
    "poses": Job("write_pair", f"transfer {_PAIR} --pose poses -o out"),
    "compose": Job("write_pair"),
    "soft": Job("write_pair"),
    "functional": Job("write_pair"),
    "picture": Job("write_pair", "view map.npz --picture out/map.png"),
    "page": Job("write_pair", "view map.npz -o out/map.html"),
    "evaluate": Job("write_pair", "evaluate map.npz --truth truth.json"),
    "folder": Job("write_folder", "align shapes -o out/model"),
    "fit": Job("write_model", "fit model.npz broken.ply -o out/fit"),
    "study": Job("write_folder", "landmark shapes --template shapes/0.ply --landmarks 0.csv -o out/study"),
    "track": Job("write_walk", "track dog.ply frames -o out/walk.glb"),
    "outlines": Job("write_outlines", "outline align leaves -o out/flow.npz"),
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(JOBS)))
@click.option("--size", type=click.IntRange(1), help="Time this one size: vertices, points or files.")
@click.option("--keep", type=click.Path(path_type=Path, resolve_path=True), help="Keep the inputs here.")
def main(names: tuple[str, ...], size: int | None, keep: Path | None) -> None:
    click.echo("| Job | Size | Call (s) | Command (s) | Memory (GiB) |\n|---|--:|--:|--:|--:|")
    os.environ["MESHCORR_CACHE"] = "out/cache"  # emptied before each run
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or JOBS:
            job = JOBS[name]
            small, large = SIZES[job.inputs]
            for count in [size] if size else [large // 10, large]:
                folders = [(keep or Path(scratch)) / f"{job.inputs}-{each}" for each in (small, count)]
                for folder, each in zip(folders, (small, count), strict=True):
                    if not folder.exists():
                        _apart(_write_inputs, job.inputs, each, folder)
                call = _apart(_timed_call, name, folders)
                figures = _timed_command(job.command, folders[1]) if job.command else ()
                command, memory = [f"{figure:.2f}" for figure in figures] or ("", "")
                click.echo(f"| {name} | {count:,} | {call:.2f} | {command} | {memory} |")


def _apart(function: Any, *arguments: Any) -> Any:
    """A child inherits its parent's peak of memory, so this process does no work itself."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _write_inputs(writer: str, size: int, folder: Path) -> None:
    from benchmarks import interface_jobs

    folder.mkdir(parents=True)
    with chdir(folder):
        getattr(interface_jobs, writer)(size)


def _timed_call(name: str, folders: list[Path]) -> float:
    from benchmarks.interface_jobs import CALLS

    for folder in folders:
        _empty(folder / "out")
        with chdir(folder):
            start = time.perf_counter()
            CALLS[name]()
    return time.perf_counter() - start


def _timed_command(command: str, folder: Path) -> tuple[float, float]:
    horse = Path(__file__).parents[1] / "assets" / "horse.ply"
    arguments = [sys.executable, "-m", "meshcorr", *(word.format(horse=horse) for word in command.split())]
    _empty(folder / "out")
    start = time.perf_counter()
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL) as process:
        status, peak = wait_for_peak(process)
    if status:
        raise click.ClickException(f"`meshcorr {command}` failed")
    return time.perf_counter() - start, peak


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


if __name__ == "__main__":
    main()
