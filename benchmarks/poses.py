"""How near `match.deform` comes to the true poses of generated animals: `python -m benchmarks.poses`."""

import numpy as np

from assets.creature import Creature
from assets.quadrupeds import SPECIES, quadruped, random_pose
from assets.skeleton import Body
from meshcorr import align
from meshcorr.mesh.topology import face_areas, lengths, side_lengths

# The pose that B rests in, and the numbers of vertices of A, which stands, and of B.
CASES = ("stand", 3000, 3000), ("stand", 1000, 3000), ("trot", 3000, 3000)
POSES = range(10, 20)


def true_poses(animal: Creature) -> np.ndarray:
    """Its vertices (t, n, 3) in each of POSES."""
    species = SPECIES[animal.name]
    return np.array([Body(species).skin(animal.rest, Body(species, random_pose(k)).motions) for k in POSES])


def worst_stretch(animal: Creature, poses: np.ndarray) -> np.ndarray:
    """The most (t,) that each pose stretches an edge."""
    rest = side_lengths(animal.vertices, animal.faces)
    return np.array([(side_lengths(pose, animal.faces) / rest).max() for pose in poses])


def measured(a: Creature, b: Creature) -> tuple[float, float, float]:
    """The mean and largest error, in percent of the root of the area, and B's worst stretch over A's."""
    posed = true_poses(a)
    found = align(a, b).deform(posed)
    errors = 100 * lengths(found - true_poses(b)) / np.sqrt(face_areas(b.vertices, b.faces).sum())
    return errors.mean(), errors.max(), (worst_stretch(b, found) / worst_stretch(a, posed)).max()


def main() -> None:
    print("| B rests in | Vertices of A, B | Mean error, % | Largest error, % | Stretch |")
    print("|---|---|--:|--:|--:|")
    for pose, count_a, count_b in CASES:
        pairs = ((quadruped(name, "stand", count_a), quadruped(name, pose, count_b, 1)) for name in SPECIES)
        means, largest, stretches = np.transpose([measured(a, b) for a, b in pairs])
        figures = f"{means.mean():.2f} ({means.max():.2f}) | {largest.max():.2f} | {stretches.max():.2f}"
        print(f"| {pose} | {count_a:,}, {count_b:,} | {figures} |")


if __name__ == "__main__":
    main()
