from dataclasses import replace

import numpy as np
import pytest

from meshcorr import Correspondence, InputError
from meshcorr.viewer.session import Session


@pytest.fixture
def session(quadruped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mesh = quadruped("dog", "walk").mesh
    identity, shifted = (
        Correspondence.from_vertex_map(mesh, mesh, np.roll(np.arange(1000), k)) for k in (0, 1)
    )
    return Session(replace(identity, make_alternatives=lambda: (shifted,)))


def pin(session, side, vertex, other):
    session.selection = side, vertex
    session.pin(1 - side, other)


def test_pins_run_from_a_to_b_and_a_new_pin_replaces_one_on_its_vertex(session):
    pin(session, 0, 1, 2)
    pin(session, 1, 4, 3)
    assert session.pins == [(1, 2), (3, 4)]
    pin(session, 0, 1, 9)
    assert session.pins == [(3, 4), (1, 9)]
    session.unpin()
    assert session.pins == [(3, 4)]


def test_pinning_and_realigning_say_what_is_missing(session):
    session.suggest()
    with pytest.raises(InputError, match="on the other"):
        session.pin(0, 5)
    with pytest.raises(InputError, match="at least one pair"):
        session.realign()


def test_flipping_goes_round_and_keeps_a_realigned_map(session, quadruped):
    given, nose = session.match, quadruped("dog", "walk").keypoints["nose"]
    pin(session, 0, nose, nose)
    session.realign()
    realigned = session.match
    for expected in (given, given.alternatives[0], realigned):
        session.flip(1)
        assert session.match is expected
    assert session.unsaved == "realigned 1"
    session.save("map.npz")
    assert session.unsaved is None
    session.flip(-1)
    session.save("map.npz")
    assert session.unsaved == "realigned 1"


def test_a_map_from_a_file_gets_runners_up_when_they_are_wanted(session, monkeypatch):
    given = session.match
    given.save("map.npz")
    monkeypatch.setattr("meshcorr.viewer.session.align", lambda *_: given)
    reopened = Session(Correspondence.load("map.npz"))
    reopened.flip(1)
    assert list(reopened.maps) == ["as given", "runner-up 1"] and reopened.match is given.alternatives[0]


def test_saving_replaces_no_file_of_the_users(session, tmp_path):
    (tmp_path / "dog-to-dog.npz").write_text("mine")
    for name, cause in (("dog-to-dog.npz", "exists"), ("dog.ply", "npz"), ("absent/map.npz", "folder")):
        with pytest.raises(InputError, match=cause):
            session.save(name)
    assert session.save(session.free_name()).name == "dog-to-dog-2.npz"
    assert (tmp_path / "dog-to-dog.npz").read_text() == "mine"
