"""The web page, in headless Chromium with real mouse events."""

import io
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from PIL import Image

from assets.creature import true_map
from assets.hard_cases import part
from meshcorr import Correspondence, InputError, Mesh
from meshcorr.cli import main
from meshcorr.viewer import page as page_module

NAME = '</script><img src=x onerror="document.title=1"> $data & 犬'


@pytest.fixture(scope="module")
def match(quadruped):
    whole, other = quadruped("horse", "walk", 2000), quadruped("horse", "trot", 2000, seed=1)
    front = part(other, other.rest[:, 0] > -0.1)
    return Correspondence.from_vertex_map(replace(whole.mesh, name=NAME), front.mesh, true_map(whole, front))


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def page(browser):
    """An offline tab, which must get through the test without an error."""
    tab, errors = browser.new_page(viewport={"width": 900, "height": 560}, offline=True), []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield tab
    tab.close()
    assert not errors


def pixels(frame):
    return np.array(Image.open(io.BytesIO(frame.locator("canvas").screenshot())).convert("RGB")).astype(int)


def middle_of(mask, frame):
    """The page's coordinates of the pixel of a mask that is nearest to the mask's centre."""
    places, box = np.argwhere(mask), frame.locator("canvas").bounding_box()
    row, column = places[np.linalg.norm(places - places.mean(axis=0), axis=1).argmin()].tolist()
    return box["x"] + column, box["y"] + row


def has_marker(image):
    return [bool((half[..., 0] - half[..., 1:].max(axis=2) > 200).any()) for half in np.hsplit(image, 2)]


def test_pointing_turning_and_painting(match, page, tmp_path):
    match.save(tmp_path / "match.npz")
    arguments = ["view", str(tmp_path / "match.npz"), "-o", str(tmp_path / "match.html")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    page.goto((tmp_path / "match.html").as_uri())
    assert page.locator("h2").first.text_content() == f"A: {NAME}" and not page.locator("img").count()
    start = pixels(page)
    on_left, is_coloured = np.arange(900) < 450, np.ptp(start, axis=2) > 40
    is_grey = (np.ptp(start, axis=2) < 2) & (start[..., 0] < 180)
    assert (is_grey & on_left).sum() > 3000 and (is_grey & ~on_left).sum() < 100

    page.mouse.move(*middle_of(is_grey & on_left, page))
    vertex = int(re.fullmatch(r"A (\d+) has no counterpart", page.text_content("#status"))[1])
    assert not match.overlap[vertex]
    for way, half, (own, other) in ((match, on_left, "AB"), (match.inverse, ~on_left, "BA")):
        page.mouse.move(*middle_of(is_coloured & half, page))
        said = re.fullmatch(
            rf"{own} (\d+) goes to {other} (\d+), confidence (.*)", page.text_content("#status")
        )
        assert way.vertex_map[int(said[1])] == int(said[2])
        assert way.confidence[int(said[1])] == pytest.approx(float(said[3]), abs=0.006)
    seen = [pixels(page)]
    assert has_marker(start) == [False, False] and has_marker(seen[0]) == [True, True]

    for paint in ("checkerboard", "confidence"):
        page.get_by_label(paint).check()
        seen.append(pixels(page))
    page.mouse.move(20, 100)
    page.mouse.down()
    page.mouse.move(120, 140)
    page.mouse.up()
    seen.append(pixels(page))
    for change in np.abs(np.diff(seen, axis=0)).max(axis=3) > 30:
        assert all(half.sum() > 3000 for half in np.hsplit(change, 2))
    page.click("#reset")
    assert np.array_equal(pixels(page), seen[2])


def test_a_notebook_shows_a_cloud(match, page):
    indices = np.where(match.overlap, match.vertex_map, -1)
    page.set_content(
        Correspondence.from_vertex_map(match.source.vertices, match.target, indices)._repr_html_()
    )
    frame = page.frame_locator("iframe")
    frame.get_by_text("Point at either shape").wait_for()
    assert all((np.ptp(half, axis=2) > 40).sum() > 3000 for half in np.array_split(pixels(frame), 2, axis=1))


@pytest.mark.parametrize("kind", ["mesh", "cloud", "shreds"])
def test_the_size_is_bounded_whatever_the_mesh(kind, monkeypatch):
    """With a fortieth of the vertices allowed, the data has a fortieth of the room."""
    monkeypatch.setattr(page_module, "MOST_VERTICES", page_module.MOST_VERTICES // 40)
    ball = trimesh.creation.icosphere(4)
    shrunk = (0.8 * ball.triangles + 0.2 * ball.triangles_center[:, None]).reshape(-1, 3)
    shreds = Mesh(shrunk, np.arange(len(shrunk)).reshape(-1, 3))
    mesh = {"mesh": ball, "cloud": Mesh(ball.vertices), "shreds": shreds}[kind]
    text = Correspondence.from_vertex_map(mesh, mesh, np.arange(len(mesh.vertices))).to_html()
    data = len(re.search('type="application/json">(.*)', text)[1])
    assert 4e6 < len(text) + 39 * data < 1e7


def test_a_page_needs_the_right_name(match, tmp_path):
    with pytest.raises(InputError, match=r"must end in \.html"):
        match.to_html(tmp_path / "match.npz")
