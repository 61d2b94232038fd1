"""Options, checks and reports that several commands have in common."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from meshcorr.errors import InputError

if TYPE_CHECKING:
    from meshcorr.correspondence import Correspondence

PATH = click.Path(path_type=Path)
TEXT_MAP_SUFFIXES = (".txt", ".csv", ".map")

index_base_option = click.option(
    "--index-base",
    type=click.Choice([0, 1]),
    help="What indices in text files count from. Required for another tool's map; otherwise 0.",
)


def check_outputs(outputs: Iterable[Path | str | None], inputs: Iterable[Path | str | None] = ()) -> None:
    """Refuse output files that cannot be written, or that would replace an input or each other."""
    existing = [Path(path) for path in inputs if path is not None and Path(path).exists()]
    seen = set()
    for path in (Path(path) for path in outputs if path is not None):
        if path.is_dir():
            raise InputError(f"{path}: is a folder; give the name of a file")
        if not path.parent.is_dir():
            raise InputError(f"{path}: the folder {path.parent} does not exist")
        if not os.access(path.parent, os.W_OK):
            raise InputError(f"{path}: the folder {path.parent} is not writable")
        if path.exists() and any(path.samefile(other) for other in existing):
            raise InputError(f"{path}: is also an input; choose another name for the output")
        if path.resolve() in seen:
            raise InputError(f"{path}: is given for two outputs")
        seen.add(path.resolve())


def check_suffix(path: Path | None, suffixes: Iterable[str], what: str) -> None:
    if path is not None and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name of {what} must end in {' or '.join(suffixes)}")


def report(match: "Correspondence", base: int = 0) -> None:
    """Print a new map's score and, if it is doubtful, what to do about it."""
    click.echo(f"{match.source.name} -> {match.target.name}: score {match.score:.2f}")
    if match.doubtful:
        click.echo(
            "warning: this map is doubtful; check it with `meshcorr view`. If it is wrong, find the match "
            f"of vertex {match.suggested_landmark + base} of {match.source.name} (counting from {base}) "
            "and give the pair to `meshcorr align --landmarks`.",
            err=True,
        )
