"""Pairs of the kinds that defeat shape matchers, each with its ground truth."""

from collections.abc import Callable
from functools import partial

import numpy as np

from assets.creature import Creature, creature
from assets.many_limbed import ANT, GRASP, HAND, SCUTTLE
from assets.meshing import largest_piece
from assets.quadrupeds import DOG, ELEPHANT, GIRAFFE, HORSE, POSES
from assets.skeleton import Pose
from meshcorr.render.raster import Camera

Maker = Callable[[int, int], Creature]


def part(whole: Creature, keep: np.ndarray) -> Creature:
    """The largest connected piece among the faces whose vertices are all kept, with its keypoints."""
    kept, faces = largest_piece(np.arange(len(whole.vertices)), whole.faces[keep[whole.faces].all(1)])
    index = {old: new for new, old in enumerate(kept.tolist())}
    keypoints = {name: index[vertex] for name, vertex in whole.keypoints.items() if vertex in index}
    return Creature(whole.name, whole.vertices[kept], faces, keypoints, whole.rest[kept])


def scan(whole: Creature, *directions: tuple[float, float, float]) -> Creature:
    """What a scanner sees of a creature from these directions, none of them vertical."""
    keep = np.zeros(len(whole.vertices), dtype=bool)
    for direction in directions:
        axes = np.array([np.cross((0, 1, 0), direction), np.zeros(3), direction])
        axes[1] = np.cross(axes[2], axes[0])
        camera = Camera.framing(whole.vertices, axes / np.linalg.norm(axes, axis=1)[:, None], (1000, 1000))
        raster = camera.rasterise(whole.vertices, whole.faces)
        keep[whole.faces[raster.faces[raster.mask]]] = True
    return part(whole, keep)


def _front_half(whole: Creature) -> Creature:
    return part(whole, whole.rest[:, 0] > -0.15)


def legs_together(front: float, hind: float) -> Pose:
    """Each pair of legs swung inwards, by so many degrees."""
    return {
        "left_front_leg": (0, (-front, 0, 0), (front, 0, 0)),
        "right_front_leg": (0, (front, 0, 0), (-front, 0, 0)),
        "left_hind_leg": (0, (-hind, 0, 0), (hind, 0, 0)),
        "right_hind_leg": (0, (hind, 0, 0), (-hind, 0, 0)),
    }


WALK, TROT = POSES["walk"], POSES["trot"]
TRUNK_ON_FOREHEAD: Pose = {**WALK, "head": (0, 15, 70, 62, 55, 35, -5)}
TAIL_ON_BACK: Pose = {**WALK, "tail": (-40, -35, -40, -35, -25)}
CURLED: Pose = {
    **TROT,
    "body": (0, (0, 38, 0), (0, 42, 0)),
    "neck": ((0, 35, -15), (15, 30, -10)),
    "head": ((0, 25, 0),),
    "tail": ((0, -35, 0), (0, -30, 0)),
}

CASES: dict[str, tuple[Maker, Maker]] = {
    "long_neck": (partial(creature, GIRAFFE.lengthened("neck", 1.4), WALK), partial(creature, DOG, TROT)),
    "long_trunk": (
        partial(creature, ELEPHANT.lengthened("head", 1.5, first_joint=2), {"head": (5, 10, 25, 25, 15)}),
        partial(creature, HORSE, WALK),
    ),
    "long_tail": (partial(creature, DOG.lengthened("tail", 2.4), TROT), partial(creature, GIRAFFE, WALK)),
    "no_tail": (partial(creature, DOG.without("tail"), {**TROT, "tail": ()}), partial(creature, HORSE, WALK)),
    "trunk_handle": (
        partial(creature, ELEPHANT, TRUNK_ON_FOREHEAD, fused=True),
        partial(creature, ELEPHANT, TROT),
    ),
    "tail_handle": (partial(creature, DOG, TAIL_ON_BACK, fused=True), partial(creature, DOG, TROT)),
    "fused_legs": (
        partial(creature, HORSE, legs_together(19, 24), fused=True),
        partial(creature, HORSE, TROT),
    ),
    "bent": (partial(creature, DOG, CURLED), partial(creature, DOG, POSES["gallop"])),
    "front_half": (lambda *mesh: _front_half(creature(HORSE, TROT, *mesh)), partial(creature, HORSE, WALK)),
    "one_sided_scan": (
        lambda *mesh: scan(creature(DOG, WALK, *mesh), (0.5, 0.4, 1), (-0.5, 0.4, 1)),
        partial(creature, DOG, TROT),
    ),
    "hand": (partial(creature, HAND, GRASP), partial(creature, HAND, {})),
    "insect": (partial(creature, ANT, SCUTTLE), partial(creature, ANT, {})),
}


def hard_case(name: str, vertices: int = 3000, seed: int = 0) -> tuple[Creature, Creature]:
    """One of `CASES`: the awkward shape, then an ordinary one. A partial shape has fewer vertices.

    `keypoint_pairs` is the truth for every case, and `true_map` wherever both are of one species.
    """
    awkward, ordinary = CASES[name]
    return awkward(vertices, 2 * seed), ordinary(vertices, 2 * seed + 1)
