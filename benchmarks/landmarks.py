"""The error of landmarks from several templates, beside that from one, in percent of √area.

    python -m benchmarks.landmarks teeth/ply teeth/landmarks --templates 3 --cache out/teeth

The specimens are dealt into groups, and each group is scored with templates drawn at random from the
others. The error from one template is the mean over the same templates, each used alone.

With --once, one draw of templates places the landmarks of all the other meshes. The variation among those
is then compared with that of their known landmarks.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from meshcorr.geometry.areas import area_of_vertices
from meshcorr.geometry.shape_statistics import filled_from_mean, generalised_procrustes
from meshcorr.io import mesh_files
from meshcorr.study import landmark_study
from meshcorr.transfer.landmark_files import landmark_file, read_landmarks
from meshcorr.transfer.landmark_set import paired_rows


@click.command()
@click.argument("meshes", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("landmarks", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--templates", "count", default=3, show_default=True, type=click.IntRange(2))
@click.option("--groups", default=5, show_default=True, type=click.IntRange(2))
@click.option("--once", is_flag=True, help="Make one study, and report the variance that it keeps.")
@click.option("--seed", default=0, show_default=True)
@click.option("--cache", type=click.Path(path_type=Path), help="Keep each group's study in this folder.")
def main(
    meshes: Path, landmarks: Path, count: int, groups: int, once: bool, seed: int, cache: Path | None
) -> None:
    """Score every mesh in MESHES against its file in LANDMARKS."""
    paths, random = mesh_files(meshes), np.random.default_rng(seed)
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
    alone, together, pairs, doubtful = [], [], [], 0
    for k, (group, others) in enumerate(_draws(len(paths), count, 1 if once else groups, random)):
        templates = [(paths[other], landmarks) for other in others]
        study = landmark_study([paths[own] for own in group], templates, cache / str(k) if cache else None)
        for specimen in study.specimens:
            known = read_landmarks(landmark_file(landmarks, specimen.mesh.name))
            rows, known_rows = np.array(paired_rows(specimen.landmarks, known)).T
            truth = known.positions(specimen.mesh.space, specimen.landmarks.units)[known_rows]
            percent = np.sqrt(area_of_vertices(specimen.mesh.vertices, specimen.mesh.faces).sum()) / 100
            alone.append(np.linalg.norm(specimen.estimates[:, rows] - truth, axis=2) / percent)
            together.append(np.linalg.norm(specimen.landmarks.positions()[rows] - truth, axis=1) / percent)
            pairs.append(np.array([specimen.landmarks.positions()[rows], truth]) * (-1) ** specimen.reflected)
            doubtful += specimen.doubtful

    for title, errors in ("1 template", np.array(alone)), (f"{count} templates", np.array(together)):
        click.echo(
            f"{title:<12} mean error {np.nanmean(errors):.2f}, median {np.nanmedian(errors):.2f}, "
            f"not placed {np.isnan(errors).mean():.1%}"
        )
    gain = 1 - np.nanmean(together) / np.nanmean(alone)
    click.echo(f"{gain:.0%} lower; {doubtful} of {len(together)} specimens are doubtful, and count too")
    if once:
        click.echo(_variance_kept(np.array(pairs)))


def _draws(
    total: int, count: int, groups: int, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, ...]]:
    """The specimens of each study, and its templates."""
    if groups == 1:
        templates = random.choice(total, count, replace=False)
        yield np.setdiff1d(np.arange(total), templates), templates
        return
    for group in np.array_split(random.permutation(total), min(groups, total)):
        yield group, random.choice(np.setdiff1d(np.arange(total), group), count, replace=False)


def _variance_kept(pairs: np.ndarray) -> str:
    """For each specimen's placed and known landmarks (N, 2, L, 3). Noise adds variance, but no slope."""
    # A landmark that is not placed is taken from the known ones too, and filled alike in both.
    pairs = np.where(np.isfinite(pairs).all(axis=(1, 3), keepdims=True), pairs, np.nan)
    pairs = pairs[np.isfinite(pairs[:, 0, :, 0]).sum(axis=1) >= 3]
    pairs = pairs[:, :, np.isfinite(pairs).any(axis=(0, 1, 3))]
    filled = [filled_from_mean(each, np.ones(pairs.shape[2])) for each in pairs.swapaxes(0, 1)]
    aligned = generalised_procrustes(np.concatenate(filled))[0]
    placed, known = (each - each.mean(axis=0) for each in np.split(aligned, 2))
    own, shared, true = np.vdot(placed, placed), np.vdot(placed, known), np.vdot(known, known)
    return (
        f"{own / true:.0%} of the variance is kept among {len(pairs)} specimens; "
        f"slope {shared / true:.2f} and correlation {shared / np.sqrt(own * true):.2f} with the known"
    )


if __name__ == "__main__":
    main()
