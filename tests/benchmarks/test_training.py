"""The commands that train the two networks."""

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from benchmarks import training
from benchmarks.corrector.__main__ import COURSE as CORRECTOR
from benchmarks.prior.__main__ import COURSE as PRIOR
from benchmarks.training import Plan, command, descend, kept_example, on_device


@pytest.fixture(scope="module", params=[(PRIOR, 0), (CORRECTOR, 7)], ids=lambda each: each[0].kind)
def lesson(request, tmp_path_factory):
    """A course, and a cache whose first population is of a family that needs no meshed bodies."""
    (course, seed), cache = request.param, tmp_path_factory.mktemp("training")
    (cache / course.kind).mkdir()
    example = kept_example(lambda _, folder: course.example(seed, folder), 0, cache / course.kind)
    assert example["family"] in ("organ", "tooth")
    return course, cache, example


def test_training_from_nothing_lowers_the_loss(lesson):
    course, _, example = lesson
    arrays = course.initial_parameters(np.random.default_rng(0)) | {"step": 0}
    state = {name: torch.tensor(each, dtype=torch.float32) for name, each in arrays.items()}
    steps = descend(state, course._replace(plan=Plan(30, 1, 4e-2)), [on_device(example, "cpu")])
    losses = [sum(each.values()) for each in steps]
    assert np.mean(losses[-6:]) < 0.95 * np.mean(losses[:3])


def test_a_run_that_is_resumed_ends_with_the_same_weights(lesson, monkeypatch):
    course, cache, _ = lesson
    monkeypatch.setattr(training, "SAVED_EVERY", 2)
    for name in "whole", "resumed":  # the second takes only the last step
        options = f"--populations 1 --steps 3 --batch 1 --jobs 1 --device cpu -o {cache / name}.npz".split()
        done = CliRunner().invoke(command(course), [str(cache), "--start", str(course.weights), *options])
        assert done.exit_code == 0, done.exception
    start, whole, resumed = (
        dict(np.load(path)) for path in (course.weights, cache / "whole.npz", cache / "resumed.npz")
    )
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)
    assert not np.array_equal(whole["0.widened"], start["0.widened"])
    assert whole["history"][-1] == "3 pairs of 1 generated populations"
