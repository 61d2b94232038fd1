"""A hand and an ant: shapes whose limbs all look alike."""

from assets.skeleton import Keypoint, Limb, Pose, Species

FINGERS = ("thumb", "index", "middle", "ring", "little")
LEGS = ("front_leg", "middle_leg", "hind_leg")
UP, DOWN, FLAT = (0, 1, 0), (0, -1, 0), (0, 0.3, 0)

# fmt: off
HAND = Species(
    "hand",  # A right hand, palm down.
    (
        Limb("wrist", None, ((-.55, 0, 0, .135), (-.3, 0, 0, .125)), flatten=(0, .4, 0)),
        Limb("inner_palm", ("wrist", 0), ((-.22, 0, -.045, .11), (.14, .01, -.12, .085)), flatten=FLAT),
        Limb("palm", ("wrist", 0), ((-.2, .005, 0, .1), (.15, .02, 0, .085)), flatten=FLAT, blend=.03),
        Limb("outer_palm", ("wrist", 0), ((-.22, -.01, .05, .11), (.09, 0, .135, .08)), flatten=FLAT),
        Limb("thumb", ("wrist", 0), ((-.2, -.03, -.09, .085), (-.07, -.06, -.25, .062),
                                     (.03, -.075, -.35, .053), (.1, -.075, -.44, .044))),
        Limb("index", ("inner_palm", 0), ((.18, .01, -.145, .056), (.38, .01, -.205, .048),
                                          (.5, 0, -.24, .042), (.59, -.01, -.265, .037)), blend=.02),
        Limb("middle", ("palm", 0), ((.2, .02, -.035, .056), (.43, .02, -.045, .049),
                                     (.57, .01, -.05, .043), (.67, 0, -.055, .038)), blend=.02),
        Limb("ring", ("palm", 0), ((.18, .01, .07, .053), (.39, .01, .11, .046),
                                   (.52, 0, .135, .041), (.61, -.01, .15, .036)), blend=.02),
        Limb("little", ("outer_palm", 0), ((.12, 0, .165, .05), (.27, 0, .24, .041),
                                           (.36, -.01, .285, .037), (.43, -.02, .32, .033)), blend=.02),
    ),
    (
        Keypoint("wrist", "wrist", 0, (-1, 0, 0)),
        Keypoint("palm", "palm", .5, DOWN),
        Keypoint("back", "palm", .5, UP),
        *(Keypoint(f"{finger}_tip", finger) for finger in FINGERS),
        *(Keypoint(f"{finger}_knuckle", finger, 1, UP) for finger in FINGERS),
        *(Keypoint(f"{finger}_pad", finger, 2.4, DOWN) for finger in FINGERS),
    ),
)

GRASP: Pose = {
    "thumb": ((-20, -10, 0), (-15, -10, 0), (-15, -15, 0)), "index": (-8, -15, -10),
    "middle": (-22, -30, -20), "ring": (-32, -42, -25), "little": ((-10, 0, -35), (-15, 0, -45), -25),
}

ANT = Species(
    "ant",
    (
        Limb("thorax", None, ((-.13, .3, 0, .055), (0, .32, 0, .07), (.14, .34, 0, .078))),
        Limb("abdomen", ("thorax", 0), ((-.17, .3, 0, .035), (-.25, .31, 0, .035), (-.42, .32, 0, .135),
                                        (-.53, .29, 0, .115), (-.65, .24, 0, .035)), blend=.02),
        Limb("head", ("thorax", 1), ((.2, .36, 0, .035), (.26, .38, 0, .04), (.35, .39, 0, .095),
                                     (.45, .33, 0, .04)), blend=.02),
        *Limb("antenna", ("head", 2), ((.39, .44, .04, .018), (.44, .58, .13, .016), (.63, .55, .23, .016)),
              blend=.02).both_sides(),
        *Limb("front_leg", ("thorax", 1), ((.13, .3, .05, .03), (.26, .36, .25, .022), (.36, .08, .37, .017),
                                           (.44, .02, .43, .015)), blend=.02).both_sides(),
        *Limb("middle_leg", ("thorax", 1), ((.01, .28, .05, .03), (0, .37, .3, .022), (-.02, .08, .47, .017),
                                            (-.03, .02, .57, .015)), blend=.02).both_sides(),
        *Limb("hind_leg", ("thorax", 0), ((-.1, .27, .04, .03), (-.25, .39, .3, .022), (-.43, .08, .44, .017),
                                          (-.53, .02, .51, .015)), blend=.02).both_sides(),
    ),
    (
        Keypoint("mouth", "head"),
        Keypoint("crown", "head", 2, UP),
        Keypoint("back", "thorax", 1, UP),
        Keypoint("breast", "thorax", 1.5, DOWN),
        Keypoint("abdomen", "abdomen", 2, UP),
        Keypoint("sting", "abdomen"),
        *Keypoint("antenna", "antenna").both_sides(),
        *(side for leg in LEGS for side in Keypoint(f"{leg}_tip", leg).both_sides()),
        *(side for leg in LEGS for side in Keypoint(f"{leg}_knee", leg, 1, UP).both_sides()),
    ),
)

SCUTTLE: Pose = {
    "head": ((0, 20, 10),), "abdomen": ((0, 10, -20),), "left_antenna": ((0, 25, 15),),
    "right_front_leg": ((-20, 15, 15), (-15, 0, 15)), "left_middle_leg": ((20, -18, 0),),
    "right_hind_leg": ((-15, 15, 0),), "left_front_leg": ((0, -5, -10),),
    "right_middle_leg": ((5, 15, 0), (20, 0, 0)), "left_hind_leg": ((0, -10, 0), (-20, 0, 0)),
}
# fmt: on
