"""What may be the floor, table or stand that an object was scanned on.

A support is flat to within the scan's noise, and its edge is free of what stands on it. That tells it from
the side of a box or a cut face, whose edge is where the rest of the object begins. It does not tell it from
a monitor's screen or a truck's bed: only another shape can, in `matching.readings`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from meshcorr.mesh.topology import area_vectors, face_areas, lengths, unit

FEW, MANY, SEEDS = 1500, 20_000, 40  # samples to find planes and to judge them, and planes to start from
LEAST_SHARE = 0.03  # of the samples, on a support and on its object
# Half the thickness of a plane, in deviations of its noise, and its limits in radii of the scene.
DEVIATIONS, THINNEST, THICKEST = 4.0, 1e-4, 0.07
# A curved surface fills the layer above a tangent plane as it fills the plane; above a floor are only feet.
MOST_JUST_ABOVE = 0.3
MOST_WARP = 0.008  # in radii of the support
FREE_EDGE = 0.55  # the share of a support's edge that nothing is near
SECTORS = 32
LEAST_OVER = 0.15  # the share of an object that is over its support
MOST_SUPPORTS = 3  # a stand on a table before a wall


class _Plane(NamedTuple):
    normal: np.ndarray
    offset: float
    tolerance: float

    def heights(self, points: np.ndarray) -> np.ndarray:
        """Above the plane, in tolerances."""
        return (points @ self.normal - self.offset) / self.tolerance


class Spread(NamedTuple):
    """Points all over a surface."""

    points: np.ndarray
    rows: np.ndarray  # the face that each is on
    corners: np.ndarray  # (p, 3) that face's vertices
    weights: np.ndarray  # (p, 3) and the point's weights on them

    @property
    def radius(self) -> float:
        """The points' root mean square distance from their middle."""
        return float(np.sqrt(self.points.var(axis=0).sum()))

    def of(self, values: np.ndarray) -> np.ndarray:
        """Values (n, ...) on the vertices, at the points."""
        return np.einsum("pc,pc...->p...", self.weights, values[self.corners])


def find_supports(vertices: np.ndarray, corners: np.ndarray, piece: np.ndarray) -> list[np.ndarray]:
    """The rows of each support among faces (m, 3), or a cloud's rows (i, i, i), outermost support first.

    All must be finite. `piece` (m,) labels their connected pieces: a piece that only touches a support stays
    whole. If nothing but planes is there, the planes are the object.
    """
    kept = np.arange(len(corners))
    supports: list[np.ndarray] = []
    while len(supports) < MOST_SUPPORTS and (found := _support(vertices, corners[kept], piece[kept])).any():
        supports.append(kept[found])
        kept = kept[~found]
    if not supports:
        return []
    spread = np.linalg.eigvalsh(np.cov(spread_points(vertices, corners[kept], FEW).points.T))
    return supports if spread[0] > 0.03**2 * spread[1] else []


def spread_points(vertices: np.ndarray, corners: np.ndarray, count: int, by_faces: float = 0.0) -> Spread:
    """So many points, spread by area, and the same ones however the mesh is placed and numbered.

    The share `by_faces` of them goes to all faces alike. A cloud gives its own points, each at most once.
    """
    rank, random = _outlying(vertices, corners), np.random.default_rng(0)
    order = np.argsort(sum(rank.take(corner) for corner in corners.T))
    areas = face_areas(vertices, corners)[order]
    if not areas.any():
        chosen = order[random.choice(len(corners), min(count, len(corners)), replace=False)]
        return Spread(vertices[corners[chosen, 0]], chosen, corners[chosen], np.full((len(chosen), 3), 1 / 3))
    areas /= areas.sum()
    chance = (1 - by_faces) * areas + by_faces / len(areas)
    drawn = np.searchsorted(np.cumsum(chance), (np.arange(count) + 0.5) / count)
    held = corners[order[drawn]]
    held, weights = (
        np.take_along_axis(held, rank[held].argsort(axis=1), 1),
        random.dirichlet(np.ones(3), count),
    )
    points = np.einsum("pc,pcx->px", weights, vertices[held])
    return Spread(points, order[drawn], held, weights)


