"""The sphere or disc that a user's faces make once their seams are closed, or what keeps them from it."""

import numpy as np

from meshcorr.errors import InputError
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import welded_in_frame
from meshcorr.mesh.topology import (
    ON_JUNCTION,
    ON_RIM,
    compact,
    components,
    edge_table,
    proper_faces,
    side_partners,
    sides,
)
from meshcorr.mesh.winding import wind_outwards

NEEDED = "a one-to-one map needs two closed surfaces, or two with one hole each, and no handles"


def glued(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Vertices (n, 3) at unit area, faces (m, 3) wound outwards, and each face's origin in the mesh.

    The origin is the user's face (m,), and which of its corners (m, 3) each corner is.
    """
    if mesh.is_cloud:
        raise InputError(f"{mesh.name}: is a point cloud; {NEEDED}")
    welded, _ = welded_in_frame(mesh.vertices, mesh.faces, mesh.name)
    parents = np.flatnonzero((welded.index[mesh.faces] >= 0).all(axis=1))
    own = mesh.faces[parents][proper_faces(mesh.faces[parents])]
    # Only rims are joined: where a closed surface touches itself, welding would spoil it.
    apart = np.arange(1, len(mesh.vertices) + 1)
    apart[sides(own)[side_partners(own) < 0]] = 0
    _, origin, joined = np.unique(
        welded.index * (len(apart) + 1) + apart, return_index=True, return_inverse=True
    )
    vertices, parents = welded.vertices[welded.index[origin]], parents[_single(joined[mesh.faces[parents]])]
    given = joined[mesh.faces[parents]]
    wound = wind_outwards(vertices, given)
    faces = _fans(wound)
    source = np.empty(faces.max() + 1, np.int64)
    source[faces] = wound
    if faults := _faults(faces, origin[source]):
        raise InputError(f"{mesh.name}: has {' and '.join(faults)}; {NEEDED}")
    return vertices[source], faces, parents, (wound[:, :, None] == given[:, None]).argmax(axis=2)


def _single(faces: np.ndarray) -> np.ndarray:
    """Indices of the proper faces, each once, but for flaps: those that lie back to back on a junction."""
    kept = proper_faces(faces)
    others = np.setdiff1d(np.arange(len(faces)), kept)
    as_rows = np.sort(faces, axis=1).view("V24").ravel()
    is_double = np.isin(as_rows[kept], as_rows[others])
    partner = side_partners(faces[kept])
    inner = np.flatnonzero(partner >= 0)
    sheet = components(np.column_stack([inner, partner[inner]]) // 3, len(kept))
    is_flap = np.bincount(sheet, ~is_double) == 0
    is_flap &= np.bincount(sheet.repeat(3), partner == ON_JUNCTION) > 0
    is_flap[np.bincount(sheet).argmax()] = False
    return kept[~is_flap[sheet]]


def _fans(faces: np.ndarray) -> np.ndarray:
    """The faces with a vertex for each fan, so that sheets which only touch come apart."""
    tail, head = sides(faces).T
    partner, count = side_partners(faces), len(tail)
    # Where sheets touch along an edge, each side that runs up it goes with one that runs down.
    crowded = np.flatnonzero(partner == ON_JUNCTION)
    up, down = crowded[tail[crowded] < head[crowded]], crowded[tail[crowded] > head[crowded]]
    up, down = up[np.lexsort((head[up], tail[up]))], down[np.lexsort((tail[down], head[down]))]
    if not (np.array_equal(tail[up], head[down]) and np.array_equal(head[up], tail[down])):
        return compact(faces, faces.max() + 1)[1]
    partner[up], partner[down] = down, up
    inner = np.flatnonzero(partner >= 0)
    first, other = inner - inner % 3, partner[inner] - partner[inner] % 3
    # A side's tail is the corner after the one that it faces.
    at_tail = other + (partner[inner] + np.where(tail[inner] == tail[partner[inner]], 1, 2)) % 3
    at_head = other + (partner[inner] + np.where(tail[inner] == tail[partner[inner]], 2, 1)) % 3
    links = np.column_stack(
        [np.r_[first + (inner + 1) % 3, first + (inner + 2) % 3], np.r_[at_tail, at_head]]
    )
    return components(links, count).reshape(-1, 3)


def _faults(faces: np.ndarray, origin: np.ndarray) -> list[str]:
    """What keeps the faces from being a sphere or a disc. `origin` (n,) gives the user's vertex numbers."""

    def counted(vertices: np.ndarray, one: str, many: str) -> list[str]:
        if len(vertices) < 2:
            return [f"1 {one} (at vertex {origin[vertex]})" for vertex in vertices]
        named = np.unique(origin[vertices]).astype(str)
        return [
            f"{len(vertices)} {many} (at vertices {', '.join([*named[:5], *['...'] * (len(named) > 5)])})"
        ]

    def one_of_each(cells: np.ndarray, among: np.ndarray) -> np.ndarray:
        return among[np.unique(components(cells, count)[among], return_index=True)[1]]

    count, partner, ends = len(origin), side_partners(faces), sides(faces)
    if len(pieces := one_of_each(faces, np.arange(count))) > 1:
        return counted(pieces, "", "separate pieces")
    if (partner == ON_JUNCTION).any():
        edges, _, uses = edge_table(faces)
        return counted(edges[uses > 2, 0], "edge with more than two faces", "edges with more than two faces")
    if (ends[partner >= 0, 0] != ends[partner[partner >= 0], 1]).any():
        return ["a twist that joins its two sides, as a Möbius strip does"]
    rim = ends[partner == ON_RIM]
    holes, euler = one_of_each(rim, rim[:, 0]), count - (len(ends) + len(rim)) // 2 + len(faces)
    if handles := (2 - euler - len(holes)) // 2:
        return [f"{handles} handle{'s' * (handles > 1)}", *counted(holes, "hole", "holes")]
    return counted(holes, "hole", "holes") if len(holes) > 1 else []
