import os
from contextlib import suppress

import numpy as np
import pytest

from meshcorr import InputError
from meshcorr._support.storage import atomic_path, read_archive, write_archive


def write(path, text):
    with atomic_path(path) as scratch:
        assert scratch.suffix == path.suffix
        scratch.write_text(text)


@pytest.fixture
def kept(tmp_path):
    (path := tmp_path / "kept.txt").write_text("old")
    return path


def link_to(path, name):
    try:
        (link := path.with_name(name)).symlink_to(path.name)
    except OSError:
        pytest.skip("Windows makes symbolic links only in its developer mode")
    return link


@pytest.mark.parametrize("through_link", [False, True])
def test_a_read_only_file_is_not_replaced(kept, through_link):
    kept.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        write(link_to(kept, "link.txt") if through_link else kept, "new")
    assert kept.read_text() == "old"


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such permissions")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o750])
def test_a_replaced_file_keeps_its_permissions(kept, mode):
    kept.chmod(mode)
    with atomic_path(kept) as scratch:
        scratch.write_text("new")
        assert not scratch.stat().st_mode & 0o077
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == ("new", mode)


def test_a_link_stays_and_its_file_is_written(kept):
    link = link_to(kept, "link.csv")
    write(link, "new")
    assert link.is_symlink() and kept.read_text() == "new"
    kept.unlink()
    write(link, "again")
    assert link.is_symlink() and kept.read_text() == "again"


@pytest.mark.skipif(os.name != "posix", reason="makes a named pipe")
def test_pipes_and_loops_of_links_are_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe.txt")
    (tmp_path / "loop.txt").symlink_to("loop.txt")
    for name in "pipe.txt", "loop.txt":
        with pytest.raises(InputError, match="not an ordinary file"):
            write(tmp_path / name, "new")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(kept):
    with pytest.raises(ZeroDivisionError), atomic_path(kept) as scratch:
        scratch.write_text("half")
        raise ZeroDivisionError
    assert list(kept.parent.iterdir()) == [kept] and kept.read_text() == "old"


def damaged_copies(path, places):
    sound = path.read_bytes()
    for place in places:
        for flip in 1, 0x40:
            path.write_bytes(sound[:place] + bytes([sound[place] ^ flip]) + sound[place + 1 :])
            yield path


@pytest.mark.parametrize("compress", [False, True])
def test_a_changed_byte_in_an_archive_is_refused_unless_nothing_depends_on_it(tmp_path, compress):
    arrays = {"long": np.arange(9000) % 7, "optional": np.array("mm")}
    write_archive(path := tmp_path / "a.npz", "thing", 1, arrays, compress)
    size, refused = path.stat().st_size, 0
    for copy in damaged_copies(path, {*range(700), *range(size - 500, size)}):
        try:
            found = read_archive(copy, "thing", 1)
            assert all(np.array_equal(found.get(name), array) for name, array in arrays.items())
        except InputError as error:
            refused += "damaged" in str(error)
    assert refused > 1000


def test_a_changed_byte_in_a_file_of_weights_is_refused(tmp_path):
    torch = pytest.importorskip("torch")
    from meshcorr.learn.data.weights import read_tensors, write_tensors

    tensors = {"weight": torch.eye(2).bfloat16(), "step": torch.tensor(3), "none": torch.empty(0, 3)}
    write_tensors(path := tmp_path / "a.safetensors", "thing", 1, tensors, {"steps": 12})
    assert read_tensors(path, "thing", 1)[1] == {"kind": "thing", "version": 1, "steps": 12}
    for copy in damaged_copies(path, range(path.stat().st_size)):
        with suppress(InputError):
            found, notes = read_tensors(copy, "thing", 1)
            assert notes["steps"] == 12 and all(found[name].equal(own) for name, own in tensors.items())
