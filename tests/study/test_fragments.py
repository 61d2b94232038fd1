from dataclasses import replace

import numpy as np
import pytest

from meshcorr import landmark_study
from meshcorr.transfer import Landmarks


@pytest.mark.parametrize(
    ("is_handed", "other_score", "options", "reflected", "doubt"),
    [
        (True, 0.98, {}, True, ""),
        (True, 0.6, {}, False, ""),
        (True, 0.9, {}, False, "it is a fragment that fits as a left and as a right one"),
        (False, 0.98, {}, False, ""),
        (True, 0.98, {"mirror": False}, False, ""),
    ],
)
def test_a_fragment_takes_the_side_that_the_templates_fit_better(
    crown, matcher, is_handed, other_score, options, reflected, doubt
):
    mesh, marks = crown
    half = np.where(mesh.vertices[:, 0] > -0.3, np.arange(300), -1)

    def verdict(b, mirror, _):
        if b.name != "piece":
            return {"mirrored": is_handed}
        return {"indices": half, "score": other_score if mirror else 0.9}

    matcher(verdict)
    templates = [
        (replace(mesh, vertices=mesh.vertices * size), Landmarks(indices=marks)) for size in (1.1, 1.2)
    ]
    [piece] = landmark_study([replace(mesh, name="piece")], templates, **options).specimens
    assert (piece.reflected, piece.doubt) == (reflected, doubt)
    assert np.array_equal(piece.landmarks.placed, half[marks] >= 0)
