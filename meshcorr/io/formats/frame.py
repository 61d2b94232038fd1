"""What a file's comments say of its coordinates: the anatomical axes and the unit of length."""

import re

from meshcorr.mesh.mesh import METRES, Mesh

_SPELLINGS = {
    "nm": "nanomet(?:er|re)s?",
    "um": "[µμ]m|microns?|micromet(?:er|re)s?",
    "mm": "millimet(?:er|re)s?",
    "cm": "centimet(?:er|re)s?",
    "m": "met(?:er|re)s?",
    "km": "kilomet(?:er|re)s?",
    "in": "inch(?:es)?",
    "ft": "foot|feet",
}
# The short names count only where no word follows, as one does in "units in parsecs".
_UNIT = "|".join(
    rf"(?:(?P<{unit}>{words}|{unit}(?! +[a-z]+(?![\w=]))))" for unit, words in _SPELLINGS.items()
)
_STATEMENTS = (
    rf"(?<![a-z])(?<!\d )units?(?: of length)?[ \t=:\"(]{{1,9}}(?:(?:are|is|in) ){{0,2}}(?:{_UNIT})\b",
    rf"\buses (?:{_UNIT}) as units",  # Maya
)


def named_frame(comments: str) -> dict[str, str | None]:
    """A Mesh's `space` and `units`, from such words as 3D Slicer's "SPACE=RAS" and "Units: millimeters"."""
    space = re.search(r"\bSPACE ?= ?(LPS|RAS)", comments, re.IGNORECASE)
    units = next(filter(None, (re.search(form, comments, re.IGNORECASE) for form in _STATEMENTS)), None)
    return {"space": space[1].upper() if space else None, "units": units.lastgroup if units else None}


def unit_of_size(metres: float) -> str | None:
    """The unit that is so long, if it has a name."""
    return next((unit for unit, size in METRES.items() if abs(metres / size - 1) < 1e-6), None)


def frame_comment(mesh: Mesh, line: str = "{}") -> str:
    """`line` filled with the words that `named_frame` reads back, or nothing if there is nothing to say."""
    words = [f"{name}={value}" for name, value in (("SPACE", mesh.space), ("UNITS", mesh.units)) if value]
    return line.format(" ".join(words)) if words else ""


def hash_comments(data: bytes) -> str:
    """The '#' comments near the start of a text."""
    return b"\n".join(re.findall(rb"#[^\r\n]*", data[: 2**16])).decode(errors="replace")