def _outlying(vertices: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Each vertex's distance from the middle of the faces. Position breaks the ties of a symmetric shape."""
    uses = np.bincount(corners.ravel(), minlength=len(vertices))
    offsets = vertices if uses.all() else np.where(uses[:, None] > 0, vertices, 0)
    offsets = offsets - uses @ offsets / corners.size
    return lengths(offsets) + offsets @ (1e-11 * np.sqrt([2, 3, 5]))


def _support(vertices: np.ndarray, corners: np.ndarray, piece: np.ndarray) -> np.ndarray:
    """Which faces are on one support; none if there is no support."""
    # By area alone a ground of two huge triangles would leave the object no samples.
    few = spread_points(vertices, corners, FEW, 0.5)
    many = None
    for plane in _planes(few.points, unit(area_vectors(vertices, corners[few.rows]))):
        many = many or spread_points(vertices, corners, MANY, 0.5)
        if _bears_object(plane, many.points):
            found = _faces_under(plane, vertices, corners, piece)
            return found & ~found.all()
    return np.zeros(len(corners), bool)


def _planes(points: np.ndarray, face_normals: np.ndarray) -> Iterator[_Plane]:
    """Planes that hold many of the points and have few just above them, the thinnest first."""
    centre = np.median(points, axis=0)
    radius = np.quantile(lengths(points - centre), 0.7)
    if len(points) < 10 * SEEDS or radius == 0:
        return
    x = np.c_[(points - centre) / radius, np.ones(len(points))]
    products = (x[:, :, None] * x[:, None]).reshape(-1, 16)
    seeds, facing = x[:: len(x) // SEEDS, :3], face_normals[:: len(x) // SEEDS]
    distances = np.square(x[:, :3]).sum(axis=1) - 2 * seeds @ x[:, :3].T
    held = distances <= np.partition(distances, 24, axis=1)[:, 24:25]
    # On a thin board the nearest points are of both sides, but a face's own plane tells them apart.
    coplanar = np.abs(facing @ x[:, :3].T - (facing * seeds).sum(axis=1, keepdims=True)) < THINNEST
    is_exact = facing.any(axis=1) & (coplanar.mean(axis=1) > LEAST_SHARE)
    held[is_exact] = coplanar[is_exact]
    # Each plane is refitted to what lies within its own noise. On a curved surface that grows without end.
    for _ in range(7):
        shares = held.astype(float)
        moments = (shares @ products).reshape(-1, 4, 4)
        counts = np.maximum(moments[:, 3, 3], 1)
        moments /= counts[:, None, None]
        mean = moments[:, 3, :3]
        normals = np.linalg.eigh(moments[:, :3, :3] - mean[:, :, None] * mean[:, None])[1][:, :, 0]
        offsets = (normals * mean).sum(axis=1)
        gaps = np.abs(heights := np.column_stack([normals, -offsets]) @ x.T)
        # From the mean distance, which feet disturb less than they do the mean square.
        tolerances = np.maximum(DEVIATIONS * np.sqrt(np.pi / 2) * np.vecdot(gaps, shares) / counts, THINNEST)
        held = gaps < 0.65 * np.minimum(THICKEST, tolerances)[:, None]
    heights /= tolerances[:, None]
    counts, seen = held.sum(axis=1), np.zeros(len(points), bool)
    for k in np.lexsort((-counts, tolerances)):
        if tolerances[k] > THICKEST or (held[k] & ~seen).sum() < max(LEAST_SHARE * len(x), counts[k] / 2):
            continue
        for sign in (1, -1):
            above = sign * heights[k]
            is_clear = ((above > 1) & (above < 2)).sum() < MOST_JUST_ABOVE * counts[k]
            if is_clear and (above > 3).mean() > LEAST_SHARE:
                seen |= held[k]
                offset = offsets[k] * radius + normals[k] @ centre
                yield _Plane(sign * normals[k], sign * offset, tolerances[k] * radius)


def _bears_object(plane: _Plane, points: np.ndarray) -> bool:
    heights = plane.heights(points)
    is_flat, is_above, is_below = np.abs(heights) < 1, heights > 1.5, heights < -1.5
    above = points[is_above]
    if min(is_flat.sum(), len(above)) < 12:
        return False
    if np.quantile(heights[is_above], 0.9) * plane.tolerance < 0.1 * lengths(above - above.mean(0)).mean():
        return False
    axes = np.linalg.svd(plane.normal[None])[2]
    level = (points - points[is_flat].mean(axis=0)) @ (axes[1] + 1j * axes[2])
    level *= np.exp(-0.5j * np.angle(np.square(level[is_flat]).sum()))
    sector, reach = (np.angle(level) * SECTORS / (2 * np.pi) // 1).astype(int) % SECTORS, np.abs(level)
    radius = np.sqrt(np.square(reach[is_flat]).mean())
    # A leaf or a person's back is nearly flat too, but noise averages out over a patch, and shape does not.
    patch = (sector // 2 + SECTORS * (3 * reach // radius).astype(int))[is_flat]
    means = np.bincount(patch, heights[is_flat])[patch] / np.bincount(patch)[patch]
    if means.std() * plane.tolerance > MOST_WARP * radius:
        return False

    outwards = np.flatnonzero(is_flat)[np.argsort(-reach[is_flat])]
    outermost = outwards[np.unique(sector[outwards], return_index=True)[1]]
    outline = np.bincount(sector[outermost], reach[outermost], SECTORS)
    if (reach < outline[sector])[is_above].mean() < LEAST_OVER:
        return False
    edge = points[outermost]
    tree = KDTree(above)
    spacing = np.median(tree.query(above[:: len(above) // 200 + 1], 6)[0][:, -1])
    is_free = tree.query(edge)[0] > max(0.1 * radius, 3 * spacing, 4 * plane.tolerance)
    if is_free.sum() < FREE_EDGE * SECTORS:
        return False
    if is_below.mean() < 0.1 * is_above.mean() or is_below.sum() < 12:
        return True
    # With a body under it, it is a stand only if that is squarely built, and what it bears is not.
    return _squareness(points[is_below], plane.normal, 15) > 0.7 and _squareness(above, plane.normal, 6) < 0.5


def _squareness(points: np.ndarray, up: np.ndarray, degrees: float) -> float:
    """The share of a surface that is level or upright, to within this angle."""
    around = points[KDTree(points).query(points[:: len(points) // 400 + 1], min(20, len(points)))[1]]
    around -= around.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][:, :, 0]
    slope = np.degrees(np.arccos(np.minimum(np.abs(normals @ up), 1)))
    return float((np.minimum(slope, 90 - slope) < degrees).mean())


def _faces_under(plane: _Plane, vertices: np.ndarray, corners: np.ndarray, piece: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):  # on vertices of no face
        heights = plane.heights(vertices)
    middle = heights[corners].mean(axis=1)
    is_low = middle < 1
    # Noise lifts a little of a support above the tolerance. Only beside the object is that the object.
    doubtful, feet = np.flatnonzero(~is_low & (middle < 2)), corners[(middle >= 2) & (middle < 10), 0]
    if len(doubtful) and len(feet):
        width = lengths(vertices[corners[doubtful, 1]] - vertices[corners[doubtful, 0]])
        reach = 3 * plane.tolerance + 2 * width
        tree = KDTree(vertices[feet], balanced_tree=False, compact_nodes=False)
        gaps = tree.query(vertices[corners[doubtful, 0]], distance_upper_bound=reach.max())[0]
        is_low[doubtful] = gaps > reach
    areas = face_areas(vertices, corners)
    if not areas.any():
        return is_low
    low = np.bincount(piece, areas * is_low)
    is_all_support, is_joined = low > 0.98 * np.bincount(piece, areas), low > 0.2 * low.max()
    return is_all_support[piece] | (is_joined[piece] & is_low)
