import pytest

from meshcorr import InputError
from meshcorr._support.workspace import distinct_names, workspace


def publish(output, **files):
    with workspace(output, ".work", keep=True) as work:
        for name, text in files.items():
            (work.staging / name).write_text(text)


def test_a_second_run_replaces_and_removes_only_what_the_first_wrote(tmp_path):
    publish(tmp_path, same="1", stale="1", edited="1")
    (tmp_path / "same").chmod(0o600)
    private = (tmp_path / "same").stat().st_mode
    for name in "edited", "notes":
        (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="edited: has been changed"):
        publish(tmp_path, same="2", edited="2")
    assert (tmp_path / "same").read_text() == "1"
    publish(tmp_path, same="2")
    found = {path.name: path.read_text() for path in tmp_path.iterdir() if path.is_file()}
    assert found == {"same": "2", "edited": "mine", "notes": "mine"}
    assert (tmp_path / "same").stat().st_mode == private


def test_two_runs_do_not_share_a_folder(tmp_path):
    with workspace(tmp_path, ".work", keep=False) as work:
        (work.staging / "a").write_text("1")
        with pytest.raises(InputError, match="another run"):
            publish(tmp_path, a="2")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["1"]


def test_no_two_outputs_take_one_name():
    files = ["a.ply", "a.obj", "a.ply.stl", "B.ply", "b.ply", "c.ply"]
    assert distinct_names(files) == ["a.ply", "a.obj", "a.ply-2", "B.ply", "b.ply-2", "c"]
