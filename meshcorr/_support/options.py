"""Numeric options of the methods, which arrive as numbers or as text from a command line."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from meshcorr.errors import InputError


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """The option as an integer in [least, most]."""
    try:
        if least <= (number := int(str(value))) <= most:
            return number
    except ValueError:
        pass
    raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def non_negative(name: str, value: object) -> float:
    """The option as a finite number that is zero or more."""
    try:
        if 0 <= (number := float(str(value))) < math.inf:
            return number
    except ValueError:
        pass
    raise InputError(f"{name} must be a finite number, zero or more, not {value!r}")


class Within(NamedTuple):
    """In an `Annotated` type, the range of a number, or of the length of a tuple."""

    least: float
    most: float


def check_annotated(name: str, value: Any, kind: Any) -> None:
    """Refuse a value that is not of this type of numbers, text, tuples and mappings. Numbers start at 0."""
    kind, (least, most) = get_args(kind) if get_origin(kind) is Annotated else (kind, (0, 10**9))
    members = get_args(kind)
    if get_origin(kind) is tuple:
        least, most = (least, most) if ... in members else (len(members),) * 2
        if isinstance(value, str) or not isinstance(value, Sequence) or not least <= len(value) <= most:
            length = f" of length {least}" if least == most else " that is not empty" * bool(least)
            raise InputError(f"{name} must be a tuple{length}, not {value!r}")
        for k, each in enumerate(value):
            check_annotated(f"{name}[{k}]", each, members[0 if ... in members else k])
    elif get_origin(kind) is Mapping:
        if not isinstance(value, Mapping):
            raise InputError(f"{name} must be a dict, not {value!r}")
        for key, each in value.items():
            check_annotated(f"{name}[{key!r}]", each, members[1])
    elif kind is str:
        if not isinstance(value, str):
            raise InputError(f"{name} must be a name, not {value!r}")
    elif not (isinstance(value, Integral if kind is int else Real) and least <= value <= most):
        raise InputError(
            f"{name} must be a {'whole ' * (kind is int)}number from {least:g} to {most:g}, not {value!r}"
        )
