import numpy as np
import pytest

from meshcorr import InputError
from meshcorr.outline import Outline, ShapeFlow, align, point_errors
from meshcorr.outline.curves import apply_similarity, project, resample, to_points


def tip_errors(flow, tips):
    return point_errors(flow.propagate(tips[0], marked_on=0), tips, 1)


def test_points_marked_once_appear_on_every_shape(flow, training):
    errors = tip_errors(flow, [drawing.tips for drawing in training])
    assert errors[0] < 0.01
    assert errors.mean() < 1.5
    assert flow.folded.max() == 0
    assert flow.residuals.max() < 0.005


def test_reference_points_land_on_the_traced_curves(flow):
    for points, outline in zip(flow.propagate(flow.reference.curves["rim"]), flow.outlines, strict=True):
        assert np.linalg.norm(project(points, outline.polyline("rim"))[0] - points, axis=1).mean() < 0.3
    sampled = flow.sample(40)
    assert abs(len(sampled[0].points) - 40) <= 2
    rim = sampled[3].curves["rim"]
    assert np.allclose(project(rim, flow.outlines[3].polyline("rim"))[0], rim)


def test_pose_direction_start_and_sampling_do_not_matter(training):
    rng, outlines, tips = np.random.default_rng(0), [], []
    for n in range(5):
        similarity = np.array([10 ** rng.uniform(-2, 2) * np.exp(1j * rng.uniform(0, 7)), 1e4 * n])
        rim, vein = training[0].outline.curves.values()
        rim = np.roll(resample(rim, 200 + 37 * n, True), 31 * n, axis=0)
        curves = {"vein": vein[:: (-1) ** (n // 2)], "rim": rim[:: (-1) ** n]}
        outlines.append(Outline({name: apply_similarity(similarity, c) for name, c in curves.items()}))
        tips.append(apply_similarity(similarity, training[0].landmarks))
    assert point_errors(align(outlines, size=96).propagate(tips[0], 0), tips).max() < 0.004


def test_missing_curves_are_filled_in(training):
    outlines = [drawing.outline for drawing in training[:6]]
    for n in (0, 3):
        outlines[n] = Outline({"rim": outlines[n].curves["rim"]}, True)
    flow = align(outlines, size=96)
    assert tip_errors(flow, [drawing.tips for drawing in training[:6]]).mean() < 2
    assert np.linalg.norm(flow.sample()[3].curves["vein"] - training[3].tips[0], axis=1).min() < 3


@pytest.mark.parametrize(
    "curves",
    [
        {"line": [[0, 0], [5, 1]]},
        {"repeated": [[0, 0], [0, 0], [4, 1], [4, 1], [5, 6]]},
        {"a": [[0, 0]], "b": [[4, 1]], "c": [[2, 5]]},
    ],
)
def test_degenerate_outlines_still_correspond(curves):
    first = Outline(curves, False)
    flow = align([first, first.with_points(2 * first.points + 7)], size=64)
    assert np.allclose(flow.propagate(first.points, 0)[1], 2 * first.points + 7, atol=0.05)
    assert flow.mask.any()


def test_a_mirror_image_is_reported(training):
    outlines = [drawing.outline for drawing in training[:6]]
    outlines[4] = outlines[4].with_points(outlines[4].points * [1, -1])
    with pytest.warns(UserWarning, match="mirror images.*: blob04$"):
        align(outlines, size=64, alpha=0)


def test_a_misspelt_curve_is_reported(training):
    outlines = [drawing.outline for drawing in training[:3]]
    outlines[1] = Outline(dict(zip(("rim", "Vein"), outlines[1].curves.values(), strict=True)), name="odd")
    with pytest.warns(UserWarning, match="odd: no other outline has 'Vein'"):
        align(outlines, size=64, alpha=0)


def test_nearly_round_shapes_stay_as_photographed():
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 60, endpoint=False)
    radii = 1 + 0.03 * np.cos(np.outer([2, 3], angles) + rng.uniform(0, 7, (8, 2, 1))).sum(axis=1)
    rings = [np.roll(to_points(radius * np.exp(1j * angles)), rng.integers(60), axis=0) for radius in radii]
    assert np.abs(np.angle(align(rings, size=64, alpha=0).similarities[:, 0], deg=True)).max() < 15


def test_round_trip(flow, tmp_path):
    flow.save(tmp_path / "flow.npz")
    again = ShapeFlow.load(tmp_path / "flow.npz")
    assert (again.names, again.reference.closed) == (flow.names, {"rim"})
    assert np.array_equal(again.sample()[5].points, flow.sample()[5].points)


def test_mistakes_are_named(flow, training):
    good = training[0].outline
    for outlines, options, message in [
        ([good], {}, "at least two"),
        ([good, Outline({"other": good.points}, name="odd")], {}, "odd: none of its curves"),
        ([good, Outline({"rim": [[1, 1], [1, 1]]})], {}, "coincide"),
        ([good, good], {"size": 100_000}, "size must be"),
        ([good, np.zeros((4, 3))], {}, r"shape \(n, 2\)"),
    ]:
        with pytest.raises(InputError, match=message):
            align(outlines, **options)
    with pytest.raises(InputError, match="not one of the 12"):
        flow.propagate([[1, 1]], "nobody")
    with pytest.raises(InputError, match="far outside blob01"):
        flow.propagate([[5000, 1]], 1)
