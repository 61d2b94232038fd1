"""Randomly mangled meshes must get a finite result or an InputError, in bounded time and memory.

    python -m benchmarks.mangling --cases 2000 --through align

Each case runs in a process of its own, under the caps. A case is rebuilt by `mangled(seed)`.
"""

import multiprocessing
import os
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from functools import cache

import click
import numpy as np

import meshcorr
from assets.quadrupeds import quadruped
from meshcorr.geometry.surface import Surface

Arrays = tuple[np.ndarray, np.ndarray]
Random = np.random.Generator
REFUSED = 3  # the exit status of a case that got an InputError


def _some(count: int, rng: Random, most: float = 0.3) -> np.ndarray:
    """From one index up to a share `most` of them, small numbers being as likely as large."""
    return rng.choice(count, int(max(most * count, 1) ** rng.random()), replace=False)


def spikes(vertices: np.ndarray, faces: np.ndarray, rng: Random) -> Arrays:
    """Vertices flung from a tenth of the shape's size to a billion times that."""
    which, vertices = _some(len(vertices), rng, 0.05), vertices.copy()
    vertices[which] += rng.normal(size=(len(which), 3)) * 10 ** rng.uniform(-1, rng.choice([1, 4, 9]))
    return vertices, faces


def needles(vertices: np.ndarray, faces: np.ndarray, rng: Random) -> Arrays:
    """Faces split at a point that is all but on one of their sides or corners."""
    which = _some(len(faces), rng)
    weights = rng.dirichlet(np.full(3, 10 ** rng.uniform(-2, -0.5)), len(which))
    middle = len(vertices) + np.arange(len(which))
    fans = [np.column_stack([np.roll(faces[which], turn, axis=1)[:, :2], middle]) for turn in range(3)]
    points = np.einsum("pc,pcx->px", weights, vertices[faces[which]])
    return np.vstack([vertices, points]), np.vstack([np.delete(faces, which, axis=0), *fans])


def collapsed_edges(vertices: np.ndarray, faces: np.ndarray, rng: Random) -> Arrays:
    """One end of some edges moved onto the other, or to within a rounding error of it."""
    (tail, head, _), vertices = faces[_some(len(faces), rng)].T, vertices.copy()
    vertices[tail] = vertices[head] + rng.choice([0, 1e-12, 1e-7]) * rng.normal(size=(len(tail), 3))
    return vertices, faces


def far_specks(vertices: np.ndarray, faces: np.ndarray, rng: Random) -> Arrays:
    """The shape moved far away, and a few triangles left about the origin."""
    count = rng.integers(1, 5)
    specks = rng.normal(size=(3 * count, 3)) * 10 ** rng.uniform(-4, -1)
    away = rng.normal(size=3) * 10 ** rng.uniform(0, 7)
    speck_faces = len(vertices) + np.arange(3 * count).reshape(-1, 3)
    return np.vstack([vertices + away, specks]), np.vstack([faces, speck_faces])


def shreds(vertices: np.ndarray, faces: np.ndarray, rng: Random) -> Arrays:
    """Up to nearly all of the faces removed."""
    return vertices, faces[rng.permutation(len(faces))[: max(int(len(faces) * rng.random()), 1)]]


def cracks(vertices: np.ndarray, faces: np.ndarray, rng: Random) -> Arrays:
    """Faces given corners of their own, a little off."""
    which, faces = _some(len(faces), rng, 1.0), faces.copy()
    corners = vertices[faces[which].ravel()] + rng.normal(size=(3 * len(which), 3)) * 10 ** rng.uniform(
        -6, -2
    )
    faces[which] = len(vertices) + np.arange(len(corners)).reshape(-1, 3)
    return np.vstack([vertices, corners]), faces


def tangles(vertices: np.ndarray, faces: np.ndarray, rng: Random) -> Arrays:
    """Corners renumbered at random, or all to one vertex."""
    which, faces = _some(len(faces), rng), faces.copy()
    faces[which, 0] = rng.integers(len(vertices), size=rng.choice([1, len(which)]))
    return vertices, faces


def non_finite(vertices: np.ndarray, faces: np.ndarray, rng: Random) -> Arrays:
    """Coordinates that are no number, or the largest that a file can hold."""
    vertices = vertices.copy()
    vertices[_some(len(vertices), rng, 0.1), rng.integers(3)] = rng.choice([np.nan, np.inf, 3.4e38, -1e300])
    return vertices, faces


def squashed(vertices: np.ndarray, faces: np.ndarray, rng: Random) -> Arrays:
    """One or two axes scaled down to little or nothing."""
    return vertices * np.where(np.arange(3) <= rng.integers(2), 10 ** rng.uniform(-12, -1), 1), faces


KINDS = [spikes, needles, collapsed_edges, far_specks, shreds, cracks, tangles, non_finite, squashed]


@cache
def intact(index: int) -> Arrays:
    species, pose, count = [("dog", "walk", 400), ("horse", "trot", 800), ("giraffe", "stand", 1500)][index]
    creature = quadruped(species, pose, count)
    return creature.vertices, creature.faces


