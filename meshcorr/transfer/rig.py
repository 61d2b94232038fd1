"""Skeletons with their skin weights, blend shapes and animations."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from meshcorr.correspondence import Correspondence
from meshcorr.mesh.rig import Rig
from meshcorr.transfer.skeleton import fitted_rig


def transfer_rig(match: Correspondence, rig: Rig, *, keep_pose: bool = False) -> Rig:
    """A rig of the source, as one of the target.

    What has no counterpart moves with the nearest part that has, and has no part in the blend shapes.
    """
    fitted = fitted_rig(rig, match.source, match.wrap().vertices, match.mirrored, keep_pose)
    back = match.inverse
    shapes = {name: back.pull(np.nan_to_num(steps), fill=0) for name, steps in fitted.shapes.items()}
    if not fitted.joints:
        return replace(fitted, weights=sp.csr_array((len(back.faces), 0)), shapes=shapes)
    # Players read four joints to a vertex unless the file has more.
    most = max(np.diff(fitted.weights.indptr).max(), 4)
    return replace(fitted, weights=_largest(back.matrix @ fitted.weights, most), shapes=shapes)


def _largest(weights: sp.csr_array, count: int) -> sp.csr_array:
    """The `count` largest weights in each row, scaled to sum to 1."""
    entries = weights.tocoo()
    order = np.lexsort((-entries.data, entries.row))
    kept = order[np.arange(len(order)) - weights.indptr[entries.row] < count]
    rows, shares = entries.row[kept], entries.data[kept]
    return sp.csr_array((shares / np.bincount(rows, shares)[rows], (rows, entries.col[kept])), weights.shape)
