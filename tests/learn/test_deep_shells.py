import numpy as np
import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import save_file
from scipy.spatial.transform import Rotation

import meshcorr
from assets.creature import keypoint_pairs
from meshcorr.cli import main
from meshcorr.geometry.surface import Surface, Triangulation
from meshcorr.io import save
from meshcorr.learn.deep_shells import SpectralFilter, train
from meshcorr.learn.deep_shells.shapes import SpectralBatch
from meshcorr.learn.deep_shells.shells import fit_hard, fit_soft, shell, with_normals
from meshcorr.learn.deep_shells.sinkhorn import Transport, sinkhorn
from meshcorr.learn.deep_shells.training import registration_loss


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MESHCORR_CACHE", str(tmp_path_factory.getbasetemp() / "deep_shells_cache"))


@pytest.fixture(scope="module")
def dogs(quadruped):
    return quadruped("dog"), quadruped("dog", "walk", seed=1)


@pytest.fixture(scope="module")
def surfaces(dogs):
    return [Surface.from_mesh(dog.mesh) for dog in dogs]


@pytest.fixture(scope="module")
def shapes(surfaces):
    return [SpectralBatch.of(surface, *surface.eigenpairs(60)) for surface in surfaces]


def test_sinkhorn_and_its_gradient_equal_the_rounds_in_logarithms():
    generator = torch.Generator().manual_seed(0)
    x, y = (torch.randn(1, n, 4, generator=generator, dtype=torch.float64) for n in (30, 40))
    y[0, 0] += 30  # An outlier, whose whole column underflows in a plain kernel.
    x.requires_grad_()
    cost = (x[0, :, None] - y[0]).square().sum(2)
    logarithm = -cost / cost.mean() / (2 * 0.1**2)
    for _ in range(3):
        logarithm = logarithm.log_softmax(1).log_softmax(0)
    logarithm = logarithm.log_softmax(1)
    expected = torch.cat([logarithm.exp() @ y[0], logarithm.softmax(0).T @ x[0]])
    plan = sinkhorn(x, y)
    found = torch.cat([plan.pull(y)[0], plan.push(x)[0]])
    assert torch.allclose(found, expected, atol=1e-6)
    gradients = [torch.autograd.grad(result.square().sum(), x)[0] for result in (found, expected)]
    assert torch.allclose(*gradients, rtol=1e-4, atol=1e-4)


def test_samples_follow_area_and_avoid_padding(shapes):
    mass = torch.tensor([[0.5, 0.25, 0.25, 0], [0.1, 0.2, 0.3, 0.4]])
    drawn = shapes[0]._replace(mass=mass).sample(1000, np.random.default_rng(0))
    assert torch.allclose(torch.stack([row.bincount(minlength=4) for row in drawn]) / 1000, mass, atol=2e-3)
    assert drawn[0].max() == 2


def test_the_identity_fits_a_shell_exactly(shapes, surfaces):
    shape = shapes[0]
    points, radius = shell(shape, 20, 0.3)
    assert (shape.mass @ points[0, :, 3:].square()).sum().sqrt() == pytest.approx(0.3 * radius.item(), 1e-3)
    same, ones = torch.arange(1000)[None], torch.ones(1, 1000, 1)
    basis = shape.vectors[..., :20]
    hard = fit_hard(shape, shape, points, same, same)
    soft = fit_soft(basis, points, Transport(torch.eye(1000)[None], ones, ones))
    for coefficients in (hard, soft):
        assert torch.allclose((basis @ coefficients)[..., 3:], points[..., 3:], atol=1e-4)
    normals = with_normals(torch.tensor(surfaces[0].vertices)[None], shape.faces, torch.tensor(10.0))[
        0, :, 3:
    ]
    assert np.allclose(normals, surfaces[0].normals)


def test_the_loss_ignores_the_orientation_and_size_of_either_shape(shapes, surfaces):
    rng, model, turned = np.random.default_rng(0), SpectralFilter(), []
    for surface in surfaces:
        values, vectors = surface.eigenpairs(60)
        moved = Triangulation(3 * Rotation.random(rng=rng).apply(surface.vertices) + 1, surface.faces)
        turned.append(SpectralBatch.of(moved, values / 9, vectors / 3))
    samples = [shape.sample(200, rng) for shape in shapes]
    losses = [registration_loss(model, *pair, *samples).item() for pair in (shapes, turned)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-2)


