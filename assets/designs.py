"""Random designs for `assets.things`: grown forms, and things that people make. They face +x, with +y up."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from assets.things import BALL, BOX, ROD, Design
from assets.variation import Random, between
from meshcorr.mesh.topology import unit

X, Y, Z = np.eye(3)
IN_PLANE = np.array([1.0, 1.0, 0.0])


def _walk(
    random: Random,
    start: np.ndarray,
    heading: np.ndarray,
    steps: int,
    length: float,
    wander: np.ndarray | float,
) -> np.ndarray:
    """The joints (steps + 1, 3) of a path of about this length, whose heading drifts by `wander`."""
    headings = unit(unit(heading) + np.cumsum(wander * random.normal(size=(steps, 3)), axis=0))
    strides = length / steps * random.uniform(0.6, 1.4, (steps, 1)) * headings
    return np.cumsum(np.r_[[start], strides], axis=0)


def _limb(
    design: Design,
    random: Random,
    parent: int,
    start: np.ndarray,
    heading: np.ndarray,
    length: float,
    girth: float,
) -> None:
    """A jointed limb, which stays in the mirror plane if it starts there. It may end in a knob or digits."""
    free, steps = 1.0 if heading[2] else IN_PLANE, int(random.integers(1, 4))
    joints = _walk(random, start, heading, steps, length, 0.35 * free)
    radii = girth * np.cumprod(np.r_[1, random.uniform(0.6, 1.1, steps)])
    flat = random.choice([1, 1, between(random, 0.4, 2.5)])
    last = design.chain(parent, joints, radii, min(0.5, 0.06 * length / girth), flat)
    ahead, ending = unit(joints[-1] - joints[-2]), random.random()
    if ending < 0.3:
        knob = unit(ahead + 0.7 * free * random.normal(size=3)) * radii[-1] * random.uniform(3, 6)
        design.add(
            last, joints[-1] - knob / 4, joints[-1] + knob, radii[-1] * random.uniform(1, 2.2, 2), BALL
        )
    elif ending < 0.42:
        fan = unit(np.cross(ahead, random.normal(size=3))) if heading[2] else Z
        for lean in np.linspace(-0.9, 0.9, random.integers(2, 6)):
            design.chain(
                last, [joints[-1], joints[-1] + 0.25 * length * unit(ahead + lean * fan)], 0.014, 0.3
            )


def _trunk(design: Design, random: Random, count: int) -> None:
    """A row of segments, fat or thin, round or boxy."""
    form, girth = random.choice([BALL, BALL, ROD, BOX]), between(random, 0.06, 0.25)
    wander = 0.25 * (IN_PLANE if design.symmetric else 1)
    joints = _walk(random, np.zeros(3), X, count, count * between(random, 0.2, 0.45), wander)
    for k in range(count):
        overlap, radii = 0.2 * (joints[k + 1] - joints[k]), girth * np.exp(random.normal(0, 0.25, 2))
        style: dict[str, Any] = {
            "rounding": random.uniform(0.3, 1),
            "taper": random.uniform(-0.3, 0.3),
            "play": 0.15,
        }
        design.add(k - 1, joints[k] - overlap, joints[k + 1] + overlap, radii, form, **style)
        girth *= between(random, 0.6, 1.4)


def creature(random: Random) -> Design:
    """A trunk with up to three limbs on its midline and four pairs at its sides."""
    design, count = Design(random.random() < 0.8, between(random, 0.5, 4)), int(random.integers(1, 5))
    _trunk(design, random, count)
    for free in [IN_PLANE] * random.integers(0, 4) + [np.ones(3)] * random.integers(1, 5):
        on, first = int(random.integers(count)), len(design.parts)
        part, heading = design.parts[on], unit(free * random.normal(size=3) + 0.7 * free[2] * Z)
        start = part.centre + part.half_sizes[0] * random.uniform(-0.7, 0.7) * part.frame[:, 0]
        start = start + 0.6 * part.half_sizes[1:].min() * heading
        _limb(design, random, on, start, heading, between(random, 0.2, 1.1), between(random, 0.02, 0.09))
        if free[2]:
            design.both_sides(first)
    return design


def doll(random: Random) -> Design:
    """Upright, with a head, arms and legs of any proportions: a toy, a robot or a monster."""
    design, form = Design(True, between(random, 0.5, 4)), random.choice([BALL, BALL, ROD, BOX])
    height, skull = between(random, 0.35, 0.6), between(random, 0.07, 0.2)
    width = between(random, 0.1, 0.25)
    depth = width * random.uniform(0.6, 1)
    design.add(-1, 0 * Y, height * Y, (depth, width), form, rounding=0.8, taper=random.normal(0, 0.15))
    neck = 0.92 * height * Y
    head = design.add(0, neck, neck + 2 * skull * unit(Y + random.uniform(0, 0.4) * X), skull, form, play=0.2)
    face = design.parts[head].centre
    design.add(head, face, face + skull * random.uniform(1.1, 2) * (X - 0.2 * Y), 0.45 * skull, BALL)
    if random.random() < 0.4:
        _limb(design, random, 0, 0.2 * height * Y, -X, between(random, depth + 0.05, 0.6), 0.04)
    first, ear = len(design.parts), unit(random.uniform(0, 2) * Y + Z)
    ends = face + 0.6 * skull * ear, face + skull * random.uniform(1.1, 2) * ear
    design.add(head, *ends, (0.4 * skull, 0.2 * skull), BALL, wide=X, play=0.1)
    for start, heading, girth in (
        (0.75 * height * Y + 0.6 * width * Z, random.normal((0.3, -0.3, 1), (0.3, 0.4, 0)), 0.3 * width),
        (0.2 * height * Y + 0.45 * width * Z, random.normal((0.3, -1, 0.4), (0.4, 0, 0.1)), 0.4 * width),
    ):
        _limb(
            design, random, 0, start, heading, between(random, 0.35, 0.85), girth * between(random, 0.6, 1.3)
        )
    design.both_sides(first)
    return design


def branches(random: Random) -> Design:
    """Tubes that fork, like vessels, coral or a plant; a plant's end in leaves."""
    design, leafy = Design(False, between(random, 0.5, 3)), random.random() < 0.4
    buds = [(-1, np.zeros(3), Y, between(random, 0.02, 0.08))]
    for _ in range(random.integers(3, 9)):
        parent, start, heading, girth = buds.pop(random.integers(len(buds)))
        joints = _walk(random, start, heading, 2, between(random, 0.2, 0.6), 0.25)
        last, ahead = design.chain(parent, joints, girth, 0.15), unit(joints[-1] - joints[-2])
        aside = random.uniform(0.4, 1.3) * unit(np.cross(ahead, random.normal(size=3)))
        buds += [(last, joints[-1], unit(ahead + s * aside), girth * random.uniform(0.6, 1)) for s in (1, -1)]
    for parent, start, heading, _ in buds[:4] * leafy:
        blade, radii = between(random, 0.25, 0.6) * heading, (0.008, between(random, 0.05, 0.16))
        design.add(
            parent, start - 0.1 * blade, start + blade, radii, BALL, play=0.2, wide=random.normal(size=3)
        )
    return design


