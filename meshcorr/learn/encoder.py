"""Pixels in the shared space: a frozen pretrained trunk, and a small head that is learnt."""

import inspect
import math
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from meshcorr.errors import InputError
from meshcorr.learn.data.precision import fast_products
from meshcorr.learn.data.pretrained import DEFAULT_TRUNK, from_pretrained

CROP_SIZE = 224
MASK_DETAIL = 4  # mask cells along each side of a patch
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


class Trunk(nn.Module):
    """A frozen image network, by hub name or folder: a vision transformer or a convolutional one.

    Args:
        name: Its name on the hub, or a local folder.
        exact: Never compute in bfloat16, which it otherwise does on a CPU that is faster for it.
    """

    def __init__(self, name: str | Path = DEFAULT_TRUNK, exact: bool = False) -> None:
        super().__init__()
        self.exact = exact
        self.name = str(Path(name).resolve() if Path(name).is_dir() else name)
        network = from_pretrained(AutoModel, self.name, use_safetensors=True, dtype=torch.float32)
        self.network = getattr(network, "vision_model", network).requires_grad_(False)
        arguments = inspect.signature(self.network.forward).parameters
        if "pixel_values" not in arguments:
            raise InputError(f"{name}: is not an image model")
        self.options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in arguments else {}
        self.widths = [layer.shape[-1] for layer in self.layers(torch.zeros(1, 64, 64, 3))]

    def train(self, mode: bool = True) -> "Trunk":
        """Stay in evaluation mode: batch statistics would change the features under the head."""
        return super().train(False)

    def layers(self, images: Tensor) -> list[Tensor]:
        """Features (B, g, g, C) from three quarters of the way and from the end, on the former's grid.

        `images` is (B, size, size, 3), from 0 to 255.
        """
        pixels = images.to(self.network.device).float() / 255
        pixels = (pixels - pixels.new_tensor(_MEAN)) / pixels.new_tensor(_DEVIATION)
        with fast_products(pixels.device, not self.exact):
            outputs = self.network(
                pixel_values=pixels.permute(0, 3, 1, 2), output_hidden_states=True, **self.options
            )
        hidden, depth = outputs.hidden_states, len(outputs.hidden_states) - 1
        early, late = _as_grid(hidden[3 * depth // 4]), _as_grid(outputs.last_hidden_state)
        grids = early, functional.interpolate(late, early.shape[2:], mode="bilinear")
        return [functional.layer_norm(grid.permute(0, 2, 3, 1), grid.shape[1:2]) for grid in grids]

    def forward(self, images: Tensor) -> Tensor:
        """The `layers`, side by side."""
        return torch.cat(self.layers(images), -1)


def _as_grid(features: Tensor) -> Tensor:
    """(B, C, g, g), from itself or from tokens (B, n, C) that end with the patches."""
    features = features.float()
    if features.ndim == 4:
        return features
    side = math.isqrt(features.shape[1])
    return features[:, -side * side :].mT.unflatten(2, (side, side))


class Encoding(NamedTuple):
    """What the encoder says of B images, on a grid of g × g patches."""

    embedding: Tensor
    """(B, g, g, D), not yet of unit length: `sample` interpolates it, and it is normalised afterwards."""
    foreground: Tensor
    """(B, 4g, 4g) logits."""
    category: Tensor
    """(B, meshes) logits."""


class PixelEncoder(nn.Module):
    """Φ: images of one animal each, to an embedding of each pixel, a mask and a category.

    `mirror` (D, D), if it is set, takes the embedding of a point to that of its twin on the other side.

    Args:
        trunk: The frozen network whose features the head reads.
        categories: The number of meshes to tell apart.
        dimension: D, the length of an embedding.
        width: The number of channels inside the head.
        components: If not 0, the head sees the trunk's features along that many `axes` only.
    """

    mean: Tensor
    deviation: Tensor
    axes: Tensor | None
    mirror: Tensor | None

    def __init__(
        self, trunk: Trunk, categories: int, dimension: int = 32, width: int = 128, components: int = 0
    ) -> None:
        super().__init__()
        self.trunk, self.dimension, features = trunk, dimension, sum(trunk.widths)
        channels = min(components or features, features)
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("deviation", torch.ones(features))
        self.register_buffer("axes", torch.eye(features, channels) if components else None)
        self.register_buffer("mirror", None)
        self.direct = nn.Linear(channels, dimension + MASK_DETAIL**2)
        self.narrow, self.position = nn.Linear(channels, width), nn.Linear(2, width)
        self.context = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, 4, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True
                )
                for _ in range(2)
            )
        )
        last = nn.Linear(width, dimension + MASK_DETAIL**2)
        self.output = nn.Sequential(nn.LayerNorm(width), nn.GELU(), last)
        nn.init.zeros_(last.weight)
        self.categories = nn.ParameterList(torch.zeros(channels + 1) for _ in range(categories))

    def forward(self, images: Tensor) -> Encoding:
        """The encoding of a batch of images.

        Args:
            images: RGB (B, size, size, 3), from 0 to 255.
        """
        return self.head(self.trunk(images))

    def head(self, features: Tensor) -> Encoding:
        """The encoding from the trunk's features (B, g, g, C)."""
        return self.decode_both_ways(self.standardised(features))

    def standardised(self, features: Tensor) -> Tensor:
        """The trunk's features (..., C) as `decode` takes them."""
        centred = (features - self.mean) / (2 * self.deviation)
        return centred if self.axes is None else centred @ self.axes

    def decode_both_ways(self, grid: Tensor) -> Encoding:
        """`decode`, averaged with what it says of the mirror image: that cancels a leaning to one side."""
        own = self.decode(grid)
        if self.mirror is None:
            return own
        other = self.decode(grid.flip(2))
        return Encoding(
            (own.embedding + other.embedding.flip(2) @ self.mirror) / 2,
            (own.foreground + other.foreground.flip(2)) / 2,
            own.category,
        )

    def decode(self, grid: Tensor) -> Encoding:
        """The encoding from standardised features (B, g, g, channels)."""
        side = grid.shape[1]
        hidden = self.narrow(grid) + self.position(grid_positions(side, grid.device))
        # Attention tells a leg from the other three by where the head is. A coarse grid is enough for that.
        coarse = _resized(hidden, 8, "area").flatten(1, 2)
        hidden = hidden + _resized((self.context(coarse) - coarse).unflatten(1, (8, 8)), side, "bilinear")
        outputs = (self.direct(grid) + self.output(hidden)).float()
        embedding, mask = outputs.split([self.dimension, MASK_DETAIL**2], -1)
        share = mask.detach().mean(-1).sigmoid().flatten(1) + 1e-6
        pooled = (share[:, None] @ grid.flatten(1, 2))[:, 0] / share.sum(1, keepdim=True)
        return Encoding(
            embedding,
            functional.pixel_shuffle(mask.permute(0, 3, 1, 2), MASK_DETAIL)[:, 0],
            (functional.pad(pooled, (0, 1), value=1) @ torch.stack(list(self.categories), 1)).float(),
        )


def _resized(grids: Tensor, side: int, mode: str) -> Tensor:
    return functional.interpolate(grids.permute(0, 3, 1, 2), side, mode=mode).permute(0, 2, 3, 1)


def grid_positions(side: int, device: torch.device | None = None) -> Tensor:
    """x and y (side, side, 2) of the cells of a grid over [-1, 1]²."""
    steps = (2 * torch.arange(side, device=device) + 1) / side - 1
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)


def sample(grids: Tensor, positions: Tensor) -> Tensor:
    """Grids interpolated bilinearly at positions: (B, N, C).

    Args:
        grids: Values (B, h, w, C) over [-1, 1]².
        positions: x and y (B, N, 2) in that square.
    """
    values = functional.grid_sample(
        grids.permute(0, 3, 1, 2), positions[:, None], padding_mode="border", align_corners=False
    )
    return values[:, :, 0].mT
