"""The default matcher less one stage, for `compare`: `-m benchmarks.ablation:match,without=mending`."""

import meshcorr
from meshcorr import Settings
from meshcorr.benchmark.matchers import Arrays

WITHOUT = {
    "surprise": Settings(
        sketch_weights={**Settings().sketch_weights, "surprise": 0},
        weights={**Settings().weights, "surprise": 0},
    ),
    "limbs": Settings(sources=("intrinsic", "rigid", "hints"), mending_rounds=0),
    "mending": Settings(mending_rounds=0),
    "growth": Settings(grown_finalists=0),
    "grafting": Settings(stocks=0),
    "finalists": Settings(finalists=1, grown_finalists=1),
    "bridges": Settings(valley_depths=()),
    "sharpening": Settings(isometric=0),
    "yielding": Settings(yield_strain=1e6),
    "twists": Settings(limb_end=0),
    "grain": Settings(grain_weight=0),
    "detail": Settings(detail_regions=0),
}


def match(a: Arrays, b: Arrays, without: str) -> meshcorr.Correspondence:
    return meshcorr.align(a, b, settings=WITHOUT[without])
