"""The formats that VTK, nibabel and trimesh read, each in a process of its own."""

import sys

import nibabel
import numpy as np
import pytest
import trimesh

from meshcorr import InputError, load
from meshcorr.io import mesh_files
from meshcorr.io.formats import isolation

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


def test_the_3mf_that_trimesh_writes(tmp_path):
    box = trimesh.creation.box((1, 2, 3))
    box.export(tmp_path / "a.3mf")
    mesh = load(tmp_path / "a.3mf")
    assert np.array_equal(mesh.vertices, box.vertices) and np.array_equal(mesh.faces, box.faces)
    assert mesh.units == "mm"


def test_a_reader_that_fails_or_hangs_gives_an_input_error(read, monkeypatch):
    with pytest.raises(InputError, match="not valid 3DXML"):
        read("a.3dxml", "not an archive")
    monkeypatch.setattr(isolation, "_SECONDS", 0)
    with pytest.raises(InputError, match="did not finish"):
        read("a.3dxml", "not an archive")


def test_cortical_surfaces_are_read_and_told_from_the_values_beside_them(tmp_path, monkeypatch):
    vertices, faces = np.array(VERTICES, "f4"), np.array([[1, 2, 3], [2, 1, 5]], "i4")
    array = nibabel.gifti.GiftiDataArray
    surface = [array(faces, "triangle"), array(vertices, "pointset")]
    nibabel.GiftiImage(darrays=surface).to_filename(tmp_path / "left.surf.gii.gz")
    nibabel.GiftiImage(darrays=[array(vertices[:, 0], "shape")]).to_filename(tmp_path / "left.shape.gii")
    nibabel.freesurfer.write_geometry(tmp_path / "lh.pial", vertices, faces)
    nibabel.freesurfer.write_morph_data(tmp_path / "lh.thickness", vertices[:, 0])
    found = mesh_files(tmp_path)
    assert [path.name for path in found] == ["left.surf.gii.gz", "lh.pial"]
    rows = "".join(f"{x} {y} {z} 0\n" for x, y, z in [*VERTICES, *faces])
    (text := tmp_path / "rh.asc").write_text(f"#!ascii version of rh.pial\n6 2\n{rows}")
    for path, space in zip([*found, text], [None, "RAS", "RAS"], strict=True):
        mesh = load(path)
        assert (mesh.vertices.tolist(), mesh.faces.tolist(), mesh.space) == (VERTICES, faces.tolist(), space)
    with pytest.raises(InputError, match="but no surface"):
        load(tmp_path / "left.shape.gii")
    monkeypatch.setitem(sys.modules, "nibabel", None)
    with pytest.raises(InputError, match="`neuro` extra"):
        load(tmp_path / "lh.pial")
