"""A dog, a horse, a giraffe and an elephant, with the same limbs and the same 30 keypoints."""

from collections.abc import Sequence

import numpy as np

from assets.creature import Creature, creature
from assets.skeleton import Keypoint, Limb, Pose, Species, Vector

Joints = tuple[tuple[float, float, float, float], ...]
UP, DOWN, OUT = (0, 1, 0), (0, -1, 0), (0, 0, 1)


def _midline(*joints: Vector) -> Joints:
    return tuple((x, y, 0, radius) for x, y, radius in joints)


def _quadruped(
    name: str,
    *,
    body: Joints,
    neck: Joints,
    head: Joints,
    tail: Joints,
    front_leg: Joints,
    hind_leg: Joints,
    ear: Joints,
    ear_flatten: Vector,
    extras: Sequence[Limb] = (),
) -> Species:
    limbs = (
        Limb("body", None, body, flatten=(0, 0, 0.15)),
        Limb("neck", ("body", 2), neck, flatten=(0, 0, 0.25), blend=0.06),
        Limb("head", ("neck", len(neck) - 2), head, flatten=(0, 0, 0.1), blend=0.03),
        Limb("tail", ("body", 0), tail, blend=0.03),
        *Limb("front_leg", ("body", 2), front_leg, flatten=(0, 0, 0.1), floor=0).both_sides(),
        *Limb("hind_leg", ("body", 0), hind_leg, flatten=(0, 0, 0.15), floor=0).both_sides(),
        *Limb("ear", ("head", 0), ear, flatten=ear_flatten, blend=0.02).both_sides(),
        *extras,
    )
    sided = (
        Keypoint("ear", "ear"),
        Keypoint("shoulder", "front_leg", 0, OUT),
        Keypoint("elbow", "front_leg", 1, (-1, -0.3, 1)),
        Keypoint("wrist", "front_leg", 2, (1, 0, 0)),
        Keypoint("front_foot", "front_leg", -1, DOWN),
        Keypoint("hip", "hind_leg", 0, OUT),
        Keypoint("knee", "hind_leg", 1, (1, -0.3, 1)),
        Keypoint("hock", "hind_leg", 2, (-1, 0, 0)),
        Keypoint("hind_foot", "hind_leg", -1, DOWN),
    )
    keypoints = (
        Keypoint("nose", "head"),
        Keypoint("forehead", "head", 0.5, (0.7, 1, 0)),
        Keypoint("chin", "head", 1.5, (-0.5, -1, 0)),
        Keypoint("left_eye", "head", 0.7, (0.3, 0.5, -1)),
        Keypoint("right_eye", "head", 0.7, (0.3, 0.5, 1)),
        Keypoint("withers", "body", 2.2, (-0.2, 1, 0)),
        Keypoint("back", "body", 1.2, UP),
        Keypoint("croup", "body", 0, UP),
        Keypoint("chest", "body", 3, (1, -0.4, 0)),
        Keypoint("belly", "body", 1.5, DOWN),
        Keypoint("tail_base", "tail", 1, (-0.5, 1, 0)),
        Keypoint("tail_tip", "tail"),
        *(side for point in sided for side in point.both_sides()),
    )
    return Species(name, limbs, keypoints)


# fmt: off
DOG = _quadruped(
    "dog",
    body=_midline((-.35, .59, .115), (-.15, .60, .115), (.08, .565, .16), (.27, .57, .16)),
    neck=_midline((.31, .63, .12), (.40, .75, .098), (.46, .85, .088)),
    head=_midline((.485, .88, .092), (.55, .87, .074), (.61, .842, .052), (.71, .83, .04)),
    tail=_midline((-.42, .64, .04), (-.52, .67, .031), (-.61, .72, .034), (-.68, .80, .034),
                  (-.71, .89, .027), (-.70, .97, .015)),
    front_leg=((.29, .57, .08, .08), (.24, .38, .1, .053), (.26, .15, .1, .033), (.27, .034, .1, .034),
               (.325, .024, .1, .036)),
    hind_leg=((-.36, .56, .06, .105), (-.31, .37, .105, .06), (-.45, .21, .11, .033),
              (-.445, .034, .11, .032), (-.39, .024, .11, .036)),
    ear=((.465, .93, .048, .04), (.46, .99, .068, .036), (.465, 1.06, .085, .015)), ear_flatten=(.6, 0, .4),
)

