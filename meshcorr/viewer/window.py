"""Opening and closing polyscope's window."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from meshcorr.errors import InputError

ADVICE = "screenshot(path), or --picture on the command line, works without"
TRIAL = "import polyscope; polyscope.set_use_prefs_file(False); polyscope.init('openGL3_glfw')"


@contextmanager
def window() -> Iterator[ModuleType]:
    """polyscope, with a window open. It reads and writes no settings files, and closes what it opened."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError(f"the viewer needs a display, and DISPLAY is not set; {ADVICE}")
    try:
        import polyscope
    except ImportError as error:
        raise InputError(f"the viewer needs polyscope and its OpenGL libraries ({error}); {ADVICE}") from None
    if polyscope.is_initialized():
        # The scene, camera and callback are global: carrying on would destroy the caller's.
        raise InputError("polyscope is already in use; call polyscope.shutdown() before opening the viewer")
    # On a display without OpenGL, as over ssh -X, polyscope takes the whole process down; try it in another.
    if subprocess.run([sys.executable, "-P", "-c", TRIAL], capture_output=True).returncode:
        raise InputError(f"the viewer needs a display with OpenGL 3.3, and could not open a window; {ADVICE}")

    polyscope.set_use_prefs_file(False)
    polyscope.set_verbosity(0)
    polyscope.set_errors_throw_exceptions(True)
    polyscope.set_program_name("meshcorr")
    polyscope.set_window_size(1280, 720)
    polyscope.init("openGL3_glfw")
    try:
        yield polyscope
    finally:
        polyscope.clear_user_callback()
        polyscope.shutdown(allow_mid_frame_shutdown=True)
