"""The only learned part of Deep Shells, and its file."""

import math
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from meshcorr._support.storage import PathLike, atomic_path
from meshcorr.errors import InputError
from meshcorr.geometry.shot import SHOT_SIZE
from meshcorr.learn.data.weights import checksum
from meshcorr.learn.deep_shells.shapes import SpectralBatch, rows

_KIND, FORMAT_VERSION = "meshcorr deep_shells", 1
_CHANNELS, _COSINES = 120, 16
# The paper's 50,000, whose eigenvalues are doubled and belong to an area of 0.44.
_HALF_PERIOD = 50_000 * 0.44 / 2


class SpectralFilter(nn.Module):
    """One linear layer from SHOT's 352 channels to 120, whose weights are smooth functions of frequency."""

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        generator, bound = torch.Generator().manual_seed(seed), _COSINES**-0.5
        self.weight, self.bias = (
            nn.Parameter(
                torch.empty(*size, SHOT_SIZE, _CHANNELS).uniform_(-bound, bound, generator=generator)
            )
            for size in ([_COSINES], [])
        )

    def forward(self, shapes: SpectralBatch, samples: Tensor) -> Tensor:
        """Features (B, s, 120) at the vertices `samples` (B, s)."""
        descriptors, modes = shapes.descriptors, shapes.descriptors.shape[1]
        orders = torch.arange(_COSINES, device=descriptors.device)
        cosines = torch.cos(shapes.values[:, :modes, None] * orders * (math.pi / _HALF_PERIOD))
        filtered = (cosines[..., None] * descriptors[:, :, None]).flatten(2) @ self.weight.flatten(0, 1)
        return rows(shapes.vectors[..., :modes], samples) @ (filtered + descriptors @ self.bias)

    def save(self, path: PathLike) -> None:
        """Write a safetensors file, atomically.

        Args:
            path: The file to write.
        """
        tensors = {name: tensor.cpu() for name, tensor in self.state_dict().items()}
        header = {"kind": _KIND, "version": str(FORMAT_VERSION), "checksum": checksum(tensors)}
        with atomic_path(path) as scratch:
            scratch.write_bytes(save(tensors, header))

    @classmethod
    def load(cls, path: PathLike) -> "SpectralFilter":
        """The filter in a file that `save` wrote.

        Args:
            path: The safetensors file.
        """
        if not Path(path).is_file():
            raise InputError(f"{path}: there is no such file of weights")
        model = cls()
        try:
            with safe_open(path, framework="pt") as file:
                header = file.metadata() or {}
                if header.get("kind") != _KIND:
                    raise InputError(f"{path}: does not hold weights from `meshcorr train-shells`")
                if header.get("version") != str(FORMAT_VERSION):
                    raise InputError(f"{path}: format version {header.get('version')} needs a newer meshcorr")
                model.load_state_dict({name: file.get_tensor(name) for name in model.state_dict()})
        except (SafetensorError, RuntimeError):
            raise InputError(f"{path}: damaged, or not weights from `meshcorr train-shells`") from None
        if not all(parameter.isfinite().all() for parameter in model.parameters()):
            raise InputError(f"{path}: damaged: some weights are not finite")
        if header.get("checksum") not in (None, checksum(model.state_dict())):
            raise InputError(f"{path}: damaged: its weights do not match their checksum")
        return model
