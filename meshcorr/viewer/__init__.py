"""Look at a map: in a window, on a web page, or in a picture that needs no display."""

from meshcorr._support.lazy import submodules_of
from meshcorr.correspondence import Correspondence
from meshcorr.viewer.page import notebook_html, notebook_outputs, to_html
from meshcorr.viewer.picture import screenshot
from meshcorr.viewer.window import window

__all__ = ["notebook_html", "notebook_outputs", "screenshot", "show", "to_html"]
__getattr__ = submodules_of(__name__)


def show(match: Correspondence) -> Correspondence:
    """Open a window on the map. Returns the one on show at the close, maybe a runner-up or realigned."""
    # Only the window realigns, so pictures and pages do not load the matcher.
    from meshcorr.viewer.session import Session

    session = Session(match)
    with window():
        from meshcorr.viewer.controls import Controls

        Controls(session).run()
    return session.match
