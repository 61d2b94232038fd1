"""Drawn shapes whose true correspondence is known."""

from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image, ImageDraw

from meshcorr.outline import Outline, align, write_outline
from meshcorr.outline.curves import to_points

TIPS = np.array([0.0, 1.5, 3.9])


class Drawing(NamedTuple):
    photograph: np.ndarray
    outline: Outline
    tips: np.ndarray
    landmarks: np.ndarray

    @property
    def box(self):
        return np.r_[self.landmarks.min(axis=0), self.landmarks.max(axis=0)]


def draw(seed):
    """A blob with three unequal lobes and a vein, traced with random points, start and direction."""
    rng = np.random.default_rng(seed)
    heights, bend = np.array([0.9, 0.45, 0.6]) * rng.uniform(0.75, 1.25, 3), rng.normal(0, 0.15, 2)
    size, centre = rng.uniform(36, 42) * np.exp(1j * rng.normal(0, 0.1)), complex(*rng.normal((72, 70), 2))

    def rim(t):
        radius = 0.6 + np.exp((np.cos(t[:, None] - TIPS) - 1) * 12) @ heights
        return to_points(
            centre + size * radius * np.exp(1j * (t + bend[0] * np.sin(t) + bend[1] * np.sin(2 * t)))
        )

    vein = np.linspace([centre.real, centre.imag], rim(TIPS)[0], rng.integers(2, 7))
    image = Image.new("L", (160, 140), 210)
    ImageDraw.Draw(image).polygon(rim(np.linspace(0, 2 * np.pi, 300)).ravel().tolist(), 70)
    ImageDraw.Draw(image).line(vein.ravel().tolist(), 150, 2)
    steps = rng.uniform(0.5, 1.5, rng.integers(70, 120))
    angles = rng.uniform(0, 7) + rng.choice([-2, 2]) * np.pi * steps.cumsum() / steps.sum()
    outline = Outline(
        {"rim": rim(angles), "vein": vein[:: rng.choice([-1, 1])]}, ["rim"], name=f"blob{seed:02}"
    )
    photograph = (np.asarray(image) + rng.normal(0, 4, (140, 160))).clip(0, 255).astype(np.uint8)
    return Drawing(photograph, outline, rim(TIPS), rim(np.linspace(0, 2 * np.pi, 24, endpoint=False)))


@pytest.fixture(scope="session")
def training():
    return [draw(seed) for seed in range(12)]


@pytest.fixture(scope="session")
def unseen():
    return [draw(seed) for seed in range(50, 54)]


@pytest.fixture(scope="session")
def flow(training):
    return align([drawing.outline for drawing in training], size=96)


@pytest.fixture
def traced(tmp_path, training):
    """A folder of eight photographs and their tracings."""
    folder = tmp_path / "traced"
    folder.mkdir()
    for photograph, outline, *_ in training[:8]:
        Image.fromarray(photograph).save(folder / f"{outline.name}.png")
        write_outline(folder / f"{outline.name}.ljson", outline)
    return folder
