"""Carry a texture, part labels and named landmarks from the dog to the horse."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

import meshcorr
from meshcorr.transfer import Landmarks, transfer_landmarks, transfer_texture, write_labels, write_landmarks

out = Path("out/transfer")
out.mkdir(parents=True, exist_ok=True)
dog, horse = meshcorr.load("assets/dog.ply"), meshcorr.load("assets/horse.ply")
keypoints = json.loads(Path("assets/keypoints.json").read_text())

# Give the dog a checked coat: each flank has its own half of the image, so a seam runs along the spine.
corners = ((dog.vertices - dog.vertices.min(axis=0)) / np.ptp(dog.vertices, axis=0).max())[dog.faces]
right = dog.vertices[dog.faces, 2].mean(axis=1) > 0
uv = corners[..., :2] * (0.5, 1)
uv[right, :, 0] += 0.5
row, column = np.mgrid[:256, :512]
dark = np.where(column[..., None] < 256, (200, 70, 40), (30, 90, 170))
coat = np.where((row // 16 + column // 16)[..., None] % 2, dark, (240, 235, 220)).astype(np.uint8)
dog = replace(dog, uv=uv, texture=coat)

match = meshcorr.align(dog, horse)
meshcorr.save(dog, out / "dog.glb")
meshcorr.save(transfer_texture(match), out / "horse.glb")

names, vertices = zip(*keypoints["dog"].items(), strict=True)
nearest = np.linalg.norm(dog.vertices[:, None] - dog.vertices[list(vertices)], axis=2).argmin(axis=1)
write_labels(match.push(np.array(names)[nearest], kind="label"), out / "horse_parts.txt")

landmarks = transfer_landmarks(match, Landmarks(indices=np.array(vertices), names=names))
write_landmarks(landmarks, out / "horse.mrk.json")
gaps = np.linalg.norm(landmarks.points - horse.vertices[[keypoints["horse"][name] for name in names]], axis=1)
share = np.median(gaps) / np.ptp(horse.vertices, axis=0).max()
print(f"The landmarks are a median {share:.1%} of the horse's length from its own. See {out}.")
