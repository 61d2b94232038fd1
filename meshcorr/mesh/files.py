"""The files that go with a mesh file. `meshcorr.io` has these functions too, beside all else about files."""

from meshcorr.io import referenced_files, written_files

__all__ = ["referenced_files", "written_files"]
