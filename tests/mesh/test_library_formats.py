"""The formats that VTK and trimesh read, each in a process of its own."""

import sys

import numpy as np
import pytest
import trimesh

from meshcorr import InputError, load
from meshcorr.mesh.formats import isolation

POINTS = "POINTS 6 float\n9 9 9 0 0 0 1 0 0\n1 1 0 0 1 0 0 0 1\n"
LEGACY = "# vtk DataFile Version 3.0\n3D Slicer output. SPACE=RAS\nASCII\nDATASET POLYDATA\n" + POINTS
LEGACY += "POLYGONS 1 5\n4 1 2 3 4\nTRIANGLE_STRIPS 1 5\n4 2 1 5 4\n"
LEGACY += "POINT_DATA 6\nCOLOR_SCALARS paint 3\n" + "1 0 0.2\n" * 6
VERTICES = [[9, 9, 9], [0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]]


def check(mesh):
    assert mesh.vertices.tolist() == VERTICES
    assert mesh.faces.tolist() == [[1, 2, 3], [1, 3, 4], [2, 1, 5], [1, 4, 5]]
    assert mesh.polygons.sizes.tolist() == [4, 3, 3]
    assert np.allclose(mesh.colours, [1, 0, 0.2])
    assert mesh.space == "RAS"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_legacy_vtk_keeps_its_points_polygons_and_axes(read, encoding):
    check(read("é.vtk", LEGACY.replace("\n", "\r\n").encode(encoding)))


def test_vtp_as_slicer_writes_it(tmp_path):
    from vtkmodules.vtkCommonCore import vtkStringArray
    from vtkmodules.vtkIOLegacy import vtkPolyDataReader
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    reader, writer, space = vtkPolyDataReader(), vtkXMLPolyDataWriter(), vtkStringArray()
    reader.ReadFromInputStringOn()
    reader.SetInputString(LEGACY)
    reader.Update()
    space.SetName("SPACE")
    space.InsertNextValue("RAS")
    reader.GetOutput().GetFieldData().AddArray(space)
    writer.SetInputData(reader.GetOutput())
    writer.SetFileName(str(tmp_path / "a.vtp"))
    writer.Write()
    check(load(tmp_path / "a.vtp"))


def test_a_volume_mesh_gives_its_outer_faces_on_its_own_points(read):
    cells = "CELLS 2 10\n4 1 2 4 5\n4 2 3 4 5\nCELL_TYPES 2\n10\n10\n"
    mesh = read("a.vtk", "# vtk DataFile Version 3.0\n\nASCII\nDATASET UNSTRUCTURED_GRID\n" + POINTS + cells)
    assert mesh.vertices.tolist() == VERTICES
    assert sorted(np.sort(mesh.faces).tolist()) == [
        [1, 2, 4],
        [1, 2, 5],
        [1, 4, 5],
        [2, 3, 4],
        [2, 3, 5],
        [3, 4, 5],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LEGACY[:110], "truncated"),
        (LEGACY.replace("4 1 2 3 4", "4000000 1 2 3 4"), "damaged|not valid"),
        (LEGACY.replace("POINTS 6", "POINTS 600000000"), "over the limit"),
    ],
    ids=range(3),
)
def test_damaged_vtk_is_refused(read, text, cause):
    with pytest.raises(InputError, match=rf"a\.vtk: .*({cause})"):
        read("a.vtk", text)


def test_vtk_names_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "vtkmodules", None)
    with pytest.raises(InputError, match="`vtk` extra"):
        read("a.vtk", LEGACY)


@pytest.mark.parametrize("suffix", [".3mf", ".dae"])
def test_trimesh_reads_what_we_do_not(tmp_path, suffix):
    box = trimesh.creation.box((1, 2, 3))
    box.export(tmp_path / f"a{suffix}")
    mesh = load(tmp_path / f"a{suffix}")
    assert np.allclose(mesh.vertices[mesh.faces], box.triangles)
    assert suffix != ".3mf" or (mesh.units, mesh.vertices.tolist()) == ("mm", box.vertices.tolist())


def test_a_reader_that_fails_or_hangs_gives_an_input_error(read, monkeypatch):
    with pytest.raises(InputError, match="not valid 3MF"):
        read("a.3mf", "not an archive")
    monkeypatch.setattr(isolation, "_SECONDS", 0)
    with pytest.raises(InputError, match="did not finish"):
        read("a.3mf", "not an archive")
