import json
from dataclasses import replace

import numpy as np
import pytest

from meshcorr import Correspondence, InputError
from meshcorr.mesh.topology import unit
from meshcorr.transfer import Landmarks, landmark_pairs, read_landmarks, transfer_landmarks, write_landmarks
from meshcorr.transfer.landmark_files import read_index_pairs

POINTS = [[1.5, -2, 3], [4, 5, 6.25]]
FLIP = np.array([-1, -1, 1])


@pytest.fixture
def file(tmp_path):
    def write(text, name="a.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("text", "names", "space"),
    [
        ("1.5\t-2 3\n 4 5  6.25 \n", (), None),
        ("\ufeffx,y,z\r\n1.5,-2,3\r\n\r\n4,5,6.25,\r\n,,\r\n", (), None),
        ("Skull\nName;X (mm);Y (mm);Z (mm)\nnose tip;1,5;-2;3\near;4;5;6,25\n", ("nose tip", "ear"), None),
        ('# note\n"a, b"\t1.5\t-2\t3\near\t4\t5\t6.25', ("a, b", "ear"), None),
        ("z,y,x,label\n3,-2,1.5,7\n6.25,5,4,8\n", ("7", "8"), None),
        ('"x" "y" "z"\n"1" 1.5 -2 3\n"2" 4 5 6.25\n', ("1", "2"), None),
        ("1,1.5,-2,3\n2,4,5,6.25\n", ("1", "2"), None),
        ("label,r,a,s,defined\nF-1,1.5,-2,3,1\nF-2,4,5,6.25,1\n", ("F-1", "F-2"), "RAS"),
    ],
)
def test_tables_of_positions(file, text, names, space):
    landmarks = read_landmarks(file(text))
    assert (landmarks.points.tolist(), landmarks.names, landmarks.space) == (POINTS, names, space)