def star(random: Random) -> Design:
    """Like arms around an axis, as on an octopus or a stool. At most one small feature tells them apart."""
    design, count = Design(True, between(random, 0.5, 4)), int(random.integers(3, 9))
    girth, height = between(random, 0.08, 0.25), between(random, 0.1, 0.6)
    design.add(-1, -0.05 * Y, height * Y, girth, random.choice([BALL, ROD]), taper=random.uniform(-0.3, 0.3))
    heading = X + random.uniform(-1.5, 0.4) * Y
    _limb(
        design, random, 0, 0.5 * girth * X, heading, between(random, 0.3, 0.9), between(random, 0.025, 0.06)
    )
    turns = Rotation.from_rotvec(np.outer(np.arange(1, count) * 2 * np.pi / count, Y))
    design.repeat(1, list(turns.as_matrix()))
    if random.random() < 0.7:
        design.add(
            0, 0.6 * height * Y, 0.6 * height * Y + girth * random.uniform(1.2, 2) * X, 0.35 * girth, BALL
        )
    return design


def bone(random: Random) -> Design:
    """A curved shaft, long or squat, with knobs, processes and blades that give it a handedness."""
    design, girth = Design(False, random.uniform(2, 6)), 0.08
    axis = _walk(random, np.zeros(3), X, 3, between(random, 0.3, 2.4), 0.07)
    radii = girth * np.array([1.4, 0.9, 0.9, 1.3]) * random.uniform(0.85, 1.2, 4)
    design.chain(-1, axis, radii, 0.03, random.uniform(0.8, 1.25))
    for joint in [0, 3, 0, 3, *random.integers(0, 4, random.integers(0, 4))]:
        heading = unit(random.normal(0.4 * (joint - 1.5) * X, (0.5, 1, 1)))
        tip, sizes = (
            axis[joint] + heading * radii[joint] * random.uniform(1.5, 3),
            random.uniform(0.5, 1.4, 2),
        )
        design.add(min(joint, 2), axis[joint], tip, girth * sizes, BALL, play=0.1, wide=random.normal(size=3))
    return design


