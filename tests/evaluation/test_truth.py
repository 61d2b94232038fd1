import json

import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from PIL import Image
from scipy.io import savemat

from meshcorr import Correspondence, InputError, Mesh
from meshcorr.cli import main
from meshcorr.evaluation import accuracy, geodesic_errors, read_keypoints, read_truth
from meshcorr.io import save

BALL = trimesh.creation.icosphere(1)
A, B = (Mesh(BALL.vertices * size, BALL.faces, name=name) for name, size in (("a.off", 1), ("b.off", 2)))


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return name

    return write


def test_vts_holds_template_points_counted_from_one(write):
    files = write("a.vts", "1\n42\n1\n"), write("b.VTS", "\ufeff  5.0000000e+00\r\n6\r\n7\r\n\r\n")
    assert read_truth(files, A, B).tolist() == [[0, 4], [41, 5], [0, 6]]
    with pytest.raises(InputError, match="different templates"):
        read_truth([files[0], write("c.vts", "1\n2\n")], A, B)


def test_mat_points_are_paired_by_name():
    savemat("a.mat", {"points": np.uint8([[1], [2], [52]]), "verts": np.uint16([[10], [20], [30]])})
    savemat("b.mat", {"points": [52.0, 3.0, 1.0], "verts": [1, 2, 3]})
    assert read_truth(["a.mat", "b.mat"], A, B).tolist() == [[29, 0], [9, 2]]


def test_json_for_one_mesh_or_many(write):
    points = {"a": {"nose": 0, "horn": 2, "tail": 5}, "b": {"nose": "7", "horn": None, "tail": 8}}
    separate = [write(f"{name}.json", json.dumps(points[name])) for name in points]
    for files in (separate, write("both.json", json.dumps(points))):
        assert read_truth(files, A, B).tolist() == [[0, 7], [5, 8]]
    with pytest.raises(InputError, match="two files"):
        read_truth(separate[0], A, B)


def test_index_pairs_need_their_base(write):
    path = write("pairs.csv", "a;b\n1;2\n42;3\n")
    assert read_truth(path, A, B, base=1).tolist() == [[0, 1], [41, 2]]
    with pytest.raises(InputError, match="counts from 0 or 1"):
        read_truth(path, A, B)
    with pytest.raises(InputError, match=r"pair 2 has vertex 42, but a\.off has vertices 0 to 41"):
        read_truth(path, A, B, base=0)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.vts", "", "no points"),
        ("a.vts", "3\n0\n", "point '2' is at 0.*1 to 42"),
        ("a.vts", "3\n1.5\n", "at 1.5"),
        ("a.vts", "3\nnan\n", "at nan"),
        ("a.vts", "3\n4 5\n", "line 2"),
        ("a.mat", "", "MATLAB"),
        ("a.mat", "not a matrix" * 20, "MATLAB"),
        ("a.json", "[1, 2]", "names and vertices"),
        ("a.json", '{"nose": 1', "not JSON"),
        ("a.json", '{"nose": true}', "'nose' is at True"),
        ("a.json", '{"nose": 1, "nose": 2}', "twice"),
        ("a.json", '{"cat": {"nose": 1}}', "no mesh 'a', only cat"),
        ("a.pkl", "", "read from"),
    ],
)
def test_bad_keypoints(write, name, text, message):
    with pytest.raises(InputError, match=message):
        read_keypoints(write(name, text), A)


def evaluate(arguments):
    return CliRunner().invoke(main, ["evaluate", *arguments.split()])


@pytest.fixture
def match(write):
    """A map that shifts every index by one, saved in three ways, and the identity as its ground truth."""
    match = Correspondence.from_vertex_map(A, B, np.roll(np.arange(42), 1))
    match.save("match.npz")
    np.savetxt("$map_{$.txt", match.vertex_map + 1)
    np.savetxt("back.txt", match.inverse.vertex_map + 1, "%d")
    np.savetxt("same.vts", np.arange(1, 43), "%d")
    for mesh in (A, B):
        save(mesh, mesh.name)
    return match


@pytest.mark.parametrize("distance", ["exact", "edges"])
def test_command_scores_our_map_and_another_tools_alike(match, distance):
    options = f"--truth same.vts --truth same.vts --json --distance {distance}"
    ours = json.loads(evaluate(f"match.npz {options}").output)
    expected = accuracy(geodesic_errors(match, np.arange(42).repeat(2).reshape(-1, 2), distance=distance))
    assert ours == ours | expected | {"distance": distance, "points": 42}
    text = f"$map_{{$.txt a.off b.off --index-base 1 {options}"
    assert json.loads(evaluate(f"{text} --inverse back.txt").output) == pytest.approx(ours, abs=1e-5)
    assert "round_trip" not in json.loads(evaluate(text).output)


def test_command_names_its_distance_and_writes_the_curve(match):
    assert "0 true points, exact geodesics" in evaluate("match.npz").output
    for name in ("pck.csv", "pck.png"):
        result = evaluate(
            f"$map_{{$.txt a.off b.off --index-base 1 --truth same.vts --truth same.vts --pck {name}"
        )
        assert "GErr" in result.output
    assert np.loadtxt("pck.csv", delimiter=",", skiprows=1).shape == (101, 2)
    with Image.open("pck.png") as image:
        assert image.size == (900, 630)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("back.txt", "two meshes"),
        ("back.txt b.off a.off", "--index-base"),
        ("match.npz --truth same.vts", "two files"),
        ("match.npz --pck curve.png", "need --truth"),
        ("match.npz --truth back.txt --truth-base 1 --pck back.txt", "also an input"),
        ("missing.npz", "missing.npz"),
    ],
)
def test_command_errors_are_one_line(match, arguments, message):
    result = evaluate(arguments)
    assert result.exit_code == 1
    assert message in result.output
    assert len(result.output.splitlines()) == 1