HORSE = _quadruped(
    "horse",
    body=_midline((-.36, .80, .165), (-.15, .765, .17), (.06, .755, .185), (.27, .78, .175)),
    neck=_midline((.32, .84, .145), (.45, 1.02, .1), (.55, 1.15, .074)),
    head=_midline((.60, 1.17, .074), (.66, 1.10, .07), (.73, 1.02, .046), (.775, .965, .044)),
    tail=_midline((-.47, .88, .03), (-.57, .88, .028), (-.65, .81, .044), (-.69, .68, .054),
                  (-.70, .54, .044), (-.72, .40, .016)),
    front_leg=((.30, .76, .085, .09), (.26, .56, .105, .058), (.28, .32, .1, .033), (.275, .11, .1, .026),
               (.305, .016, .1, .043)),
    hind_leg=((-.37, .76, .07, .13), (-.32, .55, .11, .075), (-.45, .35, .11, .036), (-.44, .11, .11, .027),
              (-.41, .016, .11, .043)),
    ear=((.575, 1.21, .036, .02), (.575, 1.265, .05, .023), (.585, 1.315, .057, .012)),
    ear_flatten=(.2, 0, .1),
    extras=[Limb("mane", ("neck", 0), _midline((.22, .95, .04), (.36, 1.085, .058), (.49, 1.2, .045)),
                 flatten=(0, 0, 1), blend=.015)],
)

GIRAFFE = _quadruped(
    "giraffe",
    body=_midline((-.25, .86, .125), (-.1, .87, .14), (.04, .90, .16), (.17, .94, .155)),
    neck=_midline((.21, 1.02, .115), (.31, 1.23, .07), (.39, 1.45, .054), (.46, 1.66, .048)),
    head=_midline((.485, 1.70, .056), (.54, 1.69, .052), (.60, 1.66, .035), (.665, 1.635, .029)),
    tail=_midline((-.33, .91, .025), (-.41, .88, .018), (-.46, .79, .016), (-.485, .68, .016),
                  (-.495, .59, .028), (-.50, .50, .014)),
    front_leg=((.2, .92, .07, .08), (.18, .71, .09, .048), (.195, .41, .09, .03), (.19, .1, .09, .022),
               (.207, .016, .09, .035)),
    hind_leg=((-.25, .84, .055, .095), (-.21, .66, .09, .055), (-.31, .42, .095, .03), (-.29, .1, .095, .022),
              (-.273, .016, .095, .035)),
    ear=((.46, 1.715, .04, .018), (.445, 1.73, .09, .026), (.435, 1.745, .14, .014)), ear_flatten=(.5, 0, 0),
    extras=Limb("horn", ("head", 0), ((.49, 1.73, .022, .015), (.475, 1.80, .03, .013),
                (.472, 1.815, .032, .018)), blend=.01).both_sides(),
)

ELEPHANT = _quadruped(
    "elephant",
    body=_midline((-.30, .64, .235), (-.14, .625, .265), (.03, .63, .27), (.18, .66, .25)),
    neck=_midline((.26, .70, .2), (.34, .73, .18), (.41, .76, .16)),
    head=_midline((.48, .78, .165), (.56, .70, .12), (.65, .60, .072), (.70, .48, .056), (.725, .36, .046),
                  (.745, .25, .038), (.785, .17, .032), (.85, .14, .028)),
    tail=_midline((-.49, .72, .03), (-.57, .69, .022), (-.62, .61, .018), (-.645, .51, .017),
                  (-.655, .43, .026), (-.66, .36, .014)),
    front_leg=((.21, .60, .12, .125), (.20, .38, .145, .092), (.215, .2, .145, .074), (.215, .11, .145, .074),
               (.22, .025, .145, .088)),
    hind_leg=((-.33, .60, .1, .155), (-.30, .37, .145, .102), (-.355, .2, .145, .076),
              (-.355, .11, .145, .075), (-.35, .025, .145, .088)),
    ear=((.45, .82, .13, .085), (.375, .79, .29, .16), (.36, .65, .335, .095)), ear_flatten=(3, 0, 1.5),
    extras=Limb("tusk", ("head", 0), ((.57, .64, .07, .028), (.65, .53, .115, .023), (.74, .485, .135, .019),
                                      (.83, .50, .135, .012)), blend=.015).both_sides(),
)

