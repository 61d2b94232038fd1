"""The viewer's panel, mouse and keys, and the loop that serves them."""

# polyscope fills in its imgui module at run time.
# mypy: disable-error-code="attr-defined"

from collections.abc import Callable
from functools import partial

import polyscope
from polyscope import imgui

from meshcorr.errors import InputError
from meshcorr.viewer.scene import LAYERS, NAMES, Scene
from meshcorr.viewer.session import Session
from meshcorr.viewer.sides import verdict

PANEL_WIDTH = 300
DRAG_PIXELS = 4
"""A press that moves further than this is a drag, not a click."""
HELP = (
    "Click a point to see its match. Shift-click where it belongs on the other mesh to pin the pair. "
    "Drag to turn, right-drag to move, scroll to zoom."
)


class Controls:
    """Widgets only ask for work. It is done between frames, once the window has said that it is busy."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.width = PANEL_WIDTH * polyscope.get_ui_scale()
        self.scene = Scene(session, covered=min(self.width / polyscope.get_window_size()[0], 0.5))
        self.file_name, self.message = session.free_name(), ""
        self.is_open, self.is_closing = True, False
        self._work: list[Callable[[], object]] = []
        self._is_click = self._is_pressed = False

    def run(self) -> None:
        """Serve the window until it is closed."""
        polyscope.set_build_default_gui_panels(False)
        polyscope.set_open_imgui_window_for_user_callback(False)
        polyscope.set_frame_tick_limit_fps_mode("block_to_hit_target")
        polyscope.set_user_callback(self._frame)
        while self.is_open:
            self.scene.update()
            polyscope.frame_tick()
            if polyscope.window_requests_close():
                self._close()
            while self._work:
                try:
                    self._work.pop(0)()
                except Exception as error:  # Whatever went wrong, the pins and maps so far must survive it.
                    expected = isinstance(error, InputError | OSError)
                    self.message = str(error) if expected else f"That failed: {error!r}"

    def _frame(self) -> None:
        imgui.SetNextWindowPos((0, 0))
        imgui.SetNextWindowSize((self.width, imgui.GetIO().DisplaySize[1]))
        imgui.Begin("meshcorr", imgui.ImGuiWindowFlags_NoDecoration & ~imgui.ImGuiWindowFlags_NoScrollbar)
        imgui.PushTextWrapPos(0)
        if self.is_closing:
            self._closing_panel()
        else:
            self._map_panel()
            self._pin_panel()
            self._file_panel()
        imgui.Separator()
        imgui.TextUnformatted("Working..." if self._work else self.message or HELP)
        imgui.PopTextWrapPos()
        imgui.End()
        self._mouse()

    def _map_panel(self) -> None:
        session = self.session
        for name, mesh in zip(NAMES, (session.match.source, session.match.target), strict=True):
            imgui.TextUnformatted(f"{name}: {mesh.name}")
        imgui.SeparatorText("Paint")
        for number, layer in enumerate(LAYERS, 1):
            if imgui.RadioButton(f"{layer} ({number})", layer == self.scene.layer) or _pressed(str(number)):
                self.scene.layer = layer
        if self.scene.layer == "confidence":
            imgui.TextUnformatted("Red is 0; blue is 1. Grey has no counterpart.")
        self._button("Reset view (Home)", "Home", self.scene.reset_view)
        imgui.SeparatorText("Maps")
        for label, match in session.maps.items():
            if imgui.RadioButton(f"{label}: {verdict(match)}", label == session.label):
                session.label = label
        self._button("< Previous", "LeftArrow", partial(session.flip, -1))
        imgui.SameLine()
        self._button("Next or runner-up >", "RightArrow", partial(session.flip, 1))

    def _pin_panel(self) -> None:
        session = self.session
        imgui.SeparatorText("Landmarks")
        if session.selection:
            side, vertex = session.selection
            match = session.leaving(side)
            ends = f"{NAMES[side]} {vertex} goes to {NAMES[1 - side]} {match.vertex_map[vertex]}"
            found = f"{ends}, confidence {match.confidence[vertex]:.2f}"
            imgui.TextUnformatted(
                found if match.overlap[vertex] else f"{NAMES[side]} {vertex} has no counterpart"
            )
        for on_a, on_b in session.pins:
            imgui.TextUnformatted(f"Pinned: A {on_a}, B {on_b}")
        self._button("Suggest (G)", "G", session.suggest)
        imgui.SameLine()
        self._button("Unpin (U)", "U", session.unpin)
        imgui.SameLine()
        self._button("Realign (R)", "R", session.realign)

    def _file_panel(self) -> None:
        imgui.SeparatorText("File")
        self._name_field()
        self._button("Save (S)", "S", self._save)
        imgui.SameLine()
        self._button("Close (Q)", "Q", self._close)

    def _closing_panel(self) -> None:
        imgui.TextUnformatted(f"The map '{self.session.unsaved}' is not in a file yet.")
        self._name_field()
        self._button("Save it and close (S)", "S", self._save_and_close)
        self._button("Close without a file (Q)", "Q", self._close)
        self._button("Go back (Esc)", "Escape", partial(setattr, self, "is_closing", False))

    def _name_field(self) -> None:
        imgui.SetNextItemWidth(-1)
        self.file_name = imgui.InputText("##file", self.file_name)[1]

    def _button(self, label: str, key: str, work: Callable[[], object]) -> None:
        if imgui.Button(label) or _pressed(key):
            self.message = ""
            self._work.append(work)

    def _mouse(self) -> None:
        io = imgui.GetIO()
        if imgui.IsMouseClicked(0):
            self._is_click = self._is_pressed = not io.WantCaptureMouse
        if self._is_pressed and imgui.IsMouseDragging(0, DRAG_PIXELS):
            self._is_click = False
            self.scene.turn(*(0.008 * pixels for pixels in io.MouseDelta))
        if imgui.IsMouseReleased(0) and self._is_click:
            self.message = ""
            self._work.append(partial(self._click, imgui.GetMousePos(), io.KeyShift))

    def _click(self, pixel: tuple[float, float], pinning: bool) -> None:
        hit = self.scene.pick(pixel)
        if not pinning:
            self.session.selection = hit
        elif hit:
            self.session.pin(*hit)

    def _save(self) -> None:
        self.message = f"Saved {self.session.save(self.file_name)}"

    def _save_and_close(self) -> None:
        shown, self.session.label = self.session.label, self.session.unsaved or self.session.label
        try:
            self._save()
        finally:
            self.session.label = shown
        self.is_open = False

    def _close(self) -> None:
        """Close, but ask first if that could lose a realigned map."""
        self.is_open = bool(self.session.unsaved) and not self.is_closing
        self.is_closing = True


def _pressed(key: str) -> bool:
    return not imgui.GetIO().WantTextInput and imgui.IsKeyPressed(getattr(imgui, f"ImGuiKey_{key}"), False)
