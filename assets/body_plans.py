"""Random species of several body plans, each with the poses that suit it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from assets import quadrupeds
from assets.many_limbed import ANT, HAND
from assets.skeleton import Limb, Pose, Species
from assets.variation import Random, between, crossed, unsided, varied
from meshcorr.mesh.topology import unit

QUADRUPED_PARTS = ("body", "neck", "head", "tail", "front_leg", "hind_leg", "ear")


class Plan(NamedTuple):
    """A way to draw species that share one skeleton, and poses for them."""

    species: Callable[[Random], Species]
    pose: Callable[[Species, Random, float], Pose]
    """Its number is the strength: 0.3 is mild and 1 is strong."""
    symmetric: bool = True


def _common_skeleton(species: Species) -> Species:
    """A quadruped without horns, tusks or mane, with 3 joints in the neck and 8 in the head."""
    limbs = [limb for limb in species.limbs if unsided(limb.name) in QUADRUPED_PARTS]
    neck, head = limbs[1].joints, limbs[2].joints
    limbs[1:3] = replace(limbs[1], joints=(*neck[:2], neck[-1])), replace(limbs[2], parent=("neck", 1))
    if len(head) == 4:
        limbs[2] = replace(limbs[2], joints=(*head[:2], *map(tuple, np.linspace(*head[2:], 6))))
    return Species("quadruped", tuple(limbs), ())


def _quadruped(random: Random) -> Species:
    """Mostly like one of the drawn animals, often with the neck, head, tail or ears of others."""
    animals = [*quadrupeds.SPECIES.values(), *quadrupeds.OTHER_BUILDS]
    commonness = np.full(len(animals), 0.07)
    own = random.dirichlet(commonness)
    shares = dict.fromkeys(QUADRUPED_PARTS, own)
    for part in ("neck", "head", "tail", "ear"):
        if random.random() < 0.25:
            shares[part] = random.dirichlet(commonness)
    parents = [_common_skeleton(species) for species in animals]
    species = varied(crossed(parents, shares), random, 0.14)
    legs = random.uniform(0.75, 1.1)
    for side in ("left", "right"):
        species = species.lengthened(f"{side}_front_leg", legs, 1).lengthened(f"{side}_hind_leg", legs, 1)
    species = species.lengthened("tail", random.choice([0.3, 0.6, 1, 1, 1, 1.3]))
    soles = [
        replace(limb, floor=limb.joints[-1][1] - 0.02) if "leg" in limb.name else limb
        for limb in species.limbs
    ]
    return replace(species, limbs=(*soles, *_horns(np.array(species.limbs[2].joints), random)))


def _horns(head: np.ndarray, random: Random) -> list[Limb]:
    """Horns, tusks and a horn on the nose. All species have their bones, but in most they stay buried."""
    limbs: list[Limb] = []
    for name, joint, outwards, chance in (
        ("horn", 0, (0.25, 1, 0.45), 0.3),
        ("tusk", 1, (0.6, -0.6, 0.6), 0.15),
        ("spike", 3, (0.3, 1, 0), 0.08),
    ):
        (*centre, girth), free = head[joint], np.array([1, 1, outwards[2] > 0])
        headings = unit(unit(np.array(outwards)) + np.cumsum(free * random.normal(0, 0.4, (2, 3)), axis=0))
        headings[:, 2] = np.abs(headings[:, 2])
        is_grown = random.random() < chance
        step, radius = (
            (between(random, 0.04, 0.14), between(random, 0.016, 0.03)) if is_grown else (2e-3,) * 2
        )
        path = np.cumsum([centre + 0.6 * girth * unit(np.array(outwards)), *step * headings], axis=0)
        joints = tuple(map(tuple, np.c_[path, radius * np.array([1, 0.85, 0.65])].tolist()))
        limb = Limb(name, ("head", joint), joints, blend=0.012)
        limbs += limb.both_sides() if outwards[2] else [limb]
    return limbs


def _quadruped_pose(species: Species, random: Random, strength: float) -> Pose:
    pose = {
        limb: np.array(turns)
        for limb, turns in quadrupeds.random_pose(int(random.integers(2**31)), 1.7 * strength).items()
    }
    # Real spines bend one way along their length, and real legs swing in pairs as often as not.
    bend = strength**2 * random.normal(0, (6, 13, 8))
    pose["body"][1:] += bend
    pose["neck"] += bend
    pose["tail"] += strength * random.normal(0, (0, 12, 15))
    for leg in ("front_leg", "hind_leg"):
        swing, fold = (
            strength**2 * random.normal(0, 22),
            strength**2 * random.uniform(0, 70, 2) * (random.random(2) < 0.4),
        )
        for side, sign, folded in zip(("left", "right"), (1, -1), fold, strict=True):
            pose[f"{side}_{leg}"][0] += (sign * strength * random.uniform(0, 12), 0, swing)
            pose[f"{side}_{leg}"][1:3, 2] += folded * np.array((0.5, -1) if leg == "front_leg" else (-0.6, 1))
    return {limb: list(map(tuple, turns)) for limb, turns in pose.items()}


def _jointed(**limits: tuple[float, float, float]) -> Callable[[Species, Random, float], Pose]:
    """Poses that turn every joint of the limbs with these words in their names, by up to these degrees."""

    def pose(species: Species, random: Random, strength: float) -> Pose:
        turns = {}
        for limb in species.limbs:
            for word, limit in limits.items():
                if word in limb.name:
                    along = np.arange(len(limb.joints) - 1)[:, None]
                    wave = np.sin(along * random.uniform(0.3, 1.5, 3) + random.uniform(0, 2 * np.pi, 3))
                    turns[limb.name] = list(map(tuple, strength * wave * limit))
        return turns

    return pose


def _hand_pose(species: Species, random: Random, strength: float) -> Pose:
    grip = random.random()
    pose = {"thumb": [tuple(strength * random.uniform((-30, -25, -10), (5, 10, 10))) for _ in range(3)]}
    for finger in ("index", "middle", "ring", "little"):
        curl = -strength * 60 * (grip + random.random()) / 2
        pose[finger] = [(0, strength * random.uniform(-8, 8), curl), (0, 0, 1.2 * curl), (0, 0, 0.7 * curl)]
    return pose


def _spider_leg(name: str, x: float, heading: float) -> tuple[Limb, Limb]:
    ahead, out = np.sin(np.radians(heading)), np.cos(np.radians(heading))
    profile = ((0.08, 0.2, 0.03), (0.3, 0.36, 0.025), (0.52, 0.22, 0.02), (0.64, 0.02, 0.016))
    joints = tuple((x + reach * ahead, y, reach * out, radius) for reach, y, radius in profile)
    return Limb(name, ("thorax", 0), joints, blend=0.015).both_sides()


# fmt: off
SPIDER = Species("spider", (
    Limb("thorax", None, ((-.05, .22, 0, .11), (.12, .22, 0, .1)), flatten=(0, .3, 0)),
    Limb("abdomen", ("thorax", 0), ((-.14, .23, 0, .05), (-.32, .27, 0, .14), (-.44, .24, 0, .11)),
         blend=.02),
    *Limb("antenna", ("thorax", 0), ((.18, .21, .03, .025), (.29, .22, .05, .022), (.34, .13, .05, .018)),
          blend=.015).both_sides(),
    *_spider_leg("first_leg", .11, 50), *_spider_leg("second_leg", .06, 17),
    *_spider_leg("third_leg", .01, -15), *_spider_leg("fourth_leg", -.04, -45),
), ())

FISH = Species("fish", (
    Limb("body", None, ((.6, -.02, 0, .04), (.45, 0, 0, .13), (.2, .01, 0, .19), (-.05, .01, 0, .17),
                        (-.3, 0, 0, .11), (-.55, 0, 0, .045)), flatten=(0, 0, .7)),
    Limb("upper_fluke", ("body", 4), ((-.56, .01, 0, .05), (-.68, .13, 0, .06), (-.78, .24, 0, .03)),
         flatten=(0, 0, 1.2), blend=.02),
    Limb("lower_fluke", ("body", 4), ((-.56, -.01, 0, .05), (-.66, -.1, 0, .055), (-.72, -.17, 0, .03)),
         flatten=(0, 0, 1.2), blend=.02),
    Limb("dorsal_fin", ("body", 2), ((.14, .15, 0, .1), (0, .34, 0, .04)), flatten=(0, 0, 2), blend=.02),
    *Limb("flipper", ("body", 1), ((.3, -.07, .06, .06), (.22, -.13, .2, .06), (.12, -.17, .3, .035)),
          flatten=(0, 1.3, .5), blend=.02).both_sides(),
), ())

SNAKE = Species("snake", (
    Limb("body", None, tuple((.7 - .15 * k, 0, 0, radius) for k, radius in enumerate(
        (.04, .048, .056, .062, .064, .062, .058, .05, .04, .03, .018))), flatten=(0, .15, 0), floor=-.035),
    Limb("head", ("body", 0), ((.72, .01, 0, .045), (.79, .025, 0, .072), (.9, .015, 0, .036)),
         flatten=(0, .5, 0), blend=.02),
), ())

BIRD = Species("bird", (
    Limb("body", None, ((-.25, .42, 0, .08), (-.05, .44, 0, .15), (.12, .48, 0, .14))),
    Limb("neck", ("body", 1), ((.2, .53, 0, .08), (.3, .63, 0, .05), (.34, .75, 0, .045))),
    Limb("head", ("neck", 1), ((.36, .79, 0, .065), (.43, .78, 0, .035), (.54, .76, 0, .016)), blend=.02),
    Limb("tail", ("body", 0), ((-.3, .43, 0, .07), (-.52, .44, 0, .11)), flatten=(0, 2.5, 0), blend=.03),
    *Limb("wing", ("body", 1), ((.05, .54, .1, .11), (.04, .56, .34, .14), (.02, .56, .58, .11),
                                (-.1, .56, .8, .06)), flatten=(0, 3, 0), blend=.03).both_sides(),
    *Limb("leg", ("body", 0), ((-.05, .36, .07, .05), (-.09, .2, .08, .02), (-.04, .03, .08, .018),
                               (.06, .02, .09, .022)), blend=.02).both_sides(),
), ())
# fmt: on


def _like(species: Species, amount: float) -> Callable[[Random], Species]:
    return lambda random: varied(species, random, amount)


_CRAWL = _jointed(leg=(18, 20, 15), antenna=(15, 25, 25), head=(5, 12, 10), abdomen=(0, 8, 10))
PLANS = {
    "quadruped": Plan(_quadruped, _quadruped_pose),
    "hand": Plan(_like(HAND, 0.07), _hand_pose, symmetric=False),
    "insect": Plan(_like(ANT, 0.2), _CRAWL),
    "spider": Plan(_like(SPIDER, 0.15), _CRAWL),
    "fish": Plan(_like(FISH, 0.2), _jointed(body=(3, 22, 8), flipper=(20, 10, 10))),
    "snake": Plan(_like(SNAKE, 0.1), _jointed(body=(0, 40, 10))),
    "bird": Plan(
        _like(BIRD, 0.2), _jointed(wing=(35, 15, 5), neck=(5, 25, 25), leg=(5, 0, 30), tail=(10, 10, 20))
    ),
}
