"""UV textures, with their seams.

A target that has good UVs of its own is baked into. Any other is given UVs into the source's image. A face
whose image on the source crosses a seam has corners in distant parts of the atlas, and interpolating between
them would smear everything in between across it. Such faces are found by testing whether the source's UVs
really are linear over them, and are then treated apart.
"""

from dataclasses import replace

import numpy as np

from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.closest_points import ClosestPoints
from meshcorr.io.editing.editor import Editor, Images, Layer
from meshcorr.io.formats.atlas import Paint, single_texture
from meshcorr.io.formats.materials import colour_bytes, into_first_tile
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import weld
from meshcorr.mesh.mesh import Polygons
from meshcorr.mesh.topology import components
from meshcorr.transfer.bake import Baker, sheets
from meshcorr.transfer.colours import check_coloured
from meshcorr.transfer.sampling import sample, uv_at

__all__ = ["sample", "transfer_texture", "transfer_uv", "uv_at"]

LARGEST_IMAGE = 8192
# A face is probed at its centre, its corners and the middles of its edges. The probes lie just inside it,
# so that a corner which is exactly on a seam takes the face's own side.
_PROBES = 1 / 3 + 0.999 * (np.vstack([np.full(3, 1 / 3), np.eye(3), (1 - np.eye(3)) / 2]) - 1 / 3)
_LINEAR_WITHIN = 0.15  # of the face's longest edge in the atlas; across a seam the error is 0.5
_SAME_WITHIN = 0.02  # of that edge too
_MARGIN = 2  # texels around each painted face, for the viewer's filtering
_MOST_TEXELS = 2**22  # for all painted faces together
_BLOCK = 2**18  # queries at a time


def transfer_texture(match: Correspondence, *, bake: bool | None = None, size: int | None = None) -> Mesh:
    """The target with the source's texture. What has no counterpart keeps its own colour, or is grey.

    Args:
        match: The map from A, the source, into B, the target.
        bake: True paints a new image in the target's own UVs, and False gives the target UVs into the
            source's image. By default it bakes if its UVs give each face a place of its own.
        size: The side of a baked image, in texels. By default it follows the larger of the two textures.
    """
    editor = Editor(match.target)
    paint(match, editor, planned_sheets(match.source, editor, bake, size), {}, size)
    return editor.result


def transfer_uv(match: Correspondence) -> Mesh:
    """The target with UVs in the source's own layout, so that every image made for the source fits.

    A face that crosses a seam stays with the chart under its centre, and overhangs that chart's edge. One
    with no counterpart is put on the single point (0, 0).

    Args:
        match: The map from A, the source, into B, the target.
    """
    check_mapped(match.source, match.target)
    uv = _corner_uv(match, ClosestPoints(match.source))[0]
    uv[_unmatched(match)] = 0
    return replace(match.target, colours=None, uv=uv, texture=match.source.texture)


def check_mapped(source: Mesh, target: Mesh) -> None:
    """Refuse a pair between which no UVs can be carried."""
    if source.uv is None or source.is_cloud:
        raise InputError(f"{source.name}: has no UVs to transfer")
    if target.is_cloud:
        raise InputError(f"{target.name}: is a point cloud, which takes colours but no texture or UVs")


def planned_sheets(
    source: Mesh, target: Editor, bake: bool | None, size: int | None
) -> list[np.ndarray] | None:
    """The faces of each image to bake, or None to give the target new UVs. Refuses what cannot be done."""
    check_coloured(source)
    if size is not None and not 16 <= size <= LARGEST_IMAGE:
        raise InputError(f"the size of an image must be from 16 to {LARGEST_IMAGE} texels, not {size}")
    bake = True if size is not None and bake is None else bake
    groups = None if bake is False else sheets(target, strict=not bake)
    if groups is None:
        if bake:
            raise InputError(
                f"{target.mesh.name}: has no UVs to bake into; unwrap it, or transfer without baking"
            )
        if size is not None:
            raise InputError("a size is for a baked image; without baking the source's own is kept")
        check_mapped(source, target.mesh)
        if source.texture is None:
            raise InputError(f"{source.name}: has no texture image, or its .mtl or image file is missing")
    return groups


def paint(
    match: Correspondence,
    target: Editor,
    groups: list[np.ndarray] | None,
    layers: dict[str, Layer],
    size: int | None,
) -> None:
    """Give the target the source's texture as `planned_sheets` says; if that is a bake, its `layers` too."""
    if groups is None or target.own_uv is None:
        uv, image = _in_source_layout(match, target)
        target.set_images(dict.fromkeys(np.unique(target.material).tolist(), {"colour": image}), uv)  # noqa: RUF024
        return
    images: dict[int, Images] = {}
    baker, unchanged = (
        Baker(match, target, layers),
        size is None and _same_layout(match, target.own_uv, layers),
    )
    textures = [mesh.texture for mesh in (match.source, match.target) if mesh.texture is not None]
    largest = max((np.sqrt(texture[..., 0].size / len(groups)) for texture in textures), default=1024)
    side = size or int(np.clip(2 ** np.round(np.log2(largest)), 256, 4096))
    for faces in groups:
        own = unchanged or baker(faces, target.own_uv[faces], (side, side))
        images |= dict.fromkeys(np.unique(target.material[faces]).tolist(), own)
    target.set_images(images)


