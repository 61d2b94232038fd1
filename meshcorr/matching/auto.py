"""The default matcher: propose many maps, register each, keep the best."""

import numpy as np

from meshcorr.geometry.surface import Reduction, Surface
from meshcorr.matching import elastic, proposals
from meshcorr.matching.lifting import Matching, round_trip, to_finer
from meshcorr.matching.registration import Maps, join, matched_values, register, smooth_fit
from meshcorr.matching.sketch import Sketch, sketch
from meshcorr.correspondence import round_trip_confidence
from meshcorr.geometry.procrustes import best_rotation
from meshcorr.mesh import MeshLike
from meshcorr.mesh.topology import unit


def working_copy(mesh: MeshLike) -> Surface:
    return Surface.from_mesh(mesh, 3500, even=True)


def _defect(a: Sketch, b: Sketch, maps: Maps) -> np.ndarray:
    p, q = maps
    da, db = a.distances / a.distances.mean(), b.distances / b.distances.mean()
    weight = (1 / da.size + np.exp(-4 * da) / np.exp(-4 * da).sum())[:64] * 4
    stretch = (abs(db[p[:, :64, None], p[:, None]] - da[:64]) * weight).sum(axis=(1, 2))
    trip = da[np.arange(len(da)), np.take_along_axis(q, p, 1)].mean(axis=1)
    normals = unit(np.cross(*(a.slopes[:, None] @ smooth_fit(a, *matched_values(b.positions, maps), 40))))
    return stretch + trip - 0.3 * (normals * b.normals[p]).sum(axis=-1).mean(axis=1)


def match(
    a: Surface,
    b: Surface,
    *,
    landmarks: np.ndarray | None = None,
    initial: Maps | None = None,
    features: Maps | None = None,
) -> Matching:
    """The map between two working copies."""
    ca, cb = (Reduction(s.vertices, s.faces, 1000) for s in (a, b))
    sa, sb = sketch(ca), sketch(cb)
    starts = (proposals.rigid_starts(sa, sb), proposals.intrinsic_starts(sa, sb))
    forward, backward = map(np.concatenate, zip(*starts, strict=True))
    maps = register(sa, sb, (forward, backward), [8, 10, 12, 15, 18, 22, 27, 33, 40])
    best = (_defect(sa, sb, maps) + _defect(sb, sa, maps[::-1])).argmin()
    maps = maps[0][[best]], maps[1][[best]]
    sides = []
    for x, y, cx, cy, m in ((sa, sb, ca, cb, maps), (sb, sa, cb, ca, maps[::-1])):
        w, t = matched_values(join(y.positions, 0.015 * y.basis), m)
        turn = best_rotation(x.positions, t[..., :3], w)[0]
        t[..., :3] -= x.positions @ turn
        moved = x.vertex_basis @ smooth_fit(x, w, t, 40)[0]
        moved[:, :3] += cx.vertices @ turn
        sides.append((moved, join(cy.vertices, 0.015 * y.vertex_basis)))
    p, q = elastic.nearest_both_ways(
        np.hstack([sides[0][0], sides[1][1]]), np.hstack([sides[0][1], sides[1][0]])
    )
    f, g, _, _ = elastic.relax(
        ca,
        cb,
        (elastic.shell(ca), elastic.shell(cb)),
        cb.at_vertices(p),
        ca.at_vertices(q),
        np.geomspace(0.08, 0.02, 12),
        0,
        0.06,
    )
    f, g = to_finer(ca, cb, f), to_finer(cb, ca, g)
    confidence = round_trip_confidence(round_trip(a, b, f, g)), round_trip_confidence(round_trip(b, a, g, f))
    return Matching(f, g, confidence, float(confidence[0].mean()))
