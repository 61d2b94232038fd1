"""A photograph beside a mesh, both in the mesh's colours: as a picture, or in a window."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from meshcorr._support.photographs import Photograph
from meshcorr.geometry.upright import upright_rotation
from meshcorr.learn.data.instances import as_picture, cell_centres
from meshcorr.mesh import Mesh
from meshcorr.render.paint import position_colours
from meshcorr.render.portrait import Portrait
from meshcorr.render.views import THREE_QUARTER
from meshcorr.viewer.window import window

if TYPE_CHECKING:
    from meshcorr.learn.data.prediction import Prediction
    from meshcorr.learn.model import CanonicalMaps

LONGEST_SIDE = 1200


def draw(model: "CanonicalMaps", photograph: Photograph, predictions: Sequence["Prediction"]) -> Image.Image:
    """The paper's figure 2: each animal in the colours of its mesh, with those meshes alongside."""
    painted, _ = _painted_photograph(model, photograph, predictions)
    shown = sorted({each.mesh for each in predictions})
    side = painted.height // max(len(shown), 1)
    figure = Image.new("RGB", (painted.width + side * bool(shown), painted.height), "white")
    figure.paste(painted)
    for row, index in enumerate(shown):
        mesh, view, colours = _painted_mesh(model, index)
        portrait = Portrait(mesh.vertices, mesh.faces, view, (side, side)).coloured(colours)
        figure.paste(Image.fromarray(portrait), (painted.width, row * side))
    return figure


def show(model: "CanonicalMaps", photograph: Photograph, predictions: Sequence["Prediction"]) -> None:
    """Open a window on the photograph and the meshes. A click on an animal marks that point on its mesh."""
    with window() as polyscope:
        polyscope.set_user_callback(PhotographScene(model, photograph, predictions).follow_clicks)
        polyscope.show()


class PhotographScene:
    """The photograph as a square's worth of canvas on the left, and the meshes in a column on the right."""

    def __init__(
        self, model: "CanonicalMaps", photograph: Photograph, predictions: Sequence["Prediction"]
    ) -> None:
        import polyscope

        from meshcorr.viewer.scene import Figure

        painted, size = _painted_photograph(model, photograph, predictions)
        self.model, self.predictions = model, predictions
        self.scale = np.array([2, -2]) / size.max()
        self.corner = np.array([-1.05, 0]) - self.scale * size / 2
        square = np.array([[0, 1], [1, 1], [1, 0], [0, 0]])
        canvas = polyscope.register_surface_mesh(
            "photograph",
            np.c_[self.corner + square * size * self.scale, np.zeros(4)],
            np.array([[0, 1, 2], [0, 2, 3]]),
            material="flat",
        )
        canvas.add_parameterization_quantity("place", square[::-1].astype(float))
        pixels = (np.asarray(painted) / 255) ** 2.2  # polyscope takes linear light
        canvas.add_color_quantity("colours", pixels, defined_on="texture", param_name="place", enabled=True)
        self.figures = {}
        shown = sorted({each.mesh for each in predictions})
        for row, index in enumerate(shown):
            mesh, view, colours = _painted_mesh(model, index)
            figure = self.figures[index] = Figure(f"mesh {index}", mesh, 1.05)
            figure.place[1] = 1 - (2 * row + 1) / len(shown)
            figure.turn_to(view / len(shown))
            figure.structure.add_color_quantity("colours", colours[figure.body.origin] ** 2.2, enabled=True)
        polyscope.set_ground_plane_mode("none")
        polyscope.set_build_default_gui_panels(False)
        polyscope.set_open_imgui_window_for_user_callback(False)
        polyscope.look_at((0, 0, 3.3), (0, 0, 0))

    def follow_clicks(self) -> None:
        from polyscope import imgui

        if imgui.IsMouseClicked(0):  # type: ignore[attr-defined]
            self.select(imgui.GetMousePos())  # type: ignore[attr-defined]

    def select(self, pixel: tuple[float, float]) -> int | None:
        """Join the animal's point under a pixel of the window to its vertex, and return that vertex."""
        import polyscope

        hit = polyscope.pick(screen_coords=pixel)
        if hit.is_hit and hit.structure_name == "photograph":
            point = (hit.position[:2] - self.corner) / self.scale
            for each in self.predictions:
                if (vertex := int(each.vertex_at(point))) >= 0:
                    on_mesh = self.figures[each.mesh].in_scene(self.model.meshes[each.mesh].vertices[vertex])
                    ends, red = np.array([hit.position, on_mesh]), (1.0, 0.1, 0.05)
                    polyscope.register_point_cloud("selection", ends, color=red).set_radius(
                        0.025, relative=False
                    )
                    polyscope.register_curve_network("thread", ends, "line", color=red).set_radius(
                        0.004, relative=False
                    )
                    return vertex
        return None


def _painted_mesh(model: "CanonicalMaps", index: int) -> tuple[Mesh, np.ndarray, np.ndarray]:
    """A mesh, its view and its colours. All take the first one's colours, through the shared space."""
    mesh, hub = model.meshes[index], model.meshes[0]
    colours = position_colours(hub.vertices, hub.faces, _level_view(hub, model.ups[0]))
    if index:
        colours = colours[model.embedding(0).closest(model.embedding(index)().detach().cpu().numpy())]
    return mesh, THREE_QUARTER @ _level_view(mesh, model.ups[index]), colours


def _level_view(mesh: Mesh, up: np.ndarray) -> np.ndarray:
    """The view of a mesh's broad side, with its higher end on the right."""
    points = mesh.vertices[np.isfinite(mesh.vertices).all(1)]
    points, level = points - points.mean(0), upright_rotation(up)[:, ::2]
    right = level @ np.linalg.eigh(np.cov((points @ level).T))[1][:, -1]
    right *= np.copysign(1, (points @ right) @ (points @ up))
    return np.array([right, up, np.cross(right, up)])


def _painted_photograph(
    model: "CanonicalMaps", photograph: Photograph, predictions: Sequence["Prediction"]
) -> tuple[Image.Image, np.ndarray]:
    """The photograph, at a size for looking at, with its animals coloured; and its true width and height."""
    picture = as_picture(photograph)
    size = np.array(picture.size)
    width, height = np.ceil(size * np.clip(size.max(), 600, LONGEST_SIDE) / size.max()).astype(int)
    pixels = np.asarray(picture.resize((width, height))) / 255
    grey, points = pixels.mean(-1, keepdims=True), cell_centres(np.r_[0, 0, size], height, width)
    colours = {mesh: _painted_mesh(model, mesh)[2] for mesh in {each.mesh for each in predictions}}
    for each in reversed(predictions):
        vertices = each.vertex_at(points)
        inside = vertices >= 0
        pixels[inside] = colours[each.mesh][vertices[inside]] * (0.7 + 0.4 * grey[inside])
    return Image.fromarray((255 * pixels.clip(0, 1)).astype(np.uint8)), size
