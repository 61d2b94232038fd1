"""Each job as one call that ends in a file, keeping all of the mesh's own file that the job does not change.

A `…_writer` does the checks that need no map, so that a command can make them before it aligns.
"""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from meshcorr._support import storage
from meshcorr._support.storage import PathLike
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.morph import Morph
from meshcorr.io.editing import GLTF_SUFFIXES, check_output, editor_for, own_editor
from meshcorr.io.editing.editor import Editor
from meshcorr.io.editing.gltf import GltfEditor
from meshcorr.io.editing.gltf_rig import add_sequence, move_with_rig, read_rig, set_rig
from meshcorr.io.formats.gltf_frame import metres
from meshcorr.mesh import Mesh
from meshcorr.render.film import film, write_gif
from meshcorr.transfer.bake import further_layers
from meshcorr.transfer.colours import carried_colours, check_coloured, own_colours
from meshcorr.transfer.rig import fitted_rig, transfer_rig
from meshcorr.transfer.sampling import is_painted
from meshcorr.transfer.texture import check_mapped, paint, planned_sheets, transfer_uv

Writer = Callable[[Correspondence], None]

MORPH_SECONDS = 2.0
MORPH_STEPS, GIF_STEPS, MOST_STEPS = 8, 20, 200


def save_texture(
    match: Correspondence, path: PathLike, *, bake: bool | None = None, size: int | None = None
) -> None:
    """Write the target with the source's texture, as `transfer_texture` gives it.

    A bake into .obj or glTF includes the source's normal, roughness and metalness maps.

    Args:
        match: The map from A, the source, into B, the target.
        path: The mesh file to write. Its suffix chooses the format.
        bake: True paints a new image in the target's own UVs, and False gives the target UVs into the
            source's image. By default it bakes if its UVs give each face a place of its own.
        size: The side of a baked image, in texels. By default it follows the larger of the two textures.
    """
    texture_writer(match.source, match.target, Path(path), bake, size)(match)


def save_uv(match: Correspondence, path: PathLike) -> None:
    """Write the target with the source's layout of UVs and its texture, as `transfer_uv` gives it.

    Args:
        match: The map from A, the source, into B, the target.
        path: The mesh file to write. Its suffix chooses the format.
    """
    uv_writer(match.source, match.target, Path(path))(match)


def save_colours(match: Correspondence, path: PathLike) -> None:
    """Write the target with the source's colours, as `transfer_colours` gives it.

    Args:
        match: The map from A, the source, into B, the target.
        path: The mesh file to write. Its suffix chooses the format.
    """
    colours_writer(match.source, match.target, Path(path))(match)


def save_rig(match: Correspondence, path: PathLike, *, keep_pose: bool = False) -> None:
    """Write the target as glTF with the skeleton, weights, blend shapes and animations of the source's file.

    Args:
        match: A map from a mesh that was loaded from a rigged glTF file.
        path: A .glb or .gltf file.
        keep_pose: Let the animations move the target from its own pose. By default they put it into the
            source's poses.
    """
    rig_writer(match.source, match.target, Path(path), keep_pose)(match)


def save_wrap(match: Correspondence, path: PathLike) -> None:
    """Write `match.wrap()` with the materials and normals of the source's file and, as glTF, its rig.

    Args:
        match: The map from A, the source, into B, the target.
        path: The mesh file to write. Its suffix chooses the format.
    """
    wrap_writer(match.source, match.target, Path(path))(match)


def save_morph(
    match: Correspondence,
    path: PathLike,
    *,
    steps: int | None = None,
    at: float | None = None,
    travel: bool = False,
) -> None:
    """Write the way from the source to `match.wrap()` as a .gif, or as glTF with morph targets.

    A glTF file also gets an animation that plays the targets.

    Args:
        match: The map from A, the source, into B, the target.
        path: The file to write.
        steps: The number of frames or targets after the source; by default 20 frames or 8 targets.
        at: Write only the mesh at this moment, from 0 to 1, in any mesh format.
        travel: Move to the target's place and size. By default the shape stays in the source's.
    """
    morph_writer(match.source, match.target, Path(path), steps, at, travel)(match)


def texture_writer(source: Mesh, target: Mesh, path: Path, bake: bool | None, size: int | None) -> Writer:
    check_output(path, target, source, uv=True)
    editor = editor_for(target, path)
    groups = planned_sheets(source, editor, bake, size)
    layers = further_layers(own_editor(source))
    if layers and (groups is None or path.suffix.lower() == ".ply"):
        why = "they are only baked into a target's own UVs" if groups is None else "PLY cannot hold them"
        warnings.warn(f"{source.name}: its {', '.join(layers)} maps are left out, as {why}", stacklevel=2)
        layers = {}
    if groups is None and bake is None and editor.own_uv is not None and not isinstance(editor, GltfEditor):
        warnings.warn(
            f"{target.name}: its UVs overlap or collapse, so {path.name} has new ones; --bake keeps them",
            stacklevel=2,
        )

    def write(match: Correspondence) -> None:
        paint(match, editor, groups, layers, size)
        editor.save(path)

    return write


