"""The error of landmarks from several templates, beside that from one.

    python -m benchmarks.landmarks teeth/ply teeth/landmarks --templates 3 --cache out/teeth

The specimens are dealt into groups, and each group is scored with templates drawn at random from the
others. The error from one template is the mean over the same templates, each used alone.
"""

from pathlib import Path

import click
import numpy as np

from meshcorr.io import mesh_files
from meshcorr.study import landmark_study
from meshcorr.transfer.landmark_files import landmark_file, read_landmarks
from meshcorr.transfer.landmark_set import paired_rows


@click.command()
@click.argument("meshes", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("landmarks", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--templates", "count", default=3, show_default=True, type=click.IntRange(2))
@click.option("--groups", default=5, show_default=True, type=click.IntRange(2))
@click.option("--seed", default=0, show_default=True)
@click.option("--cache", type=click.Path(path_type=Path), help="Keep each group's study in this folder.")
def main(meshes: Path, landmarks: Path, count: int, groups: int, seed: int, cache: Path | None) -> None:
    """Score every mesh in MESHES against its file in LANDMARKS."""
    paths, random = mesh_files(meshes), np.random.default_rng(seed)
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
    alone, together, doubtful = [], [], 0
    for k, group in enumerate(np.array_split(random.permutation(len(paths)), min(groups, len(paths)))):
        others = random.choice(np.setdiff1d(np.arange(len(paths)), group), count, replace=False)
        templates = [(paths[other], landmarks) for other in others]
        study = landmark_study([paths[own] for own in group], templates, cache / str(k) if cache else None)
        for specimen in study.specimens:
            known = read_landmarks(landmark_file(landmarks, specimen.mesh.name))
            rows, known_rows = np.array(paired_rows(specimen.landmarks, known)).T
            truth = known.positions(specimen.mesh.space, specimen.landmarks.units)[known_rows]
            alone.append(np.linalg.norm(specimen.estimates[:, rows] - truth, axis=2))
            together.append(np.linalg.norm(specimen.landmarks.positions()[rows] - truth, axis=1))
            doubtful += specimen.doubtful

    for title, errors in ("1 template", np.array(alone)), (f"{count} templates", np.array(together)):
        click.echo(
            f"{title:<12} mean error {np.nanmean(errors):.4f}, median {np.nanmedian(errors):.4f}, "
            f"not placed {np.isnan(errors).mean():.1%}"
        )
    gain = 1 - np.nanmean(together) / np.nanmean(alone)
    click.echo(f"{gain:.0%} lower; {doubtful} of {len(paths)} specimens are doubtful, and count too")


if __name__ == "__main__":
    main()
