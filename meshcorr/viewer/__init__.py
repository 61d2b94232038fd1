"""Look at a map: in a window, or in a picture that needs no display."""

from meshcorr.correspondence import Correspondence
from meshcorr.viewer.picture import screenshot
from meshcorr.viewer.session import Session
from meshcorr.viewer.window import window

__all__ = ["screenshot", "show"]


def show(match: Correspondence) -> Correspondence:
    """Open a window on the map. Returns the one on show at the close, maybe a runner-up or realigned."""
    session = Session(match)
    with window():
        from meshcorr.viewer.controls import Controls

        Controls(session).run()
    return session.match
