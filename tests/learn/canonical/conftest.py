"""A tiny trunk, small animals, and one model trained on them."""

from pathlib import Path

import pytest
import torch
from transformers import Dinov2Config, Dinov2Model

import meshcorr
from meshcorr import learn
from meshcorr.io import save


def random_trunk(folder, **sizes):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        config = Dinov2Config(num_hidden_layers=2, num_attention_heads=2, image_size=224, **sizes)
        Dinov2Model(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def trunk(tmp_path_factory):
    """The folder of a randomly initialised DINOv2 with 8 × 8 patches to a crop."""
    return random_trunk(tmp_path_factory.mktemp("trunk"), hidden_size=24, patch_size=28)


@pytest.fixture(scope="session")
def fine_trunk(tmp_path_factory):
    """One with the real 16 × 16 patches, which tell a leg from the gap beside it."""
    return random_trunk(tmp_path_factory.mktemp("trunk"), hidden_size=64, patch_size=14)


@pytest.fixture(scope="session")
def files(quadruped, tmp_path_factory):
    """The paths of dog.ply and horse.ply."""
    folder = tmp_path_factory.mktemp("animals")
    for name in ("dog", "horse"):
        save(quadruped(name).mesh, folder / f"{name}.ply")
    return [folder / "dog.ply", folder / "horse.ply"]


@pytest.fixture(scope="session")
def meshes(files):
    return [meshcorr.load(path) for path in files]


@pytest.fixture(scope="session")
def small(trunk):
    """Options that make training take a second."""
    return {
        "trunk": trunk,
        "renders": 4,
        "steps": 6,
        "batch": 4,
        "samples": 100,
        "modes": 32,
        "device": "cpu",
        "consensus": "never",
    }


@pytest.fixture(scope="session")
def model(meshes, small):
    return learn.train(meshes, **small | {"renders": 12, "steps": 60})


@pytest.fixture(scope="session")
def renders(meshes):
    """Two instances of the dog, then two of the horse, that `model` has not seen."""
    return list(learn.render(meshes, 2, seed=1))


@pytest.fixture(scope="session")
def densepose_file(renders, meshes, tmp_path_factory) -> Path:
    path = tmp_path_factory.mktemp("densepose") / "renders.json"
    learn.write_densepose(path, renders, meshes)
    return path
