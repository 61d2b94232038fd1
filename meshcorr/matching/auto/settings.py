"""Every number of the default matcher that was tuned, stage by stage.

Lengths are for shapes of unit area. The energy has no unit: a lead of 2.5 makes a map e times as likely, and
one of 20 is decisive. The weights that were fitted, not chosen, are in `energy/judge.json`. Numbers that
define a prepared shape or a term, such as the count of samples or a radius of relief, stand with those.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from importlib.resources import files
from typing import Annotated

from meshcorr._support.options import Within, check_annotated
from meshcorr.matching.auto.prepare.lattice import RAYS, SITES

REACHES = 0.07, 0.04, 0.025, 0.015
"""The lengths over which a shell stays stiff as it is softened."""

# Plain numbers may be 0, which switches most things off.
Positive = Annotated[float, Within(1e-6, 1e9)]
Share = Annotated[float, Within(0, 1)]
Count = Annotated[int, Within(1, 10**4)]
Weights = Mapping[str, float]
Schedule = Annotated[tuple[Annotated[int, Within(0, 10**4)], ...], Within(1, len(REACHES))]
"""The number of steps at each of the REACHES."""

_FITTED = json.loads(files(__package__).joinpath("energy/judge.json").read_bytes())


@dataclass(frozen=True)
class Settings:
    """Pass one as `align(a, b, settings=Settings(mending_rounds=0))` to change or switch off a stage."""

    # Landmarks and features
    landmark_stretch: Annotated[float, Within(1, 100)] = 1.6
    """Factor by which a map may change the distance to a landmark before the hints count against it."""
    feature_weight: float = 0.5
    """Hint for the features' whole spread; a landmark's is about 1 for a match on the wrong limb."""
    hint_weight: float = 80.0
    """Energy for each unit of mean gap between the hints that a map joins."""
    near_miss: Positive = 0.1
    """Distance from its partner within which a landmark is met."""
    miss_weight: float = 28.0
    """Energy for each unit of length beyond that, up to one, so that a wrong leg outweighs a wrong ear."""
    landmark_weight: float = 0.3
    """Pull of one landmark on a shell, where the whole surface pulls with 1."""

    # Proposals
    sources: tuple[str, ...] = ("intrinsic", "limbs", "rigid")
    """The names in `proposals.sources.SOURCES` to draw on."""
    survivors: Count = 20
    """Assignments of limbs that are proposed; and proposals, or grown maps, that are followed to the end."""
    sample_radian: float = 0.12
    """Length that a radian between normals counts as, between samples; it keeps a limb's two sides apart."""
    spectral_weight: float = 0.14
    """Length that a unit of the carried eigenfunctions counts as; it keeps touching limbs apart."""
    trait_weight: float = 0.2
    """Length that a unit of relief counts as; the logs of girth and roughness count for half."""
    pin_weight: Positive = 10.0
    """Samples that a pinned one counts as."""
    smoothness: float = 2e-4
    """Area by which a deformation's Dirichlet energy is weighed, against its squared misses."""

    # Growth
    seeds: Count = 64
    """Patches of a part that are sought on the other shape; some must avoid its joints and holes."""
    missing_ray: float = 0.25
    """What it costs a ray to be missing on the other shape, in squared units of its offset."""
    missing_site: float = 0.04
    """Misfit that is charged for a site beyond the rim, so that leaving the surface is no way out."""
    placements: Annotated[int, Within(1, RAYS * SITES)] = 16
    """Places for each seed that are tried rigidly."""
    grown: Count = 3
    """How many of those are grown: a limb looks much the same at several."""
    sweeps: Count = 24
    """Of settling, for the survivors. Every grown map gets a sixth as many."""

    # Search
    moves: tuple[str, ...] = (
        "opening",
        "proposing",
        "growing",
        "grafting",
        "cutting",
        "stiffening",
        "twisting",
        "correcting",
    )
    """Those that are made. `mirror` says whether to reflect."""
    finalists: Count = 6
    """The most maps of one move that become hypotheses."""
    margin: float = 6.0
    """Estimate behind the leader past which a map does not, so that a clear choice is a quick one."""
    same_map: float = 0.04
    """Mean distance within which two maps are one."""
    sure: Share = 0.8
    """Score from which the search makes no further move."""
    greatest_gain: Share = 0.5
    """Share of its energy by which a map might be bettered on the other side, or with a lid off."""
    mending_rounds: int = 3
    """The most limbs that are grafted onto one map."""
    limb_end: Positive = 0.2
    """Length, back from a tip, of the end that is tried at other angles."""
    like_end: Annotated[float, Within(-1, 1)] = 0.67
    """Correlation of fine relief below which an end fits at no angle, so that no twist is worth judging."""

    # Bridges
    least_seam: float = 0.7
    """Length by which a map must tear edges, times their depth of valley, for cuts to be tried.

    It is a quarter of this for a map with a score of 0, as that may tear in the wrong places.
    """
    valley_depth: Annotated[float, Within(-1, 1)] = 0.25
    """The scan is cut along the valleys that are deeper than this, than 3/4 of it, and than 9/16."""
    least_piece: float = 0.004
    """Area under which a valley is only an eye or an ear, and a severed piece is not worth joining."""
    drape_weights: tuple[float, float] = (4.0, 0.035)
    """Of a drape's mismatch of relief and its twist, where its distance from the scan counts as 1."""
    hidden_gap: Positive = 0.03
    """Distance from the scan past which draped skin is taken to be hidden by a contact."""

    # Energy
    weights: Weights = field(default_factory=_FITTED["energy"].copy)
    """Of the terms of the energy, by which every hypothesis is judged."""
    sketch_weights: Weights = field(default_factory=_FITTED["estimate"].copy)
    """Of those that need only the samples, in the estimate of the energy that shortlists proposals."""
    score_weights: Weights = field(default_factory=_FITTED["score"].copy)
    """Of `energy.score.evidence`, in the log odds that a map is wrong."""
    confidence_weights: Weights = field(default_factory=_FITTED["confidence"].copy)
    """Of `energy.confidence.local_evidence`, in the log odds that a map is wrong at a vertex."""
    other_limb: Share = 0.05
    """Share of the area that two maps must send apart, for one to count against the other's score."""
    rim_gap: Positive = 0.08
    """Round trip past which a point that lands on the rim has no counterpart."""

    # Shells
    trial: Schedule = (6, 4, 2)
    """For every hypothesis, on the coarse meshes."""
    settle: Schedule = (26, 6)
    """For a shell that has far to slide: a nearly rigid winner, or a clean shape over a fused scan."""
    polish: Schedule = (0, 4, 5)
    """On the fine meshes, to bring small features together."""
    slide: Schedule = (0, 6, 14, 8)
    """In place of `polish` for shapes with detail, whose grain is clear enough to be worth following far."""
    finish_detail: float = 0.4
    """Share of the weights of normals and grain that is left in the last two steps."""
    shell_radian: Positive = 0.06
    """Length that a radian between normals counts as, on the meshes."""
    relief_weight: float = 0.06
    """Length that a unit of relief counts as; it draws knees to knees."""
    grain_weight: float = 0.008
    """The same for the grain, which replaces relief on the fine meshes unless this is 0. More folds them."""
    like_grain: float = 0.33
    """Correlation of two grains below which relief stays, as between species."""
    momentum: Share = 0.85
    """Share of a step that is repeated: closest points hold a surface back from sliding."""
    yield_strain: Positive = 0.08
    """Strain past which a spring yields, so that joints take the distortion."""
    benefit_of_doubt: float = 2.0
    """Ratio of misfits up to which `initial` is kept: the refined map was fitted to that very measure."""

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
    like_detail: float = 0.5
    """Mismatch of broad relief, from 0 to about 2, past which two regions have no detail in common."""

    def __post_init__(self) -> None:
        for each in fields(self):
            check_annotated(f"Settings.{each.name}", getattr(self, each.name), each.type)


DEFAULT = Settings()
