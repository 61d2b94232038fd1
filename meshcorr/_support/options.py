"""Numeric options of the methods, which arrive as numbers or as text from a command line."""

import math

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
