"""Check the user's arguments, hand a method its working copies, and return its map on the user's meshes."""

import inspect
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from importlib import import_module
from numbers import Integral
from operator import attrgetter
from typing import Any

import numpy as np

from meshcorr._support.options import non_negative
from meshcorr._support.storage import PathLike
from meshcorr._support.threads import in_threads
from meshcorr.correspondence import Correspondence, Deferred
from meshcorr.errors import InputError
from meshcorr.geometry.surface import Surface
from meshcorr.io import MeshLike
from meshcorr.matching.auto.guidance import NO_LANDMARKS
from meshcorr.matching.auto.inspection import Candidate, every_candidate
from meshcorr.matching.auto.names import checked
from meshcorr.matching.auto.prepare.shape import working_copy as default_working_copy
from meshcorr.matching.auto.refine.elastic import SCALE_LIMITS
from meshcorr.matching.auto.settings import Settings
from meshcorr.matching.collection import Collection, match_collection
from meshcorr.matching.landmarks import checked_landmarks, pin
from meshcorr.matching.lifting import lift, lower, lower_values
from meshcorr.matching.method import Arrays, Method, WorkingMap
from meshcorr.matching.one_to_one import checked_patches, one_to_one
from meshcorr.matching.prepared_mesh import PreparedMesh
from meshcorr.matching.readings import Reading, alternatives_of, best_reading
from meshcorr.matching.reviewing import lift_vertex_maps
from meshcorr.mesh import Mesh
from meshcorr.mesh.objects import Part

# Each module meets the contract in `matching.method`. They are named, not imported, as some need torch.
METHODS = {
    "auto": "meshcorr.matching.auto.pipeline",
    "fmap": "meshcorr.matching.functional_maps",
    "zoomout": "meshcorr.matching.zoomout",
    "deep_shells": "meshcorr.learn.deep_shells",
    "universal": "meshcorr.learn.universal",
}


def align(
    a: MeshLike | PreparedMesh,
    b: MeshLike | PreparedMesh,
    *,
    method: str | Method = "auto",
    landmarks: Any = None,
    initial: Correspondence | None = None,
    features: Any = None,
    mirror: bool | None = None,
    scale: float | None = None,
    bijective: bool = False,
    **options: Any,
) -> Correspondence:
    """The dense map from shape A into shape B, with its inverse.

    Args:
        a: A path, a Mesh, (vertices, faces), points (n, 3), a trimesh or a result of `prepare`, in any pose,
            scale and vertex order. It may be a part of the other shape, or only overlap it.
        b: The same.
        method: A name in `METHODS`, or your own function: see `meshcorr.matching.method`.
        landmarks: Pairs (vertex of A, vertex of B), counted from 0, which the default method meets exactly.
        initial: A map between the same meshes, to refine.
        features: Arrays (n, d) and (m, d) on the vertices of A and of B, which a good map preserves.
        mirror: Whether the map reverses orientation, as from a left bone to a right one. None decides it.
        scale: Length on B for a unit of length on A; 1 if their units agree. None finds it.
        bijective: Make the map continuous and one-to-one. The shapes must be two spheres or two discs.
        **options: These go to the method. One that it does not use is an error.
    """
    function, working_copy = _method(method)
    shapes = in_threads(PreparedMesh.of, [(a,), (b,)])
    meshes = shapes[0].mesh, shapes[1].mesh
    pairs = checked_landmarks([] if landmarks is None else landmarks, *meshes)
    known = {
        "features": _checked_features(features, *meshes),
        "mirror": _checked_side(mirror),
        "scale": _checked_scale(scale),
    }
    options |= {name: value for name, value in known.items() if value is not None}
    _check_options(
        method, function, [*options, *["landmarks"] * bool(len(pairs)), *["initial"] * (initial is not None)]
    )
    if initial is not None:
        if not isinstance(initial, Correspondence):
            raise InputError("initial must be a Correspondence; make one with Correspondence.from_vertex_map")
        initial.check_meshes(*meshes)
    if not isinstance(bijective, bool | np.bool_):
        raise InputError(f"bijective must be True or False, not {bijective!r}")
    patches = checked_patches(*meshes, pairs) if bijective else None

    match = _reading(*shapes, method=method, options=options, landmarks=pairs, initial=initial).match
    again = partial(align, *meshes, method=method, landmarks=pairs, initial=initial, **options)
    afresh = partial(alternatives_of, again) if working_copy is default_working_copy else tuple
    match = replace(match, make_alternatives=Deferred(match.make_alternatives, afresh))
    return one_to_one(match, *patches, pairs) if patches else match


