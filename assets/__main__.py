"""Write the bundled shapes and their keypoints: `python -m assets`. The person needs Anny."""

import json
from pathlib import Path

import trimesh

from assets.people import anny_bodies, standing_person
from assets.quadrupeds import quadruped
from meshcorr._support.storage import atomic_path

BUNDLED = {
    "dog": ("walk", 4200),
    "horse": ("trot", 4600),
    "giraffe": ("amble", 4400),
    "elephant": ("amble", 5000),
}


def write_bundle(folder: Path) -> None:
    """A binary PLY file for each shape, and keypoints.json: shape -> keypoint -> vertex, counted from 0."""
    shapes = [quadruped(species, *BUNDLED[species], seed) for seed, species in enumerate(BUNDLED)]
    shapes.append(standing_person(anny_bodies(1), 5000))
    keypoints = {shape.name: shape.keypoints for shape in shapes}
    for shape in shapes:
        with atomic_path(folder / f"{shape.name}.ply") as scratch:
            trimesh.Trimesh(shape.vertices, shape.faces, process=False).export(scratch)
    with atomic_path(folder / "keypoints.json") as scratch:
        scratch.write_text(json.dumps(keypoints, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_bundle(Path(__file__).parent)