def uv_writer(source: Mesh, target: Mesh, path: Path) -> Writer:
    check_mapped(source, target)
    check_output(path, target, source, uv=True)
    editor = editor_for(target, path)

    def write(match: Correspondence) -> None:
        images = {} if source.texture is None else {"colour": source.texture}
        editor.set_images(dict.fromkeys(np.unique(editor.material).tolist(), images), transfer_uv(match).uv)
        editor.save(path)

    return write


def colours_writer(source: Mesh, target: Mesh, path: Path) -> Writer:
    check_coloured(source)
    check_output(path, target, source)
    editor = editor_for(target, path)

    def write(match: Correspondence) -> None:
        editor.set_colours(carried_colours(match, editor))
        editor.save(path)

    return write


def rig_writer(source: Mesh, target: Mesh, path: Path, keep_pose: bool) -> Writer:
    _check_suffix(path, GLTF_SUFFIXES, "a rig")
    check_output(path, target, source)
    rigged = own_editor(source)
    rig = read_rig(rigged) if isinstance(rigged, GltfEditor) else None
    if rig is None or not (rig.joints or rig.shapes):
        hint = "" if rig else "; they are read from the .glb or .gltf file that a mesh was loaded from"
        raise InputError(f"{source.name}: has no skeleton or blend shapes to transfer{hint}")
    _check_surface(source)
    editor = GltfEditor.of(editor_for(target, path))

    def write(match: Correspondence) -> None:
        set_rig(editor, transfer_rig(match, rig, keep_pose=keep_pose))
        editor.save(path)

    return write


def wrap_writer(source: Mesh, target: Mesh, path: Path) -> Writer:
    _check_surface(source)
    check_output(path, source, target)
    editor = editor_for(source, path)

    def write(match: Correspondence) -> None:
        editor.set_frame(target.space, target.units)
        set_shape(editor, match.wrap().vertices, match.mirrored)
        editor.save(path)

    return write


def morph_writer(
    source: Mesh, target: Mesh, path: Path, steps: int | None, at: float | None, travel: bool
) -> Writer:
    _check_surface(source)
    if steps is not None and at is not None:
        raise InputError("give either the steps of a whole morph or the one moment to write")
    if at is not None and not 0 <= at <= 1:
        raise InputError(f"a morph runs from 0 to 1, so it has no shape at {at}")
    if steps is not None and not 1 <= steps <= MOST_STEPS:
        raise InputError(f"a morph has from 1 to {MOST_STEPS} steps, not {steps}")
    if at is None:
        _check_suffix(path, (*GLTF_SUFFIXES, ".gif"), "a whole morph")
    is_film = at is None and path.suffix.lower() == ".gif"
    if is_film:
        storage.check_writable(path)
    else:
        check_output(path, source, target)
    editor = Editor(source) if is_film else editor_for(source, path)

    def write(match: Correspondence) -> None:
        morph = _morphing(match, travel, path)
        if at is not None:
            set_shape(editor, morph(at), match.mirrored)
            editor.save(path)
            return
        moments = np.linspace(0, 1, (steps or (GIF_STEPS if is_film else MORPH_STEPS)) + 1)
        if is_film:
            eased = moments**2 * (3 - 2 * moments)
            colours = own_colours(editor) if is_painted(source) else None
            write_gif(film([morph(t) for t in eased], source.faces, colours), path, MORPH_SECONDS)
        else:
            shapes = [morph(t) for t in moments]
            _write_targets(GltfEditor.of(editor), shapes, match.mirrored, Path(target.name).stem, path)

    return write


def _write_targets(
    editor: GltfEditor, shapes: list[np.ndarray], mirrored: bool, name: str, path: Path
) -> None:
    if mirrored:
        set_shape(editor, shapes[0], mirrored)
    count = len(shapes) - 1
    names = [*(f"{name} {k / count:.1%}".replace(".0%", "%") for k in range(1, count)), name]
    add_sequence(editor, shapes, names, MORPH_SECONDS, f"morph to {name}")
    editor.save(path)


def set_shape(editor: Editor, vertices: np.ndarray, mirrored: bool) -> None:
    """Set a mesh's vertices, and fit its rig to them if it has one."""
    if isinstance(editor, GltfEditor):
        move_with_rig(
            editor, vertices, mirrored, fitted_rig(read_rig(editor), editor.mesh, vertices, mirrored)
        )
    else:
        editor.set_vertices(vertices, mirrored)


def _morphing(match: Correspondence, travel: bool, path: Path) -> Callable[[float], np.ndarray]:
    """The morph's vertices at each moment. They are in the source's units all the way, or in glTF's."""
    source, target = match.source, match.target
    has_units = source.units or path.suffix.lower() in GLTF_SUFFIXES
    if travel and has_units and target.units and (ratio := metres(target.units) / metres(source.units)) != 1:
        return Morph(source, match.wrap().vertices * ratio, match.mirrored)
    return partial(match.morphing, travel=travel)


def _check_surface(source: Mesh) -> None:
    if source.is_cloud:
        raise InputError(f"{source.name}: is a point cloud; only a mesh can be laid on another shape")


def _check_suffix(path: Path, suffixes: tuple[str, ...], what: str) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: {what} is written as {' or '.join(suffixes)}")
