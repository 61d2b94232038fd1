"""Boxes around the animals in a photograph, from an object detector on the Hugging Face hub."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from transformers import AutoConfig, AutoImageProcessor, AutoModelForObjectDetection, ResNetConfig

from meshcorr._support.photographs import PHOTOGRAPH_SUFFIXES, Photograph
from meshcorr.errors import InputError
from meshcorr.learn.data.instances import Instance, as_picture
from meshcorr.learn.data.pretrained import DEFAULT_DETECTOR, from_pretrained

ANIMALS = ("bear", "cat", "cow", "dog", "elephant", "giraffe", "horse", "sheep", "zebra")

# DETR's weights are named for timm's ResNet-50, and timm needs torchvision. Renamed, they fit the
# same network in transformers.
_BODY = r"backbone\.conv_encoder\.model\."
_RESNET_NAMES = {
    _BODY + r"conv1\.": "backbone.model.embedder.embedder.convolution.",
    _BODY + r"bn1\.": "backbone.model.embedder.embedder.normalization.",
    **{
        _BODY
        + rf"layer{stage + 1}\.(\d+)\.{old}\.": rf"backbone.model.encoder.stages.{stage}.layers.\1.{new}."
        for stage in range(4)
        for old, new in [
            *((f"conv{k + 1}", f"layer.{k}.convolution") for k in range(3)),
            *((f"bn{k + 1}", f"layer.{k}.normalization") for k in range(3)),
            (r"downsample\.0", "shortcut.convolution"),
            (r"downsample\.1", "shortcut.normalization"),
        ]
    },
}


class Detector:
    """A hub name or local folder's detector, which keeps the boxes of the given `labels`."""

    def __init__(
        self,
        name: str = DEFAULT_DETECTOR,
        labels: tuple[str, ...] = ANIMALS,
        device: str | torch.device = "cpu",
    ) -> None:
        config, options = from_pretrained(AutoConfig, name), {}
        if config.model_type == "detr" and getattr(config.backbone_config, "backbone", None) == "resnet50":
            config.backbone_config = ResNetConfig.from_dict({"out_indices": [1, 2, 3, 4]})
            options = {"key_mapping": _RESNET_NAMES}
        network, report = from_pretrained(
            AutoModelForObjectDetection,
            name,
            config=config,
            use_safetensors=True,
            output_loading_info=True,
            **options,
        )
        if report["missing_keys"]:
            raise InputError(f"{name}: is not a trained object detector")
        self.network = network.to(device)
        self.processor = from_pretrained(AutoImageProcessor, name)
        known = {label: index for index, label in config.id2label.items()}
        self.wanted = [known[label] for label in labels if label in known]
        if not self.wanted:
            raise InputError(f"{name} detects none of: {', '.join(labels)}")

    @torch.no_grad()
    def __call__(self, photograph: Photograph, threshold: float = 0.7) -> tuple[np.ndarray, np.ndarray]:
        """Boxes (n, 4) as x0, y0, x1, y1 in pixels, and their scores (n,), best first."""
        image = np.array(as_picture(photograph))
        height, width = image.shape[:2]
        size = {key: value for key, value in dict(self.processor.size).items() if value}
        if (
            "shortest_edge" in size
        ):  # Enlarging a small photograph to DETR's 800 pixels takes 4 times as long.
            size["shortest_edge"] = min(size["shortest_edge"], max(480, min(height, width)))
        inputs = self.processor(image, size=size, return_tensors="pt", input_data_format="channels_last")
        outputs = self.network(**inputs.to(self.network.device))
        found = self.processor.post_process_object_detection(outputs, threshold, [(height, width)])[0]
        boxes, scores, labels = (found[key].cpu().numpy() for key in ("boxes", "scores", "labels"))
        boxes = boxes.clip(0, [width, height, width, height])
        usable = np.isin(labels, self.wanted) & (boxes[:, 2:] - boxes[:, :2] >= 1).all(1)
        order = np.flatnonzero(usable)[np.argsort(-scores[usable])]
        return boxes[order], scores[order]


def find_animals(
    photographs: Iterable[Photograph], detector: str | Detector | None = DEFAULT_DETECTOR
) -> Iterator[Instance]:
    """Unlabelled instances for training, from photographs and folders of them.

    With no `detector`, each photograph is taken to be cropped to one animal.
    """
    if isinstance(photographs, str | Path):
        photographs = [photographs]
    find = Detector(detector) if isinstance(detector, str) else detector
    count = 0
    for entry in photographs:
        group: list[Photograph] = [entry]
        if isinstance(entry, str | Path) and Path(entry).is_dir():
            files = sorted(Path(entry).glob("[!.]*"))
            group = [file for file in files if file.suffix.lower() in PHOTOGRAPH_SUFFIXES]
        for photograph in group:
            picture = as_picture(photograph)
            for box in [np.array([0, 0, *picture.size])] if find is None else find(picture)[0]:
                count += 1
                yield Instance(photograph, box)
    if not count:
        raise InputError("no animal was found in the unlabelled photographs")
