"""Each loss against its equation written out in loops, and against finite differences."""

import math

import pytest
import torch
from torch.nn.functional import normalize

from meshcorr.learn import losses

T = 0.3


@pytest.fixture
def case():
    generator = torch.Generator().manual_seed(0)

    def random(*shape):
        return torch.randn(*shape, generator=generator, dtype=torch.float64)

    pixels, vertices, others = (normalize(random(count, 3), dim=1).requires_grad_() for count in (4, 6, 5))
    points = random(6, 3)
    return pixels, vertices, others, torch.cdist(points, points), random(4, 2)


def p(k, targets, source):
    """Equation 1, with its sign corrected."""
    weights = [math.exp(float(target.detach() @ source.detach()) / T) for target in targets]
    return weights[k] / sum(weights)


def test_equation_2(case):
    pixels, vertices, _, d, _ = case
    true = [5, 0, 2, 2]
    literal = (
        sum(d[k, t] * p(k, vertices, x) for x, t in zip(pixels, true, strict=True) for k in range(6)) / 4
    )
    assert losses.expected_geodesic_loss(pixels, vertices, d[true], T).item() == pytest.approx(literal)
    assert torch.autograd.gradcheck(
        lambda x, e: losses.expected_geodesic_loss(x, e, d[true], T), (pixels, vertices)
    )


def test_soft_cross_entropy(case):
    pixels, vertices, _, d, _ = case
    true, literal = [5, 0, 2, 2], 0
    for x, t in zip(pixels, true, strict=True):
        target = [math.exp(-d[k, t] / 0.7) for k in range(6)]
        literal -= sum(target[k] / sum(target) * math.log(p(k, vertices, x)) for k in range(6)) / 4

    def loss(x, e):
        return losses.soft_cross_entropy_loss(x, e, d[true], T, 0.7)

    assert loss(pixels, vertices).item() == pytest.approx(literal)
    assert torch.autograd.gradcheck(loss, (pixels, vertices))


def test_equations_3_and_4(case):
    _, m, n, d, _ = case
    gaps = [
        sum(d[k, t] * p(k, m, n[j]) * p(j, n, m[t]) for k in range(6) for j in range(5)) for t in range(6)
    ]
    assert losses.mesh_to_mesh_loss(m, n, d, T).item() == pytest.approx(sum(gaps) / 6)
    assert losses.mesh_to_mesh_loss(m, n, d, T, torch.tensor([4, 1])).item() == pytest.approx(
        (gaps[4] + gaps[1]) / 2
    )
    assert torch.autograd.gradcheck(lambda a, b: losses.mesh_to_mesh_loss(a, b, d, T), (m, n))


def test_equations_5_and_6(case):
    pixels, m, n, _, at = case

    def literal(mesh):
        trips = [(x, y, k) for x in range(4) for y in range(4) for k in range(len(mesh))]
        return (
            sum(math.dist(at[x], at[y]) * p(y, pixels, mesh[k]) * p(k, mesh, pixels[x]) for x, y, k in trips)
            / 4
        )

    def through_all(x, a, b):
        return losses.image_to_all_meshes_loss(x, [a, b], at, T)

    assert losses.image_to_mesh_loss(pixels, m, at, T).item() == pytest.approx(literal(m))
    batched = losses.image_to_mesh_loss(torch.stack([pixels, pixels]), m, torch.stack([at, 3 * at]), T)
    assert batched.item() == pytest.approx(2 * literal(m))
    assert through_all(pixels, m, n).item() == pytest.approx((literal(m) + literal(n)) / 2)
    assert torch.autograd.gradcheck(lambda x, e: losses.image_to_mesh_loss(x, e, at, T), (pixels, m))
    assert torch.autograd.gradcheck(through_all, (pixels, m, n))


def test_cycles_vanish_for_a_bijection_and_not_for_a_collapse(case):
    d, distinct = case[3], torch.eye(6, dtype=torch.float64)
    assert losses.mesh_to_mesh_loss(distinct, distinct.flip(0), d) < 1e-6
    assert losses.mesh_to_mesh_loss(distinct, distinct[[0] * 6], d).item() == pytest.approx(
        d[0].mean().item(), rel=1e-5
    )


def test_mesh_to_mesh_makes_nothing_cubic():
    count = 300
    vertices = normalize(torch.randn(count, 16), dim=1).requires_grad_()
    with torch.autograd.profiler.profile(profile_memory=True) as record:
        losses.mesh_to_mesh_loss(vertices, vertices.flip(0), torch.rand(count, count)).backward()
    assert 0 < max(event.self_cpu_memory_usage for event in record.function_events) <= 3 * 4 * count**2