def mangled(seed: int) -> tuple[Arrays, str]:
    """A generated animal after one to three kinds of damage, and their names. One in ten loses its faces."""
    rng, (vertices, faces) = np.random.default_rng(seed), intact(seed % 3)
    kinds = [KINDS[index] for index in rng.choice(len(KINDS), rng.integers(1, 4), replace=False)]
    with np.errstate(all="ignore"):
        for kind in kinds:
            vertices, faces = kind(vertices, faces, rng)
    names = "+".join(kind.__name__ for kind in kinds)
    return ((vertices, faces[:0]), f"{names}+cloud") if rng.random() < 0.1 else ((vertices, faces), names)


def _assert_finite(*arrays: np.ndarray | float) -> None:
    assert all(np.isfinite(array).all() for array in arrays), "the result is not finite"


def through_working_copy(mesh: Arrays) -> None:
    surface = Surface.from_mesh(mesh, 3500, even=True)
    _assert_finite(surface.vertices, surface.stiffness.data, surface.mass, surface.anchors[0].barycentric)
    assert surface.is_matched[surface.origin].all(), "the copy stands for a vertex that it dropped"
    assert len(surface.detail) < len(mesh[0]) + 500_000, "subdivision has no bound"


def through_prepare(mesh: Arrays) -> None:
    meshcorr.prepare(mesh)


def through_align(mesh: Arrays) -> None:
    match = meshcorr.align(mesh, intact(1))
    _assert_finite(
        match.points, match.inverse.points, match.confidence, match.inverse.confidence, match.score
    )


def through_geodesics(mesh: Arrays) -> None:
    """Exact distances are symmetric, and lie between those along edges and the straight lines."""
    sources = np.random.default_rng(0).integers(len(mesh[0]), size=6)
    edges, heat, exact = (
        meshcorr.geodesic_distances(mesh, sources, method=method) for method in ("edges", "heat", "exact")
    )
    joined = np.isfinite(edges)
    assert (np.isfinite(exact) == joined).all() and (np.isfinite(heat) == joined).all(), "pieces differ"
    rows, columns = np.nonzero(joined & (edges > 0))
    chords = np.linalg.norm(mesh[0][sources[rows]] - mesh[0][columns], axis=1)
    # Closing a seam moves a vertex a little, and the longest path sets the rounding error.
    slack = 1e-5 * np.median(edges[joined]) + 1e-13 * edges[joined].max()
    assert (exact[joined] <= edges[joined] * (1 + 1e-9) + slack).all(), "longer than along edges"
    assert (exact[rows, columns] >= chords * (1 - 1e-9) - 10 * slack).all(), "shorter than a straight line"
    np.testing.assert_allclose(exact[:, sources], exact[:, sources].T, rtol=1e-6, atol=slack)


STAGES = {
    "copy": through_working_copy,
    "prepare": through_prepare,
    "align": through_align,
    "geodesics": through_geodesics,
}


def is_refused(stage: Callable[[Arrays], None], mesh: Arrays) -> bool:
    """Whether the stage raises an InputError. Any other exception, and any warning from NumPy, is a fault."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", UserWarning)
        try:
            stage(mesh)
        except meshcorr.InputError:
            return True
    return False


def _capped(stage: Callable[[Arrays], None], mesh: Arrays, seconds: int, gibibytes: int) -> None:
    import resource  # Windows has none, and the tests use the rest of this file there

    for limit, most in (
        (resource.RLIMIT_CPU, seconds),
        (resource.RLIMIT_AS, gibibytes << 30),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(limit, (most, most))
    try:
        sys.exit(REFUSED * is_refused(stage, mesh))
    except Exception:
        traceback.print_exc(limit=-2)
        sys.exit(1)


@click.command(help=__doc__)
@click.option("--cases", default=2000, show_default=True)
@click.option("--first", default=0, help="The seed of the first case.")
@click.option("--through", type=click.Choice(list(STAGES)), default="align", show_default=True)
@click.option("--seconds", default=20, show_default=True, help="The cap on a case's CPU time.")
@click.option("--gibibytes", default=4, show_default=True, help="The cap on a case's address space.")
@click.option("--minutes", default=np.inf, help="Start no more cases after this long.")
def main(cases: int, first: int, through: str, seconds: int, gibibytes: int, minutes: float) -> None:
    if sys.platform != "linux":
        raise click.ClickException("capping each case's memory needs Linux")
    import resource

    stage, counts, slowest = STAGES[through], Counter[str](), (0.0, first)
    deadline = time.monotonic() + 60 * minutes
    for mesh in intact(0), (intact(2)[0], intact(2)[1][:0]), *(mangled(seed)[0] for seed in (1, 2)):
        is_refused(stage, mesh)  # compiles once for all
    for seed in range(first, first + cases):
        if time.monotonic() > deadline:
            break
        (mesh, names), before = mangled(seed), sum(os.times()[2:4])
        child = multiprocessing.get_context("fork").Process(
            target=_capped, args=(stage, mesh, seconds, gibibytes)
        )
        child.start()
        child.join()
        outcome = {0: "finite", REFUSED: "refused"}.get(child.exitcode or 0, "failed")
        counts[outcome] += 1
        slowest = max(slowest, (sum(os.times()[2:4]) - before, seed))
        if outcome == "failed":
            click.echo(f"case {seed} ({names}) ended with status {child.exitcode}")
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    click.echo(f"{dict(counts)}; at most {slowest[0]:.1f} CPU s (case {slowest[1]}) and {memory} MiB")
    sys.exit(bool(counts["failed"]))


if __name__ == "__main__":
    main()
