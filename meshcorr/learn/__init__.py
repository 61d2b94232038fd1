"""Meshes and photographs in one space (Neverova et al., CVPR 2021), and all else that needs torch.

Read `embedding` (vertices), `encoder` (pixels), `losses` and `model`, in that order. `training` and `data`
hold the machinery around them. Each name is imported on first use, so one method does not load another's.
"""

from importlib import import_module
from typing import Any

from meshcorr._support.extras import needs_extra
from meshcorr._support.lazy import submodules_of

_HOMES = {
    "CanonicalMaps": "model",
    "Instance": "data.instances",
    "PixelEncoder": "encoder",
    "Prediction": "data.prediction",
    "SpectralEmbedding": "embedding",
    "Template": "data.templates",
    "Trunk": "encoder",
    "add_mesh": "training.adding",
    "densepose_scores": "data.scores",
    "find_animals": "detection",
    "load": "model",
    "predict_folder": "data.folders",
    "read_densepose": "data.coco",
    "read_keypoints": "data.coco",
    "render": "data.renders",
    "train": "training.run",
    "write_densepose": "data.coco",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    with needs_extra("learn", f"meshcorr.learn.{name}"):
        if name not in _HOMES:
            return submodules_of(__name__)(name)
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
