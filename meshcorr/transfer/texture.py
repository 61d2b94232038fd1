"""UV textures, with their seams.

A face of the target whose image on the source crosses a seam has corners in distant parts of the atlas,
and interpolating between them would smear everything in between across it. Such faces are found by
testing whether the source's UVs really are linear over them, and are then treated apart.
"""

from dataclasses import replace

import numpy as np

from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import weld
from meshcorr.mesh.formats.materials import into_first_tile
from meshcorr.mesh.topology import components

# A face is probed at its centre, its corners and the middles of its edges. The probes lie just inside it,
# so that a corner which is exactly on a seam takes the face's own side.
_PROBES = 1 / 3 + 0.999 * (np.vstack([np.full(3, 1 / 3), np.eye(3), (1 - np.eye(3)) / 2]) - 1 / 3)
_LINEAR_WITHIN = 0.15  # of the face's longest edge in the atlas; across a seam the error is 0.5
_MARGIN = 2  # texels around each painted face, for the viewer's filtering
_MOST_TEXELS = 2**22  # for all painted faces together; each costs a closest-point query
_BLOCK = 2**18  # queries at a time


def transfer_texture(match: Correspondence) -> Mesh:
    """The target with the source's texture.

    Faces that land within one chart point into the source's image, at its full resolution. Each face
    that crosses a seam is painted into a patch of its own, in rows added below the image.
    """
    source = match.source
    if source.uv is None or source.texture is None:
        lacks = "UVs" if source.uv is None else "texture image, or its .mtl or image file is missing"
        raise InputError(f"{source.name}: has no {lacks}")
    closest, corners = ClosestPoints(source), match.inverse.points[match.target.faces]
    uv, torn = _corner_uv(closest, source.uv, corners)
    texture = source.texture
    if torn.any():
        # The enlarged image no longer repeats, so faces that rely on its repeating are painted too.
        uv = into_first_tile(uv)
        torn |= (uv > 1).any(axis=(1, 2))
        height, width = texture.shape[:2]
        patches, texels = _paint(closest, source.uv, texture, corners[torn])
        # A few repeated texels keep filtering at the image's border from reaching the patches.
        texture = np.pad(texture, [(_MARGIN,), (_MARGIN,), (0,)], mode="edge")
        patches = np.pad(patches, [(0, 0), (0, max(texture.shape[1] - patches.shape[1], 0)), (0, 0)], "edge")
        texture = np.pad(texture, [(0, 0), (0, patches.shape[1] - texture.shape[1]), (0, 0)], "edge")
        texture = np.vstack([texture, patches])
        uv = uv * (width, height) + (_MARGIN, _MARGIN + len(patches))
        uv[torn] = texels
        uv /= texture.shape[1::-1]
    return replace(match.target, colours=None, uv=uv, texture=texture)


def transfer_uv(match: Correspondence) -> Mesh:
    """The target with UVs in the source's own layout, so that every image made for the source fits.

    A face that crosses a seam stays with the chart under its centre, and overhangs that chart's edge.
    """
    source = match.source
    if source.uv is None:
        raise InputError(f"{source.name}: has no UVs")
    uv, _ = _corner_uv(ClosestPoints(source), source.uv, match.inverse.points[match.target.faces])
    return replace(match.target, colours=None, uv=uv, texture=source.texture)


