"""Accuracy and speed of shape flow: `python -m benchmarks.outline_flow accuracy|speed DATA`."""

import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from scipy.spatial import KDTree

from benchmarks.outline_data import hands, leaves, retraced
from benchmarks.peak_memory import own_peak
from meshcorr.outline import Outline, align, point_errors
from meshcorr.outline.curves import apply_similarity, invert_similarity, points_along, project, resample
from meshcorr.outline.icp import deformation_operator, sample_evenly
from meshcorr.outline.poses import Curves, align_rigidly
from meshcorr.outline.warps import folded

DATA = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
STIFFNESSES = (1000, 100, 30, 10, 5, 3, 2, 1, 0.5, 0.2, 0.1)


@click.group()
def main() -> None:
    """Benchmarks of shape flow on the outline data sets in the folder DATA."""


@main.command()
@DATA
@click.option("--half", type=click.Choice([0, 1]), default=1, help="The defaults were chosen on half 0.")
@click.option("--marked", default=4, help="How many shapes take a turn at being marked.")
def accuracy(data: Path, half: int, marked: int) -> None:
    """Mark held-out points on one shape, and find them on the others. Errors are in % of the diagonal."""
    sets = {
        "Leaves with veins": leaves(data, half, veins=True),
        "Leaves, margin only": leaves(data, half, veins=False),
        "Hands": hands(data, half),
    }
    click.echo("| Set | Arc length | Non-rigid ICP | Start | Shape flow | Folded, % of canvas | Of object |")
    for title, (originals, truth) in sets.items():
        rng = np.random.default_rng(half)
        outlines = [retraced(outline, rng) for outline in originals]
        sources = np.linspace(0, len(outlines) - 1, marked).astype(int).tolist()
        start, flow = align(outlines, alpha=0), align(outlines)
        _, shapes, similarities = align_rigidly(outlines)

        errors: dict[tuple, list[np.ndarray]] = {}
        for source in sources:
            found = {
                ("start",): start.propagate(truth[source], source),
                ("flow",): flow.propagate(truth[source], source),
            }
            for key, points in baselines(
                shapes, source, apply_similarity(similarities[source], truth[source])
            ):
                pairs = zip(similarities, points, strict=True)
                found[key] = np.array([apply_similarity(invert_similarity(s), p) for s, p in pairs])
            diagonals = [np.hypot(*np.ptp(outline.points, axis=0)) for outline in outlines]
            for key, points in found.items():
                errors.setdefault(key, []).append(np.delete(point_errors(points, truth, diagonals), source))
        best = [
            min(np.mean(e) for key, e in errors.items() if key[0] == method)
            for method in ("arc", "icp", "start", "flow")
        ]
        folds = np.array([folded(warp) for warp in flow.warps])
        cells = [f"{100 * error:.2f}" for error in best]
        cells += [f"{100 * share.mean():.4f}" for share in (folds, folds[:, flow.mask[:-1, :-1]])]
        click.echo(f"| {title} ({len(outlines)}) | {' | '.join(cells)} |")


def baselines(shapes: list[Curves], source: int, marks: np.ndarray) -> Iterator[tuple[tuple, np.ndarray]]:
    """The marks, which lie on the first curve, on every rigidly aligned shape, by each baseline and setting.

    Non-rigid ICP runs straight from the marked shape to each other one, curve by curve, with nearest
    points. It is scored at every stiffness, with the ends of the curves free and pinned.
    """
    first = next(iter(shapes[source]))
    fractions = project(marks, shapes[source][first])[1]
    yield ("arc",), np.array([points_along(curves[first], fractions) for curves in shapes])

    template = sample_evenly(Outline(shapes[source], False))
    parts = list(template.slices.values())
    ends = [index for part in parts for index in (part.start, part.stop - 1)]
    targets = np.array(
        [
            np.concatenate(
                [resample(curves[name], 3 * len(points), False) for name, points in template.curves.items()]
            )
            for curves in shapes
        ]
    )
    # One tree serves all: a third coordinate keeps every curve of every shape far from the others.
    curve = np.repeat(np.arange(len(parts)), [part.stop - part.start for part in parts])
    apart = 100.0 * (np.arange(len(shapes))[:, None] * len(parts) + curve)
    tree = KDTree(np.dstack([targets, apart.repeat(3, axis=1)]).reshape(-1, 3))
    true_ends = targets[:, [index for part in parts for index in (3 * part.start, 3 * part.stop - 1)]]
    position = fractions * (parts[0].stop - 1)
    before = np.minimum(position.astype(int), parts[0].stop - 2)
    share = (position - before)[:, None]

    for pinned in (False, True):
        weights = np.ones(len(curve))
        weights[ends] = 300 if pinned else 1
        deformed = np.repeat(template.points[None], len(shapes), axis=0)
        for stiffness in STIFFNESSES:
            operator = deformation_operator(template.points, weights, stiffness)
            for _ in range(10):
                matches = tree.data[tree.query(np.dstack([deformed, apart]))[1], :2]
                if pinned:
                    matches[:, ends] = true_ends
                previous, deformed = deformed, np.tensordot(operator, matches, (1, 1)).swapaxes(0, 1)
                if np.sqrt(np.mean((deformed - previous) ** 2)) < 1e-3:
                    break
            for snapped, points in enumerate((deformed, matches)):
                yield (
                    ("icp", pinned, stiffness, snapped),
                    (1 - share) * points[:, before] + share * points[:, before + 1],
                )


@main.command()
@DATA
def speed(data: Path) -> None:
    """Time `align` at 256 pixels on the leaves' files as they are, with 26 curves each."""
    paths = sorted((data / "grape-leaves").glob("*.ljson"))
    align(paths[:2], size=64)
    click.echo("| Leaves | Seconds | Per leaf | Peak GiB | Folded |")
    for count in (len(paths) // 4, len(paths) // 2, len(paths)):
        began = time.perf_counter()
        flow = align(paths[:count])
        seconds, peak = time.perf_counter() - began, own_peak()
        click.echo(
            f"| {count} | {seconds:.1f} | {seconds / count:.3f} | {peak:.2f} | {flow.folded.mean():.4%} |"
        )


if __name__ == "__main__":
    main()
