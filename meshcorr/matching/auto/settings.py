"""Every number of the default matcher that was tuned.

Lengths are for shapes of unit area. Defects have no unit: a lead of 2.5 makes a map e times as likely, and
one of 20 is decisive. The weights that were fitted, not chosen, are in `select/judge.json`. Numbers that
define a prepared shape or a term, such as the count of samples or a radius of relief, stand with those.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from importlib.resources import files
from typing import Annotated

from meshcorr._support.options import Within, check_annotated
from meshcorr.matching.auto.prepare.lattice import RAYS, SITES
from meshcorr.matching.auto.prepare.sketch import MODES, SLOPED_MODES

# Plain numbers may be 0, which switches most things off.
Positive = Annotated[float, Within(1e-6, 1e9)]
Share = Annotated[float, Within(0, 1)]
Count = Annotated[int, Within(1, 10**4)]
Levels = tuple[Annotated[int, Within(1, SLOPED_MODES)], ...]
Weights = Mapping[str, float]
Schedule = Annotated[tuple[tuple[Positive, Count], ...], Within(1, 100)]
"""Pairs of a reach, the length over which a shell stays stiff, and the number of steps to take at it."""

_FITTED = json.loads(files(__package__).joinpath("select/judge.json").read_bytes())


@dataclass(frozen=True)
class Settings:
    """Pass one as `align(a, b, settings=Settings(mending_rounds=0))` to change or switch off a stage."""

    # Landmarks and features
    landmark_reach: Positive = 0.35
    """Length over which a landmark's hint fades: it says much of its limb, and little of the far end."""
    feature_weight: float = 0.5
    """Hint for the features' whole spread; a landmark's falls by 1 from its own place to far away."""
    hint_weight: float = 60.0
    """Defect for each unit of mean gap between the hints that a map joins."""
    near_miss: float = 0.15
    """Distance from its partner within which a landmark is met; past it lies another map."""
    miss_weight: float = 200.0
    """Defect for each unit of length past that."""
    far_miss: float = 0.1
    """Length past it, summed over both directions, at which the landmark is missed outright."""
    landmark_weight: float = 0.3
    """Pull of one landmark on a shell, where the whole surface pulls with 1."""

    # Propose
    sources: tuple[str, ...] = ("intrinsic", "limbs", "rigid", "hints")
    """The names in `search.proposals.SOURCES` to draw on."""
    limb_starts: Count = 24
    """Assignments of limbs to start from; mending reaches the rest."""
    limb_radian: float = 0.2
    """Difference in the distances to the tips that a radian counts as; it settles the turn about a limb."""
    hinted_position: float = 0.7
    """Hint that a unit of length counts as, in the starts that follow both."""
    hint_penalty: float = 2.0
    """Cost of pairing two limbs, for each unit of gap between their tips' hints."""

    # Grow
    seeds: Count = 32
    """Patches of a part that are sought on the other shape; some must avoid its joints and holes."""
    intact_seed: Share = 0.85
    """Share of a patch's rays that must stay on the surface for it to be a seed."""
    missing_ray: float = 0.25
    """What it costs a ray to be missing on the other shape, in squared units of its offset."""
    missing_site: float = 0.04
    """Misfit that is charged for a site beyond the rim, so that leaving the surface is no way out."""
    astray: float = 100.0
    """Cost for each squared unit by which a place is too near to the landmarks, or too far from them."""
    placements: Annotated[int, Within(1, RAYS * SITES)] = 24
    """Places for each seed that are tried rigidly."""
    grown: Count = 5
    """How many of those are grown: a limb looks much the same at several."""
    settled: Count = 24
    """Grown maps that are settled to the end."""
    sweeps: tuple[Count, Count] = (4, 24)
    """Sweeps of settling for every grown map, and for the best."""
    patch_radian: Positive = 0.065
    """Length that a radian between normals counts as. Less lets limbs twist, and more tears patches apart."""
    stocks: int = 3
    """Leading grown maps that are mended with limbs from the others."""
    grafting_rounds: int = 3
    """Each round replaces at most one limb."""
    grafts: int = 8
    """Limbs that are tried in each round."""
    graft_scale: float = 0.3
    """Log ratio by which a donor's scale may differ from the stock's."""
    graft_reach: Positive = 0.15
    """Length over which a donor's savings are summed, to find the middle of the limb that it offers."""
    graft_gap: Positive = 0.08
    """Distance from the stock at which a donor's savings count in full: a copy has nothing to give."""
    seam_cost: float = 0.3
    """Misfit, summed over nodes, that a graft must save for each unit of gap at its edge."""
    growth_miss: float = 20.0
    """Defect of growth for each unit of length by which a landmark is missed."""
    growth_guidance: float = 0.1
    """Defect of growth for each unit that landmarks and features add in the race."""
    growth_weights: Weights = field(default_factory=_FITTED["growth"].copy)
    """Of the terms in `search.layouts.TERMS`."""

    # Register
    early_levels: Levels = (8, 10, 12, 15)
    """Numbers of modes with which every proposal is deformed."""
    late_levels: Levels = (18, 22, 27, 33, 40)
    """The same for the survivors."""
    survivors: Count = 20
    """Proposals that go on to the late levels."""
    sample_radian: float = 0.12
    """Length that a radian between normals counts as, between samples; it keeps a limb's two sides apart."""
    spectral_weight: float = 0.14
    """Length that a unit of the carried eigenfunctions counts as; it keeps touching limbs apart."""
    trait_weights: tuple[float, float, float, float] = (0.1, 0.2, 0.2, 0.1)
    """Length that a unit of girth, fine relief, broad relief and roughness counts as."""
    pin_weight: Positive = 10.0
    """Samples that a pinned one counts as."""
    rim_gap: float = 0.08
    """Round trip past which a sample that lands on the rim has no counterpart."""
    smoothness: float = 2e-4
    """Area by which a deformation's Dirichlet energy is weighed, against its squared misses."""
    sketch_weights: Weights = field(
        default_factory=lambda: {
            "stretch": 65.0,
            "round trip": 18.0,
            "handedness": 18.0,
            "change of pose": 3.0,
            "uncovered": 14.0,
            "unevenness": 200.0,
            "girth": 12.0,
            "fine relief": 40.0,
            "broad relief": 55.0,
            "roughness": 20.0,
            "unshared": 15.0,
            "surprise": 6.5,
        }
    )
    """Of the terms in `search.defects.TERMS`, which rank the proposals."""

    # Mend
    mending_rounds: int = 3
    """At most; a round that finds nothing better is the last."""
    mended: int = 3
    """Leading maps whose limbs are reassigned in each round."""
    mendings: int = 24
    """New assignments for each of them."""
    mending_margin: float = 12.0
    """Defect behind the leader past which a map is not worth mending."""

    # Select
    finalists: Count = 6
    """The most registered maps that are relaxed on the coarse meshes."""
    grown_finalists: int = 8
    """The grown maps that join those; 0 switches growth off."""
    sure: Share = 0.9
    """Score from which the search makes no further round."""
    greatest_gain: Share = 0.5
    """Share of its energy by which a map might be bettered on the other side, or with a lid off."""
    grown_margin: float = 8.0
    """Defect of growth behind the leader past which a map is not relaxed."""
    final_margin: float = 6.0
    """Defect behind the leader past which a map is not relaxed, so that a clear vote is a quick one."""
    finalist_gap: float = 0.04
    """Distance between finalists, as a mean that counts a large gap in one place for more."""
    same_map: float = 0.06
    """Mean distance within which two maps need the same mending."""
    other_map: float = 0.13
    """Mean distance past which two maps are different answers, such as head for tail."""
    other_limb: Share = 0.05
    """Share of the area that two maps must send apart, for one to count against the other's score."""
    weights: Weights = field(default_factory=_FITTED["energy"].copy)
    """Of the terms of the energy, by which every finalist is judged."""
    score_weights: Weights = field(default_factory=_FITTED["score"].copy)
    """Of `select.vote.evidence`, in the log odds that a map is wrong."""
    confidence_weights: Weights = field(default_factory=_FITTED["confidence"].copy)
    """Of `select.confidence.local_evidence`, in the log odds that a map is wrong at a vertex."""
    guidance_weight: float = 1.4
    """Defect of the vote for each unit that landmarks and features add in the race."""
    landmark_worth: float = 20.0
    """The most defect that a hopeless map takes on to follow one landmark; four times that for two."""
    hopeless: Share = 0.2
    """Score below which a map that meets the landmarks is not worth what they cost."""
    loyalty: float = 80.0
    """Defect for each unit of mean distance by which landmarks move a map from the unaided one."""
    misjudgement: float = 10.0
    """Defect by which a right map may trail a wrong one; only beyond it do landmarks raise doubt."""

    # Bridges
    least_tears: float = 0.005
    """Share of nearby pairs of points that a map must tear apart, for bridges to be sought."""
    tears_of_scale: float = 0.06
    """What is added to that for each unit of the spread of scale: other proportions tear a map too."""
    fused_spread: float = 0.44
    """Spread of scale past which two shapes differ too much for one to be draped over the other."""
    stretched_depth: float = 0.08
    """Mean depth of valley that there must be where the map stretches most."""
    fused_lacking: float = 0.15
    """The most that two shapes may lack of each other, summed, for one to be taken as fused."""
    valley_depths: tuple[Annotated[float, Within(-1, 1)], ...] = (0.25, 0.19, 0.14)
    """The scan is cut along the valleys that are deeper than each of these; none switches it off."""
    least_piece: float = 0.004
    """Area under which a valley is only an eye or an ear, and a severed piece is not worth joining."""
    joint_width: float = 0.05
    """Of the strip by which a severed piece is joined again."""
    drapes: Count = 3
    """Leading maps of each cut from which the clean shape is draped over the scan."""
    draping: Schedule = ((0.07, 15), (0.04, 10), (0.025, 5))
    """For each of them, on the coarse meshes."""
    drape_radian: Positive = 0.05
    """Length that a radian between normals counts as there; it tells the two banks of a seam apart."""
    drape_momentum: Share = 0.7
    """Less than `momentum`, as matches may jump."""
    hidden_gap: Positive = 0.03
    """Distance from the scan past which draped skin is taken to be hidden by a contact."""
    drape_weights: tuple[float, float, float] = (1.0, 4.0, 0.035)
    """Of a drape's distance from the scan, its mismatch of relief, and its twist."""

    # Refine
    start_radian: float = 0.05
    """Length that a radian counts as, where vertices are matched through eigenfunctions."""
    start_spectrum: float = 0.015
    """The same for a unit of those, when a map between samples is spread over the vertices."""
    zoom_levels: tuple[Annotated[int, Within(1, MODES)], ...] = (20, 30, 45, 70, 100)
    """Numbers of modes on which a nearly isometric pair is rematched."""
    zoom_weight: float = 0.2
    """Length that a unit of their root mean square counts as."""
    trial: Schedule = ((0.07, 6), (0.04, 4), (0.02, 2))
    """For every finalist, on the coarse meshes."""
    settle: Schedule = ((0.07, 14), (0.04, 6))
    """For the winner, on the coarse meshes."""
    limb_end: float = 0.2
    """Length, back from a tip, of the end that is tried at other angles; 0 switches that off."""
    end_limb: float = 0.15
    """Length that a limb needs to have such an end."""
    collar: Positive = 0.08
    """Length beyond the end over which a twist is spread."""
    end_radian: float = 0.03
    """Length that a radian between normals counts as, when an end is laid rigidly on the other."""
    end_relief: float = 0.04
    """The same for a unit of relief."""
    least_twist: float = 0.3
    """Radians; the shells take out less by themselves."""
    twist_gain: float = 0.55
    """Share of the gap in relief that a turn may leave. Paws of two species fit about as well any way up."""
    slide: Schedule = ((0.04, 6), (0.025, 12), (0.018, 10))
    """In place of `polish` for shapes with detail, whose grain is clear enough to be worth following far."""
    polish: Schedule = ((0.04, 6), (0.025, 8))
    """On the fine meshes, to bring small features together."""
    finish: Schedule = ((0.015, 2),)
    """On the fine meshes, to smooth out folds."""
    finish_detail: float = 0.4
    """Share of the weights of normals and grain that is left in `finish`."""
    shell_radian: float = 0.06
    """Length that a radian between normals counts as, between shells."""
    relief_weight: float = 0.06
    """Length that a unit of relief counts as; it draws knees to knees."""
    grain_weight: float = 0.008
    """The same for the grain, which replaces relief on the fine meshes unless this is 0. More folds them."""
    like_grain: float = 0.33
    """Correlation of two grains below which relief stays, as between species."""
    grain_radian: float = 0.03
    """What replaces `shell_radian` beside the grain: normals hold the skin where the pose has put it."""
    momentum: Share = 0.85
    """Share of a step that is repeated: closest points hold a surface back from sliding."""
    most_pull: Positive = 1.6
    """Many vertices may land on one; it is drawn at most this many times as hard as usual."""
    yield_strain: Positive = 0.08
    """Strain past which a spring yields, so that joints take the distortion."""
    rim_reach: Positive = 0.08
    """Gap past which a match beside the rim belongs beyond it."""
    on_the_rim: float = 0.015
    """Round trip within which a vertex on the other shape's rim still has a counterpart."""
    same_rim: float = 0.1
    """Distance within which two rims are one edge, as where two crowns were cut from their roots."""
    reversing: float = 1.3
    """Handedness past which `initial` is a mirror image; it is near 0 or near 4."""
    benefit_of_doubt: float = 2.0
    """Ratio of misfits up to which `initial` is kept: the refined map was fitted to that very measure."""
    isometric: float = 59.0
    """Defect of the race below which the shapes' spectra agree well enough to untwist their limbs."""

    # Detail
    detail_regions: int = 6
    """The most regions that are matched again on the user's own surface; 0 switches that off."""
    least_detail: float = 2.0
    """Vertices that a mesh needs for each of its working copy's, to have anything more to match."""
    lost_detail: float = 2.0
    """Gap between a mesh and its working copy, over the mean gap, past which a place gets a region."""
    detail_margin: Positive = 0.07
    """Length by which a region reaches past its detail: from fingers to the wrist, where the map is sound."""
    largest_region: float = 0.12
    """Area past which a region would be seen little closer than the whole shape is."""
    detail_starts: Count = 8
    """Assignments of a region's own limbs, such as fingers, to start from."""
    detail_lead: float = 5.0
    """Lead in defect that a new map of a region needs over the present one."""
    like_detail: float = 0.5
    """Mismatch of broad relief, from 0 to about 2, past which two regions have no detail in common."""
    detail_settle: Schedule = ((0.07, 6), (0.04, 4))
    """For the map of a region, which has unit area."""

    def __post_init__(self) -> None:
        for each in fields(self):
            check_annotated(f"Settings.{each.name}", getattr(self, each.name), each.type)
