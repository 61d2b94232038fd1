"""What the benchmark's tables count, and which of their figures they mark."""

import numpy as np
import pytest

from meshcorr import Correspondence
from meshcorr.benchmark.averages import Average, best_label
from meshcorr.benchmark.datasets import Truth
from meshcorr.benchmark.figure import spread_colours
from meshcorr.benchmark.flaws import tally
from meshcorr.benchmark.matchers import Matcher
from meshcorr.benchmark.trials import Protocol, Trial
from meshcorr.render.paint import NO_COUNTERPART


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


def over_seeds(*values):
    return [{"seed": seed, "weight": 1, "error": value, "GPS": value} for seed, value in enumerate(values)]


def test_the_spread_is_between_seeds_and_only_figures_of_points_are_weighted():
    records = [
        {"seed": seed, "weight": weight, "error": value + 2 * seed, "seconds": value}
        for seed in (0, 1, 2)
        for weight, value in ((3, 1.0), (1, 5.0))
    ]
    assert Average.of(records, "error").text() == "4.00 ± 2.00"
    assert Average.of(records, "seconds").text() == "3.00 ± 0.00"
    assert Average.of(records[:2], "error").text() == "2.00" and Average.of(records, "IoU").text() == ""


@pytest.mark.parametrize(
    ("a", "b", "lowest", "highest"),
    [
        (over_seeds(1), over_seeds(2), "a", "b"),
        (over_seeds(1.001), over_seeds(1.004), None, None),
        (over_seeds(1, 2), over_seeds(2, 2), None, None),
        (over_seeds(1, 2), over_seeds(3, 3), "a", "b"),
        ([*over_seeds(1), {"seed": 0, "crash": "died"}], over_seeds(2), None, "b"),
        (over_seeds(1), [{"seed": 0, "crash": "died"}], None, None),
    ],
)
def test_only_an_outright_winner_is_marked(a, b, lowest, highest):
    assert [best_label({"a": a, "b": b}, name) for name in ("error", "GPS")] == [lowest, highest]


def test_the_figure_is_grey_where_the_truth_says_nothing(quadruped):
    dog, red = quadruped("dog"), np.array([[1.0, 0, 0]])
    same, is_front = np.arange(len(dog.vertices)), dog.rest[:, 0] > 0
    nose = dog.rest[:, 0].argmax(keepdims=True)
    shown = []
    for rows in np.c_[same, np.where(is_front, same, -1)], np.c_[nose, nose]:
        trial = Trial(
            Matcher("m", "m:m", {}, False, ""), ("a", "b"), dog.mesh, dog.mesh, Truth(rows, False), 0
        )
        shown.append((spread_colours(trial, nose, red) != NO_COUNTERPART).any(axis=1))
    assert np.array_equal(shown[0], is_front)
    assert shown[1][nose] and shown[1].mean() < 0.05
