"""Write the bundled animals and their keypoints: `python -m assets`."""

import json
from pathlib import Path

import trimesh

from assets.quadrupeds import quadruped
from meshcorr._support.storage import atomic_path

BUNDLED = {
    "dog": ("walk", 4200),
    "horse": ("trot", 4600),
    "giraffe": ("amble", 4400),
    "elephant": ("amble", 5000),
}


def write_bundle(folder: Path) -> None:
    """A binary PLY file for each animal, and keypoints.json: animal -> keypoint -> vertex, counted from 0."""
    keypoints = {}
    for seed, (species, (pose, vertices)) in enumerate(BUNDLED.items()):
        animal = quadruped(species, pose, vertices, seed)
        keypoints[species] = animal.keypoints
        with atomic_path(folder / f"{species}.ply") as scratch:
            trimesh.Trimesh(animal.vertices, animal.faces, process=False).export(scratch)
    with atomic_path(folder / "keypoints.json") as scratch:
        scratch.write_text(json.dumps(keypoints, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_bundle(Path(__file__).parent)
