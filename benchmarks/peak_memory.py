"""The most memory that a process has held, in GiB."""

import math
import os
import subprocess
import sys

import psutil

_UNITS_IN_A_GIB = 2**30 if sys.platform == "darwin" else 2**20  # of `ru_maxrss`


def own_peak() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 2**30
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _UNITS_IN_A_GIB


def wait_for_peak(child: subprocess.Popen) -> tuple[int, float]:
    """A child's status once it has ended, and its peak, which is NaN on Windows."""
    if sys.platform == "win32":
        return child.wait(), math.nan
    _, status, usage = os.wait4(child.pid, 0)
    return status, usage.ru_maxrss / _UNITS_IN_A_GIB
