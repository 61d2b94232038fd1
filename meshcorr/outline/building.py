"""Building dense, sparse and patch appearance models from photographs and corresponding points."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay, QhullError

from meshcorr._support.photographs import Photograph, read_photograph
from meshcorr._support.progress import progress
from meshcorr.errors import InputError
from meshcorr.geometry.shape_statistics import generalised_procrustes, principal_modes
from meshcorr.outline.curves import Outline, apply_similarity, as_points, best_similarity, invert_similarity
from meshcorr.outline.features import FEATURES, Pyramid, feature_window, sample_features
from meshcorr.outline.fitting import Level, precompute
from meshcorr.outline.formats import photograph_of
from meshcorr.outline.model import BARE_POINTS, KINDS, Model
from meshcorr.outline.shape_flow import ShapeFlow

Shapes = Sequence[Outline] | Sequence[np.ndarray] | np.ndarray

_PATCH = 17
_DIAGONALS, _MOST_SCALES = range(32, 513), 4


class _Sampling(NamedTuple):
    """Where a level samples a shape x: at weights @ x, scaled to the level, plus offsets."""

    lattice: np.ndarray
    weights: sparse.csr_array
    offsets: np.ndarray | float = 0.0


def build_model(
    shapes: ShapeFlow | Shapes,
    photographs: Sequence[Photograph] | None = None,
    *,
    kind: str = "patch",
    features: str | None = None,
    points: Shapes | None = None,
    diagonal: int = 150,
    scales: int = 3,
    stride: int | None = None,
    shape_modes: int | Sequence[int] = 20,
    appearance_modes: int | Sequence[int] = 100,
) -> Model:
    """An active appearance model of N photographs.

    Args:
        shapes: A `ShapeFlow` or, for sparse and patch models, points that correspond already: an array (N, n,
            2), or outlines with equal curves.
        photographs: Paths or arrays; by default the files beside the outlines' own.
        kind: "patch" samples 17 × 17 pixels around each point. "dense" samples the object's pixels, each
            moved by the flow. "sparse" samples the points' convex hull, warped affinely on each Delaunay
            triangle.
        features: "grey", "sift8" or "sift36". The default is "sift36" for patches, and otherwise "sift8".
        points: With a flow, the points that the model finds, such as the result of `flow.propagate`; by
            default those of `flow.sample()`.
        diagonal: That of the mean shape's box at the finest scale, in pixels.
        scales: The number of scales, each twice the last.
        stride: The distance between samples in pixels; by default 4 for "sift36", and otherwise 2.
        shape_modes: A number for each scale, or one for the finest, which then halves with the scale.
        appearance_modes: The same for appearance.
    """
    features = features or ("sift36" if kind == "patch" else "sift8")
    stride = stride or (4 if features == "sift36" else 2)
    _check_options(kind, features, diagonal, scales, stride)
    shape_counts, appearance_counts = (
        _per_scale(counts, scales) for counts in (shape_modes, appearance_modes)
    )
    flow = shapes if isinstance(shapes, ShapeFlow) else None
    if flow is None and (kind == "dense" or points is not None):
        raise InputError("a dense model, and `points`, need the ShapeFlow that `align` returns")
    source = (shapes.sample() if points is None else points) if isinstance(shapes, ShapeFlow) else shapes
    outlines = corresponding_outlines(source)
    if photographs is None:
        photographs = [photograph_of(outline) for outline in (flow.outlines if flow else outlines)]
    if len(photographs) != len(outlines) or (flow and len(flow) != len(outlines)):
        raise InputError(f"there are {len(photographs)} photographs for {len(outlines)} sets of points")

    rows, count = np.array([outline.points for outline in outlines]), len(outlines[0].points)
    if flow and kind == "dense":
        pixels, lattice = masked_pixels(flow, diagonal / stride)
        rows = np.concatenate([rows, flow.propagate(pixels)], axis=1)
    mean, basis, variances, poses = shape_model(rows, count, diagonal)

    level_scales = 0.5 ** np.arange(scales)[::-1]
    if kind == "dense":
        samplings = [_dense_sampling(lattice, count, round(1 / scale)) for scale in level_scales]
    else:
        sample = _patch_sampling if kind == "patch" else _triangle_sampling
        samplings = [sample(mean * scale, stride) for scale in level_scales]
    if min(len(sampling.lattice) for sampling in samplings) < 9:
        raise InputError(
            "the object covers too few pixels; use a patch model, a longer diagonal or fewer scales"
        )

    samples: list[list[np.ndarray]] = [[] for _ in samplings]
    for photograph, outline, shape, pose in progress(
        zip(photographs, outlines, rows, poses, strict=True), label="photographs", total=len(rows)
    ):
        image = read_photograph(photograph, grey=True)
        if ((shape[:count] > -1) & (shape[:count] < image.shape[::-1])).all(axis=1).mean() < 0.5:
            raise InputError(
                f"{outline.label}: most points lie outside its photograph, "
                f"of {image.shape[1]} by {image.shape[0]} pixels"
            )
        pyramid, in_frame = Pyramid(image), apply_similarity(invert_similarity(pose), shape)
        for scale, sampling, values in zip(level_scales, samplings, samples, strict=True):
            places = scale * (sampling.weights @ in_frame) + sampling.offsets
            window, corner = feature_window(pyramid, pose * [1 / scale, 1], places, features)
            values.append(sample_features(window, (places - corner).astype(np.float32)))

    levels = tuple(
        _level(scale, stride, sampling, mean, basis[: 4 + k], np.array(values), m)
        for scale, sampling, values, k, m in zip(
            level_scales, samplings, samples, shape_counts, appearance_counts, strict=True
        )
    )
    return Model(
        kind, features, outlines[0].with_points(mean[:count], "mean"), mean, basis, variances, levels
    )


def shape_model(
    shapes: np.ndarray, count: int, diagonal: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The mean, basis and variances of a `Model` of shapes (N, r, 2), and the mean's pose (N, 2) in each.

    The mean is turned as the shapes are on average, and the box of its first `count` rows has this diagonal.
    """
    mean = generalised_procrustes(shapes)[1]
    turn = sum(a / abs(a) for a, _ in (best_similarity(mean, shape) for shape in shapes))
    mean = apply_similarity(np.array([np.exp(1j * np.angle(turn)), 0]), mean)
    mean *= diagonal / np.hypot(*np.ptp(mean[:count], axis=0))
    poses = np.array([best_similarity(mean, shape) for shape in shapes])
    # Undoing these poses leaves differences from the mean that are orthogonal to the four similarities.
    _, modes, variances = principal_modes(
        np.array(
            [
                apply_similarity(invert_similarity(pose), shape)
                for pose, shape in zip(poses, shapes, strict=True)
            ]
        )
    )
    similarities = np.array(
        [mean, mean[:, ::-1] * [-1, 1], *np.broadcast_to(np.eye(2)[:, None], (2, *mean.shape))]
    )
    similarities /= np.linalg.norm(similarities, axis=(1, 2), keepdims=True)
    return mean, np.concatenate([similarities, modes]), variances, poses


