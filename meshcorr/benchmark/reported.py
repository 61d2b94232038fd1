"""Mean errors that papers report for the published protocols. None of them was measured with meshcorr."""

from typing import NamedTuple

MDND = (
    "Li, Meng, Wang and Liu, MDND: Unsupervised Learning Guided by Non-Differentiable Refinement for Shape "
    "Correspondence, arXiv:2607.15887, table 1."
)
GEOLORA = (
    "Ehm et al., Teaching DINOv3 About Partial 3D Geometry, CVPR 2026, tables 2 and 3. The paper says that "
    "it divides errors by the diameter of the whole shape."
)
RINO = "Gao et al., RINO: Rotation-Invariant Non-Rigid Correspondences, CVPR 2026, quoted at second hand."
SNK = "Attaiki and Ovsjanikov, Shape Non-rigid Kinematics, NeurIPS 2023, quoted at second hand."


class Reported(NamedTuple):
    method: str
    trained: bool
    source: str
    errors: dict[str, float]
    """By the name of the protocol."""


def _whole(*errors: float | None) -> dict[str, float]:
    names = "faust_r", "scape_r", "smal_r", "dt4d_inter", "dt4d_intra", "topkids"
    return {name: error for name, error in zip(names, errors, strict=True) if error is not None}


REPORTED = (
    Reported("ZoomOut", False, MDND, _whole(6.1, 7.5, 38.4, 29.0, 4.0, 33.7)),
    Reported("Smooth Shells", False, MDND, _whole(2.5, 4.7, 36.1, 6.4, 1.2, 10.8)),
    # The table prints 25.4 in both of MWP's columns for DT4D-H, so neither is quoted.
    Reported("MWP", False, MDND, _whole(3.1, 4.1, 20.9, None, None, 5.7)),
    Reported("SNK", False, SNK, _whole(1.8, 4.7, 9.1, None, None, None)),
    Reported("Deep Shells", True, MDND, _whole(1.9, 4.5, 28.7, 31.1, 3.4, 13.7)),
    Reported("ULRSSM", True, MDND, _whole(1.6, 1.8, 4.4, 4.1, 0.9, 9.2)),
    Reported("HybridFMaps", True, MDND, _whole(1.5, 1.8, 3.3, 3.5, 1.0, 5.0)),
    Reported("MDND", True, MDND, _whole(1.6, 1.9, 3.1, 4.4, 1.0, 3.5)),
    Reported(
        "RINO (rotated)",
        True,
        RINO,
        {"faust_r": 1.6, "scape_r": 2.0, "smal_r": 4.6, "shrec16_cuts": 6.7, "shrec16_holes": 12.09},
    ),
    Reported("ULRSSM with GeoLoRA", True, GEOLORA, {"shrec16_cuts24": 1.97, "shrec16_holes": 6.88}),
    Reported("EchoMatch with GeoLoRA", True, GEOLORA, {"cp2p": 2.97}),
)
