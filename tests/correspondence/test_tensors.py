import numpy as np
import pytest

from meshcorr import Correspondence, InputError, Mesh
from meshcorr.correspondence import PointMap

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def match():
    """Vertex 0 goes to a corner, 1 inside the face, and 2 has no counterpart."""
    triangle = Mesh(np.eye(3), [[0, 1, 2]])
    weights = np.array([[0, 1, 0], [0.25, 0.25, 0.5], [1, 0, 0]])
    way = PointMap(np.array([1, 2, 0]), np.zeros(3, int), weights, np.array([1.0, 1, 0]))
    return Correspondence(triangle, triangle, way, way, 1.0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_a_tensor_keeps_its_type_and_its_gradient(match, dtype):
    values, fill = (torch.tensor(own, dtype=dtype, requires_grad=True) for own in ([[4], [8], [16]], [-2]))
    carried = match.push(values, fill=fill)
    assert (carried.dtype, carried.tolist()) == (dtype, [[8], [11], [-2]])
    carried.sum().backward()
    assert (values.grad.tolist(), fill.grad.tolist()) == ([[0.25], [1.25], [0.5]], [1])


@pytest.mark.parametrize("options", [{}, {"extend": True}, {"fill": 7}])
@pytest.mark.parametrize("kind", ["value", "label"])
@pytest.mark.parametrize(
    "values", [[np.nan, 2, 3], [1j, 2, 3], [True, False, True], np.arange(12, dtype="u1").reshape(3, 2, 2)]
)
def test_a_tensor_gets_what_an_array_does(match, values, kind, options):
    carried, expected = (match.pull(own, kind, **options) for own in (torch.tensor(values), values))
    np.testing.assert_array_equal(carried.numpy(), expected)
    assert carried.numpy().dtype.kind == expected.dtype.kind


def test_a_tensor_stays_on_its_device_and_is_checked_as_an_array_is(match):
    assert match.pull(torch.zeros(3, 5, device="meta")).device.type == "meta"
    for values, fill, cause in (
        ((4,), None, "3 vertices"),
        ((3,), "none", "cannot stand"),
        ((3,), [1, 2], "shape"),
    ):
        with pytest.raises(InputError, match=cause):
            match.pull(torch.zeros(values), fill=fill)