def _loop(design: Design, parent: int, centre: np.ndarray, axes: np.ndarray, girth: float) -> None:
    """A ring about the centre, with these two half axes (2, 3)."""
    angles, first = np.linspace(0, 2 * np.pi, 11)[:, None], len(design.parts)
    design.chain(parent, centre + np.cos(angles) * axes[0] + np.sin(angles) * axes[1], girth)
    design.parts[first:] = [part._replace(parent=parent, is_tied=True) for part in design.parts[first:]]


def vertebra(random: Random) -> Design:
    """A drum with an arch and processes, or any other lump with a tunnel and wings."""
    design, radius, arch = (
        Design(True, random.uniform(2, 5)),
        random.uniform(0.12, 0.25),
        random.uniform(0.1, 0.2),
    )
    height = between(random, 0.05, 0.16)
    design.add(
        -1, -height * Y, height * Y, (radius, radius * random.uniform(1, 1.5)), taper=random.normal(0, 0.05)
    )
    centre = -(radius + 0.6 * arch) * X + random.uniform(0, height) * Y
    _loop(design, 0, centre, arch * np.array([X, random.uniform(1, 1.4) * Z]), random.uniform(0.03, 0.05))
    spine = centre - arch * X
    design.chain(
        0, [spine, spine + between(random, 0.1, 0.4) * unit(random.uniform(-1, 0.2) * Y - X)], 0.04, 0.1, 1.3
    )
    first = len(design.parts)
    for heading in (Z, Y, -Y)[: random.integers(1, 4)]:
        root, lean = centre + arch * (Z - 0.4 * X), random.normal(0, 0.3, 3)
        design.chain(0, [root, root + between(random, 0.08, 0.3) * unit(heading + lean)], 0.04, 0.1)
    design.both_sides(first)
    return design


