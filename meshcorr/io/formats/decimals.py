"""Decimal text to float64 in one compiled pass, rounded exactly as `float` rounds it.

A number is its digits times a power of ten. Each is held as the sum of two floats, which gives the
product to about 100 bits. That settles the rounding unless the product is all but half way between two
floats; such numbers, and words of any other form, are handed back to the caller.
"""

from fractions import Fraction
from functools import cache

import numpy as np

from meshcorr.io.formats.compiled import compiled

_REACH = 200  # of the exponent, so that no partial product overflows or loses bits
_SPLITTER = 2.0**27 + 1  # Dekker's, which cuts a float into halves whose products are exact
_TAB, _RETURN, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b"\t\r #+-.09e"


def scan(
    data: bytes, starts: np.ndarray, stops: np.ndarray, joiner: bytes
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The numbers on the lines `data[start:stop]`, up to any comment. A word may be several, joined.

    Returns their values end to end, how many numbers and how many words each line has, and a row
    (position among the values, start, stop) for each one that is left to the caller.
    """
    most = int((stops - starts).sum()) + len(starts)
    values, left = np.empty(most), np.empty((most // 2 + 1, 3), dtype=np.int64)
    counts, words = np.zeros((2, len(starts)), dtype=np.int64)
    chars, between = np.frombuffer(data, np.uint8), joiner[0] if joiner else -1
    used = compiled(_scan)(chars, starts, stops, between, _powers(), values, counts, words, left)
    return values[: counts.sum()].copy(), counts, words, left[:used].copy()


@cache
def _powers() -> np.ndarray:
    exact = [Fraction(10) ** exponent for exponent in range(-_REACH, _REACH + 1)]
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in exact])


def _scan(
    chars: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    joiner: int,
    powers: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    words: np.ndarray,
    left: np.ndarray,
) -> int:
    def blank(char: int) -> bool:
        return char == _SPACE or _TAB <= char <= _RETURN

    def halves(number: float) -> tuple[float, float]:
        spread = _SPLITTER * number
        upper = spread - (spread - number)
        return upper, number - upper

    def rounded(digits: int, tail: float, exponent: int) -> float:
        """(digits + tail) × 10^exponent, or NaN if the rounding is in doubt."""
        if abs(exponent) > _REACH:
            return np.nan
        high = float(digits)
        if digits < 2**53 and -22 <= exponent <= 0:  # both are exact, so one division rounds rightly
            return high / powers[_REACH - exponent, 0]
        power, rest = powers[_REACH + exponent, 0], powers[_REACH + exponent, 1]
        product, (a, b), (c, d) = high * power, halves(high), halves(power)
        error = ((a * c - product) + a * d + b * c) + b * d
        error += high * rest + ((digits - int(high)) + tail) * power
        doubt = product * 2.0**-90
        return product + error if product + (error - doubt) == product + (error + doubt) else np.nan

    filled = used = 0
    for row in range(len(starts)):
        at, stop, joined = starts[row], stops[row], False
        while True:
            if not joined:
                while at < stop and blank(chars[at]):
                    at += 1
                if at == stop or chars[at] == _HASH:
                    break
                words[row] += 1

            first, negative = at, at < stop and chars[at] == _MINUS
            if negative or (at < stop and chars[at] == _PLUS):
                at += 1
            digits, exponent, tail, place, any_digit, fraction = 0, 0, 0.0, 1.0, False, 0
            while at < stop:
                char = int(chars[at])
                if _ZERO <= char <= _NINE:
                    any_digit = True
                    if digits < 10**17:
                        digits, exponent = 10 * digits + (char - _ZERO), exponent - fraction
                    else:
                        place /= 10
                        tail, exponent = tail + (char - _ZERO) * place, exponent + 1 - fraction
                elif char == _POINT and not fraction:
                    fraction = 1
                else:
                    break
                at += 1
            if at + 1 < stop and chars[at] | 32 == _E:
                sign, power = -1 if chars[at + 1] == _MINUS else 1, 0
                digit = at + 2 if sign < 0 or chars[at + 1] == _PLUS else at + 1
                while digit < stop and _ZERO <= chars[digit] <= _NINE and power < 10**6:
                    power, digit = 10 * power + (int(chars[digit]) - _ZERO), digit + 1
                    at = digit
                exponent += sign * power

            understood = at
            while at < stop and not blank(chars[at]) and chars[at] != joiner:
                if chars[at] == _HASH and chars[at - 1] != _POINT:
                    break
                at += 1
            value = rounded(digits, tail, exponent) if at == first or any_digit else np.nan
            if at != understood or value != value:
                left[used, 0], left[used, 1], left[used, 2] = filled, first, at
                used += 1
            values[filled] = -value if negative else value
            filled += 1
            counts[row] += 1
            joined = at < stop and chars[at] == joiner
            at += joined
    return used
