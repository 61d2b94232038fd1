"""A shape model of dogs: compare two breeds, and complete a new dog that has lost its hindquarters."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import meshcorr
from meshcorr.shape_model import ShapeModel, shape_model

dog, random = meshcorr.load(meshcorr.sample("dog")), np.random.default_rng(0)
length = (dog.vertices[:, 0] - dog.vertices[:, 0].min()) / np.ptp(dog.vertices[:, 0])


def bred(belly: float) -> meshcorr.Mesh:
    """A dog of its own build. These share their faces; scans first go through `align_collection`."""
    girth = 1 + (belly + random.normal(0, 0.04)) * np.exp(-np.square((length - 0.45) / 0.12))
    vertices = dog.vertices * random.normal(1, 0.05, 3) * np.c_[np.ones((len(girth), 2)), girth]
    return replace(dog, vertices=random.normal(vertices, 0.0003))


breeds = ["lean"] * 8 + ["stout"] * 8
model = shape_model([bred(0.4 * (breed == "stout")) for breed in breeds])
differences = model.compare(breeds)
print(f"two modes hold {model.quality().compactness[1]:.0%} of the variance; {differences[0]}")

Path("out").mkdir(exist_ok=True)
model.save("out/dogs.npz")
model.to_html("out/dogs.html", differences)

new = bred(0.4)
fit = ShapeModel.load("out/dogs.npz").fit(
    replace(new, faces=new.faces[(length > 0.3)[new.faces].all(axis=1)])
)
meshcorr.save(fit.mesh, "out/completed.ply")
errors = np.linalg.norm(fit.mesh.vertices - new.vertices, axis=1)
print(f"scores {fit.scores[:2].round(3)}, and of the whole dog {model.project(new)[:2].round(3)}")
print(f"the missing part is off by {errors[~fit.seen].mean():.3f}; see out/dogs.html and out/completed.ply")
