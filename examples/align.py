"""Align a dog with a giraffe, carry labels across, and steer the map with a landmark."""

import json
from pathlib import Path

import numpy as np

import meshcorr

out = Path("out")
out.mkdir(exist_ok=True)
dog, giraffe = meshcorr.load("assets/dog.ply"), meshcorr.load("assets/giraffe.ply")
keypoints = json.loads(Path("assets/keypoints.json").read_text())

match = meshcorr.align(dog, giraffe)
match.screenshot(out / "dog_to_giraffe.png")
print(match)

# Name every vertex of the giraffe after its nearest keypoint, and pull the names onto the dog.
names, marked = np.array(list(keypoints["giraffe"])), list(keypoints["giraffe"].values())
nearest = np.linalg.norm(giraffe.vertices[:, None] - giraffe.vertices[marked], axis=2).argmin(axis=1)
on_dog = match.pull(names[nearest], kind="label")
agree = sum(on_dog[vertex] == name for name, vertex in keypoints["dog"].items())
print(f"{agree} of the dog's {len(names)} keypoints get their own name")

nose = keypoints["dog"]["nose"], keypoints["giraffe"]["nose"]
pinned = meshcorr.align(dog, giraffe, landmarks=[nose])
print(f"with a landmark, vertex {nose[0]} goes to {pinned.vertex_map[nose[0]]}, as asked")