def test_padding_does_not_change_the_loss(shapes, quadruped):
    larger = Surface.from_mesh(quadruped("horse", vertices=1100).mesh)
    stacked = SpectralBatch.stack([*shapes, SpectralBatch.of(larger, *larger.eigenpairs(70))])
    padded = [stacked.select(torch.tensor([i])) for i in (0, 1)]
    model, samples = SpectralFilter(), [shape.sample(100, np.random.default_rng(0)) for shape in shapes]
    losses = [registration_loss(model, *pair, *samples).item() for pair in (shapes, padded)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_training_lowers_the_loss_and_the_weights_match_the_pair(dogs, shapes, tmp_path):
    a, b = dogs
    model = train([a.mesh, b.mesh], steps=12, batch=1, samples=300)
    samples = [shape.sample(500, np.random.default_rng(1)) for shape in shapes]
    before, after = (registration_loss(m, *shapes, *samples).item() for m in (SpectralFilter(), model))
    assert after < 0.95 * before
    assert sum(parameter.numel() for parameter in model.parameters()) == 718_080

    model.save(tmp_path / "dogs.safetensors")
    assert torch.equal(SpectralFilter.load(tmp_path / "dogs.safetensors").weight, model.weight)
    match = meshcorr.align(a.mesh, b.mesh, method="deep_shells", weights=tmp_path / "dogs.safetensors")
    on_a, on_b = keypoint_pairs(a, b).T
    gaps = np.linalg.norm(match.points[on_a] - b.vertices[on_b], axis=1)
    assert gaps.mean() < 0.05 * np.linalg.norm(np.ptp(b.vertices, axis=0))


def test_without_weights_it_trains_on_the_pair_and_recovers_a_moved_copy(dogs):
    dog, rng = dogs[0], np.random.default_rng(0)
    order = rng.permutation(1000)
    copy = Rotation.random(rng=rng).apply(dog.vertices[order]) * 40 + 5, np.argsort(order)[dog.faces]
    match = meshcorr.align(copy, dog.mesh, method="deep_shells", steps="2")
    assert np.mean(match.vertex_map == order) > 0.95
    assert np.mean(match.inverse.vertex_map == np.argsort(order)) > 0.95


def test_meshes_too_coarse_for_shot(dogs):
    tetrahedron = np.vstack([np.zeros(3), np.eye(3)]), [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
    match = meshcorr.align(dogs[0].mesh, tetrahedron, method="deep_shells", steps=1)
    assert np.isfinite(match.points).all()


def test_the_command_trains_on_a_folder(dogs, tmp_path):
    def run(*options):
        quick = "--steps", "1", "--batch", "2", "--samples", "50"
        return CliRunner().invoke(main, ["train-shells", str(tmp_path), *quick, *options])

    output = tmp_path / "weights.safetensors"
    save(dogs[0].mesh, tmp_path / "a.ply")
    assert "two meshes or more" in run("-o", str(output)).output
    save(dogs[1].mesh, tmp_path / "b.ply")
    assert "must end in .safetensors" in run("-o", str(tmp_path / "a.ply")).output
    assert "abacus" in run("-o", str(output), "--device", "abacus").output
    assert "fit in memory" in run("-o", str(output), "--batch", "200", "--samples", "5000").output
    save((np.eye(3), [[0, 1, 2]]), tmp_path / "c.ply")
    assert "too coarse" in run("-o", str(output)).output
    (tmp_path / "c.ply").unlink()
    assert not output.exists()
    assert run("-o", str(output)).exit_code == 0
    assert not torch.equal(SpectralFilter.load(output).weight, SpectralFilter().weight)


def test_unusable_weights_are_refused(dogs, tmp_path):
    good, ours = SpectralFilter().state_dict(), {"kind": "meshcorr deep_shells", "version": "1"}
    save_file(good, tmp_path / "foreign")
    save_file(good, tmp_path / "newer", ours | {"version": "2"})
    save_file(good | {"bias": torch.zeros(3)}, tmp_path / "misshapen", ours)
    save_file(good | {"bias": good["bias"] * torch.nan}, tmp_path / "nan", ours)
    (tmp_path / "truncated").write_bytes((tmp_path / "nan").read_bytes()[:5000])
    torch.save(good, tmp_path / "pickled")
    causes = {"foreign": "does not hold", "newer": "newer meshcorr", "nan": "not finite", "absent": "no such"}
    for name, cause in (causes | dict.fromkeys(["misshapen", "truncated", "pickled"], "damaged")).items():
        with pytest.raises(meshcorr.InputError, match=f"{name}: .*{cause}"):
            meshcorr.align(dogs[0].mesh, dogs[1].mesh, method="deep_shells", weights=str(tmp_path / name))
    with pytest.raises(meshcorr.InputError, match="not used with weights"):
        meshcorr.align(dogs[0].mesh, dogs[1].mesh, method="deep_shells", weights=SpectralFilter(), steps=5)
