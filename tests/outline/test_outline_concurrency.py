import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from meshcorr import outline

ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
ELLIPSES = [np.c_[width * np.cos(ANGLES), 30 * np.sin(ANGLES)] for width in (50, 55, 59)]


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_threads_and_worker_processes_give_the_same_warps():
    expected = outline.align(ELLIPSES, size=64).warps
    start = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    for pool in ThreadPoolExecutor(2), ProcessPoolExecutor(2, start):
        with pool:
            for future in [pool.submit(outline.align, ELLIPSES, size=64) for _ in range(2)]:
                np.testing.assert_allclose(future.result(120).warps, expected, atol=1e-3)
