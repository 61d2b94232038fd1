"""pyFM (Magnet; `pip install pyfmaps`) as a matcher: a functional map from descriptors, then ZoomOut."""

import numpy as np
from pyFM.functional import FunctionalMapping
from pyFM.mesh import TriMesh

from meshcorr.benchmark.matchers import Arrays


def match(
    a: Arrays,
    b: Arrays,
    *,
    landmarks: np.ndarray | None = None,
    descriptor: str = "HKS",
    every: int = 5,
    modes: int = 30,
    laplacian: float = 30.0,
    commutativity: float = 0.1,
    orientation: float = 10.0,
    final_modes: int = 100,
    step: int = 5,
) -> np.ndarray:
    """A vertex of B for each vertex of A. The defaults won the search that docs/benchmarks.md describes."""
    # pyFM carries functions from its first mesh to its second, so its points go the other way.
    model = FunctionalMapping(TriMesh(*b, area_normalize=True), TriMesh(*a, area_normalize=True))
    model.preprocess(
        descr_type=descriptor,
        subsample_step=every,
        k_process=max(final_modes, 128),
        landmarks=None if landmarks is None else landmarks[:, ::-1],
    )
    model.fit((modes, modes), w_descr=1, w_lap=laplacian, w_dcomm=commutativity, w_orient=orientation)
    refined = model.zoomout_refine(nit=(final_modes - modes) // step, step=step)
    return model.get_p2p(refined)
