"""The formats of landmark files.

A reader takes a path and returns the file's specimens as (name, Landmarks), where the name may be empty.
It may raise any of `MALFORMED` for a file that is not of its format. A writer returns the file's text.
"""

import csv
import re
from collections.abc import Sequence
from xml.etree.ElementTree import ParseError

import numpy as np

from meshcorr._support.tables import is_missing, is_missing_code, number
from meshcorr.mesh.mesh import METRES
from meshcorr.transfer.landmark_set import Landmarks

Specimens = list[tuple[str, Landmarks]]
MALFORMED = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    RecursionError,
    csv.Error,
    ParseError,
)

_UNIT_WORDS = {"micron": "um", "micromet": "um", "millimet": "mm", "centimet": "cm", "met": "m", "inch": "in"}


def position(cells: Sequence[str]) -> list[float]:
    """The point in three cells; NaN if they say, in words or by a code such as 9999, that it has no place."""
    if len(cells) == 3 and all(map(is_missing, cells)):
        return [np.nan] * 3
    values = [value for value in map(number, cells) if value is not None]
    if len(cells) != 3 or len(values) != 3:
        raise ValueError(f"expected x, y and z, not {', '.join(cells)[:60]!r}")
    return [np.nan] * 3 if is_missing_code(values) or not np.isfinite(values).all() else values


def unit_named(word: str) -> str | None:
    """The unit of length that a word such as mm, µm or "microns" stands for."""
    word = re.sub("[µμ]", "u", word.strip().lower())
    return word if word in METRES else _UNIT_WORDS.get(re.sub(r"(er|re|e)?s?$", "", word))


def frame_note(landmarks: Landmarks) -> str:
    """The axes and units, unless they are LPS and mm, for a comment in a format with no field for them."""
    known = {"SPACE": landmarks.space, "UNITS": landmarks.units}
    return " ".join(f"{key}={value}" for key, value in known.items() if value not in (None, "LPS", "mm"))


def noted_frame(text: str) -> dict:
    """The `space` and `units` that `frame_note` put anywhere in a text."""
    space, units = re.search(r"SPACE=(LPS|RAS)", text), re.search(r"UNITS=(\w+)", text)
    return {"space": space and space[1], "units": units and unit_named(units[1])}


def coordinates(point: np.ndarray, missing: str) -> list[str]:
    """A point's three numbers as text that reads back exactly, or the format's mark for one without place."""
    return [repr(value) for value in point.tolist()] if np.isfinite(point).all() else [missing] * 3


def one_word(name: str) -> str:
    """A name for a format without quoting: it must not split, start a comment or look like a formula."""
    return re.sub(r"""[\s"'#,;=]|^(?=[-+@])|^$""", "_", name)