def corresponding_outlines(shapes: Shapes) -> list[Outline]:
    """Shapes as outlines, given that they have the same curves with the same numbers of points."""
    outlines = [
        shape
        if isinstance(shape, Outline)
        else Outline(
            {BARE_POINTS: as_points(cast(np.ndarray, shape), f"shape {n}")}, False, name=f"shape {n}"
        )
        for n, shape in enumerate(shapes)
    ]
    if len(outlines) < 2:
        raise InputError(f"a model needs at least two shapes, not {len(outlines)}")
    for outline in outlines:
        outline.require_all_points()
        if outline.slices != outlines[0].slices:
            raise InputError(
                f"{outline.label}: its points do not correspond to those of {outlines[0].label}; "
                "align them first"
            )
        if not np.ptp(outline.points, axis=0).any():
            raise InputError(f"{outline.label}: all its points coincide")
    return outlines


def masked_pixels(flow: ShapeFlow, steps: float) -> tuple[np.ndarray, np.ndarray]:
    """A grid on the mask, with this many steps to the reference's diagonal: places and indices, (s, 2)."""
    spacing = np.hypot(*np.ptp(flow.reference.points, axis=0)) / steps
    ticks = np.arange(0, len(flow.mask) - 1, spacing).round().astype(int)
    indices = np.argwhere(flow.mask[np.ix_(ticks, ticks)])[:, ::-1]
    return indices * spacing, indices - indices.min(axis=0)


