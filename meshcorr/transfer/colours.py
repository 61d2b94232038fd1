"""Colours on vertices and on the points of clouds."""

import numpy as np

from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.io.editing.editor import Editor
from meshcorr.io.formats.materials import vertex_colours
from meshcorr.mesh import Mesh
from meshcorr.render.paint import NO_COUNTERPART
from meshcorr.transfer.sampling import colours_at, is_painted, is_textured


def transfer_colours(match: Correspondence) -> Mesh:
    """The target with the source's vertex colours or, if it has none, those of its texture.

    Either may be a cloud. What has no counterpart keeps its own colour, or is grey.

    Args:
        match: The map from A, the source, into B, the target.
    """
    editor = Editor(match.target)
    editor.set_colours(carried_colours(match, editor))
    return editor.result


def check_coloured(source: Mesh) -> None:
    if not is_painted(source):
        hint = "; it has UVs, which can be carried alone" if source.uv is not None else ""
        raise InputError(f"{source.name}: has no colours or texture image to transfer{hint}")


def carried_colours(match: Correspondence, target: Editor) -> np.ndarray:
    """A colour (n, 3) in [0, 1] for each vertex of the target."""
    source, back = match.source, match.inverse
    check_coloured(source)
    # Exporters write white vertex colours beside a texture.
    if source.colours is not None and (np.ptp(source.colours, axis=0).any() or not is_textured(source)):
        colours = match.push(source.colours, extend=True)
    else:
        colours = colours_at(source, back.faces, back.barycentric)[:, :3] / 255
    return colours if back.overlap.all() else np.where(back.overlap[:, None], colours, own_colours(target))


def own_colours(editor: Editor) -> np.ndarray:
    """How each vertex (n, 3) looks now, by its texture, its colour or its material."""
    mesh = editor.mesh
    if is_textured(mesh):
        face, corner = np.divmod(np.arange(mesh.faces.size), 3)
        colours = np.ones(mesh.vertices.shape)
        colours[mesh.faces.ravel()] = colours_at(mesh, face, np.eye(3)[corner])[:, :3] / 255
        return colours
    if mesh.colours is not None:
        return mesh.colours
    if mesh.is_cloud:
        return np.broadcast_to(NO_COUNTERPART, mesh.vertices.shape)
    return vertex_colours(editor.layer("colour").plain, mesh.faces, len(mesh.vertices))
