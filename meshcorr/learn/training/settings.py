"""The numbers that shape a training run. This module loads no torch, so the command line can list them."""

import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from meshcorr.errors import InputError


def _setting(default: Any, about: str, allowed: tuple = ()) -> Any:
    """`allowed` is the lowest and highest number, or the words to choose from."""
    kind = int if default is None else type(default)
    return field(default=default, metadata={"about": about, "allowed": allowed, "kind": kind})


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
    trunk: str = _setting("facebook/dinov2-base", "The frozen image network: a hub name or a folder.")
    components: int = _setting(256, "Principal components of its features to use; 0 for all.", (0, 10**5))
    renders: int | None = _setting(
        None, "Renders of each mesh; by default 320 in all, with 40 to 150 of each.", (0, 100_000)
    )
    steps: int = _setting(1000, "Steps of the optimiser.", (0, 10**8))
    batch: int = _setting(8, "Labelled images in a step, over all processes.", (1, 4096))
    rate: float = _setting(2e-3, "The peak learning rate.", (0, 1))
    seed: int = _setting(0, "Seed of the renders, the first weights and the batches.", (0, 2**32))
    dimension: int = _setting(32, "D: the dimension of the shared space.", (2, 512))
    modes: int = _setting(256, "Q: eigenfunctions of each mesh.", (2, 1000))
    samples: int = _setting(1000, "Vertices of each mesh over which the losses sum.", (8, 5000))
    supervised: str = _setting(
        "soft", "Soft cross-entropy, or equation 2's expected geodesic distance.", ("soft", "geodesic")
    )
    embeddings: str = _setting(
        "auto",
        "Tied ones keep the maps that they start with, and free ones each learn; auto ties any maps.",
        ("auto", "tied", "free"),
    )
    m2m: float = _setting(1.0, "Weight of the mesh-to-mesh cycle, for free embeddings.", (0, math.inf))
    i2m: float = _setting(
        0.0, "Weight of the cycle from a labelled image through its own mesh.", (0, math.inf)
    )
    i2m_all: float = _setting(
        0.0, "Weight of the cycle from a labelled image through any mesh.", (0, math.inf)
    )
    i2m_photos: float = _setting(2.0, "Weight of the cycle from an unlabelled photograph.", (0, math.inf))

    def __post_init__(self) -> None:
        for each in fields(self):
            value, allowed, kind = getattr(self, each.name), each.metadata["allowed"], each.metadata["kind"]
            if value is None is each.default:
                continue
            if kind is str:
                if allowed and value not in allowed:
                    raise InputError(f"{each.name} must be one of {', '.join(allowed)}, not {value!r}")
            elif (
                not isinstance(value, Integral if kind is int else Real)
                or not allowed[0] <= value < allowed[1] + 1e-6
            ):
                wanted = "a whole number" if kind is int else "a number"
                raise InputError(
                    f"{each.name} must be {wanted} from {allowed[0]} to {allowed[1]}, not {value!r}"
                )
            object.__setattr__(self, each.name, kind(value))

    def renders_of_each(self, meshes: int) -> int:
        """How many renders to make of each of so many meshes. More gain little over a frozen trunk."""
        return min(max(320 // meshes, 40), 150) if self.renders is None else self.renders

    def starts_from_pixels(self, meshes: int) -> bool:
        """Whether the embeddings of so many meshes begin with neither maps nor a consensus."""
        return self.start == "random" and (self.consensus == "never" or meshes == 1)

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> "Settings":
        known = [each.name for each in fields(cls)]
        if unknown := options.keys() - known:
            raise InputError(f"training has no option {min(unknown)!r}; it takes {', '.join(known)}")
        return cls(**options)
