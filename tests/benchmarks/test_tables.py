"""What the benchmark's tables count, and which of their figures they mark."""

import numpy as np

from meshcorr import Correspondence
from meshcorr.benchmark.datasets import Truth
from meshcorr.benchmark.flaws import tally
from meshcorr.benchmark.matchers import Matcher
from meshcorr.benchmark.trials import Protocol, Trial


def test_a_swapped_limb_is_a_flaw_although_the_mean_error_is_low(quadruped):
    dog = quadruped("dog")
    same = np.arange(len(dog.vertices))
    truth = Truth(np.c_[same, same], False)
    trial = Trial(
        Matcher("m", "m:m", {}, False, ""), ("a", "b"), dog.mesh, dog.mesh, truth, 0, Protocol(points=0)
    )
    swapped = same.copy()
    swapped[np.argsort(dog.rest[:, 0])[:30]] = dog.rest[:, 0].argmax()

    def scored(indices, score):
        forward = Correspondence.from_vertex_map(dog.mesh, dog.mesh, indices).forward
        fields = {f"{name}_0": value for name, value in forward._asdict().items()}
        return trial.score({"score": score, "seconds": 1.0, **fields}, "edges")

    unscored, warned, right, alarm = (
        scored(swapped, np.nan),
        scored(swapped, 0),
        scored(same, 1),
        scored(same, 0),
    )
    assert unscored["error"] < 5 and unscored["astray"] == 3 and right["astray"] == 0
    records = [unscored, warned, right, alarm, warned | {"error": 16, "astray": 0}, {"crash": "died"}]
    assert tally(records) == {"pairs": 6, "failed": 2, "flawed": 4, "silent": 1, "alarms": 1, "crashed": 1}
