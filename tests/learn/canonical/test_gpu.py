"""A GPU trains the same models as the CPU."""

import numpy as np
import pytest
import torch

from meshcorr import learn
from meshcorr.learn import deep_shells

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_canonical_maps(meshes, small, renders, tmp_path):
    options, photograph = small | {"consensus": "always", "i2m": 0.3, "embeddings": "free"}, renders[0]
    on_cpu, on_gpu = (
        learn.train(meshes, data=learn.find_animals([photograph.image], None), **options | {"device": device})
        for device in ("cpu", "cuda")
    )
    assert on_gpu.encoder.mean.is_cuda
    assert np.mean(on_gpu.align(0, 1).vertex_map == on_cpu.align(0, 1).vertex_map) > 0.9

    learn.add_mesh(on_gpu, meshes[0], renders=2, steps=2).save(tmp_path / "model")
    expected, found = (
        model.predict(photograph.image, photograph.box, mesh=0)[0]
        for model in (on_gpu, learn.load(tmp_path / "model"))
    )
    assert torch.allclose(found.embedding, expected.embedding, atol=0.02)


def test_a_checkpoint_returns_to_the_gpu(meshes, small, tmp_path):
    options = small | {"device": "cuda", "checkpoint": tmp_path / "kept"}
    first, resumed = (learn.train(meshes, **options).own_state() for _ in range(2))
    assert all(torch.allclose(value.float(), resumed[name].float()) for name, value in first.items())


def test_deep_shells(meshes):
    def losses(device):
        seen = []
        deep_shells.train(meshes, steps=3, device=device, report=lambda _, loss: seen.append(loss))
        return seen

    assert losses("cuda") == pytest.approx(losses("cpu"), rel=0.05)
