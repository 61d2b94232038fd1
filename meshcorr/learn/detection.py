"""Boxes around the animals in a photograph, from an object detector on the Hugging Face hub."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from transformers import AutoConfig, AutoImageProcessor, AutoModelForObjectDetection, ResNetConfig

from meshcorr._support.photographs import Photograph
from meshcorr.errors import InputError
from meshcorr.learn.data.instances import Instance, as_picture, photographs_in
from meshcorr.learn.data.pretrained import DEFAULT_DETECTOR, from_pretrained

ANIMALS = ("bear", "cat", "cow", "dog", "elephant", "giraffe", "horse", "sheep", "zebra")
PERSON = "person"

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


class Detection(NamedTuple):
    """A `box` x0, y0, x1, y1 in pixels, with the detector's confidence and its name for what it saw."""

    box: np.ndarray
    score: float = 1.0
    label: str | None = None


class Detector:
    """A pretrained detector of objects, which keeps the boxes of some kinds only.

    Args:
        name: Its name on the hub, or a local folder.
        labels: The detector's names for the kinds of thing to look for.
        device: The torch device to work on.
    """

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
    def __call__(self, photograph: Photograph, threshold: float = 0.7) -> list[Detection]:
        """What it finds, the surest first."""
        image = np.array(as_picture(photograph))
        height, width = image.shape[:2]
        size = {key: value for key, value in dict(self.processor.size).items() if value}
        # Enlarging a small photograph to DETR's 800 pixels takes 4 times as long.
        if "shortest_edge" in size:
            size["shortest_edge"] = min(size["shortest_edge"], max(480, min(height, width)))
        inputs = self.processor(image, size=size, return_tensors="pt", input_data_format="channels_last")
        outputs = self.network(**inputs.to(self.network.device))
        found = self.processor.post_process_object_detection(outputs, threshold, [(height, width)])[0]
        boxes, scores, labels = (found[key].cpu().numpy() for key in ("boxes", "scores", "labels"))
        boxes = boxes.clip(0, [width, height, width, height])
        usable = np.isin(labels, self.wanted) & (boxes[:, 2:] - boxes[:, :2] >= 1).all(1)
        order = np.flatnonzero(usable)[np.argsort(-scores[usable])]
        names = self.network.config.id2label
        return [Detection(boxes[k].astype(float), float(scores[k]), names[labels[k]]) for k in order]


def labels_for(people: Sequence[bool]) -> tuple[str, ...]:
    """What to look for on behalf of some meshes, given which of them are of a person."""
    return (PERSON,) * any(people) + ANIMALS * (not all(people))


def detect(picture: Image.Image, detector: Detector | None) -> list[Detection]:
    """What the detector finds; without one, the whole picture."""
    return [Detection(np.array([0.0, 0.0, *picture.size]))] if detector is None else detector(picture)


def find_animals(
    photographs: Iterable[Photograph],
    detector: str | Detector | None = DEFAULT_DETECTOR,
    *,
    labels: tuple[str, ...] = ANIMALS,
    device: str | torch.device = "cpu",
) -> Iterator[Instance]:
    """Unlabelled instances for training, from photographs and folders of them.

    Args:
        photographs: Paths, arrays or folders.
        detector: The detector, or its hub name or folder. With None, each photograph is taken to be cropped
            to one animal.
        labels: What a detector that is given by name looks for.
        device: Where it runs.
    """
    if isinstance(photographs, str | Path):
        photographs = [photographs]
    find = Detector(detector, labels, device=device) if isinstance(detector, str) else detector
    count = 0
    for entry in photographs:
        for photograph in photographs_in(entry) if isinstance(entry, str | Path) else [entry]:
            for found in detect(as_picture(photograph), find):
                count += 1
                yield Instance(photograph, found.box)
    if not count:
        raise InputError("no animal was found in the unlabelled photographs")
