"""Options, checks and reports that several commands have in common."""

import math
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from meshcorr.errors import InputError

if TYPE_CHECKING:
    from meshcorr.correspondence import Correspondence
    from meshcorr.mesh import Mesh

PATH = click.Path(path_type=Path)
TEXT_MAP_SUFFIXES = (".txt", ".csv", ".map")

index_base_option = click.option(
    "--index-base",
    type=click.Choice([0, 1]),
    help="What indices in text files count from. Required for another tool's map; otherwise 0.",
)
mirror_option = click.option(
    "--mirror/--no-mirror",
    default=None,
    help="Match mirror images, as a left bone to a right one, or never. By default the shapes decide.",
)
scale_option = click.option(
    "--scale",
    type=click.FloatRange(0, math.inf, min_open=True, max_open=True),
    metavar="FACTOR",
    help="Length on the second shape per unit on the first; 1 if the units agree. By default it is found.",
)
bijective_option = click.option(
    "--bijective",
    is_flag=True,
    default=None,
    help="Make the map continuous and one-to-one. The meshes must be two spheres or two discs.",
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(1), help="For a folder: how many pairs to align at once."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="For a folder: a Dask scheduler to run on."
)


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that a method is not handed one that it does not use."""
    return {name: value for name, value in options.items() if value is not None}


def check_outputs(outputs: Iterable[Path | str | None], inputs: Iterable[Path | str | None] = ()) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other.

    The files that an input mesh refers to count as inputs, and those beside an output mesh as outputs.
    """
    from meshcorr._support.storage import check_writable
    from meshcorr.io import referenced_files, written_files

    paths = [path for output in outputs if output is not None for path in written_files(Path(output))]
    names = set()
    for path in paths:
        check_writable(path)
        # Where names differ only in case, the usual file systems of Windows and macOS see one file.
        name = (
            os.path.realpath(path).lower() if sys.platform in ("win32", "darwin") else os.path.realpath(path)
        )
        if name in names:
            raise InputError(f"{path}: is the name of two outputs")
        names.add(name)
    replaced = {_identity(path): path for path in paths if path.exists()}
    for source in (Path(path) for path in inputs if replaced and path is not None and Path(path).is_file()):
        if path_taken := replaced.get(_identity(source)):
            raise InputError(f"{path_taken}: is also an input; choose another name for the output")
        for other in referenced_files(source):
            if path_taken := replaced.get(_identity(other)):
                raise InputError(
                    f"{path_taken}: is used by the input {source}; choose another name for the output"
                )


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def check_suffix(path: Path | None, suffixes: Iterable[str], what: str) -> None:
    if path is not None and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name of {what} must end in {' or '.join(suffixes)}")


def named_mesh(paths: Sequence[Path], name: str, subject: str) -> int:
    """Which of a folder's mesh files has this name, with or without its suffix."""
    found = [k for k, path in enumerate(paths) if path.name == name]
    found = found or [k for k, path in enumerate(paths) if path.stem == name]
    if len(found) != 1:
        example = f", such as {paths[0].name}" if paths else ""
        raise InputError(f"{subject} must name one mesh in the folder{example}")
    return found[0]


def vertex_pairs(paths: tuple[Path, ...], a: "Mesh", b: "Mesh", base: int) -> Any:
    """The pairs (L, 2) in one file of them, or in a landmark file for each mesh."""
    from meshcorr.transfer.landmark_files import read_index_pairs, read_landmarks
    from meshcorr.transfer.landmarks import landmark_pairs

    if len(paths) == 1:
        return read_index_pairs(paths[0], base)
    return landmark_pairs(
        a, read_landmarks(paths[0], base, a.name), b, read_landmarks(paths[1], base, b.name)
    )


def listed(names: Sequence[str], most: int = 30) -> str:
    """Names for a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def overlap_share(match: "Correspondence") -> float:
    """The share of the source's area, or of a cloud's points, that has a counterpart."""
    from meshcorr.mesh.topology import vertex_areas

    mesh = match.source
    if mesh.is_cloud or match.overlap.all():
        return float(match.overlap.mean())
    areas = vertex_areas(mesh.vertices, mesh.faces[mesh.finite_faces])
    return float(areas @ match.overlap / areas.sum())


def report(match: "Correspondence", base: int = 0, guide: str = "meshcorr align --landmarks") -> None:
    """Print a new map's score, side, scale and overlap and, if it is doubtful, what to do about it."""
    a, b = match.source.name, match.target.name
    facts = [f"score {match.score:.2f}", *["mirrored"] * match.mirrored, f"scale {match.scale:.3g}"]
    facts += ["one-to-one"] * match.bijective
    shares = overlap_share(match), overlap_share(match.inverse)
    if min(shares) < 0.995:
        facts.append(f"overlap {shares[0]:.0%} of {a} and {shares[1]:.0%} of {b}")
    click.echo(f"{a} -> {b}: {', '.join(facts)}")
    if match.doubtful:
        click.echo(
            "warning: this map is doubtful; check it with `meshcorr view`. If it is wrong, find the match "
            f"of vertex {match.suggested_landmark + base} of {match.source.name} (counting from {base}) "
            f"and give the pair to `{guide}`.",
            err=True,
        )
