"""Speed against the peers, one part at a time: `python -m benchmarks.speed --help`."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import click
import igl
import numpy as np
from scipy.sparse.linalg import eigsh

import meshcorr
from assets.quadrupeds import quadruped
from benchmarks.peak_memory import own_peak
from meshcorr import Mesh
from meshcorr.benchmark.datasets import BUNDLED, Dataset
from meshcorr.benchmark.markup import markdown_table

data_argument = click.argument("data", type=click.Path(path_type=Path), default=BUNDLED)
meshes_argument = click.argument("paths", type=click.Path(path_type=Path), nargs=-1, metavar="[MESH]...")
pairs_option = click.option("--pairs", "count", type=click.IntRange(1), default=4, show_default=True)


class _Parts(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (meshcorr.InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Parts)
def main() -> None:
    """Wall-clock times, with all cores open to every contender. Run it on an idle machine.

    Files are read and kernels compiled before the clock starts, except in `first-call`.
    """


@main.command()
@data_argument
@pairs_option
def alignment(data: Path, count: int) -> None:
    """meshcorr.align against pyFM, turn about on the same pairs; then prepared, cut, and as a cloud."""
    from benchmarks import pyfm_matcher
    from meshcorr.benchmark.damage import damage

    seconds, random = [], np.random.default_rng(0)
    for meshes in _pairs(data, count):
        a, b = ((each.vertices, each.faces) for each in meshes)
        pairs = [
            (a, b),
            tuple(map(meshcorr.prepare, (a, b))),
            *((damage(*a, kind, random)[:2], b) for kind in ("cut", "points")),
        ]
        seconds.append(
            [timed(pyfm_matcher.match, a, b)[0], *(timed(meshcorr.align, *pair)[0] for pair in pairs)]
        )
    theirs, *ours = np.mean(seconds[1:], axis=0)
    lines = [
        (label, own, theirs, theirs / own)
        for label, own in zip(("whole", "prepared", "cut", "cloud"), ours, strict=True)
    ]
    _show((data.name, "meshcorr (s)", "pyFM, whole (s)", "ratio"), lines)


@main.command()
@meshes_argument
@click.option("--rows", type=click.IntRange(1), default=10, show_default=True, help="Sources for each peer.")
def geodesics(paths: Sequence[Path], rows: int) -> None:
    """Rows of exact distances per second against pygeodesic and libigl, and the largest differences."""
    from pygeodesic.geodesic import PyGeodesicAlgorithmExact

    def measure(mesh: Mesh) -> tuple:
        vertices, faces, everyone = mesh.vertices, mesh.faces, np.arange(len(mesh.vertices))
        sources = np.random.default_rng(0).choice(everyone, (rows, 1))
        meshcorr.geodesic_distances(mesh, 0)
        # The peers' sources, 20 times over, so that preparation weighs about as it does in a matrix.
        seconds, ours = timed(meshcorr.geodesic_distances, mesh, np.tile(sources.ravel(), 20))
        prepared = PyGeodesicAlgorithmExact(vertices, faces)
        peers = [
            timed(lambda: [prepared.geodesicDistances(source)[0] for source in sources]),
            timed(
                lambda: [igl.exact_geodesic(vertices, faces, VS=source, VT=everyone) for source in sources]
            ),
        ]
        rates = [len(ours) / seconds, *(rows / taken for taken, _ in peers)]
        gaps = [f"{np.abs(ours[:rows] - found).max() / ours.max():.0e}" for _, found in peers]
        return mesh.name, len(vertices), *rates, rates[0] / rates[1], *gaps

    heading = "mesh", "vertices", "meshcorr", "pygeodesic", "libigl", "ratio to pygeodesic"
    _show((*heading, "off pygeodesic", "off libigl"), [measure(mesh) for mesh in _meshes(paths)])


@main.command()
@meshes_argument
@click.option("--count", type=click.IntRange(2), default=128, show_default=True, help="Eigenpairs.")
def spectrum(paths: Sequence[Path], count: int) -> None:
    """meshcorr.spectrum, matrices included, against SciPy's eigsh given the matrices; best of three."""
    lines = []
    for mesh in _meshes(paths):
        runs = [(timed(meshcorr.spectrum, mesh, count), _timed_eigsh(mesh, count)) for _ in range(3)]
        ours, theirs = (min(run[side][0] for run in runs) for side in (0, 1))
        values, expected = runs[0][0][1][0], runs[0][1][1]
        gap = np.abs(values - expected).max() / expected.max()
        lines.append((mesh.name, len(mesh.vertices), ours, theirs, theirs / ours, f"{gap:.0e}"))
    _show(("mesh", "vertices", "meshcorr (s)", "eigsh (s)", "ratio", "eigenvalues differ by"), lines)