def prepare(mesh: MeshLike | PreparedMesh) -> PreparedMesh:
    """The default matcher's work on one shape, done once. `align` takes the result in place of the shape.

    Its `save` writes an .npz file, which this function and `align` read.

    Args:
        mesh: A path, a `Mesh`, or a shape in any other form that `align` takes.
    """
    return PreparedMesh.of(mesh).completed()


def candidates(
    a: MeshLike | PreparedMesh,
    b: MeshLike | PreparedMesh,
    *,
    mirror: bool = False,
    settings: Settings | None = None,
) -> list[Candidate]:
    """Every map from A into B that the default matcher registers on one side, best first, with its terms.

    The maps are as the vote sees them, before refinement. Only the largest object in each file takes part.

    Args:
        a: The source, as for `align`.
        b: The target, as for `align`.
        mirror: Whether to list mirrored maps in place of direct ones.
        settings: The tuned numbers of the matcher, if not its defaults.
    """
    source, target, mirror = PreparedMesh.of(a), PreparedMesh.of(b), bool(_checked_side(mirror))
    scenes = source.scenes[0], target.scenes[0]
    if not (source.is_settled and target.is_settled):
        scenes = _reading(source, target, options={"mirror": mirror, "settings": settings})[:2]
    return every_candidate(source.narrowed(scenes[0]), target.narrowed(scenes[1]), mirror, checked(settings))


def align_collection(
    meshes: Iterable[MeshLike],
    *,
    template: int | None = None,
    mirror: bool | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    checkpoint: PathLike | None = None,
) -> Collection:
    """Maps among all the meshes, consistent over cycles: `result[i, j]` runs from mesh i into mesh j.

    Args:
        meshes: Each as for `align`. Only the largest object in each takes part.
        template: The number of the mesh through which every map passes; by default the most typical.
        mirror: None lets left and right be mixed, and False says that they are not.
        settings: Of the default matcher, for every pair.
        jobs: The number of joblib workers, unless `joblib.parallel_config` has set a backend.
        checkpoint: A folder that keeps finished alignments, so that a run that was stopped picks up there.
    """
    if isinstance(meshes, str | os.PathLike):
        raise InputError(f"a collection is a list of meshes, not the one path {meshes}")
    if _checked_side(mirror):
        raise InputError(
            "the meshes of a collection cannot all be mirror images of each other; leave mirror out"
        )
    loaded = [PreparedMesh.of(mesh).mesh for mesh in meshes]
    if len(loaded) < 2:
        raise InputError(f"a collection needs at least 2 meshes, not {len(loaded)}")
    if template is not None and not (isinstance(template, Integral) and 0 <= template < len(loaded)):
        raise InputError(
            f"template must be the number of a mesh, from 0 to {len(loaded) - 1}, not {template!r}"
        )
    read = partial(_reading, options={"mirror": mirror, "settings": settings})
    return match_collection(loaded, read, template, mirror, checked(settings), jobs, checkpoint)


def _method(method: str | Method) -> tuple[Callable[..., WorkingMap | Arrays], Callable[[Mesh], Surface]]:
    if callable(method):
        return method, Surface.from_mesh
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    module = import_module(METHODS[method])
    return module.match, getattr(module, "working_copy", Surface.from_mesh)


