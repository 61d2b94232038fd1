"""Meshes and photographs in one space (Neverova et al., CVPR 2021), and all else that needs torch.

Read `embedding` (vertices), `encoder` (pixels), `losses` and `model`, in that order. `training` and `data`
hold the machinery around them. Each name is imported on first use, so one method does not load another's.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "CanonicalMaps": "model",
    "Instance": "data.instances",
    "PixelEncoder": "encoder",
    "Prediction": "data.prediction",
    "SpectralEmbedding": "embedding",
    "Template": "training.templates",
    "Trunk": "encoder",
    "add_mesh": "training.run",
    "densepose_scores": "data.scores",
    "find_animals": "detection",
    "load": "model",
    "read_densepose": "data.coco",
    "read_keypoints": "data.coco",
    "render": "data.renders",
    "train": "training.run",
    "write_densepose": "data.coco",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
