"""Score two methods on the bundled dog and horse, and plot their PCK curves."""

from pathlib import Path

import meshcorr
from meshcorr.evaluation import accuracy, geodesic_errors, pck, quality, read_truth
from meshcorr.evaluation.plots import THRESHOLDS, plot_pck

dog, horse = meshcorr.load("assets/dog.ply"), meshcorr.load("assets/horse.ply")
truth = read_truth("assets/keypoints.json", dog, horse)

curves = {}
for method in ("auto", "zoomout"):
    match = meshcorr.align(dog, horse, method=method)
    errors = geodesic_errors(match, truth)
    figures = accuracy(errors) | quality(match)
    print(f"{method}:", ", ".join(f"{name} {value:.1f}" for name, value in figures.items()))
    curves[method] = pck(errors, THRESHOLDS)

Path("out").mkdir(exist_ok=True)
plot_pck(curves, "out/pck.png", title="dog into horse", distance="exact")
print("Wrote out/pck.png")
