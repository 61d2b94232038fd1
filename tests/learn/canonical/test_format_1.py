"""A model and its last checkpoint, as the first release wrote them, with a head of width 4."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import Dinov2Config, Dinov2Model

from meshcorr import InputError, learn
from meshcorr.learn.training import checkpoints, run

SAVED = Path(__file__).parent / "format_1"
OPTIONS = {"up": "y", "trunk": "trunk", "renders": 2, "steps": 3, "samples": 50, "modes": 8, "dimension": 4}


@pytest.fixture
def old(tmp_path, monkeypatch):
    """The saved model, in a working folder that holds its trunk."""
    network = Dinov2Model(
        Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, patch_size=28, image_size=224)
    )
    for weight in network.parameters():
        weight.data = torch.arange(weight.numel()).double().square().sin().float().view_as(weight) / 10
    network.save_pretrained(tmp_path / "trunk")
    monkeypatch.chdir(tmp_path)
    return learn.load(SAVED / "model.safetensors")


@pytest.mark.parametrize("saved_again", [False, True])
def test_the_model_predicts_what_it_did(old, saved_again):
    if saved_again:
        old.save("again.safetensors")
        old = learn.load("again.safetensors")
    found = old.predict(np.indices((60, 80, 3)).prod(0) % 7 / 7, [0, 0, 80, 60])[0]
    assert found.embedding[3, 4] == pytest.approx([0.3883, 0.1244, 0.9137, 0.4329], abs=1e-3)
    assert found.foreground[5, 6] == pytest.approx(-0.3959, abs=1e-3)
    assert old.embedding(0)()[7].tolist() == pytest.approx([-0.7485, 0.3629, -0.1494, 0.5346], abs=1e-3)


def test_the_checkpoint_resumes(old, monkeypatch):
    monkeypatch.setattr(run, "PixelEncoder", partial(run.PixelEncoder, width=4))
    train = partial(
        learn.train, old.meshes, checkpoint=shutil.copy(SAVED / "run.checkpoint", "kept"), device="cpu"
    )
    with pytest.raises(InputError, match=r"differs in steps \(3\)"):
        train(**OPTIONS | {"steps": 4})
    resumed = train(**OPTIONS)
    assert resumed.encoder.direct.weight.equal(old.encoder.direct.weight)
    assert (resumed.embedding(0)() * old.embedding(0)()).sum(1).min() > 0.99


def test_pixels_give_back_the_signs_that_a_checkpoint_lacks():
    basis, coefficients, noise = (
        torch.from_numpy(np.random.default_rng(0).normal(size=size))
        for size in [(500, 6), (6, 32), (500, 32)]
    )
    signs = torch.tensor([1, -1, 1, 1, -1, -1])
    pixels = basis * signs @ coefficients
    assert checkpoints.likely_signs(basis, coefficients, pixels + noise).equal(signs)
    assert (checkpoints.likely_signs(basis, coefficients, pixels + 9 * noise) == 1).all()
