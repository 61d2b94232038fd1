"""Run the baselines on the bundled animals: through `align`, and ZoomOut also on plain arrays."""

import numpy as np

import meshcorr
from meshcorr.evaluation import accuracy, geodesic_errors, read_truth
from meshcorr.geometry.surface import Surface
from meshcorr.matching.functional_maps import bases, fit_functional_map, to_vertex_map
from meshcorr.matching.zoomout import zoomout

dog, horse = meshcorr.load("assets/dog.ply"), meshcorr.load("assets/horse.ply")
keypoints = read_truth("assets/keypoints.json", dog, horse)
given, scored = keypoints[::2], keypoints[1::2]

matches = {
    "fmap": meshcorr.align(dog, horse, method="fmap"),
    "fmap with landmarks": meshcorr.align(dog, horse, method="fmap", landmarks=given),
    "zoomout": meshcorr.align(dog, horse, method="zoomout"),
}
matches["zoomout from a given map"] = meshcorr.align(
    dog, horse, method="zoomout", initial=matches["fmap with landmarks"]
)

# The same steps one by one. They work on cleaned copies, whose vertices are numbered in their own way.
source, target = Surface.from_mesh(dog), Surface.from_mesh(horse)
a, b = bases(source, target, 100)
first = fit_functional_map(a, b, np.column_stack([source.nearest[given[:, 0]], target.nearest[given[:, 1]]]))
vertex_map = to_vertex_map(zoomout(first, a, b, modes=100), a.vectors, b.vectors)
matches["zoomout on arrays"] = meshcorr.Correspondence.from_vertex_map(
    dog, horse, target.origin[vertex_map[source.nearest]]
)

try:
    # A few steps on this pair show the call; `meshcorr train-shells` trains properly, on a folder.
    matches["deep_shells"] = meshcorr.align(dog, horse, method="deep_shells", steps=10, modes=60)
except ModuleNotFoundError:
    print("deep_shells is left out: it needs the `learn` extra")

for name, match in matches.items():
    error = accuracy(geodesic_errors(match, scored, distance="edges"))["error"]
    print(f"{name:26} error {error:5.1f}")