def furniture(random: Random) -> Design:
    """A slab on legs, a pedestal or panels, perhaps with a back, arms, rails and a shelf."""
    design, form, rounding = Design(), random.choice([BOX, ROD]), random.uniform(0.1, 0.8)
    depth, width, height = between(random, 0.2, 0.35), between(random, 0.2, 0.6), between(random, 0.2, 0.6)
    slab, post, support = between(random, 0.015, 0.07), between(random, 0.015, 0.04), random.random()
    design.add(-1, -slab * Y, slab * Y, (depth, width), random.choice([BOX, BOX, ROD]), rounding=rounding)
    corners = [np.array([sign * depth, 0, width]) * random.uniform(0.68, 0.72) for sign in (1, -1)]
    if support < 0.15:
        design.add(
            design.add(0, 0 * Y, -height * Y, 1.5 * post), -height * Y, -(height + 0.04) * Y, 0.7 * depth
        )
    first, splay = len(design.parts), random.choice([0, random.uniform(0, 0.4)])
    if support > 0.85:
        design.add(0, 0.8 * width * Z, 0.8 * width * Z - height * Y, (0.9 * depth, post), BOX)
    elif support > 0.15:
        for corner in corners:
            design.add(
                0, corner, corner * (1 + splay) - height * Y, post, form, taper=-0.2 * splay, play=0.03
            )
        if random.random() < 0.3:
            fore, aft = (corner * (1 + 0.6 * splay) - 0.6 * height * Y for corner in corners)
            design.add(0, fore, aft, 0.8 * post, form)
    back, top = -0.9 * depth * X, between(random, 0.3, 0.7) * unit(Y - random.uniform(0, 0.3) * X)
    has_back, is_framed = random.random() < 0.75, random.random() < 0.5
    if has_back and is_framed:
        for share in np.linspace(0.85, 0.2, 3)[: random.integers(1, 4)]:
            design.add(0, back + share * width * Z, back + share * width * Z + top, post, form)
    if has_back and random.random() < 0.35:
        elbow = corners[0] + 0.4 * top[1] * Y
        design.chain(0, [corners[0], elbow, back + 0.4 * top + 0.85 * width * Z], post)
    design.both_sides(first)
    if has_back:
        low = random.uniform(0.4, 0.85) * is_framed
        design.add(0, back + low * top, back + top, (min(slab, 0.04), width), BOX, rounding=rounding)
    return design


def vehicle(random: Random) -> Design:
    """A chassis on wheels, with a cabin and perhaps a load."""
    design, rounding = Design(True, between(random, 0.3, 3)), random.uniform(0.1, 0.9)
    width, height = between(random, 0.12, 0.28), between(random, 0.04, 0.13)
    design.add(-1, -0.5 * X, 0.5 * X, (height, width), BOX, rounding=rounding, taper=random.normal(0, 0.08))
    for _ in range(random.integers(1, 4)):
        foot, radii = (
            random.uniform(-0.3, 0.35) * X,
            (between(random, 0.07, 0.25), width * random.uniform(0.6, 1)),
        )
        roof = foot + (height + between(random, 0.05, 0.25)) * Y
        design.add(0, foot, roof, radii, BOX, rounding=rounding, taper=random.uniform(-0.3, 0))
    first, wheel = len(design.parts), between(random, 0.06, 0.15)
    for x in [random.uniform(0.25, 0.38), -random.uniform(0.25, 0.38), -0.08][: random.choice([2, 2, 3])]:
        design.add(0, (x, -height, 0.7 * width), (x, -height, width + 0.04), wheel)
    design.both_sides(first)
    return design


def aircraft(random: Random) -> Design:
    """A fuselage with wings, a tailplane and fins. Little but a fin may tell up from down."""
    design, girth = Design(True, between(random, 0.5, 2)), between(random, 0.035, 0.1)
    radii = girth * np.array([random.uniform(0.3, 0.7), 1, 1, random.uniform(0.3, 0.7)])
    design.chain(
        -1,
        np.c_[(0.5, 0.3, -0.1, -0.5), (random.normal(0, 0.01), 0, 0, random.uniform(0, 0.04)), np.zeros(4)],
        radii,
    )
    first, sweep, span = len(design.parts), random.uniform(0, 0.8), between(random, 0.25, 0.7)
    root = np.array([random.uniform(-0.1, 0.2), girth * random.uniform(-0.6, 0.6), 0])
    tip = root + span * np.array([-sweep, random.uniform(-0.03, 0.15), 1])
    thin: dict[str, Any] = {"taper": random.uniform(-0.5, -0.1), "wide": X, "play": 0.04}
    wing = design.add(1, root, tip, (0.014, between(random, 0.06, 0.16)), **thin)
    design.add(2, -0.45 * X, -0.45 * X + between(random, 0.1, 0.25) * (Z - sweep * X), (0.01, 0.045), **thin)
    for share in (0.35, 0.65)[: random.integers(0, 3)]:
        pod = root + share * (tip - root) - 0.025 * Y
        design.add(wing, pod - 0.03 * X, pod + 0.13 * X, 0.025)
    design.both_sides(first)
    design.add(2, -0.42 * X, -0.42 * X + between(random, 0.08, 0.25) * (Y - 0.5 * X), (0.01, 0.055), **thin)
    if random.random() < 0.4:
        design.add(1, (0.1, 0.7 * girth, 0), (0.35, 0.7 * girth, 0), 0.6 * girth, BALL)
    return design


