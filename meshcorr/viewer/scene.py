"""The two meshes and their markers in polyscope."""

import numpy as np
import polyscope
from scipy.spatial.transform import Rotation

from meshcorr.correspondence import Correspondence
from meshcorr.mesh import Mesh
from meshcorr.mesh.clean import welded_surface, wind_outwards
from meshcorr.render.paint import confidence_colours
from meshcorr.viewer.session import Session
from meshcorr.viewer.sides import Side, painted_sides

LAYERS = ("colours", "checkerboard", "confidence")
NAMES = ("A", "B")
SELECTED, PINNED = (1.0, 0.1, 0.05), (0.08, 0.08, 0.1)
FIELD_OF_VIEW = 15.0


class Figure:
    """One mesh, scaled into the unit ball so that it can turn on the spot without touching the other."""

    def __init__(self, name: str, mesh: Mesh, place: float) -> None:
        welded = welded_surface(mesh)
        self.origin = welded.origin
        self.centre = (welded.vertices.min(0) + welded.vertices.max(0)) / 2
        self.radius = np.linalg.norm(welded.vertices - self.centre, axis=1).max()
        self.place, self.rotation = np.array([place, 0, 0]), np.eye(3)
        vertices = (welded.vertices - self.centre) / self.radius
        self.structure = polyscope.register_surface_mesh(
            name,
            vertices,
            wind_outwards(vertices, welded.faces),
            smooth_shade=True,
            back_face_policy="different",
        )
        self.structure.set_selection_mode("vertices_only")

    def paint(self, side: Side, layer: str) -> None:
        self.structure.remove_all_quantities()
        if layer == "checkerboard":
            self.structure.add_parameterization_quantity(
                layer,
                side.coordinates[self.origin],
                viz_style="checker",
                checker_size=1.0,
                checker_colors=((0.97, 0.95, 0.9), (0.2, 0.4, 0.66)),
                enabled=True,
            )
        else:
            colours = side.colours if layer == "colours" else confidence_colours(side.confidence)
            # polyscope takes linear light and applies the display's gamma itself.
            self.structure.add_color_quantity(layer, colours[self.origin] ** 2.2, enabled=True)

    def turn_to(self, rotation: np.ndarray) -> None:
        self.rotation = rotation
        self.structure.set_transform(np.r_[np.c_[rotation, self.place], [[0, 0, 0, 1]]])

    def in_scene(self, points: np.ndarray) -> np.ndarray:
        """Points (..., 3) in the mesh's own coordinates, where they are now drawn."""
        return (points - self.centre) / self.radius @ self.rotation.T + self.place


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
        return side, int(self.figures[side].origin[hit.structure_data["index"]])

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
            for figure, side in zip(self.figures, self._sides, strict=True):
                figure.turn_to(self._turn.as_matrix() @ side.view)
            self._mark_pairs()

    def _mark_pairs(self) -> None:
        session, selected = self.session, []
        a, b = session.match.source.vertices, session.match.target.vertices
        if session.selection:
            side, vertex = session.selection
            partner = session.leaving(side).points[vertex]
            selected.append((partner, b[vertex]) if side else (a[vertex], partner))
        self._mark("selection", selected, SELECTED)
        self._mark("pins", [(a[on_a], b[on_b]) for on_a, on_b in session.pins], PINNED)

    def _mark(self, name: str, pairs: list[tuple[np.ndarray, np.ndarray]], colour: tuple[float, ...]) -> None:
        """A ball on each end of each pair, and a thread between them that leads the eye to a hidden one."""
        polyscope.remove_point_cloud(name, error_if_absent=False)
        polyscope.remove_curve_network(name, error_if_absent=False)
        if pairs:
            ends = np.array([self.figures[side].in_scene(pair[side]) for pair in pairs for side in (0, 1)])
            threads = np.arange(len(ends)).reshape(-1, 2)
            polyscope.register_point_cloud(name, ends, color=colour).set_radius(0.035, relative=False)
            polyscope.register_curve_network(name, ends, threads, color=colour).set_radius(
                0.004, relative=False
            )

    @staticmethod
    def _marker_names() -> list[str]:
        return [name for name in ("selection", "pins") if polyscope.has_point_cloud(name)]
