"""How well shape models complete broken scans, and how often their test of groups errs.

python -m benchmarks.shape_models completion data/ict_faces/ply --pattern 'head*' --cuts 3
python -m benchmarks.shape_models groups
"""

from pathlib import Path

import click
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

import meshcorr
from meshcorr import Mesh
from meshcorr.benchmark.damage import cut, points
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.io import mesh_files
from meshcorr.mesh.topology import lengths, vertex_areas
from meshcorr.shape_model import matched_to_mean, shape_model


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--pattern", default="*", help="Of the file names to use.")
@click.option("--share", default=0.6, show_default=True, type=click.FloatRange(0.1, 0.9))
@click.option("--cuts", default=1, show_default=True, type=click.IntRange(1), help="For each mesh.")
@click.option("--cloud", is_flag=True, help="Give each cut as a point cloud.")
@click.option("--seed", default=0, show_default=True)
def completion(folder: Path, pattern: str, share: float, cuts: int, cloud: bool, seed: int) -> None:
    """Leave each mesh out of the model in turn, cut it, and complete it by `fit` and by wrapping the mean.

    The folder is aligned once. Both completions start from the same map, and doubtful ones count too.
    """
    collection = meshcorr.align_collection([path for path in mesh_files(folder) if path.match(pattern)])
    shapes, random = matched_to_mean(collection), np.random.default_rng(seed)
    errors, covered, doubtful = [], [], 0
    for k, whole in enumerate(collection.meshes):
        model = shape_model(shapes[:k] + shapes[k + 1 :])
        for _ in range(cuts):
            part, turn = cut(whole.vertices, whole.faces, random, share), Rotation.random(rng=random)
            scan = points(part.vertices, part.faces, random) if cloud else part
            truth = Mesh(turn.apply(whole.vertices), whole.faces)
            fit = model.fit(Mesh(turn.apply(scan.vertices), scan.faces))
            errors.append(
                [_gap(mesh, ~fit.seen, truth, part.stand_in < 0) for mesh in (fit.match.wrap(), fit.mesh)]
            )
            misses = lengths(fit.mesh.vertices - turn.apply(np.nan_to_num(shapes[k].vertices)))
            scored = ~fit.seen & np.isfinite(shapes[k].vertices[:, 0])
            covered += (misses < 2 * fit.uncertainty)[scored].tolist()
            doubtful += fit.match.doubtful
    wrapped, fitted = np.transpose(errors)
    for title, each in ("wrapped mean", wrapped), ("fit", fitted):
        click.echo(f"{title:<13} mean error {each.mean():.2f}, median {np.median(each):.2f} (% of √area)")
    click.echo(
        f"the fit is better on {(fitted < wrapped).sum()} of {len(fitted)} cuts; {doubtful} are doubtful"
    )
    click.echo(f"{np.mean(covered):.0%} of estimated vertices lie within twice their uncertainty")


def _gap(completed: Mesh, estimated: np.ndarray, truth: Mesh, removed: np.ndarray) -> float:
    """The mean distance, both ways, between the part that was estimated and the one that was cut off."""
    sums = np.zeros(2)
    for own, chosen, other in (completed, estimated, truth), (truth, removed, completed):
        areas = vertex_areas(own.vertices, own.faces)[chosen]
        sums += areas @ ClosestPoints(other).distances(own.vertices[chosen]), areas.sum()
    return 100 * sums[0] / sums[1] / np.sqrt(vertex_areas(truth.vertices, truth.faces).sum())


@main.command()
@click.option("--trials", default=1000, show_default=True, type=click.IntRange(1))
@click.option("--count", default=12, show_default=True, type=click.IntRange(2), help="Shapes in each group.")
@click.option("--height", default=0.1, show_default=True, help="Of the bump, on a shape of radius about 1.")
def groups(trials: int, count: int, height: float) -> None:
    """Compare two groups of lumpy ellipsoids: drawn alike, and with a bump on those of the second."""
    random, labels = np.random.default_rng(0), ["plain"] * count + ["bumped"] * count

    def significant(bump: float) -> tuple[np.ndarray, np.ndarray]:
        shapes, profile = lumpy_ellipsoids([0] * count + [bump] * count, random)
        return shape_model(shapes).compare(labels, 999)[0].significant, profile

    rate = np.mean([significant(0)[0].any() for _ in range(trials)])
    click.echo(
        f"no difference: rejected in {rate:.1%} ± {np.sqrt(rate * (1 - rate) / trials):.1%} of {trials}"
    )
    found, profiles = map(
        np.array, zip(*(significant(height) for _ in range(max(trials // 10, 1))), strict=True)
    )
    click.echo(
        f"a bump: its top is found in {found[:, profiles[0].argmax()].mean():.0%} of {len(found)}, "
        f"and {found[profiles < 0.01].mean():.2%} of the vertices away from it are marked"
    )


def lumpy_ellipsoids(
    bumps: list[float], random: np.random.Generator, level: int = 3
) -> tuple[list[Mesh], np.ndarray]:
    """Shapes of one connectivity in random poses, with bumps of these heights, and the bump's profile (n,).

    Each has its own smooth lumps, of about 0.02 in each coordinate, and a tenth as much noise.
    """
    ball = trimesh.creation.icosphere(level)
    profile, shapes = np.exp(-np.square(ball.vertices - ball.vertices[0]).sum(axis=1) / 0.1), []
    for k, bump in enumerate(bumps):
        waves = np.sin(ball.vertices @ random.normal(0, 2, (3, 20)) + random.uniform(0, 2 * np.pi, 20))
        vertices = ball.vertices * (1 + bump * profile[:, None]) * [1.3, 1, 0.8]
        vertices = random.normal(vertices + waves @ random.normal(0, 0.0063, (20, 3)), 0.002)
        posed = random.uniform(0.5, 2) * Rotation.random(rng=random).apply(vertices) + random.normal(size=3)
        shapes.append(Mesh(posed, ball.faces, f"shape_{k}.ply"))
    return shapes, profile


if __name__ == "__main__":
    main()