def vessel(random: Random) -> Design:
    """A cup, jug, vase or teapot: a turned body, often hollow, with handles and a spout."""
    design, radius, height = (
        Design(True, between(random, 0.5, 3)),
        between(random, 0.15, 0.35),
        between(random, 0.3, 0.8),
    )
    is_cup, taper = random.random() < 0.45, random.uniform(-0.2, 0.3)
    design.add(
        -1, 0 * Y, height * Y, radius, ROD if is_cup else BALL, taper=taper, rounding=random.uniform(0.1, 0.6)
    )
    if not is_cup:
        neck = radius * random.uniform(0.2, 0.6)
        design.add(
            0, 0.8 * height * Y, height * random.uniform(1.1, 1.7) * Y, neck, taper=random.uniform(-0.3, 0.4)
        )
    if random.random() < 0.5:
        design.add(0, 0.1 * height * Y, -between(random, 0.03, 0.2) * Y, 0.5 * radius, taper=0.4)
    centre, axes = (
        radius * X + random.uniform(0.45, 0.65) * height * Y,
        [between(random, 0.1, 0.2) * X, 0.3 * height * Y],
    )
    for side in (1, -1)[: random.choice([0, 1, 1, 1, 2])]:
        _loop(design, 0, centre * (side, 1, 1), np.array(axes), 0.026)
    if is_cup:
        design.add(0, 0.07 * Y, (height + 0.07) * Y, radius - 0.06, taper=taper, hollow=True)
    elif random.random() < 0.5:
        spout = _walk(random, 0.4 * height * Y - 0.7 * radius * X, 0.6 * Y - X, 2, 0.35, 0.25 * IN_PLANE)
        design.chain(0, spout, (0.06, 0.04, 0.03))
    return design


def machine(random: Random) -> Design:
    """Blocks and shafts at right angles, some of them bored through."""
    design = Design(random.random() < 0.65, 0.3)
    design.add(
        -1, 0 * X, between(random, 0.3, 1) * X, np.exp(random.uniform(-3, -1.2, 2)), random.choice([BOX, ROD])
    )
    for number in range(random.integers(2, 8)):
        on = int(
            random.choice(
                [k for k, part in enumerate(design.parts) if not part.is_hollow and not part.joint[2]]
            )
        )
        part, axis, first = design.parts[on], np.eye(3)[random.integers(3)], len(design.parts)
        start = part.centre + part.frame @ (part.half_sizes * random.uniform(-0.7, 0.7, 3))
        start, length = start * (IN_PLANE if design.symmetric else 1), between(random, 0.15, 0.6)
        if number > 1 and random.random() < 0.25:
            design.add(on, start - 0.3 * axis, start + 0.3 * axis, between(random, 0.03, 0.07), hollow=True)
        else:
            radii, form = np.exp(random.uniform(-3.4, -1.7, 2)), random.choice([BOX, ROD])
            design.add(on, start, start + random.choice([-1, 1]) * length * axis, radii, form, play=0.03)
            if axis[2]:
                design.both_sides(first)
    return design


