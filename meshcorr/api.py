"""Choose a method, hand it working copies, and return its map on the user's meshes."""

import inspect
import os
from collections.abc import Iterable
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np

from meshcorr._support.threads import in_threads
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.surface import Surface
from meshcorr.matching.collection import Collection, match_collection
from meshcorr.matching.landmarks import checked_landmarks, pin
from meshcorr.matching.lifting import WorkingMap, lift, lower, vertex_matching
from meshcorr.mesh import MeshLike, as_mesh

# Each module has `match(a, b, *, options)`, and may have its own `working_copy(mesh)`.
METHODS = {
    "auto": "meshcorr.matching.auto.pipeline",
    "fmap": "meshcorr.matching.functional_maps",
    "zoomout": "meshcorr.matching.zoomout",
    "deep_shells": "meshcorr.learn.deep_shells",
    "universal": "meshcorr.learn.universal",
}


def align(
    a: MeshLike,
    b: MeshLike,
    *,
    method: str = "auto",
    landmarks: Any = None,
    initial: Correspondence | None = None,
    **options: Any,
) -> Correspondence:
    """The dense map from mesh A into mesh B, with its inverse.

    Each mesh is a path, a Mesh, (vertices, faces) or a trimesh.Trimesh, in any pose, scale and vertex
    order. `landmarks` are pairs (vertex of A, vertex of B), counted from 0, which the default method meets
    exactly. `initial` is a map between the same meshes to refine. Other options go to the method; one
    that it does not use is an error.
    """
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    module = import_module(METHODS[method])
    meshes = as_mesh(a), as_mesh(b)
    pairs = checked_landmarks([] if landmarks is None else landmarks, *meshes)
    given = [*options, *["landmarks"] * bool(len(pairs)), *["initial"] * (initial is not None)]
    known = list(inspect.signature(module.match).parameters)[2:]
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"method {method!r} does not use {unknown[0]!r}; it takes {', '.join(known)}")
    if initial is not None:
        if not isinstance(initial, Correspondence):
            raise InputError("initial must be a Correspondence; make one with Correspondence.from_vertex_map")
        initial.check_meshes(*meshes)

    source, target = in_threads(
        getattr(module, "working_copy", Surface.from_mesh), [(mesh,) for mesh in meshes]
    )
    if len(pairs):
        options["landmarks"] = np.stack([source.nearest[pairs[:, 0]], target.nearest[pairs[:, 1]]], axis=1)
    if initial is not None:
        options["initial"] = lower(source, target, initial)
    result = module.match(source, target, **options)
    if not isinstance(result, WorkingMap):
        return lift(source, target, vertex_matching(source, target, *result))
    match = lift(source, target, result)
    return pin(match, pairs) if len(pairs) else match


def align_collection(
    meshes: Iterable[MeshLike], *, template: int | None = None, jobs: int | None = None
) -> Collection:
    """Maps among all the meshes, consistent over cycles: `result[i, j]` runs from mesh i into mesh j.

    Every map passes through one mesh: number `template`, or by default the most typical. The work is
    shared among `jobs` joblib workers, or by the backend that `joblib.parallel_config` has set.
    """
    if isinstance(meshes, str | os.PathLike):
        raise InputError(f"a collection is a list of meshes, not the one path {meshes}")
    loaded = [as_mesh(mesh) for mesh in meshes]
    if len(loaded) < 2:
        raise InputError(f"a collection needs at least 2 meshes, not {len(loaded)}")
    if template is not None and not (isinstance(template, Integral) and 0 <= template < len(loaded)):
        raise InputError(
            f"template must be the number of a mesh, from 0 to {len(loaded) - 1}, not {template!r}"
        )
    return match_collection(loaded, template, jobs)
