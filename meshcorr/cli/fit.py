"""`meshcorr fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from meshcorr.cli._shared import PATH, given, jobs_option, listed, mirror_option, overlap_share, scale_option
from meshcorr.errors import InputError

if TYPE_CHECKING:
    from meshcorr.shape_model import ShapeModel

_COLUMNS = ["mesh", "score", "doubtful", "mirrored", "overlap", "size"]


@click.command("fit", options_metavar="-o OUT [OPTIONS]")
@click.argument("model_path", type=PATH, metavar="MODEL")
@click.argument("scans", type=PATH, nargs=-1, required=True, metavar="SCAN...")
@click.option("-o", "--output", type=PATH, required=True, help="A new or empty folder.")
@mirror_option
@scale_option
@jobs_option
def command(
    model_path: Path,
    scans: tuple[Path, ...],
    output: Path,
    mirror: bool | None,
    scale: float | None,
    jobs: int | None,
) -> None:
    """Fit a shape model to new scans, and complete those that are broken.

    MODEL is the output folder of `meshcorr align FOLDER`, or its model.npz. A SCAN is a mesh, a point cloud
    or a folder of them. It writes their scores, their completed meshes and each vertex's uncertainty.

    \b
      meshcorr fit model/ fossil.ply -o fitted/
    """
    from meshcorr._support.jobs import run_jobs
    from meshcorr._support.tables import write_rows
    from meshcorr._support.workspace import distinct_names, workspace
    from meshcorr.cli._model_files import mode_names
    from meshcorr.io.files import WRITERS
    from meshcorr.shape_model import ShapeModel

    if output.suffix.lower() in WRITERS:
        raise InputError(f"{output}: the output is a folder, as it holds scores and uncertainties too")
    paths, model = _scan_files(scans), ShapeModel.load(model_path)
    names, options = distinct_names([path.name for path in paths]), given(mirror=mirror, scale=scale)
    with workspace(output, ".meshcorr-unfinished", keep=False) as work:
        for part in "meshes", "uncertainty":
            (work.staging / part).mkdir()
        out = work.staging.absolute()
        calls = [
            (model, path.absolute(), options, out, name) for path, name in zip(paths, names, strict=True)
        ]
        results = run_jobs(_fit_and_write, calls, label="fitting", jobs=jobs)
        rows = [result for result in results if not isinstance(result, InputError)]
        if not rows:
            raise results[0]
        write_rows(out / "scores.csv", [[*_COLUMNS, *mode_names(model)], *rows])

    click.echo(
        f"{len(rows)} of {len(paths)} fitted, lowest score {min(row[1] for row in rows):.2f}; see {output}"
    )
    if doubts := [name for name, _, is_doubtful, *_ in rows if is_doubtful]:
        click.echo(f"warning: doubtful, so look at the completed mesh before use: {listed(doubts)}", err=True)
    if failures := [str(result) for result in results if isinstance(result, InputError)]:
        raise InputError(f"not fitted: {'; '.join(failures)}")


def _scan_files(scans: tuple[Path, ...]) -> list[Path]:
    from meshcorr.io import mesh_files

    paths = []
    for scan in scans:
        if not scan.exists():
            raise InputError(f"{scan}: no such file")
        if not (found := mesh_files(scan) if scan.is_dir() else [scan]):
            raise InputError(f"{scan}: has no mesh files")
        paths += found
    return paths


def _fit_and_write(
    model: "ShapeModel", path: Path, options: dict[str, Any], out: Path, name: str
) -> list | InputError:
    """A scan's row of scores.csv, or what is wrong with it, which must not cost the others their results."""
    from meshcorr._support.tables import write_rows
    from meshcorr.cli._model_files import table
    from meshcorr.io import load, save

    try:
        fit = model.fit(load(path, textures=False), **options)
    except InputError as error:
        return error
    save(fit.mesh, out / "meshes" / f"{name}.ply")
    rows = table(range(len(fit.seen)), fit.seen, fit.uncertainty)
    write_rows(out / "uncertainty" / f"{name}.csv", [["vertex", "seen", "uncertainty"], *rows])
    match = fit.match
    facts = (
        round(float(match.score), 3),
        bool(match.doubtful),
        bool(match.mirrored),
        round(overlap_share(match), 3),
    )
    return [path.name, *facts, fit.size, *fit.scores.tolist()]