def tongs(random: Random) -> Design:
    """Two like arms on a crosspiece, as in pliers or spectacles, with blades or rings."""
    design, width, girth = Design(), between(random, 0.05, 0.35), between(random, 0.015, 0.04)
    design.add(-1, -0.05 * X, 0.05 * X, (1.3 * girth, width + girth), BOX)
    heading = random.normal(0, (0, 0.15, 0.2)) - X + 0.15 * Z
    design.chain(0, _walk(random, width * Z, heading, 3, random.uniform(0.5, 0.9), 0.12), girth, 0.1)
    if random.random() < 0.5:
        _loop(
            design,
            0,
            (0.5 * width + 0.08) * Z - 0.1 * Y,
            np.array([0.1 * Y, (0.5 * width + 0.03) * Z]),
            girth,
        )
    else:
        jaw = np.array([between(random, 0.15, 0.4), random.normal(0, 0.06), width + 0.05])
        design.add(0, width * Z, jaw, (girth, 0.04), BOX, taper=-0.4, play=0.1)
    design.both_sides(1)
    return design


def lamp(random: Random) -> Design:
    """A base, a jointed stem and a head, which may be a shade or a screen."""
    design, form = Design(True, between(random, 0.3, 2)), random.choice([BOX, ROD])
    design.add(-1, 0 * Y, between(random, 0.03, 0.15) * Y, random.uniform(0.12, 0.3, 2), form)
    joints = _walk(
        random,
        random.uniform(-0.08, 0) * X,
        Y,
        int(random.integers(1, 4)),
        between(random, 0.3, 1),
        0.4 * IN_PLANE,
    )
    stem, ahead = design.chain(0, joints, between(random, 0.02, 0.05), 0.2), unit(X + random.normal() * Y)
    if random.random() < 0.5:
        design.add(
            stem, joints[-1] - 0.03 * ahead, joints[-1] + 0.25 * ahead, between(random, 0.08, 0.2), taper=0.5
        )
    else:
        design.add(stem, joints[-1], joints[-1] + 0.05 * ahead, random.uniform(0.15, 0.45, 2), BOX)
    return design


def hull(random: Random) -> Design:
    """A long hollowed body with things on top, like a boat or a shoe."""
    design, height, width = (
        Design(True, between(random, 0.5, 4)),
        between(random, 0.08, 0.2),
        between(random, 0.1, 0.22),
    )
    form, taper = random.choice([BALL, ROD, BOX]), random.uniform(-0.4, -0.1)
    design.add(-1, -0.5 * X, 0.5 * X, (height, width), form, taper=taper, rounding=0.8)
    end = random.uniform(-0.1, 0.3) * X
    design.add(0, height * Y - 0.4 * X, height * Y + end, (height, 0.7 * width), BALL, hollow=True)
    for _ in range(random.integers(1, 4)):
        foot = random.uniform(-0.45, 0.4) * X - 0.3 * height * Y
        top = foot + random.choice([1, 1, -1]) * (height + between(random, 0.08, 0.6)) * Y
        design.add(0, foot, top, np.exp(random.uniform(-3.8, -2.3, 2)), random.choice([BOX, ROD]), play=0.05)
    return design


def tool(random: Random) -> Design:
    """A long handle with a grip and a head, like a hammer, a spade or a guitar."""
    design, girth = Design(True, between(random, 0.3, 3)), between(random, 0.02, 0.05)
    design.add(-1, 0 * X, X * between(random, 0.5, 1), girth, random.choice([BOX, ROD]), play=0.05)
    end = 2 * design.parts[0].centre
    design.add(0, -0.05 * X, between(random, 0.08, 0.3) * X, girth * random.uniform(1.3, 2.5, 2), BALL)
    for _ in range(random.integers(1, 4)):
        reach = between(random, 0.1, 0.45) * unit(random.normal(size=3) * IN_PLANE + 0.5 * X)
        sizes, form = np.exp(random.uniform(-3.6, -1.7, 2)), random.choice([BALL, BOX, ROD])
        design.add(0, end - 0.2 * reach, end + reach, sizes, form, taper=random.uniform(-0.5, 0.3))
    return design


DESIGNS: dict[str, Callable[[Random], Design]] = {
    draw.__name__: draw
    for draw in (
        creature,
        doll,
        branches,
        star,
        bone,
        vertebra,
        furniture,
        vehicle,
        aircraft,
        vessel,
        machine,
        tongs,
        lamp,
        hull,
        tool,
    )
}
