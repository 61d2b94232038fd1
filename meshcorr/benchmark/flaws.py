"""Which maps are wrong in a way that their mean error hides, and whether their matcher said so."""

from collections.abc import Mapping, Sequence
from typing import Any

ASTRAY = 25.0
"""A point with a larger error is on another part of the shape."""
FAILED = 15.0
"""A map with a larger mean error is turned round, collapsed or very rough."""
FLAWED = 0.03
"""The share of a map's points that are astray when one limb is swapped."""

COUNTS = ("pairs", "failed", "flawed", "silent", "alarms", "crashed")
EXPLANATION = (
    f"A pair has failed if its error is above {FAILED:g} or it crashed. It is flawed then, or if "
    f"{FLAWED:.0%} of its points are astray, with an error above {ASTRAY:g}. A silent pair is flawed but not "
    "called doubtful, and an alarm is the reverse."
)


def has_failed(record: Mapping[str, Any]) -> bool:
    return "crash" in record or bool(record["error"] > FAILED)


def is_flawed(record: Mapping[str, Any]) -> bool:
    """A record's `astray` is a percentage."""
    return has_failed(record) or bool(record["astray"] / 100 >= FLAWED)


def tally(records: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    """The COUNTS. A silent map is flawed but not called doubtful, and an alarm is the reverse."""
    verdicts = [(is_flawed(record), record["doubtful"]) for record in records if "crash" not in record]
    return {
        "pairs": len(records),
        "failed": sum(map(has_failed, records)),
        "flawed": sum(map(is_flawed, records)),
        "silent": verdicts.count((True, False)),
        "alarms": verdicts.count((False, True)),
        "crashed": len(records) - len(verdicts),
    }
