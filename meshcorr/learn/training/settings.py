"""The numbers that shape a training run. This module loads no torch, so the command line can list them."""

import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from meshcorr.errors import InputError
from meshcorr.learn.data.pretrained import DEFAULT_TRUNK


def _setting(default: Any, about: str, allowed: tuple = ()) -> Any:
    """`allowed` is the lowest and highest number, or the words to choose from."""
    return field(default=default, metadata={"about": about, "allowed": allowed})


@dataclass(frozen=True)
class Settings:
    """Keyword options of `train`, and of `meshcorr train`."""

    start: str = _setting(
        "maps",
        "Start from align's maps, at random, or from ZoomOut on landmarks.",
        ("maps", "random", "zoomout"),
    )
    consensus: str = _setting(
        "auto",
        "First let image features correct the start; auto does unless the shapes are alike.",
        ("auto", "always", "never"),
    )
    trunk: str = _setting(DEFAULT_TRUNK, "The frozen image network: a hub name or a folder.")
    renders: int = _setting(150, "Renders of each mesh.", (0, 100_000))
    steps: int = _setting(1200, "Steps of the optimiser.", (0, 10**8))
    batch: int = _setting(8, "Labelled images in a step, over all processes.", (1, 4096))
    rate: float = _setting(2e-3, "The peak learning rate.", (0, 1))
    seed: int = _setting(0, "Seed of the renders, the first weights and the batches.", (0, 2**32))
    dimension: int = _setting(32, "D: the dimension of the shared space.", (2, 512))
    modes: int = _setting(128, "Q: eigenfunctions of each mesh.", (2, 1000))
    samples: int = _setting(1000, "Vertices of each mesh over which the losses sum.", (8, 5000))
    supervised: str = _setting(
        "soft", "Soft cross-entropy, or equation 2's expected geodesic distance.", ("soft", "geodesic")
    )
    m2m: float = _setting(1.0, "Weight of the mesh-to-mesh cycle.", (0, math.inf))
    i2m: float = _setting(0.0, "Weight of the cycle from an image through its own mesh.", (0, math.inf))
    i2m_all: float = _setting(0.3, "Weight of the cycle from an image through any mesh.", (0, math.inf))

    def __post_init__(self) -> None:
        for each in fields(self):
            value, allowed = getattr(self, each.name), each.metadata["allowed"]
            if each.type is str:
                if allowed and value not in allowed:
                    raise InputError(f"{each.name} must be one of {', '.join(allowed)}, not {value!r}")
            elif (
                not isinstance(value, Integral if each.type is int else Real)
                or not allowed[0] <= value < allowed[1] + 1e-6
            ):
                kind = "a whole number" if each.type is int else "a number"
                raise InputError(
                    f"{each.name} must be {kind} from {allowed[0]} to {allowed[1]}, not {value!r}"
                )
            object.__setattr__(self, each.name, type(getattr(Settings, each.name))(value))

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> "Settings":
        known = [each.name for each in fields(cls)]
        if unknown := options.keys() - known:
            raise InputError(f"training has no option {min(unknown)!r}; it takes {', '.join(known)}")
        return cls(**options)
