"""The default matcher less one part, for `compare`: `-m benchmarks.ablation:match,without=mending`."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

import meshcorr
from meshcorr.benchmark.matchers import Arrays
from meshcorr.geometry import shell
from meshcorr.matching.auto.prepare import limbs
from meshcorr.matching.auto.refine import stages as refinement
from meshcorr.matching.auto.search import race as search
from meshcorr.matching.auto.select import vote


def _no_assignments(a: limbs.Limbs, *_: object) -> np.ndarray:
    return np.full((1, len(a.tips)), -1)


_NO_MENDING = (search, "MENDING_ROUNDS", 0)
PARTS: dict[str, list[tuple[object, str, object]]] = {
    "mending": [_NO_MENDING],
    "limbs": [_NO_MENDING, (limbs, "posed_assignments", _no_assignments)],
    "finalists": [(vote, "FINALISTS", 1)],
    "sharpening": [(refinement, "ISOMETRIC", 0)],
    "yielding": [(shell, "YIELD", 1e6)],
}


def match(a: Arrays, b: Arrays, without: str) -> meshcorr.Correspondence:
    with ExitStack() as changes:
        for module, name, value in PARTS[without]:
            changes.enter_context(patch.object(module, name, value))
        return meshcorr.align(a, b)
