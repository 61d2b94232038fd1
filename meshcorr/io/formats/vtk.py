"""VTK's legacy (.vtk) and XML (.vtp, .vtu) files, through VTK itself. Vertex i is point i."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from meshcorr._support.extras import needs_extra
from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.io.formats.frame import named_frame
from meshcorr.io.formats.isolation import isolated
from meshcorr.io.formats.polygons import own_polygons, triangulate, with_strips
from meshcorr.io.formats.text import read_utf8
from meshcorr.mesh.mesh import check_size

_COLOUR_NAMES = ("rgb", "rgba", "color", "colors", "colour", "colours")


def read(path: Path, textures: bool) -> dict[str, Any]:
    with path.open("rb") as file:
        promised = re.search(rb'(?:\sPOINTS\s+|NumberOfPoints=")(\d{1,18})', file.read(2**16))
    check_size(int(promised[1]) if promised else 0)
    with needs_extra("vtk", f"reading a {path.suffix} file"):
        import vtkmodules  # noqa: F401
    return isolated(_read, path, "VTK")


def _read(path: Path) -> dict[str, Any]:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    surface, comments = _surface(path)
    if not surface.GetNumberOfPoints():
        raise InputError("has no vertices")
    vertices = vtk_to_numpy(surface.GetPoints().GetData())
    fields: dict[str, Any] = {"vertices": vertices, **named_frame(comments)}
    polygons, strips = (
        (
            vtk_to_numpy(cells.GetConnectivityArray()).astype(np.int64),
            np.diff(vtk_to_numpy(cells.GetOffsetsArray())).astype(np.int64),
        )
        for cells in (surface.GetPolys(), surface.GetStrips())
    )
    if any(sizes.sum() != len(indices) or (sizes < 0).any() for indices, sizes in (polygons, strips)):
        raise InputError("damaged: its cells do not list as many vertices as they promise")
    indices, sizes = with_strips(*polygons, *strips)
    corners, polygon = triangulate(vertices, indices, sizes)
    fields |= {"faces": indices[corners], "polygons": own_polygons(indices, sizes, corners)}

    on_points = surface.GetPointData()
    if on_points.GetNormals():
        fields["normals"] = vtk_to_numpy(on_points.GetNormals())
    if on_points.GetTCoords() and on_points.GetTCoords().GetNumberOfComponents() > 1 and len(sizes):
        fields["uv"] = vtk_to_numpy(on_points.GetTCoords())[:, :2]
    fields["colours"] = _colours(on_points)
    on_cells = _colours(surface.GetCellData())
    if fields["colours"] is None and on_cells is not None and len(sizes) == len(polygons[1]) > 0:
        first = surface.GetNumberOfVerts() + surface.GetNumberOfLines()
        fields["colours"] = materials.vertex_colours(
            on_cells[first + polygon], fields["faces"], len(vertices)
        )
    return fields


def _surface(path: Path) -> tuple[Any, str]:
    """The file as vtkPolyData, with its title and text fields. Of a volume mesh, the outer faces."""
    from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

    messages = vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(messages)
    if path.suffix.lower() == ".vtk":
        from vtkmodules.vtkIOLegacy import vtkDataSetReader

        reader: Any = vtkDataSetReader()
        for kind in "Scalars", "ColorScalars", "Fields":
            getattr(reader, f"ReadAll{kind}On")()
    else:
        from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

        reader = vtkXMLPolyDataReader() if path.suffix.lower() == ".vtp" else vtkXMLUnstructuredGridReader()
    with path.open("rb") as file:
        head = file.read(1024)
    if not head[:2].isascii() or re.match(rb"(?i)#[^\n]*\n[^\n]*\n\s*ascii", head):
        # VTK takes no byte-order mark. If text ends within a line, it makes up the numbers that are missing.
        reader.ReadFromInputStringOn()
        reader.SetInputString(read_utf8(path).decode() + "\n")
    else:
        reader.SetFileName(str(path))
    reader.Update()
    # VTK reports a short or damaged file only in its log, at times as a mere warning, and returns a part.
    said = re.sub(r"(?m)^.*, line \d+$|vtk\w+ \(\w+\): ", "", messages.GetOutput())
    if "ERROR" in messages.GetOutput() or re.search("error", said, re.IGNORECASE) or not reader.GetOutput():
        raise InputError(f"truncated or not valid VTK ({' '.join(said.split())[:200]})")

    data = reader.GetOutput()
    notes = [reader.GetHeader() or ""] if hasattr(reader, "GetHeader") else []
    for array in map(data.GetFieldData().GetAbstractArray, range(data.GetFieldData().GetNumberOfArrays())):
        if array.IsA("vtkStringArray") and array.GetNumberOfValues():
            notes.append(f"{array.GetName()}={array.GetValue(0)}")
    if data.IsA("vtkUnstructuredGrid"):
        data = _outer_faces(data)
    elif not data.IsA("vtkPolyData"):
        raise InputError(f"holds a {data.GetClassName()}, which is an image or grid and not a surface")
    return data, "\n".join(map(str, notes))


def _outer_faces(grid: Any) -> Any:
    """A grid's surface over all of the grid's own points, in their order."""
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

    outer = vtkDataSetSurfaceFilter()
    outer.SetInputData(grid)
    outer.PassThroughPointIdsOn()
    outer.SetNonlinearSubdivisionLevel(0)
    outer.Update()
    surface = outer.GetOutput()
    if surface.GetNumberOfPoints():
        original = vtk_to_numpy(surface.GetPointData().GetArray(outer.GetOriginalPointIdsName()))
        for cells in surface.GetPolys(), surface.GetStrips():
            indices = vtk_to_numpy(cells.GetConnectivityArray())
            indices[:] = original[indices]
    surface.SetPoints(grid.GetPoints())
    surface.GetPointData().ShallowCopy(grid.GetPointData())
    return surface


def _colours(data: Any) -> np.ndarray | None:
    """The first array that has three or four bytes an entry, or is named as colours are."""
    from vtkmodules.util.numpy_support import vtk_to_numpy

    for array in map(data.GetArray, range(data.GetNumberOfArrays())):
        if array is not None and array.GetNumberOfComponents() in (3, 4):
            values = vtk_to_numpy(array)[:, :3]
            if values.dtype == np.uint8:
                return values / 255
            if str(array.GetName()).lower() in _COLOUR_NAMES:
                return materials.unit_colours(values.astype(np.float64))
    return None
