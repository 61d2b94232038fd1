from dataclasses import replace

import numpy as np
import pytest

from meshcorr import Correspondence, InputError, Mesh
from meshcorr.transfer import read_labels, transfer_labels, write_labels
from meshcorr.transfer.vertex_data import label_colours

CLOUD = Mesh(np.eye(3))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("1.000000000000000000e+00\n2.0\n-1\n", [1, 2, -1]),
        ("007\n1\n2\n", ["007", "1", "2"]),
        ("Dog,\n,\nVertex,Part name\n0,leg\n1,\n2,tail\n,\n", ["leg", "", "tail"]),
        ("Label,Vertex,Remarks\nleg,1,\nleg,3,odd\ntail,2,\n", ["leg", "tail", "leg"]),
        ("1 left leg\n2 tail\n3 tail\n", ["left leg", "tail", "tail"]),
        ("Teil\n3\nNA\n4\n", [3, -1, 4]),
        ("part 1\npart 2\npart 2\n", ["part 1", "part 2", "part 2"]),
    ],
)
def test_label_tables(tmp_path, text, labels):
    (tmp_path / "a.csv").write_text(text)
    assert read_labels(tmp_path / "a.csv", CLOUD).tolist() == labels


def test_a_heading_does_not_stand_in_for_a_lost_row(tmp_path):
    (tmp_path / "a.csv").write_text("label\nleg\n\ntail\n")
    with pytest.raises(InputError, match="has 2 labels"):
        read_labels(tmp_path / "a.csv", CLOUD)


@pytest.mark.parametrize("suffix", [".txt", ".csv"])
def test_labels_stay_text(tmp_path, suffix):
    write_labels(np.array(["=1+1", "", "a, b"]), path := tmp_path / f"a{suffix}")
    assert path.read_text() == '\'=1+1\nNA\n"a, b"\n'
    assert read_labels(path, CLOUD).tolist() == ["=1+1", "", "a, b"]


def test_what_has_no_counterpart_gets_no_label(spheres):
    lower = spheres.target.vertices[:, 2] < 1
    match = replace(spheres, backward=spheres.backward._replace(confidence=lower * 1.0))
    labels = np.full(len(match.source.vertices), 5)
    assert np.array_equal(transfer_labels(match, labels), np.where(lower, 5, -1))
    assert np.array_equal(np.ptp(label_colours(match, labels), axis=1) < 0.1, ~lower)


def test_labels_between_clouds(spheres):
    a, b = Mesh(spheres.source.vertices), Mesh(spheres.source.vertices[::-1])
    match, labels = Correspondence.from_vertex_map(a, b, np.arange(642)[::-1]), np.arange(642) % 7
    assert np.array_equal(transfer_labels(match, labels), labels[::-1])
    assert len(np.unique(label_colours(match, labels), axis=0)) == 7
