"""All that needs torch. Each name is imported on first use, so one method does not load another's."""

from importlib import import_module
from typing import Any

_HOMES = {
    "CanonicalMaps": "model",
    "Instance": "instances",
    "PixelEncoder": "encoder",
    "Prediction": "prediction",
    "SpectralEmbedding": "embedding",
    "Template": "templates",
    "Trunk": "encoder",
    "add_mesh": "training",
    "densepose_scores": "metrics",
    "find_animals": "detection",
    "load": "model",
    "read_densepose": "coco",
    "read_keypoints": "coco",
    "render": "renders",
    "train": "training",
    "write_densepose": "coco",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