OTHER_BUILDS = (  # Only their proportions are used, in crosses.
    _quadruped(
        "cat",
        body=_midline((-.36, .47, .115), (-.16, .47, .125), (.06, .45, .135), (.24, .46, .125)),
        neck=_midline((.29, .49, .1), (.37, .53, .085), (.44, .57, .078)),
        head=_midline((.48, .59, .085), (.53, .585, .075), (.57, .565, .055), (.605, .555, .04)),
        tail=_midline((-.44, .51, .032), (-.55, .48, .025), (-.66, .41, .023), (-.77, .36, .022),
                      (-.89, .35, .022), (-1.0, .39, .018)),
        front_leg=((.26, .46, .07, .075), (.21, .29, .085, .052), (.24, .11, .08, .036),
                   (.25, .036, .08, .036), (.3, .026, .08, .04)),
        hind_leg=((-.36, .45, .06, .1), (-.28, .29, .095, .06), (-.43, .16, .095, .034),
                  (-.41, .036, .095, .033), (-.36, .026, .095, .038)),
        ear=((.465, .64, .045, .032), (.46, .675, .06, .028), (.46, .71, .07, .014)), ear_flatten=(.6, 0, .2),
    ),
    _quadruped(
        "ox",
        body=_midline((-.38, .66, .17), (-.16, .6, .22), (.07, .61, .235), (.28, .64, .205)),
        neck=_midline((.35, .68, .16), (.47, .7, .125), (.57, .73, .098)),
        head=_midline((.62, .75, .095), (.68, .7, .082), (.74, .635, .06), (.78, .59, .056)),
        tail=_midline((-.5, .76, .028), (-.58, .73, .02), (-.62, .63, .016), (-.63, .51, .016),
                      (-.63, .4, .025), (-.63, .3, .016)),
        front_leg=((.3, .6, .1, .105), (.27, .4, .125, .065), (.29, .23, .12, .04), (.285, .08, .12, .032),
                   (.305, .018, .12, .044)),
        hind_leg=((-.39, .62, .08, .13), (-.33, .43, .125, .082), (-.45, .26, .12, .04),
                  (-.44, .08, .12, .032), (-.42, .018, .12, .044)),
        ear=((.6, .78, .07, .024), (.59, .785, .13, .032), (.585, .79, .185, .016)), ear_flatten=(.6, 0, 0),
    ),
    _quadruped(
        "hog",
        body=_midline((-.33, .43, .2), (-.13, .41, .235), (.08, .41, .24), (.26, .43, .21)),
        neck=_midline((.33, .44, .18), (.41, .44, .165), (.48, .44, .145)),
        head=_midline((.53, .44, .135), (.61, .41, .11), (.69, .37, .082), (.76, .35, .072)),
        tail=_midline((-.49, .5, .03), (-.54, .5, .022), (-.57, .48, .018), (-.59, .45, .017),
                      (-.6, .42, .016), (-.605, .38, .014)),
        front_leg=((.27, .38, .11, .11), (.25, .23, .13, .072), (.265, .12, .13, .052),
                   (.265, .06, .13, .048), (.28, .02, .13, .054)),
        hind_leg=((-.35, .39, .09, .135), (-.31, .24, .13, .085), (-.38, .13, .13, .052),
                  (-.375, .06, .13, .048), (-.36, .02, .13, .054)),
        ear=((.51, .54, .075, .032), (.52, .59, .105, .034),
    (.535, .63, .125, .016)), ear_flatten=(.6, 0, .2), ),
    _quadruped(
        "bear",
        body=_midline((-.3, .54, .2), (-.12, .53, .215), (.07, .54, .21), (.23, .57, .2)),
        neck=_midline((.31, .59, .16), (.42, .59, .13), (.51, .58, .112)),
        head=_midline((.56, .58, .11), (.62, .56, .088), (.68, .53, .056), (.745, .51, .044)),
        tail=_midline((-.45, .58, .04), (-.48, .575, .037), (-.5, .565, .034), (-.515, .55, .03),
                      (-.525, .535, .025), (-.53, .52, .018)),
        front_leg=((.25, .52, .1, .115), (.21, .32, .125, .085), (.24, .13, .12, .062),
                   (.25, .045, .12, .055), (.32, .03, .115, .052)),
        hind_leg=((-.32, .5, .085, .145), (-.26, .31, .13, .098), (-.34, .13, .13, .065),
                  (-.35, .045, .13, .055), (-.25, .03, .13, .05)),
        ear=((.54, .66, .06, .03), (.535, .69, .08, .032), (.535, .71, .09, .022)), ear_flatten=(.6, 0, 0),
    ),
    _quadruped(
        "camel",
        body=_midline((-.3, .87, .14), (-.13, .92, .215), (.04, .92, .225), (.2, .86, .16)),
        neck=_midline((.28, .83, .105), (.52, .82, .068), (.64, 1.08, .056)),
        head=_midline((.66, 1.12, .065), (.72, 1.125, .056), (.78, 1.115, .042), (.84, 1.1, .037)),
        tail=_midline((-.4, .92, .028), (-.46, .89, .022), (-.49, .82, .02), (-.505, .75, .02),
                      (-.51, .68, .022), (-.51, .61, .014)),
        front_leg=((.22, .84, .08, .088), (.2, .64, .1, .054), (.21, .36, .095, .036),
                   (.205, .09, .095, .025), (.235, .02, .095, .046)),
        hind_leg=((-.3, .84, .06, .095), (-.25, .63, .1, .056), (-.37, .39, .1, .032), (-.35, .09, .1, .025),
                  (-.32, .02, .1, .044)),
        ear=((.64, 1.155, .04, .018), (.63, 1.18, .06, .018), (.62, 1.2, .075, .012)), ear_flatten=(.3, 0, 0),
    ),
)

