"""How implausible a map is. Each measure is taken in both directions, on the part that the shapes share."""

import numpy as np

from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.shell import ElasticShell, moved_normals
from meshcorr.matching.auto.prepare.sketch import SLOPED_MODES, Sketch
from meshcorr.matching.auto.refine.elastic import Deformed, has_counterpart
from meshcorr.matching.auto.search.registration import Candidates, matched_values, shared_part, smooth_fit
from meshcorr.matching.lifting import round_trip
from meshcorr.mesh.topology import area_vectors, sum_at_vertices, unit

SKETCH_WEIGHTS = {
    "stretch": 65.0,  # of the distances to nearby samples
    "round trip": 18.0,
    "handedness": 18.0,  # what rejects mirror images
    "change of pose": 3.0,
    "uncovered": 14.0,
    "unevenness": 200.0,  # distance from the nearest smooth map
    "girth": 12.0,
    "fine relief": 40.0,
    "broad relief": 55.0,
    "roughness": 20.0,
    "unshared": 15.0,
}
SHELL_WEIGHTS = {
    "round trip": 180.0,
    "folds": 8.0,
    "normals": 11.0,
    "fine relief": 70.0,
    "broad relief": 50.0,
    "change of pose": 5.0,
    "twist": 13.0,  # between the rotations of neighbouring vertices
}


def sketch_defect(a: Sketch, b: Sketch, maps: Candidates) -> np.ndarray:
    """The defect (c,) of each candidate."""
    terms = _sketch_terms(a, b, maps) + _sketch_terms(b, a, maps.reversed())
    return terms @ np.array(list(SKETCH_WEIGHTS.values()))


def shell_defect(a: ElasticShell, b: ElasticShell, forward: Deformed, backward: Deformed) -> float:
    """The defect of an elastic registration."""
    terms = _shell_terms(a, b, forward, backward) + _shell_terms(b, a, backward, forward)
    return float(terms @ np.array(list(SHELL_WEIGHTS.values())))


def reverses_orientation(a: Sketch, b: Sketch, candidate: Candidates) -> bool:
    """Whether a single map is a mirror image."""
    return bool(_sketch_terms(a, b, candidate)[0, list(SKETCH_WEIGHTS).index("handedness")] > 1.3)


def folded(a: ElasticShell, b: ElasticShell, forward: Deformed) -> np.ndarray:
    """For each vertex of a, the share of the faces around it whose image is turned over."""
    faces, count = a.shape.faces, len(a.weights)
    images = area_vectors(b.shape.sample(b.shape.vertices, forward.points), faces)
    facing = np.einsum("fc,fkc->f", images, b.shape.sample(b.shape.normals, forward.points)[faces])
    return sum_at_vertices((facing <= 0) * 1.0, faces, count) / np.diff(a.shape.rings[0])


def _sketch_terms(a: Sketch, b: Sketch, maps: Candidates) -> np.ndarray:
    forward, backward, pins = maps
    own = np.arange(forward.shape[1])
    shared = shared_part(a, b, forward, backward)
    shares = shared / shared.sum(axis=1, keepdims=True)
    images, normals = b.positions[forward], b.normals[forward]

    before = a.distances[own[:, None], a.neighbours] / a.distances.mean()
    after = (
        b.distances.ravel()[forward[:, :, None] * len(b.samples) + forward[:, a.neighbours]]
        / b.distances.mean()
    )
    scale = np.ones((len(forward), 1), np.float32)
    if a.on_rim.any() or b.on_rim.any():
        scale = (shares * after.mean(axis=2)).sum(axis=1, keepdims=True) / (shares @ before.mean(axis=1))[
            :, None
        ]
        scale = scale.clip(0.3, 3)
    weights, targets = matched_values(
        a, b, Candidates(forward, backward, np.full_like(pins, -1)), b.positions
    )
    coefficients = smooth_fit(a, weights, targets, SLOPED_MODES)
    carried = unit(np.cross(*(a.slopes[:, None] @ coefficients)))
    terms = [
        np.abs(after / scale[..., None] - before).mean(axis=2),
        a.distances[own, np.take_along_axis(backward, forward, axis=1)] / a.distances.mean(),
        1 - np.einsum("csx,csx->cs", carried, normals),
        1 - np.einsum("csx,csx->cs", a.normals @ best_rotation(a.positions, images, shared), normals),
        weights < 1.5,
        np.linalg.norm(a.basis[:, :SLOPED_MODES] @ coefficients - images, axis=2) / scale,
        *np.moveaxis(np.abs(a.traits - b.traits[forward]), 2, 0),
    ]
    return np.column_stack(
        [*(np.einsum("cs,cs->c", term, shares) for term in terms), 1 - shared.mean(axis=1)]
    )


def _shell_terms(a: ElasticShell, b: ElasticShell, forward: Deformed, backward: Deformed) -> np.ndarray:
    rotations = a.local_similarities(forward.moved)[0]
    edges = a.springs.edges
    twist = np.linalg.norm(np.subtract(*rotations[edges.T]), axis=(1, 2))
    normals = b.shape.sample(b.shape.normals, forward.points)
    terms = [
        round_trip(a.shape, b.shape, forward.points, backward.points),
        folded(a, b, forward),
        1 - (moved_normals(forward.moved, a.shape.faces) * normals).sum(axis=1),
        *np.abs(a.relief - b.shape.sample(b.relief, forward.points)).T,
        1
        - (a.shape.normals @ best_rotation(a.shape.vertices, forward.moved, a.weights) * normals).sum(axis=1),
        np.bincount(edges.ravel(), twist.repeat(2)) / np.bincount(edges.ravel()),
    ]
    return np.average(terms, axis=1, weights=a.weights * (has_counterpart(b, forward.points) + 1e-6))
