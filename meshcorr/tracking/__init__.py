"""One template's mesh in every frame of a sequence whose frames each have a mesh of their own."""

from meshcorr.tracking.result import Track
from meshcorr.tracking.run import frame_files, track

__all__ = ["Track", "frame_files", "track"]
