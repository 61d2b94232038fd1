"""Maps from the mean in place of those from the template.

A map keeps something of its source: it does not reach the tip of a process that is short there. So the mean
of shapes from a template's maps leans towards that template, and the mean is a source that favours none.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from meshcorr._support.jobs import run_jobs
from meshcorr._support.storage import PathLike
from meshcorr.mesh.topology import lengths
from meshcorr.shape_model.building import shape_model
from meshcorr.shape_model.collection import CollectionLike, Remeshed, in_template_connectivity, lies_within

AGREEMENT = 0.1  # of a shape's radius; two maps that typically differ by more are not versions of one map


def matched_to_mean(
    collection: CollectionLike, *, jobs: int | None = None, checkpoint: PathLike | None = None
) -> list[Remeshed]:
    """`in_template_connectivity`, with each shape that can enter a model aligned again, from their mean.

    A shape keeps the collection's map, which cycles have checked, if the new one is doubtful or a different
    map altogether.

    Args:
        collection: The result of `align_collection`.
        jobs: The number of joblib workers.
        checkpoint: A folder that keeps finished alignments, as for `align_collection`.
    """
    from meshcorr.api import prepare

    shapes, targets = in_template_connectivity(collection), collection.prepared
    model = shape_model(shapes, collection.template)
    mean, digest = prepare(model.mean), model.mean.fingerprint
    calls = [(mean, targets[k], shapes[k].mirrored) for k in model.members]
    keys = [(digest, collection.meshes[k].fingerprint, shapes[k].mirrored) for k in model.members]
    found = run_jobs(_matches, calls, label="matching the mean", jobs=jobs, checkpoint=checkpoint, keys=keys)
    for k, points in zip(model.members, found, strict=True):
        gaps = lengths(points - shapes[k].vertices)
        if np.isfinite(gaps).any() and np.nanmedian(gaps) < AGREEMENT * model.sizes[k]:
            shapes[k] = replace(shapes[k], vertices=points)
    return shapes


def _matches(mean: Any, target: Any, mirrored: bool) -> np.ndarray:
    """Where on the target (n, 3) the mean's vertices go; NaN for none, and throughout a doubtful map."""
    from meshcorr.api import align

    match = align(mean, target.lean(), mirror=mirrored)
    return np.where(lies_within(match)[:, None] & (not match.doubtful), match.points, np.nan)
