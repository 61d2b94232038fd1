"""Follow a walking dog, which has a new mesh in every frame, with the mesh of a standing one."""

from pathlib import Path

import numpy as np

import meshcorr
from assets.quadrupeds import DOG
from assets.walks import walk

out = Path("out/track")
out.mkdir(parents=True, exist_ok=True)
template, frames = walk(DOG, count=8, vertices=1000, period=16)
scans, truth = zip(*frames, strict=True)

track = meshcorr.track(template.mesh, scans)
track.save(out / "walk.glb", fps=16)

error = np.linalg.norm(track.vertices - truth, axis=2).mean() / np.ptp(template.vertices, axis=0).max()
print(f"{len(track)} frames, on average {error:.1%} of the dog's length from the truth. See {out}.")