def _same_layout(match: Correspondence, uv: np.ndarray, layers: dict[str, Layer]) -> Images:
    """The source's own images, if the map takes every face to one with the same UVs; otherwise none."""
    source, back = match.source, match.inverse
    found = {"colour": (source.uv, source.texture)} | {name: layer[:2] for name, layer in layers.items()}
    if not all(
        own is not None and image is not None and np.array_equal(own, uv) for own, image in found.values()
    ):
        return {}
    gaps = back.points[match.target.faces] - source.vertices[source.faces]
    fits = back.overlap.all() and np.abs(gaps).max() <= 1e-4 * np.ptp(source.vertices)
    return {name: image for name, (_, image) in found.items() if fits and image is not None}


def _in_source_layout(match: Correspondence, target: Editor) -> tuple[np.ndarray, np.ndarray]:
    """Corner UVs, and the source's image with a patch below it for each polygon that crosses a seam."""
    source, baker, unmatched = match.source, Baker(match, target, {}), _unmatched(match)
    assert source.uv is not None and source.texture is not None
    (uv, torn), texture = _corner_uv(match, baker.closest), source.texture
    torn &= ~unmatched
    if torn.any():
        # The enlarged image no longer repeats, so faces that rely on its repeating are painted too.
        polygons, within = _polygons(match.target), into_first_tile(uv)
        torn |= (within > 1).any(axis=(1, 2)) | _disagree(polygons, within, 1e-6)
        uv, torn = within, _whole(polygons, torn) & ~unmatched
        height, width = texture.shape[:2]
        patches, texels = _patches(baker, source, polygons, np.flatnonzero(torn))
        # A few repeated texels keep filtering at the image's border from reaching the patches.
        texture = np.pad(texture, [(_MARGIN,), (_MARGIN,), (0,)], mode="edge")
        patches = np.pad(patches, [(0, 0), (0, max(texture.shape[1] - patches.shape[1], 0)), (0, 0)], "edge")
        texture = np.pad(texture, [(0, 0), (0, patches.shape[1] - texture.shape[1]), (0, 0)], "edge")
        texture = np.vstack([texture, patches])
        uv = uv * (width, height) + (_MARGIN, _MARGIN + len(patches))
        uv[torn] = texels
        uv /= texture.shape[1::-1]
    if unmatched.any():
        uv[unmatched], own = _own_look(target, np.flatnonzero(unmatched))
        uv, texture = single_texture(uv, unmatched.astype(int), [Paint(texture), Paint(own)])  # type: ignore[assignment]
    return uv, texture