def _reading(
    a: PreparedMesh,
    b: PreparedMesh,
    *,
    method: str | Method = "auto",
    options: dict[str, Any],
    landmarks: np.ndarray = NO_LANDMARKS,
    initial: Correspondence | None = None,
) -> Reading:
    here, there = in_threads(attrgetter("scenes"), [(a,), (b,)])
    align_pair = partial(_align_parts, *_method(method), [a, b], options)
    return best_reading(here, there, align_pair, landmarks, initial, "features" in options)


def _align_parts(
    function: Callable[..., WorkingMap | Arrays],
    working_copy: Callable[[Mesh], Surface],
    shapes: list[PreparedMesh],
    options: dict[str, Any],
    a: Part,
    b: Part,
    landmarks: np.ndarray,
    initial: Correspondence | None,
) -> Correspondence:
    def copy_of(shape: PreparedMesh, part: Part) -> Surface:
        return shape.working_copy(part) if working_copy is default_working_copy else working_copy(part.mesh)

    source, target = in_threads(copy_of, [(shapes[0], a), (shapes[1], b)])
    options = dict(options)
    if len(landmarks):
        options["landmarks"] = np.c_[source.nearest[landmarks[:, 0]], target.nearest[landmarks[:, 1]]]
    if initial is not None:
        options["initial"] = lower(source, target, initial)
    if features := options.get("features"):
        options["features"] = (
            lower_values(source, features[0][a.vertices]),
            lower_values(target, features[1][b.vertices]),
        )
    if "scale" in options:
        options["scale"] *= source.frame.size / target.frame.size
        if (
            all(each.is_plain for each in shapes)
            and not SCALE_LIMITS[0] <= options["scale"] <= SCALE_LIMITS[1]
        ):
            raise InputError(
                f"at this scale {a.mesh.name} has {options['scale'] ** 2:.3g} times the area of "
                f"{b.mesh.name}, which is too unequal to match; check their units, or leave scale out"
            )
    found = function(source, target, **options)
    if not isinstance(found, WorkingMap):
        return lift_vertex_maps(source, target, *found)
    match = lift(source, target, found, initial, unfold=working_copy is default_working_copy)
    return pin(match, landmarks) if len(landmarks) else match


def _check_options(method: str | Method, function: Callable[..., Any], given: list[str]) -> None:
    parameters = list(inspect.signature(function).parameters.values())[2:]
    known = [each.name for each in parameters]
    if not any(each.kind is each.VAR_KEYWORD for each in parameters):
        for name in set(given).difference(known):
            label = getattr(method, "__name__", method)
            raise InputError(
                f"method {label!r} does not use {name!r}; it takes {', '.join(known) or 'no options'}"
            )


def _checked_side(mirror: Any) -> bool | None:
    if mirror is not None and not isinstance(mirror, bool | np.bool_):
        raise InputError(f"mirror must be True, False or None, not {mirror!r}")
    return None if mirror is None else bool(mirror)


def _checked_scale(scale: Any) -> float | None:
    if scale is not None and not non_negative("scale", scale):
        raise InputError("scale must be more than zero")
    return scale and float(scale)


def _checked_features(features: Any, a: Mesh, b: Mesh) -> Arrays | None:
    if features is None:
        return None
    counts = len(a.vertices), len(b.vertices)
    wanted = f"features must be two arrays, ({counts[0]}, d) on {a.name} and ({counts[1]}, d) on {b.name}"
    try:
        on_a, on_b = (
            np.asarray(each.detach().cpu() if hasattr(each, "detach") else each, float) for each in features
        )
        on_a, on_b = on_a.reshape(len(on_a), -1), on_b.reshape(len(on_b), -1)
    except (TypeError, ValueError):
        raise InputError(wanted) from None
    if (len(on_a), len(on_b)) != counts or on_a.shape[1] != on_b.shape[1] or not on_a.size:
        raise InputError(f"{wanted}, not {on_a.shape} and {on_b.shape}")
    for values, mesh in ((on_a, a), (on_b, b)):
        if not np.isfinite(values[np.isfinite(mesh.vertices).all(axis=1)]).all():
            raise InputError(f"the features on {mesh.name} must be finite")
    return on_a, on_b
