"""A landmark study: two landmarked dogs place the landmarks on others, of which one has lost its snout."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

import meshcorr
from meshcorr.evaluation.landmark_error import landmark_errors
from meshcorr.transfer import Landmarks

dog = meshcorr.load(meshcorr.sample("dog"))
keypoints = json.loads(meshcorr.sample("dog").with_name("keypoints.json").read_text())["dog"]
builds = {"plain": (1, 1, 1), "long": (1.2, 1, 1), "tall": (1, 1.2, 1), "broken": (1, 1, 1.15)}
dogs = {name: replace(dog, vertices=dog.vertices * build, name=name) for name, build in builds.items()}
known = {
    name: Landmarks(own.vertices[list(keypoints.values())], names=tuple(keypoints))
    for name, own in dogs.items()
}

kept = np.linalg.norm(dog.vertices - dog.vertices[keypoints["nose"]], axis=1) > 0.13 * np.ptp(dog.vertices)
dogs["broken"] = replace(dogs["broken"], faces=dog.faces[kept[dog.faces].all(axis=1)])

Path("out").mkdir(exist_ok=True)
templates = [(dogs[name], known[name]) for name in ("plain", "long")]
study = meshcorr.landmark_study(dogs.values(), templates, "out/landmarks")

for specimen in study.specimens[len(templates) :]:
    error = landmark_errors(specimen.landmarks, known[specimen.name]).mean
    print(f"{specimen.name}: mean error {error:.3f}, not placed: {specimen.landmarks.unplaced}")
print("See out/landmarks/report.html.")