@main.command()
@data_argument
@pairs_option
def zoomout(data: Path, count: int) -> None:
    """ZoomOut from 20 to 100 modes in steps of 5 against pyFM's, from the same spectra and first map."""
    from pyFM.refine.zoomout import zoomout_refine

    from meshcorr.geometry.surface import Surface
    from meshcorr.matching import zoomout as own
    from meshcorr.matching.functional_maps import bases, fit_functional_map

    def measure(*meshes: Mesh) -> list[tuple[float, float]]:
        a, b = bases(Surface.from_mesh(meshes[0]), Surface.from_mesh(meshes[1]), 100)
        first = fit_functional_map(a, b, modes=20)

        def ours(exact: bool) -> np.ndarray:
            return own.zoomout_with_vertex_map(first, a, b, 100, 5, exact=exact)[1]

        theirs = partial(zoomout_refine, first, b.vectors, a.vectors, 16, 5, A2=a.mass, return_p2p=True)
        runs = [timed(lambda: theirs()[1]), timed(ours, False), timed(ours, True)]
        return [(seconds, 100 * np.mean(found == runs[0][1])) for seconds, found in runs]

    means = np.mean([measure(a, b) for a, b in _pairs(data, count)][1:], axis=0)
    names = "pyFM", "meshcorr", "meshcorr, exact=True"
    lines = [
        (name, taken, means[0, 0] / taken, same) for name, (taken, same) in zip(names, means, strict=True)
    ]
    _show(("ZoomOut", "seconds", "ratio", "vertices as pyFM's (%)"), lines)


@main.command()
@click.argument("sizes", type=click.IntRange(500), nargs=-1, metavar="[VERTICES]...")
def large(sizes: Sequence[int]) -> None:
    """Time and peak memory to align a generated dog and horse, by default of 160,000 and 1,000,000 vertices.

    Up to 200,000 vertices, one eigsh for 128 pairs on the dog is timed too.
    """
    lines = []
    for size in sizes or (160_000, 1_000_000):
        with _fresh_process() as process:  # the generator's memory must not count towards the peak
            a, b = process.submit(_animals, size).result()
        with _fresh_process() as process:
            seconds, peak = process.submit(_warm_alignment, a, b).result()
        with _fresh_process() as process:  # nor must eigsh's, and a child inherits its parent's peak
            theirs = process.submit(_timed_eigsh, a, 128).result()[0] if size <= 200_000 else None
        lines.append((size, seconds, peak, *((theirs, seconds / theirs) if theirs else ("", ""))))
    _show(("vertices", "align (s)", "peak memory (GiB)", "one eigsh (s)", "align / eigsh"), lines)


@main.command()
def first_call() -> None:
    """What compiling costs: a new process with an empty kernel cache, then another with a full one."""
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        for name in ("empty", "full"):
            with _fresh_process() as process:
                lines.append((name, *process.submit(_first_calls).result()))
    _show(("kernel cache", "first align (s)", "second align (s)", "first geodesic row (s)"), lines)


@main.command()
@click.option("--runs", type=click.IntRange(1), default=5, show_default=True)
def start_up(runs: int) -> None:
    """`meshcorr align` on the bundled dog and giraffe as a whole process, against the call; medians."""
    pair = [BUNDLED / f"{name}.ply" for name in ("dog", "giraffe")]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "meshcorr", "align", *pair, "-o"]
        run = partial(subprocess.run, check=True, capture_output=True)
        seconds = [
            (timed(meshcorr.align, *pair)[0], timed(run, [*command, Path(folder, f"{n}.npz")])[0])
            for n in range(runs + 1)
        ]
    call, process = np.median(seconds[1:], axis=0)
    _show(
        ("pair", "call (s)", "process (s)", "start-up (s)"), [("dog, giraffe", call, process, process - call)]
    )


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def _timed_eigsh(mesh: Mesh, count: int) -> tuple[float, np.ndarray]:
    stiffness, mass = meshcorr.laplacian(mesh)
    used = np.flatnonzero(mass.diagonal())
    stiffness, mass = (matrix[used][:, used].tocsc() for matrix in (stiffness, mass))
    seconds, (values, _) = timed(partial(eigsh, stiffness, count, mass, sigma=-0.01 / mass.sum()))
    return seconds, np.sort(values)


def _pairs(data: Path, count: int) -> list[tuple[Mesh, Mesh]]:
    """The pairs to time, after one to warm up on."""
    dataset = Dataset(data)
    pairs = dataset.pairs(count=count)
    return [(dataset.shape(a)[0], dataset.shape(b)[0]) for a, b in [pairs[-1][::-1], *pairs]]


def _meshes(paths: Sequence[Path]) -> list[Mesh]:
    return [meshcorr.load(path) for path in paths] or [
        quadruped("dog", vertices=n).mesh for n in (5000, 10000)
    ]


def _animals(size: int) -> tuple[Mesh, Mesh]:
    return quadruped("dog", "walk", size).mesh, quadruped("horse", "stand", size, seed=1).mesh


def _warm_alignment(a: Mesh, b: Mesh) -> tuple[float, float]:
    """Seconds, and the process's peak resident memory in GiB, the two meshes included."""
    meshcorr.align(*_animals(min(len(a.vertices), 20_000)))
    seconds = timed(meshcorr.align, a, b)[0]
    return seconds, own_peak()


def _first_calls() -> list[float]:
    a, b = (meshcorr.load(BUNDLED / f"{name}.ply") for name in ("dog", "horse"))
    return [timed(*call)[0] for call in [(meshcorr.align, a, b)] * 2 + [(meshcorr.geodesic_distances, a, 0)]]


def _fresh_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def _show(heading: Sequence[str], lines: Sequence[Sequence[object]]) -> None:
    cells = [[f"{cell:.2f}" if isinstance(cell, float) else cell for cell in line] for line in lines]
    click.echo(markdown_table(heading, cells))


if __name__ == "__main__":
    main()