def _own_look(target: Editor, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corner UVs (f, 3, 2) into an image that shows these faces as they are."""
    mesh = target.mesh
    if mesh.uv is not None and mesh.texture is not None:
        return mesh.uv[faces], mesh.texture
    # Each polygon is put on one texel of a palette.
    colours = target.layer("colour").plain if mesh.colours is None else mesh.colours[mesh.faces].mean(axis=1)
    polygon = _polygons(mesh).of_face
    palette, index = np.unique(
        colour_bytes(colours[np.searchsorted(polygon, polygon[faces])]), axis=0, return_inverse=True
    )
    side = int(np.ceil(np.sqrt(len(palette))))
    centres = (np.column_stack(np.divmod(index, side)[::-1]) + 0.5) / side
    return centres[:, None].repeat(3, axis=1), np.resize(palette, (side, side, 3))[::-1]


def _polygons(mesh: Mesh) -> Polygons:
    corners = np.arange(mesh.faces.size).reshape(-1, 3)
    return mesh.polygons or Polygons(mesh.faces.ravel(), np.full(len(corners), 3), corners)


def _whole(polygons: Polygons, marked: np.ndarray) -> np.ndarray:
    """The faces (m,) of every polygon that has a marked one."""
    return (np.bincount(polygons.of_face, marked) > 0)[polygons.of_face]


def _unmatched(match: Correspondence) -> np.ndarray:
    """The target's faces (m,) whose polygons have a corner with no counterpart."""
    return _whole(_polygons(match.target), ~match.inverse.overlap[match.target.faces].all(axis=1))


def _agreed(polygons: Polygons, uv: np.ndarray) -> np.ndarray:
    """The corner UVs with one value for each corner of a polygon."""
    table = np.empty((len(polygons.indices), 2))
    table[polygons.corners] = uv
    return table[polygons.corners]


def _disagree(polygons: Polygons, uv: np.ndarray, within: np.ndarray | float) -> np.ndarray:
    return np.abs(_agreed(polygons, uv) - uv).max(axis=(1, 2)) > within


def _charts(mesh: Mesh, uv: np.ndarray) -> np.ndarray:
    """A label (m,) shared by the faces that are joined both on the surface and in the atlas."""
    keys = np.column_stack(
        [weld(mesh.vertices, mesh.faces).index[mesh.faces.ravel()], uv.reshape(-1, 2).round(6)]
    )
    order = np.lexsort(keys.T)
    same = ~np.diff(keys[order], axis=0).any(axis=1)
    return components(np.column_stack([order[:-1], order[1:]])[same] // 3, len(mesh.faces))


def _corner_uv(match: Correspondence, closest: ClosestPoints) -> tuple[np.ndarray, np.ndarray]:
    """The source's UVs (m, 3, 2) on the target's faces, and which faces' polygons cross a seam."""
    uv, back, polygons = match.source.uv, match.inverse, _polygons(match.target)
    assert uv is not None
    corners, charts = back.points[match.target.faces], _charts(match.source, uv)

    def extended(on: np.ndarray, triangles: np.ndarray) -> np.ndarray:
        """The corners' UVs by the affine maps of the source's faces `on` (f, 3)."""
        return uv_at(uv, on.ravel(), closest.in_plane(on.ravel(), triangles.reshape(-1, 3))).reshape(-1, 3, 2)

    blocks = []
    for block in np.array_split(corners, 1 + len(corners) * len(_PROBES) // _BLOCK):
        faces, weights = closest((_PROBES @ block).reshape(-1, 3))
        probed = uv_at(uv, faces, weights).reshape(len(block), -1, 2)
        faces = faces.reshape(len(block), -1)
        result = extended(faces[:, 1:4], block)
        error = np.linalg.norm(_PROBES @ result - probed, axis=2).max(axis=1)
        torn = error > _LINEAR_WITHIN * _longest_edge(result) + 1e-9
        blocks.append((result, torn | (charts[faces] != charts[faces[:, :1]]).any(axis=1), faces[:, 0]))
    result, torn, under = map(np.concatenate, zip(*blocks, strict=True))

    # Faces that agree about a vertex get exactly one UV for it, so that files need no copies of it.
    exact, within = (
        uv_at(uv, back.faces, back.barycentric)[match.target.faces],
        _SAME_WITHIN * _longest_edge(result),
    )
    result = np.where(
        np.abs(result - exact).max(axis=2, keepdims=True) < within[:, None, None], exact, result
    )
    torn = _whole(polygons, torn | _disagree(polygons, result, within + 1e-9))
    first = np.searchsorted(polygons.of_face, polygons.of_face[torn])
    result[torn] = extended(under[first, None].repeat(3, axis=1), corners[torn])
    return _agreed(polygons, result), torn


def _longest_edge(triangles: np.ndarray) -> np.ndarray:
    return np.linalg.norm(triangles - np.roll(triangles, 1, axis=1), axis=2).max(axis=1)


def _patches(
    baker: Baker, source: Mesh, polygons: Polygons, faces: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A grid of squares that each show one polygon of these faces, and the faces' corners in texels, y up."""
    assert source.uv is not None and source.texture is not None
    texture, finite = source.texture, source.finite_faces
    used, square = np.unique(polygons.of_face[faces], return_inverse=True)
    in_texels = _longest_edge(source.uv[finite] * texture.shape[1::-1]).sum()
    density = in_texels / _longest_edge(source.vertices[source.faces[finite]]).sum()
    wanted = 1.5 * density * np.quantile(_longest_edge(baker.corners[faces]), 0.9)
    affordable = np.sqrt(min(_MOST_TEXELS, 2 * texture[..., 0].size + 2**18) / len(used)) - 2 * _MARGIN
    leg = int(max(min(max(wanted, 12), affordable), 2))
    side = leg + 2 * _MARGIN
    columns = max(texture.shape[1] // side, int(np.sqrt(len(used))))
    size = side * -(-len(used) // columns), side * columns

    # Triangles and quads take the corners of their square, and larger polygons the circle within it.
    sizes = polygons.sizes[used[square], None]
    place = polygons.corners[faces] - (np.cumsum(polygons.sizes) - polygons.sizes)[used[square], None]
    angle = 2 * np.pi * (place / np.maximum(sizes, 4) - 3 / 8)
    radius = np.where(sizes > 4, 0.5, np.sqrt(0.5))[..., None]
    origins = side * np.column_stack(np.divmod(square, columns)[::-1]) + _MARGIN
    texels = origins[:, None] + leg * (0.5 + radius * np.dstack([np.cos(angle), np.sin(angle)]))
    return baker(faces, texels / size[::-1], size)["colour"], texels
