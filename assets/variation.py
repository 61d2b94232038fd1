"""New species from old ones, and the map between two that share a skeleton."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from assets.skeleton import Body, Limb, Species
from meshcorr.mesh.topology import unit

Random = np.random.Generator


def between(random: Random, low: float, high: float) -> float:
    """A size whose logarithm is uniform."""
    return float(low * (high / low) ** random.random())


def varied(species: Species, random: Random, amount: float) -> Species:
    """The species with other proportions, alike on both sides. `amount` is about their relative spread."""
    girth = np.exp(random.normal(0, 0.6 * amount))
    changes: dict[str, np.ndarray] = {}
    shapes = {}
    for limb in species.limbs:
        shape = _relative(limb, species)
        if (name := unsided(limb.name)) not in changes:
            changes[name] = amount * (random.normal(0, [0.8, 0.5]) + random.normal(0, 0.4, (len(shape), 2)))
        length, radius = np.exp(changes[name]).T
        shape[1:, :3] *= length[1:, None]
        shape[:, 3] *= girth * radius
        shapes[limb.name] = shape
    return _assembled(species, species.limbs, shapes)


def crossed(parents: Sequence[Species], shares: Mapping[str, np.ndarray]) -> Species:
    """A cross of species with one skeleton: for each limb, whatever its side, the share of each parent."""
    limbs, shapes = [], {}
    for alike in zip(*(parent.limbs for parent in parents), strict=True):
        share = shares[unsided(alike[0].name)]
        limbs.append(replace(alike[0], flatten=tuple(share @ [limb.flatten for limb in alike])))
        shapes[alike[0].name] = np.tensordot(share, list(map(_relative, alike, parents)), 1)
    return _assembled(parents[0], limbs, shapes)


def carried(points: np.ndarray, weights: np.ndarray, source: Species, target: Species) -> np.ndarray:
    """Points on one species at rest, at the same place along and around the same bones of another."""
    here, there = Body(source).bones, Body(target).bones
    point, bone = np.nonzero(weights)
    frames = here[:, :12].reshape(-1, 3, 4)[bone]
    local = np.einsum("nij,nj->ni", frames[..., :3], points[point]) + frames[..., 3]
    axis, new_axis = here[:, 12:15], there[:, 12:15]
    along = np.clip((local * axis[bone]).sum(1) / (axis**2).sum(1)[bone], 0, 1)[:, None]
    radius, new_radius = ((1 - along) * b[bone, 15:16] + along * b[bone, 16:17] for b in (here, there))
    halfway = unit(unit(axis) + unit(new_axis))
    turns = Rotation.from_quat(np.c_[np.cross(unit(axis), halfway), (unit(axis) * halfway).sum(1)])
    around = np.einsum("nij,nj->ni", turns.as_matrix()[bone], local - along * axis[bone])
    frames = there[:, :12].reshape(-1, 3, 4)
    local = along * new_axis[bone] + around * new_radius / radius - frames[bone, :, 3]
    moved = np.einsum("nij,nj->ni", np.linalg.inv(frames[..., :3])[bone], local) * weights[point, bone, None]
    return np.stack([np.bincount(point, column, len(points)) for column in moved.T], axis=1)


def waves(points: np.ndarray, random: Random, wavelength: float, columns: int = 1) -> np.ndarray:
    """Smooth random fields (n, columns) of unit variance."""
    directions = random.normal(0, 2 * np.pi / wavelength / np.sqrt(3), (points.shape[1], 16))
    phases = random.uniform(0, 2 * np.pi, 16)
    return np.sin((points @ directions + phases).astype(np.float32)) @ random.normal(
        0, 8**-0.5, (16, columns)
    )


def warp(
    points: np.ndarray, random: Random, wavelength: float, strain: float, across: int | None
) -> np.ndarray:
    """A smooth random displacement (n, 3), which respects the mirror plane across that axis, if any."""
    flip = np.where(np.arange(3) == across, -1, 1)
    direct, opposite = np.split(waves(np.r_[points, points * flip], random, wavelength, 3), 2)
    return strain * wavelength / (2 * np.pi) * (direct + opposite * flip) / (2 if across is None else 2**0.5)


def unsided(name: str) -> str:
    return name.removeprefix("left_").removeprefix("right_")


def _relative(limb: Limb, species: Species) -> np.ndarray:
    """The joints as steps from one to the next; the first is from the parent's nearer end, in its radii."""
    joints = np.array(limb.joints, dtype=float)
    root = _root(limb, species.limbs, species)
    steps = np.diff(joints[:, :3], axis=0, prepend=root[None, :3])
    steps[0] /= root[3]
    return np.c_[steps, joints[:, 3]]


def _root(limb: Limb, limbs: Sequence[Limb], original: Species) -> np.ndarray:
    """The joint among `limbs` from which a limb grows: the end of its parent bone that it started nearer."""
    if limb.parent is None:
        return np.array([0.0, 0, 0, 1])
    name, bone = limb.parent
    before, now = (
        np.array(next(other for other in group if other.name == name).joints[bone : bone + 2])
        for group in (original.limbs, limbs)
    )
    return now[np.linalg.norm(before[:, :3] - limb.joints[0][:3], axis=1).argmin()]


def _assembled(species: Species, limbs: Sequence[Limb], shapes: Mapping[str, np.ndarray]) -> Species:
    done: list[Limb] = []
    for limb in limbs:
        shape, root = shapes[limb.name].copy(), _root(limb, done, species)
        shape[0, :3] = root[:3] + root[3] * shape[0, :3]
        shape[:, :3] = shape[:, :3].cumsum(axis=0)
        sole = limb.floor + shape[-1, 1] - limb.joints[-1][1]
        done.append(replace(limb, joints=tuple(map(tuple, shape.tolist())), floor=sole))
    return replace(species, limbs=tuple(done))