SPECIES = {species.name: species for species in (DOG, HORSE, GIRAFFE, ELEPHANT)}

POSES: dict[str, Pose] = {
    "stand": {},
    "walk": {
        "left_front_leg": (20, 4, -10), "right_front_leg": (-7, 0, -12, -12),
        "left_hind_leg": (-16, 0, 0, 10), "right_hind_leg": (10, -4, 0, -8),
        "neck": (-4,), "tail": ((0, 12, 0), (0, 10, 0)),
    },
    "trot": {
        "left_front_leg": (-16, 0, 0, 10), "right_front_leg": (22, 32, -78, -20),
        "left_hind_leg": (22, -16, 28, -20), "right_hind_leg": (-18, 0, -4, 12),
        "neck": (5,), "head": (4,), "tail": (-14, -12, -5),
    },
    "gallop": {
        "left_front_leg": (35, 25, -25), "right_front_leg": (20, 25, -70, -20),
        "left_hind_leg": (-35, 0, -15, -20), "right_hind_leg": (-20, -10, 0, -20),
        "neck": (-12, -5), "head": (15,), "tail": (-15, -15, -5),
    },
    "amble": {
        "left_front_leg": (-9, 0, -4, -4), "right_front_leg": (14, 10, -22, -4),
        "left_hind_leg": (10, -4, 0, -8), "right_hind_leg": (-12, 0, 0, 8),
        "head": (4, 4, 12, 18, 24, 28, 26), "tail": (-8, -5),
    },
    "graze": {
        "left_front_leg": ((8, 0, 10),), "right_front_leg": ((-8, 0, -8),),
        "neck": (-40, -25), "head": (35,), "tail": ((0, -20, 0), (0, -15, 0)),
    },
    "look": {
        "body": (0, (0, -8, 0), (0, -10, 0)), "neck": ((0, -20, 0), (0, -20, 0)), "head": ((0, -15, 0),),
        "left_hind_leg": (-12,), "right_front_leg": (12,), "tail": ((0, 20, 0), (0, 20, 0)),
    },
}
# fmt: on


def random_pose(seed: int, amount: float = 1.0) -> Pose:
    """A plausible stance for any of the four; `amount` scales every angle."""
    random = np.random.default_rng(seed)

    def turns(*limits: Vector) -> list[Vector]:
        return [(x, y, z) for x, y, z in amount * random.uniform(-1, 1, (len(limits), 3)) * limits]

    pose = {
        "body": turns((0, 0, 0), (3, 12, 5), (3, 12, 5)),
        "neck": turns((5, 20, 18), (5, 18, 12)),
        "head": turns((8, 12, 15)),
        "tail": turns((0, 20, 10), (0, 20, 12), (10, 15, 12), (10, 15, 12)),
    }
    for leg in ("left_front_leg", "right_front_leg", "left_hind_leg", "right_hind_leg"):
        pose[leg] = turns((3, 0, 24), (0, 0, 14), (0, 0, 24), (0, 0, 15))
    return pose


def quadruped(
    species: str, pose: str | int | Pose = "stand", vertices: int = 3000, seed: int = 0
) -> Creature:
    """One of `SPECIES`, in one of `POSES`, the random pose of that number, or a pose of your own.

    Each `seed` gives an unrelated triangulation and vertex order of the same surface.
    """
    if isinstance(pose, str | int):
        pose = POSES[pose] if isinstance(pose, str) else random_pose(pose)
    return creature(SPECIES[species], pose, vertices, seed)
