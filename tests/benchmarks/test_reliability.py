import numpy as np
import pytest
from click.testing import CliRunner

import meshcorr
from benchmarks import ablation, reliability
from meshcorr.benchmark.datasets import BUNDLED


def test_landmarks_lower_the_error_on_the_bundled_animals():
    result = CliRunner().invoke(
        reliability.main, ["repair", str(BUNDLED), "dog,giraffe"], catch_exceptions=False
    )
    unaided, _, with_two = map(float, result.output.strip().splitlines()[-1].split("|")[2:5])
    assert with_two < unaided < reliability.FAILED


@pytest.mark.parametrize("part", ["sharpening", "yielding"])
def test_an_ablation_changes_the_map_and_is_undone(quadruped, part):
    a, b = ((each.vertices, each.faces) for each in (quadruped("dog"), quadruped("dog", "walk", seed=1)))
    before = meshcorr.align(a, b).points
    assert not np.array_equal(ablation.match(a, b, part).points, before)
    assert np.array_equal(meshcorr.align(a, b).points, before)
