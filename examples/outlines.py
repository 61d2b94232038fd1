"""Draw leaves, trace them carelessly, find their correspondence, and fit a model to new ones."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from meshcorr import outline
from meshcorr.outline import figures

out = Path("out/outlines")
(out / "leaves").mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)
TIPS = np.array([-2.1, -1.05, 0, 1.05, 2.1])


def draw_leaf():
    """A photograph of a leaf with five lobes, a tracing of it, and the true tips of the lobes."""
    heights, bend = np.array([0.3, 0.5, 0.7, 0.5, 0.3]) * rng.uniform(0.7, 1.3, 5), rng.normal(0, 0.12, 2)
    size, centre = (
        rng.uniform(70, 85) * np.exp(1j * rng.normal(-np.pi / 2, 0.15)),
        complex(*rng.normal((128, 145), 5)),
    )

    def margin(t):
        radius = 0.55 + 0.1 * np.cos(t) + np.exp((np.cos(t[:, None] - TIPS) - 1) * 18) @ heights
        return centre + size * radius * np.exp(1j * (t + bend[0] * np.sin(t) + bend[1] * np.sin(2 * t)))

    def xy(z):
        return np.stack([z.real, z.imag], axis=-1)

    image = Image.new("RGB", (256, 256), (225, 218, 200))
    pen = ImageDraw.Draw(image)
    pen.polygon(
        xy(margin(np.linspace(0, 2 * np.pi, 400))).ravel().tolist(), (int(rng.integers(40, 110)), 120, 50)
    )
    for tip in margin(TIPS):
        pen.line([centre.real, centre.imag, tip.real, tip.imag], (170, 200, 120), 2)
    photograph = (np.asarray(image) + rng.normal(0, 8, (256, 256, 1))).clip(0, 255).astype(np.uint8)

    # Any number of points, from any start, in either direction; and sometimes the midrib is forgotten.
    steps = rng.uniform(0.5, 1.5, rng.integers(70, 140))
    curves = {
        "margin": xy(margin(rng.uniform(0, 7) + rng.choice([-2, 2]) * np.pi * steps.cumsum() / steps.sum()))
    }
    if rng.random() < 0.8:
        curves["midrib"] = xy(np.linspace(centre, margin(TIPS)[2], rng.integers(2, 9)))[
            :: rng.choice([-1, 1])
        ]
    return photograph, outline.Outline(curves, closed=["margin"]), xy(margin(TIPS))


photographs, tracings, tips = zip(*(draw_leaf() for _ in range(22)), strict=True)
for n in range(16):
    Image.fromarray(photographs[n]).save(out / "leaves" / f"leaf{n:02}.png")
    outline.write_outline(out / "leaves" / f"leaf{n:02}.ljson", tracings[n])

flow = outline.align(out / "leaves", size=128)
found = flow.propagate(tips[0], marked_on="leaf00")
error = outline.point_errors(found[1:], tips[1:16], sizes=1).mean()
print(f"Tips marked on one leaf are found on the rest, {error:.1f} pixels out on average.")
figures.save_figure(figures.deformation_grids(flow, photographs, found, count=5), out / "grids.png")

model = outline.build_model(flow, kind="dense", features="grey", points=found)
model.save(out / "model.npz")
figures.save_figure(figures.principal_components(model, count=3), out / "components.png")

boxes = [np.quantile(leaf.points, [0, 1], axis=0) + rng.normal(0, 4, (2, 2)) for leaf in tracings[16:]]
fits = [model.fit(photograph, box=box) for photograph, box in zip(photographs[16:], boxes, strict=True)]
before, after = (
    outline.point_errors(p, tips[16:], 1).mean() for p in ([f.start for f in fits], [f.points for f in fits])
)
print(f"On new leaves, fitting takes the tips from {before:.1f} to {after:.1f} pixels out. See {out}.")
figures.save_figure(figures.fits(photographs[16:], fits), out / "fits.png")