def piecewise_affine(corners: np.ndarray, places: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Barycentric weights (p, n) for the `places` within the hull of `corners`, and which those are."""
    try:
        mesh = Delaunay(corners)
    except QhullError:
        raise InputError("a sparse model needs points that span an area; use a patch model") from None
    triangles = mesh.find_simplex(places)
    inside = triangles >= 0
    transforms = mesh.transform[triangles[inside]]
    two = np.einsum("pij,pj->pi", transforms[:, :2], places[inside] - transforms[:, 2])
    weights, starts = np.column_stack([two, 1 - two.sum(axis=1)]), np.arange(0, 3 * len(two) + 1, 3)
    return sparse.csr_array(
        (weights.ravel(), mesh.simplices[triangles[inside]].ravel(), starts), (len(two), len(corners))
    ), inside


def _dense_sampling(lattice: np.ndarray, count: int, step: int) -> _Sampling:
    kept = np.flatnonzero((lattice % step == 0).all(axis=1))
    return _Sampling(
        lattice[kept] // step, sparse.eye_array(count + len(lattice), format="csr")[count + kept]
    )


def _triangle_sampling(mean: np.ndarray, stride: int) -> _Sampling:
    lattice = np.argwhere(np.ones((np.ptp(mean, axis=0)[::-1] // stride).astype(int) + 1))[:, ::-1]
    weights, inside = piecewise_affine(mean, mean.min(axis=0) + stride * lattice)
    return _Sampling(lattice[inside], weights)


def _patch_sampling(mean: np.ndarray, stride: int) -> _Sampling:
    side = (_PATCH - 1) // stride + 1
    within, owners = np.argwhere(np.ones((side, side)))[:, ::-1], np.arange(len(mean)).repeat(side**2)
    within = np.tile(within, (len(mean), 1))
    # The patches are laid out in rows, with gaps so that none is another's neighbour.
    tiles = np.stack(np.divmod(owners, int(np.ceil(np.sqrt(len(mean)))))[::-1], axis=1)
    return _Sampling(
        tiles * (side + 1) + within,
        sparse.eye_array(len(mean), format="csr")[owners],
        stride * (within - (side - 1) / 2),
    )


def _level(
    scale: float,
    stride: int,
    sampling: _Sampling,
    mean: np.ndarray,
    basis: np.ndarray,
    samples: np.ndarray,
    modes: int,
) -> Level:
    places = (scale * (sampling.weights @ mean) + sampling.offsets).astype(np.float32)
    moves = np.array([scale * (sampling.weights @ mode) for mode in basis], np.float32)
    average, appearance, variances = principal_modes(samples, modes)
    appearance = np.vstack([average, appearance])
    return Level(
        scale,
        stride,
        sampling.lattice,
        places,
        moves,
        appearance,
        variances,
        *precompute(sampling.lattice, stride, moves, appearance),
    )


def _per_scale(counts: int | Sequence[int], scales: int) -> list[int]:
    listed = (
        [-(-counts // 2**n) for n in range(scales)][::-1]
        if isinstance(counts, int | np.integer)
        else list(counts)
    )
    if len(listed) != scales or min(listed) < 0:
        raise InputError(
            f"give one number of modes, or one for each of the {scales} scales, none negative; not {counts}"
        )
    return listed


def _check_options(kind: str, features: str, diagonal: int, scales: int, stride: int) -> None:
    for name, value, choices in (("kind", kind, KINDS), ("features", features, FEATURES)):
        if value not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    for name, number, allowed in (
        ("diagonal", diagonal, _DIAGONALS),
        ("scales", scales, range(1, _MOST_SCALES + 1)),
        ("stride", stride, range(1, 9)),
    ):
        if number not in allowed:
            raise InputError(
                f"{name} must be a whole number from {allowed[0]} to {allowed[-1]}, not {number}"
            )
