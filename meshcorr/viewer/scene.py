"""The two meshes and their markers in polyscope."""

import numpy as np
import polyscope
from scipy.spatial.transform import Rotation

from meshcorr.correspondence import Correspondence
from meshcorr.mesh import Mesh
from meshcorr.render.paint import NO_COUNTERPART, confidence_colours
from meshcorr.viewer.body import Body
from meshcorr.viewer.session import Session
from meshcorr.viewer.sides import Side, painted_sides

LAYERS = ("colours", "checkerboard", "confidence")
NAMES = ("A", "B")
SELECTED, PINNED = (1.0, 0.1, 0.05), (0.08, 0.08, 0.1)
FIELD_OF_VIEW = 15.0
MOST_SQUARES = 512


class Figure:
    """One mesh, scaled into the unit ball so that it can turn on the spot without touching the other."""

    def __init__(self, name: str, mesh: Mesh, place: float) -> None:
        self.body = Body.of(mesh)
        self.place, self.rotation = np.array([place, 0, 0]), np.eye(3)
        self.structure = polyscope.register_surface_mesh(
            name,
            self.body.vertices,
            self.body.faces,
            smooth_shade=True,
            back_face_policy="identical" if mesh.is_cloud else "different",
        )
        self.structure.set_selection_mode("vertices_only")

    def paint(self, side: Side, layer: str) -> None:
        self.structure.remove_all_quantities()
        if layer == "checkerboard":
            uv, image = _checker_texture(side.coordinates[self.body.origin[self.body.faces]])
            self.structure.add_parameterization_quantity("squares", uv, defined_on="corners", enabled=False)
            # polyscope takes `filter_mode`, but its annotations leave it out.
            self.structure.add_color_quantity(  # type: ignore[call-arg]
                layer,
                image,
                defined_on="texture",
                param_name="squares",
                image_origin="lower_left",
                filter_mode="nearest",
                enabled=True,
            )
        else:
            colours = side.colours if layer == "colours" else confidence_colours(side.confidence)
            # polyscope takes linear light and applies the display's gamma itself.
            self.structure.add_color_quantity(layer, colours[self.body.origin] ** 2.2, enabled=True)

    def turn_to(self, rotation: np.ndarray) -> None:
        self.rotation = rotation
        self.structure.set_transform(np.r_[np.c_[rotation, self.place], [[0, 0, 0, 1]]])

    def in_scene(self, points: np.ndarray) -> np.ndarray:
        """Points (..., 3) in the mesh's own coordinates, where they are now drawn."""
        return self.body.placed(points) @ self.rotation.T + self.place


def _checker_texture(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Texture coordinates (3m, 2) and an image, a pixel to a square, that is grey for faces with a NaN."""
    half = MOST_SQUARES // 2
    image = np.array([(0.97, 0.95, 0.9), (0.2, 0.4, 0.66)])[np.indices((MOST_SQUARES,) * 2).sum(0) % 2]
    image[0, 0] = np.power(NO_COUNTERPART, 2.2)
    pixels = np.clip(coordinates + half, 1, MOST_SQUARES)
    pixels[np.isnan(pixels).any(axis=(1, 2))] = 0.5
    return pixels.reshape(-1, 2) / MOST_SQUARES, image


class Scene:
    """A on the left and B on the right, before a camera that only pans and zooms."""

    def __init__(self, session: Session, covered: float) -> None:
        """`covered` is the share of the window's width, on the left, that the panel hides."""
        self.session, self.covered = session, covered
        polyscope.set_ground_plane_mode("none")
        polyscope.set_background_color((1.0, 1.0, 1.0))
        polyscope.set_navigation_style("planar")
        polyscope.set_automatically_compute_scene_extents(False)
        polyscope.set_length_scale(4.0)
        polyscope.set_bounding_box((-2, -1, -1), (2, 1, 1))
        self.figures = Figure(NAMES[0], session.match.source, -1), Figure(NAMES[1], session.match.target, 1)
        self.layer = LAYERS[0]
        self._match: Correspondence | None = None
        self._painted: object = None
        self._marked: object = None
        self.reset_view()

    def reset_view(self) -> None:
        self._turn = Rotation.identity()
        width, height = polyscope.get_window_size()
        half_height = max(1.1, 2.05 * height / ((1 - self.covered) * width))
        x = -self.covered * half_height * width / height
        polyscope.set_vertical_fov_degrees(FIELD_OF_VIEW)
        polyscope.look_at((x, 0, half_height / np.tan(np.radians(FIELD_OF_VIEW / 2))), (x, 0, 0))

    def turn(self, right: float, down: float) -> None:
        """Turn both meshes on the spot, as a drag of so many radians would."""
        self._turn = Rotation.from_rotvec((down, right, 0)) * self._turn

    def pick(self, pixel: tuple[float, float]) -> tuple[int, int] | None:
        """The side and the user's vertex under a point of the window."""
        markers: list[polyscope.Structure] = [
            polyscope.get_point_cloud(name) for name in self._marker_names()
        ]
        markers += [polyscope.get_curve_network(name) for name in self._marker_names()]
        for marker in markers:
            marker.set_enabled(False)
        hit = polyscope.pick(screen_coords=pixel)
        for marker in markers:
            marker.set_enabled(True)
        if not hit.is_hit:
            return None
        side = NAMES.index(hit.structure_name)
        return side, int(self.figures[side].body.origin[hit.structure_data["index"]])

    def update(self) -> None:
        """Redraw whatever has changed in the session."""
        session = self.session
        if session.match is not self._match:
            self._match, self._sides = session.match, painted_sides(session.match)
        if (painted := (session.label, self.layer)) != self._painted:
            self._painted = painted
            for figure, side in zip(self.figures, self._sides, strict=True):
                figure.paint(side, self.layer)
        if (
            marked := (session.label, session.selection, session.pins, *self._turn.as_quat())
        ) != self._marked:
            self._marked = marked
            turn, flip = self._turn.as_matrix(), np.diag([-1 if session.match.mirrored else 1, 1, 1])
            for figure, side, each in zip(self.figures, self._sides, (turn, flip @ turn @ flip), strict=True):
                figure.turn_to(each @ side.view)
            self._mark_pairs()

    def _mark_pairs(self) -> None:
        session, selected = self.session, []
        a, b = session.match.source.vertices, session.match.target.vertices
        left, right = self.figures
        if session.selection:
            side, vertex = session.selection
            match = session.leaving(side)
            own = self.figures[side].in_scene(match.source.vertices[vertex])
            partner = self.figures[1 - side].in_scene(match.points[vertex])
            selected.append((own, partner if match.overlap[vertex] else own))
        self._mark("selection", selected, SELECTED)
        self._mark("pins", [(left.in_scene(a[i]), right.in_scene(b[j])) for i, j in session.pins], PINNED)

    def _mark(self, name: str, pairs: list[tuple[np.ndarray, np.ndarray]], colour: tuple[float, ...]) -> None:
        """A ball on each end of each pair, and a thread between them that leads the eye to a hidden one."""
        polyscope.remove_point_cloud(name, error_if_absent=False)
        polyscope.remove_curve_network(name, error_if_absent=False)
        if pairs:
            ends = np.reshape(pairs, (-1, 3))
            threads = np.arange(len(ends)).reshape(-1, 2)
            polyscope.register_point_cloud(name, ends, color=colour).set_radius(0.035, relative=False)
            polyscope.register_curve_network(name, ends, threads, color=colour).set_radius(
                0.004, relative=False
            )

    @staticmethod
    def _marker_names() -> list[str]:
        return [name for name in ("selection", "pins") if polyscope.has_point_cloud(name)]