def uv_at(uv: np.ndarray, faces: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """Corner UVs (m, 3, 2) at points on the given faces (p,), as (p, 2)."""
    return np.einsum("pc,pcd->pd", barycentric, uv[faces])


def sample(texture: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """The bilinear colours (p, channels), in 0..255, of a repeating image at (p, 2)."""
    height, width = texture.shape[:2]
    uv = np.where(np.abs(uv - 0.5) < 0.501, uv, uv % 1)
    x = np.clip(uv[:, :1] * width - 0.5, 0, width - 1)
    y = np.clip((1 - uv[:, 1:]) * height - 0.5, 0, height - 1)
    left, top = x[:, 0].astype(int), y[:, 0].astype(int)
    right, bottom = np.minimum(left + 1, width - 1), np.minimum(top + 1, height - 1)
    upper, lower = ((1 - x % 1) * texture[row, left] + x % 1 * texture[row, right] for row in (top, bottom))
    return (1 - y % 1) * upper + y % 1 * lower


def _charts(mesh: Mesh, uv: np.ndarray) -> np.ndarray:
    """A label (m,) shared by the faces that are joined both on the surface and in the atlas."""
    keys = np.column_stack(
        [weld(mesh.vertices, mesh.faces).index[mesh.faces.ravel()], uv.reshape(-1, 2).round(6)]
    )
    order = np.lexsort(keys.T)
    same = ~np.diff(keys[order], axis=0).any(axis=1)
    return components(np.column_stack([order[:-1], order[1:]])[same] // 3, len(mesh.faces))


def _corner_uv(closest: ClosestPoints, uv: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """UVs (f, 3, 2) for triangles (f, 3, 3) that have their corners on the source, and which cross a seam."""
    charts, results, tears = _charts(closest.mesh, uv), [], []
    for block in np.array_split(corners, 1 + len(corners) * len(_PROBES) // _BLOCK):
        faces, weights = closest((_PROBES @ block).reshape(-1, 3))
        probed = uv_at(uv, faces, weights).reshape(len(block), -1, 2)
        faces = faces.reshape(len(block), -1)

        def extended(on: np.ndarray, triangles: np.ndarray) -> np.ndarray:
            """The corners' UVs by the affine maps of the faces `on` (f, 3)."""
            weights = closest.in_plane(on.ravel(), triangles.reshape(-1, 3))
            return uv_at(uv, on.ravel(), weights).reshape(-1, 3, 2)

        result = extended(faces[:, 1:4], block)
        error = np.linalg.norm(_PROBES @ result - probed, axis=2).max(axis=1)
        torn = error > _LINEAR_WITHIN * _longest_edge(result) + 1e-9
        torn |= (charts[faces] != charts[faces[:, :1]]).any(axis=1)
        result[torn] = extended(faces[torn, :1].repeat(3, axis=1), block[torn])
        results.append(result)
        tears.append(torn)
    return np.vstack(results), np.concatenate(tears)


def _longest_edge(triangles: np.ndarray) -> np.ndarray:
    return np.linalg.norm(triangles - np.roll(triangles, 1, axis=1), axis=2).max(axis=1)


def _paint(
    closest: ClosestPoints, uv: np.ndarray, texture: np.ndarray, corners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A grid of patches that show triangles (f, 3, 3) of the source, and their corners in texels, y up."""
    mesh, finite = closest.mesh, closest.mesh.finite_faces
    in_texels = _longest_edge(uv[finite] * texture.shape[1::-1]).sum()
    density = in_texels / _longest_edge(mesh.vertices[mesh.faces[finite]]).sum()
    wanted = 1.5 * density * np.quantile(_longest_edge(corners), 0.9)
    affordable = np.sqrt(min(_MOST_TEXELS, 2 * texture[..., 0].size + 2**18) / len(corners)) - 2 * _MARGIN
    leg = int(max(min(max(wanted, 8), affordable), 2))
    side = leg + 2 * _MARGIN

    # Each triangle is the lower left half of its square; texels outside it repeat its border.
    t, s = (np.mgrid[:side, :side] + 0.5 - _MARGIN).clip(0, leg) / leg
    over = np.maximum(s + t - 1, 0) / 2
    grid = np.dstack([1 - s - t + 2 * over, s - over, t - over]).reshape(-1, 3)
    distinct, texel_to_distinct = np.unique(grid.round(9), axis=0, return_inverse=True)
    distinct = 1 / 3 + 0.999 * (distinct - 1 / 3)
    painted = []
    for block in np.array_split(corners, 1 + len(corners) * len(distinct) // _BLOCK):
        colours = sample(texture, uv_at(uv, *closest((distinct @ block).reshape(-1, 3))))
        painted.append(colours.round().astype(np.uint8).reshape(len(block), len(distinct), texture.shape[2]))

    columns = max(texture.shape[1] // side, int(np.sqrt(len(corners))))
    rows = -(-len(corners) // columns)
    squares = np.pad(np.vstack(painted), [(0, rows * columns - len(corners)), (0, 0), (0, 0)], mode="edge")
    squares = squares[:, texel_to_distinct].reshape(rows, columns, side, side, -1)
    image = squares.transpose(0, 2, 1, 3, 4).reshape(rows * side, columns * side, -1)[::-1]
    origins = side * np.column_stack(np.divmod(np.arange(len(corners)), columns)[::-1]) + _MARGIN
    return image, origins[:, None] + leg * np.array([[0, 0], [1, 0], [0, 1]])
