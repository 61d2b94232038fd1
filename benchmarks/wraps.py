"""How well `match.wrap()` lies on the target, and what wraps and morphs cost beside an alignment.

python -m benchmarks.wraps DATA --pairs 8 --maps out/maps
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np

from meshcorr import Correspondence, Mesh, align
from meshcorr.benchmark.datasets import BUNDLED, Dataset
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.geometry.wrap import shear
from meshcorr.mesh.clean import welded_surface
from meshcorr.mesh.clutter import spread_points
from meshcorr.mesh.topology import area_vectors, lengths
from meshcorr.mesh.winding import wind_outwards

SAMPLES = 10_000
COLUMNS = "flipped %", "to B %", "from B %", "shear"


def quality(match: Correspondence, vertices: np.ndarray) -> np.ndarray:
    """COLUMNS for A's faces on these vertices.

    A face is flipped if it points against the face of B that is closest to its centre. Distances are means
    over the area, as shares of the diagonal of B's box.
    """
    a, b = welded_surface(match.source), welded_surface(match.target)
    laid = Mesh(vertices[a.origin], wind_outwards(a.vertices, a.faces)[:, :: -1 if match.mirrored else 1])
    target = Mesh(b.vertices, wind_outwards(b.vertices, b.faces))
    normals, closest = area_vectors(laid.vertices, laid.faces), ClosestPoints(target)
    under = target.faces[closest.points(laid.vertices[laid.faces].mean(axis=1))[0]]
    flipped = (normals * area_vectors(target.vertices, under)).sum(axis=1) < 0
    gaps = [
        tree.distances(spread_points(mesh.vertices, mesh.faces, SAMPLES).points).mean()
        for tree, mesh in ((closest, laid), (ClosestPoints(laid), target))
    ]
    diagonal = np.linalg.norm(np.ptp(b.vertices, axis=0))
    shares = np.average(flipped, weights=lengths(normals)), *(gap / diagonal for gap in gaps)
    return np.array([*100 * np.array(shares), shear(a.vertices, laid.vertices, a.faces).mean()])


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


@click.command(help=__doc__)
@click.argument("data", type=click.Path(path_type=Path), default=BUNDLED)
@click.option("--pairs", type=int, default=8, help="How many of the set's pairs, by a fixed sample.")
@click.option("--maps", type=click.Path(path_type=Path), help="A folder that keeps the maps between runs.")
def main(data: Path, pairs: int, maps: Path | None) -> None:
    dataset, rows = Dataset(data), []
    click.echo(
        f"pair: the map's points, then the wrap ({', '.join(COLUMNS)}); CPU s to align, wrap and morph"
    )
    for pair in dataset.pairs(count=pairs):
        meshes = [dataset.mesh(name) for name in pair]
        file = maps / f"{'__'.join(pair)}.npz" if maps else None
        if file and file.exists():
            match, aligning = Correspondence.load(file, *meshes), np.nan
        else:
            match, aligning = timed(align, *meshes)
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
                match.save(file)
        wrapped, wrapping = timed(match.wrap)
        seconds = aligning, wrapping, timed(match.morph, 0.5)[1]
        rows.append([*quality(match, match.points), *quality(match, wrapped.vertices), *seconds])
        click.echo(_line(" ".join(pair), rows[-1]))
    for name, summary in ("mean", np.mean), ("median", np.median), ("worst", np.max):
        click.echo(_line(name, summary(rows, axis=0)))


def _line(name: str, numbers: Any) -> str:
    return f"{name:36.36}" + "".join(
        f"{number:7.3f}" + " " * (k % 4 == 3) for k, number in enumerate(numbers)
    )


if __name__ == "__main__":
    main()
