"""What the commands share that take two meshes and a map between them, and write one file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from meshcorr.cli._shared import (
    PATH,
    bijective_option,
    check_outputs,
    given,
    index_base_option,
    mirror_option,
    report,
    scale_option,
    vertex_pairs,
)
from meshcorr.errors import InputError

if TYPE_CHECKING:
    from meshcorr.correspondence import Correspondence
    from meshcorr.mesh import Mesh


@dataclass(frozen=True)
class Pair:
    """The arguments and options that `takes_pair` adds to a command."""

    source: Path
    target: Path
    output: Path
    map_file: Path | None
    guides: tuple[Path, ...]
    mirror: bool | None
    scale: float | None
    bijective: bool | None
    index_base: int | None

    @property
    def _steering(self) -> dict[str, Any]:
        return given(mirror=self.mirror, scale=self.scale, bijective=self.bijective)

    def load(
        self, *other_inputs: Path | None, textures: bool = True, to_folder: bool = False
    ) -> tuple["Mesh", "Mesh"]:
        """The two meshes, once the output is known to replace no input. A folder is the caller's to check."""
        if ".npz" in (self.source.suffix.lower(), self.target.suffix.lower()):
            raise InputError("give the two meshes, and the map as an option: `FROM TO --map match.npz`")
        if self.map_file and (self.guides or self._steering):
            raise InputError(
                "--guide, --mirror, --no-mirror, --scale and --bijective steer a new alignment, "
                "but --map gives the map"
            )
        if len(self.guides) > 2:
            raise InputError(
                "--guide is given once, for a file of pairs, or twice, for FROM's and TO's files"
            )
        inputs = [self.source, self.target, self.map_file, *self.guides, *other_inputs]
        check_outputs([] if to_folder else [self.output], inputs)

        from meshcorr.io import load

        return load(self.source, textures=textures), load(self.target, textures=textures)

    def match(self, a: "Mesh", b: "Mesh") -> "Correspondence":
        """The map that was given, or else a new one."""
        if self.map_file:
            from meshcorr.map_files import read_map

            return read_map(self.map_file, a, b, self.index_base)

        from meshcorr.api import align

        base = self.index_base or 0
        pairs = vertex_pairs(self.guides, a, b, base) if self.guides else None
        match = align(a, b, landmarks=pairs, **self._steering)
        report(match, base, "--guide")
        return match


def takes_pair(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command FROM, TO, the output and the options for the map, as a Pair in its first argument."""

    @click.argument("source", type=PATH, metavar="FROM")
    @click.argument("target", type=PATH, metavar="TO")
    @click.option(
        "-o", "--output", type=PATH, required=True, help="The file to write; its suffix sets the format."
    )
    @click.option(
        "--map", "map_file", type=PATH, help="A map between the two. Without it they are aligned first."
    )
    @click.option(
        "--guide",
        "guides",
        type=PATH,
        multiple=True,
        help="Points that must correspond. Once: a file of vertex pairs. Twice: FROM's landmarks, then TO's.",
    )
    @mirror_option
    @scale_option
    @bijective_option
    @index_base_option
    @wraps(command)
    def run(**options: Any) -> None:
        command(Pair(**{name: options.pop(name) for name in Pair.__annotations__}), **options)

    return run
