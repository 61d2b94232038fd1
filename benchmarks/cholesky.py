"""CPU time of the shell's own Cholesky solver beside SciPy's: `python -m benchmarks.cholesky`."""

import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import splu

import meshcorr
from meshcorr._support.threads import serial_blas
from meshcorr.geometry.cholesky import cholesky, solve
from meshcorr.geometry.laplacian import edge_laplacian
from meshcorr.geometry.shell import ElasticShell
from meshcorr.io import as_mesh
from meshcorr.matching.auto.prepare.shape import pyramid, working_copy

REACH = 0.04


def milliseconds(function: Callable[[], object]) -> float:
    return 200 * min(timeit.repeat(function, timer=time.process_time, number=5, repeat=5))


def compare(shell: ElasticShell) -> None:
    """Print what it takes to factor the shell's system, and to solve it for three columns."""
    order, diagonal, right = shell.laplacian.order, shell.weights / REACH**2, shell.shape.vertices
    matrix = edge_laplacian(shell.springs.edges, shell.springs.stiffness, len(order)) + sp.diags_array(
        diagonal
    )
    matrix = sp.csc_array(matrix[order][:, order], dtype=np.float32)
    lower, single = sp.tril(matrix, format="coo"), np.asfortranarray(right[order], np.float32)
    band = np.zeros(((lower.row - lower.col).max() + 1, len(order)), np.float32, "F")
    band[lower.row - lower.col, lower.col] = lower.data
    solvers: dict[str, tuple[Callable, Callable]] = {
        "envelope": (lambda: cholesky(shell.laplacian, diagonal), lambda factor: solve(factor, right)),
        "SuperLU": (
            lambda: splu(matrix, "MMD_AT_PLUS_A", 0, relax=1, panel_size=1, options={"SymmetricMode": True}),
            lambda factor: factor.solve(single),
        ),
        "banded": (
            lambda: scipy.linalg.cholesky_banded(band, lower=True, check_finite=False),
            lambda factor: scipy.linalg.cho_solve_banded((factor, True), single, check_finite=False),
        ),
    }
    for name, (factorise, substitute) in solvers.items():
        times = milliseconds(factorise), milliseconds(partial(substitute, factorise()))
        print(f"{len(order):5} vertices  {name:9} factor {times[0]:6.3f} ms  solve {times[1]:6.3f} ms")


if __name__ == "__main__":
    prepared = pyramid(working_copy(as_mesh(meshcorr.sample("dog"))))
    with serial_blas():
        compare(prepared.coarse)
        compare(prepared.fine)
