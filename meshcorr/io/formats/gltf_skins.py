"""Which nodes of a glTF scene place the vertices of a primitive."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from meshcorr.io.formats.gltf_document import Json


def influences(
    content: Json,
    node: int,
    attributes: Json,
    transforms: dict[int, np.ndarray],
    read: Callable[[Any], np.ndarray],
) -> tuple[sp.csr_array, list[int], np.ndarray]:
    """Weights (n, j) on some nodes, those nodes, and their matrices (j, 4, 4) into the scene.

    The first is the primitive's own `node`, which places only the vertices that no joint holds. `read` gives
    the values of whatever stands for an accessor in `content`.
    """
    entry, count = content["nodes"][node], len(read(attributes["POSITION"]))
    nodes, matrices, weights = [node], transforms[node][None], sp.csr_array((count, 1))
    if "skin" in entry and "JOINTS_0" in attributes:
        skin = content["skins"][entry["skin"]]
        placed = np.array([transforms[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            placed = placed @ read(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT[: len(placed)]
        nodes, matrices = [*nodes, *skin["joints"]], np.vstack([matrices, placed])
        sets = [name.removeprefix("JOINTS") for name in attributes if name.startswith("JOINTS_")]
        joints, shares = (
            np.hstack([read(attributes[kind + n]) for n in sets]) for kind in ("JOINTS", "WEIGHTS")
        )
        rows, slots = np.nonzero(shares > 0)
        weights = sp.csr_array((shares[rows, slots], (rows, joints[rows, slots] + 1)), (count, len(nodes)))
    total = weights.sum(axis=1)
    weights = weights + sp.csr_array((total == 0, (np.arange(count), np.zeros(count, int))), weights.shape)
    return sp.csr_array(sp.diags_array(1 / (total + (total == 0))) @ weights), nodes, matrices
