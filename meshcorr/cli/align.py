"""`meshcorr align`."""

import json
from pathlib import Path
from typing import Any

import click

from meshcorr.cli._shared import (
    PATH,
    TEXT_MAP_SUFFIXES,
    bijective_option,
    check_outputs,
    check_suffix,
    given,
    index_base_option,
    jobs_option,
    mirror_option,
    report,
    scale_option,
    scheduler_option,
    vertex_pairs,
)
from meshcorr.errors import InputError

_PAIR_ONLY = ("picture", "method", "initial", "options", "barycentric", "extend", "scale", "bijective")
_FOLDER_ONLY = ("template", "groups", "jobs", "scheduler")


@click.command("align", options_metavar="-o OUT [OPTIONS]")
@click.argument("a", type=PATH, metavar="A")
@click.argument("b", type=PATH, required=False, metavar="[B]")
@click.option(
    "-o",
    "--output",
    "outputs",
    type=PATH,
    multiple=True,
    required=True,
    help="The map, as .npz, text (.txt, .csv, .map) or a web page (.html); repeat for several. "
    "For a folder, a new folder.",
)
@click.option(
    "--landmarks",
    type=PATH,
    multiple=True,
    help="Once: a file of vertex pairs. Twice: A's landmark file, then B's. "
    "For a folder: the template's landmarks, to carry to every mesh.",
)
@click.option("--picture", type=PATH, help="Also draw the map into this PNG file.")
@click.option("--method", metavar="NAME", help="auto (the default), fmap, zoomout, deep_shells or universal.")
@click.option("--initial", type=PATH, help="A map to refine: .npz, .npy or text.")
@click.option("--option", "options", multiple=True, metavar="KEY=VALUE", help="An option of the method.")
@click.option("--barycentric", is_flag=True, help="Write text maps as faces and weights, not as vertices.")
@click.option(
    "--extend", is_flag=True, help="In text maps, give what has no counterpart the nearest match, not -1."
)
@mirror_option
@scale_option
@bijective_option
@index_base_option
@click.option("--template", metavar="NAME", help="For a folder: the mesh whose connectivity all are given.")
@click.option("--groups", type=PATH, help="For a folder: a table of meshes and their groups, to compare.")
@jobs_option
@scheduler_option
def command(
    a: Path,
    b: Path | None,
    outputs: tuple[Path, ...],
    landmarks: tuple[Path, ...],
    index_base: int | None,
    **rest: Any,
) -> None:
    """Find the map from mesh A into mesh B, or align a folder of meshes.

    \b
      meshcorr align dog.obj giraffe.glb -o match.npz --picture match.png
      meshcorr align skulls/ -o model/ --landmarks first_skull.mrk.json
    """
    if b is None and not a.is_dir():
        raise InputError(f"{a}: is not a folder; give two meshes, or one folder of meshes")
    own, other, kind = (
        (_PAIR_ONLY, _FOLDER_ONLY, "a folder") if b else (_FOLDER_ONLY, _PAIR_ONLY, "two meshes")
    )
    for name in filter(rest.get, other):
        raise InputError(f"--{name.replace('options', 'option')} applies only to {kind}")
    rest = {name: rest[name] for name in (*own, "mirror")}
    if b is not None:
        _align_pair(a, b, outputs, landmarks, index_base, **rest)
    elif len(outputs) > 1 or len(landmarks) > 1:
        raise InputError("a folder takes one -o and at most one --landmarks")
    else:
        from meshcorr.cli._folder import align_folder

        align_folder(a, outputs[0], landmarks[0] if landmarks else None, index_base or 0, **rest)


def _align_pair(
    a: Path,
    b: Path,
    outputs: tuple[Path, ...],
    landmarks: tuple[Path, ...],
    base: int | None,
    picture: Path | None,
    method: str | None,
    initial: Path | None,
    options: tuple[str, ...],
    barycentric: bool,
    extend: bool,
    mirror: bool | None,
    scale: float | None,
    bijective: bool | None,
) -> None:
    check_outputs([*outputs, picture], [a, b, initial, *landmarks])
    check_suffix(picture, [".png"], "a picture")
    for output in outputs:
        check_suffix(output, [".npz", ".html", *TEXT_MAP_SUFFIXES], "a map")
    if (barycentric or extend) and not any(output.suffix.lower() in TEXT_MAP_SUFFIXES for output in outputs):
        raise InputError("--barycentric and --extend apply only to text maps; an .npz file holds everything")
    if len(landmarks) > 2:
        raise InputError("--landmarks is given once, for a file of pairs, or twice, for A's and B's files")
    keywords = dict(map(_keyword, options)) | given(mirror=mirror, scale=scale, bijective=bijective)

    from meshcorr._support.threads import in_threads
    from meshcorr.api import align
    from meshcorr.io import load
    from meshcorr.map_files import read_map, write_map

    source, target = in_threads(lambda path: load(path, textures=False), [(a,), (b,)])
    if landmarks:
        keywords["landmarks"] = vertex_pairs(landmarks, source, target, base or 0)
    if initial:
        keywords["initial"] = read_map(initial, source, target, base)
    match = align(source, target, method=method or "auto", **keywords)

    report(match, base or 0)  # first, so that the alternatives found for a doubtful map are saved with it
    for output in outputs:
        if output.suffix.lower() == ".npz":
            match.save(output)
        elif output.suffix.lower() == ".html":
            match.to_html(output)
        else:
            write_map(match, output, base=base or 0, barycentric=barycentric, extend=extend)
    if picture:
        match.screenshot(picture)


def _keyword(option: str) -> tuple[str, Any]:
    """KEY=VALUE, with numbers, true and false converted."""
    key, equals, text = option.partition("=")
    key = key.strip().replace("-", "_")
    if not equals or not key.isidentifier() or key in ("a", "b"):
        raise InputError(f"--option {option}: expected KEY=VALUE, with one of the method's options")
    if key in ("method", "landmarks", "initial"):
        raise InputError(f"--option {option}: use --{key}")
    try:
        return key, json.loads(text)
    except ValueError:
        return key, text
