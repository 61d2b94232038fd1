"""`meshcorr evaluate`."""

import json
from dataclasses import replace
from pathlib import Path

import click

from meshcorr.cli._shared import PATH, check_outputs, check_suffix, index_base_option
from meshcorr.errors import InputError

_MEANINGS = {
    "error": "mean distance from the truth x 100, at unit area",
    "GErr": "the same, at a largest geodesic distance of 2.27",
    "GPS": "geodesic point similarity; higher is better",
    "AUC": "% of the area under the PCK curve, up to an error of 25",
    "landmark_error": "mean straight distance of A's landmarks from B's, in B's units",
    "coverage": "% of B within one edge length of a match",
    "vertex_coverage": "% of B at vertices that are matched",
    "dirichlet": "roughness; 1 for an isometry",
    "conformal": "greatest stretch over least; 1 where angles are kept",
    "flipped": "% of A whose image faces the wrong way",
    "collapsed": "% of A whose image is a point or a line",
    "round_trip": "mean distance x 100 from the start, there and back",
}


@click.command("evaluate")
@click.argument("map_file", type=PATH, metavar="MAP|LANDMARKS")
@click.argument("meshes", type=PATH, nargs=-1, metavar="[A B]")
@click.option(
    "--truth",
    type=PATH,
    multiple=True,
    help="Twice: A's and B's keypoints (.vts, .mat, .json) or landmark files. Once: index pairs, or JSON "
    "with both meshes. For placed landmarks: the known ones, as files, a study's table or a folder.",
)
@click.option("--truth-base", type=click.Choice([0, 1]), help="What a file of true index pairs counts from.")
@click.option("--inverse", type=PATH, help="The map from B into A, for the round trip of a text map.")
@index_base_option
@click.option(
    "--distance",
    type=click.Choice(["exact", "edges", "heat"]),
    default="exact",
    show_default=True,
    help="How distances are measured. Most published tables use edges.",
)
@click.option("--pck", "curve", type=PATH, help="Write the PCK curve, as .csv, .png, .pdf or .svg.")
@click.option("-o", "--output", type=PATH, help="For placed landmarks: write every error to this .csv file.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def command(
    map_file: Path,
    meshes: tuple[Path, ...],
    truth: tuple[Path, ...],
    truth_base: int | None,
    inverse: Path | None,
    index_base: int | None,
    distance: str,
    curve: Path | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Score a saved map, ours or another tool's, or placed landmarks against known ones.

    \b
      meshcorr evaluate match.npz --truth keypoints.json
      meshcorr evaluate map.txt a.off b.off --index-base 1 --truth a.vts --truth b.vts
      meshcorr evaluate study/ --truth known_landmarks/
    """
    is_archive = map_file.suffix.lower() == ".npz"
    suffixes = {path.suffix.lower() for path in (map_file, *truth)}
    if truth and not meshes and not suffixes & {".npz", ".npy", ".mat", ".map", ".vts"}:
        if curve or inverse or truth_base is not None or index_base is not None or distance != "exact":
            raise InputError(
                f"{map_file}: give its two meshes after it; landmarks take only --truth, -o and --json"
            )
        from meshcorr.cli._landmark_errors import evaluate_landmarks

        evaluate_landmarks(map_file, truth, output, as_json)
        return
    if output:
        raise InputError(
            "-o applies only to placed landmarks, with --truth; a map's curve is written by --pck"
        )
    if len(meshes) != 2 and (meshes or not is_archive):
        raise InputError(f"{map_file}: give its two meshes after it; only an .npz map can do without them")
    if not truth and (curve or truth_base is not None):
        raise InputError("--pck and --truth-base need --truth")
    check_outputs([curve], [map_file, inverse, *meshes, *truth])
    check_suffix(curve, [".csv", ".png", ".pdf", ".svg"], "a PCK curve")

    from meshcorr._support.tables import write_rows
    from meshcorr.correspondence import Correspondence
    from meshcorr.evaluation import accuracy, geodesic_errors, pck, quality, read_truth
    from meshcorr.evaluation.plots import DISTANCE_NAMES, THRESHOLDS, plot_pck
    from meshcorr.evaluation.truth import are_landmark_files
    from meshcorr.io import load
    from meshcorr.map_files import read_map

    if meshes:
        source, target = (load(path, textures=False) for path in meshes)
        match = read_map(map_file, source, target, index_base)
    else:
        match = Correspondence.load(map_file)
    if inverse:
        backward = read_map(inverse, match.target, match.source, index_base).forward
        match = replace(match, backward=backward, bijection=None)

    figures, points = {}, 0
    if truth:
        pairs = read_truth(truth, match.source, match.target, truth_base)
        errors = geodesic_errors(match, pairs, distance=distance)
        figures, points = accuracy(errors), len(pairs)
        heights = pck(errors, THRESHOLDS)
        if curve and curve.suffix.lower() == ".csv":
            write_rows(curve, [(f"error ({distance})", "pck"), *zip(THRESHOLDS, heights, strict=True)])
        elif curve:
            title = f"{match.source.name} into {match.target.name}"
            plot_pck({map_file.name: heights}, curve, title=title, distance=distance)
    if are_landmark_files(truth):
        from meshcorr.cli._landmark_errors import carried_error

        figures |= carried_error(match, truth, truth_base or 0)
    figures |= quality(match, distance=distance, round_trip=is_archive or inverse is not None)

    if as_json:
        click.echo(json.dumps({"distance": distance, "points": points, **figures}))
        return
    click.echo(
        f"{match.source.name} -> {match.target.name}: {points} true points, {DISTANCE_NAMES[distance]}"
    )
    for name, value in figures.items():
        click.echo(f"{name:<16}{value:8.2f}  {_MEANINGS[name]}")
