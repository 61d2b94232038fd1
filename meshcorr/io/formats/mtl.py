"""The material library of an OBJ file."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meshcorr.io.formats import materials
from meshcorr.io.formats.atlas import CLAMP, GREY, REPEAT, Paint
from meshcorr.io.formats.text import content_lines, read_utf8

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_OPTION = re.compile(
    rf"-(?:([ost]|mm|bm|boost|texres)((?:\s+{_NUMBER}){{1,3}})"
    r"|(clamp|blendu|blendv|cc|imfchan|type|colorspace)\s+(\S+))(?:\s+|$)"
)
_OTHER_MAPS = ("bump", "disp", "decal", "refl", "norm")


class TextureMap(NamedTuple):
    """A statement such as `map_Kd -s 2 2 1 skin.png`. The image is looked up at `uv * scale + offset`."""

    file: Path | None
    scale: tuple[float, float]
    offset: tuple[float, float]
    options: dict[str, str]  # all of them, without their dashes


class Material(NamedTuple):
    """What follows each keyword, which is in lower case, in a material of the file `library`."""

    library: Path
    statements: dict[str, str]

    def maps(self) -> dict[str, TextureMap]:
        return {
            keyword: _texture_map(self.library, rest)
            for keyword, rest in self.statements.items()
            if keyword.startswith("map_") or keyword in _OTHER_MAPS
        }

    def colour(self) -> np.ndarray:
        numbers = self.statements.get("kd", "").partition("#")[0].split()
        if len(numbers) not in (1, 3, 4) or not all(re.fullmatch(_NUMBER, number) for number in numbers):
            return GREY
        return materials.unit_colours(np.resize(np.array(numbers, dtype=float), 3))


def library_files(obj_path: Path, references: Iterable[bytes]) -> list[Path]:
    """The files that `mtllib` statements name or, if all are missing, one that was renamed with the OBJ."""
    names = [name_in(reference) for reference in dict.fromkeys(references)]
    # One statement holds either a name with spaces or several names.
    files = [materials.companion(obj_path, part) for name in names for part in (name, *name.split())]
    if names and not any(files):
        files = [materials.companion(obj_path, f"{obj_path.stem}.mtl")]
    return [file for file in dict.fromkeys(files) if file]


def name_in(statement: bytes) -> str:
    return statement.strip().decode(errors="replace")


def read_library(file: Path) -> dict[str, Material]:
    library: dict[str, Material] = {}
    statements: dict[str, str] = {}
    for line in content_lines(read_utf8(file)):
        keyword, rest, *_ = [*map(name_in, line.split(maxsplit=1)), ""]
        if keyword.lower() == "newmtl":
            statements = library.setdefault(rest, Material(file, {})).statements
        else:
            statements[keyword.lower()] = rest
    return library


def _texture_map(library: Path, rest: str) -> TextureMap:
    options, file = {}, None
    while option := _OPTION.match(rest):
        name, values, rest = option[1] or option[3], (option[2] or option[4]).split(), rest[option.end() :]
        # An option's last numbers may be left out, so the last of these may start the file's name.
        if values[1:] and (file := materials.companion(library, f"{values[-1]} {rest}")):
            values.pop()
        options[name] = " ".join(values)
    file = file or materials.companion(library, rest) or materials.companion(library, rest.partition(" #")[0])
    return TextureMap(file, _pair(options, "s", 1, 1), _pair(options, "o", 0, 0), options)


def _pair(options: dict[str, str], name: str, first: float, second: float) -> tuple[float, float]:
    """An option's first two numbers, with defaults for those that are left out."""
    given = [float(number) for number in options.get(name, "").split()]
    return given[0] if given else first, given[1] if given[1:] else second


def painter(obj_path: Path, textures: bool) -> Callable[[Material], Paint]:
    """A function that gives a material's image or, failing that, its colour. Each image is read once."""
    read = cache(lambda file: materials.read_image(file, obj_path))

    @cache
    def composed(file: Path, base: float, gain: float, opacity: Path | None) -> np.ndarray | None:
        image, mask = read(file), read(opacity)
        if image is not None and (base, gain) != (0, 1):
            levels = materials.colour_bytes(np.clip(base + gain * np.arange(256) / 255, 0, 1))
            image = np.dstack([levels[image[..., :3]], image[..., 3:]])
        if image is None or mask is None or (opacity == file and image.shape[2] == 4):
            return image
        rows, columns = (np.arange(image.shape[k]) * mask.shape[k] // image.shape[k] for k in (0, 1))
        channel = 3 if materials.is_transparent(mask) else 0
        return np.dstack([image[..., :3], mask[rows[:, None], columns, channel]])

    def paint(material: Material) -> Paint:
        maps = material.maps() if textures else {}
        if "map_kd" in maps:
            colour, opacity = maps["map_kd"], maps["map_d"].file if "map_d" in maps else None
            image = composed(colour.file, *_pair(colour.options, "mm", 0, 1), opacity)
            if image is not None:
                wrap = CLAMP if colour.options.get("clamp", "").lower() in ("on", "1") else REPEAT
                return Paint(image, (wrap, wrap))
        return Paint(material.colour())

    return paint


def library_text(image_name: str, transparent: bool) -> str:
    """A library whose one material, `texture`, shows this image."""
    opacity = f"map_d {image_name}\n" if transparent else ""
    return f"newmtl texture\nKd 1 1 1\nKs 0 0 0\nillum 1\nmap_Kd {image_name}\n{opacity}"