def test_lists_of_vertices_and_pairs(file):
    assert read_landmarks(file("5\n1.0e+01\n"), base=1).indices.tolist() == [4, 9]
    assert read_landmarks(file("nose,5\near,10\n")).names == ("nose", "ear")
    assert read_index_pairs(file("name,a,b\nnose,5,6\near,1,2\n")).tolist() == [[5, 6], [1, 2]]
    assert read_index_pairs(file("Target,Source\n6,5\n")).tolist() == [[5, 6]]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "a.csv", "no landmarks"),
        ("1 2\n3 4\n", "a.txt", "2 columns of numbers"),
        ("1\n2.5\n", "a.txt", "line 2: '2.5' is not a vertex"),
        ("1\n-1\n", "a.txt", "line 2: '-1' is not a vertex"),
        ("1\n#REF!\n2\n", "a.txt", "line 2: '#REF!' is not a vertex"),
        ("1,2,3\n4,5\n", "a.csv", "line 2: expected x, y and z"),
        ("{", "a.mrk.json", "not a 3D Slicer point list"),
        ('{"markups": []}', "a.mrk.json", "no landmarks"),
        ("# CoordinateSystem = 2\n1,0,0,0\n", "a.fcsv", "LPS or RAS"),
    ],
)
def test_bad_files_name_the_cause(file, text, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_landmarks(file(text, name))


def test_slicer_files_of_each_age_name_their_axes(file):
    row = 'F_0,1.5,-2,3,0,0,0,1,1,1,0,"a, b",note,volume'
    for header, space in (
        ("", "RAS"),
        ("# CoordinateSystem = 0\n", "RAS"),
        ("# CoordinateSystem = LPS\n", "LPS"),
    ):
        landmarks = read_landmarks(file(f"{header}{row}\r,2,0\n{row},0,0\n", "a.fcsv"))
        assert (landmarks.space, landmarks.names, landmarks.descriptions) == (
            space,
            ("a, b",) * 2,
            ("note",) * 2,
        )
        assert np.array_equal(landmarks.points, [POINTS[0], [np.nan] * 3], equal_nan=True)
    markup = {"coordinateSystem": "RAS", "controlPoints": [{"position": POINTS[0]}]}
    landmarks = read_landmarks(file(json.dumps({"markups": [markup]}), "a.mrk.json"))
    assert (landmarks.space, landmarks.points.tolist()) == ("LPS", [[-1.5, 2, 3]])


@pytest.mark.parametrize("suffix", [".mrk.json", ".fcsv", ".csv"])
def test_names_and_gaps_survive_saving(tmp_path, suffix):
    given = Landmarks([[np.nan] * 3, *POINTS], names=("#a", '=cmd("x"), y', "crâne"))
    write_landmarks(given, tmp_path / f"a{suffix}")
    found = read_landmarks(tmp_path / f"a{suffix}")
    assert found.names == given.names
    assert np.array_equal(found.points, given.points, equal_nan=True)


def test_positions_are_carried_from_within_their_faces(spheres):
    points = np.vstack([unit(np.random.default_rng(0).normal(size=(20, 3))), [np.nan] * 3])
    carried = transfer_landmarks(spheres, Landmarks(points, names=tuple("abcdefghijklmnopqrstu")))
    assert np.abs(unit(carried.points[:20]) - points[:20]).max() < 0.02  # vertices are 0.15 apart
    assert carried.names[-1] == "u"
    assert carried.indices[-1] == -1
    assert np.isnan(carried.points[-1]).all()


@pytest.fixture
def identity(quadruped):
    dog = quadruped("dog").mesh
    dog = replace(dog, vertices=dog.vertices + 5, name="dog")
    return Correspondence.from_vertex_map(dog, dog, np.arange(len(dog.vertices)))


def test_landmarks_are_converted_to_the_axes_of_the_mesh(identity):
    points = identity.source.vertices[[3, 500, 900]]
    assert transfer_landmarks(identity, Landmarks(points * FLIP, space="RAS")).indices.tolist() == [
        3,
        500,
        900,
    ]

    in_ras = replace(identity.source, space="RAS")
    carried = transfer_landmarks(
        replace(identity, source=in_ras, target=in_ras), Landmarks(points * FLIP, space="LPS")
    )
    assert carried.space == "RAS"
    assert np.allclose(carried.points, points)

    with pytest.warns(UserWarning, match="taken to be in RAS"):
        assert transfer_landmarks(identity, Landmarks(points, space="RAS")).indices.tolist() == [3, 500, 900]


def test_landmarks_off_the_mesh_are_refused(identity):
    points = identity.source.vertices[[3, 500, 900]]
    for wrong, message in [
        (Landmarks(points * FLIP), "x and y negated"),
        (Landmarks(points * 1000), "other units"),
        (Landmarks(indices=[1, 1000]), "landmark 2 is vertex 1000 .* 0 to 999"),
    ]:
        with pytest.raises(InputError, match=message):
            transfer_landmarks(identity, wrong)


def test_two_files_pair_by_name_or_else_in_order(identity):
    def pairs(first, second, indices=(4, 5, 6)):
        on_a = Landmarks(indices=[1, 2, 3], names=tuple(first))
        on_b = Landmarks(indices=indices, names=tuple(second))
        return landmark_pairs(identity.source, on_a, identity.target, on_b).tolist()

    assert pairs("abc", "cab") == [[1, 5], [2, 6], [3, 4]]
    assert pairs("abc", "ca", (4, 5)) == [[1, 5], [3, 4]]
    assert pairs("abc", "xyz") == pairs("abc", "") == [[1, 4], [2, 5], [3, 6]]
    with pytest.warns(UserWarning, match="left out: b"):
        assert pairs("abc", "", (4, 4, -1)) == [[1, 4]]
    with pytest.raises(InputError, match="has 3 landmarks"):
        pairs("", "", (4, 5))
    with pytest.raises(InputError, match="names and in their order"):
        pairs("abc", "bax")


def test_the_landmarks_of_a_similar_target_are_not_taken_for_the_sources(spheres):
    similar = replace(spheres.target, vertices=spheres.target.vertices * 0.51)
    with pytest.raises(InputError, match="lie on large, not on small"):
        transfer_landmarks(replace(spheres, target=similar), Landmarks(similar.vertices[:5]))
