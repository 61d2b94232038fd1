"""The web page, in headless Chromium with real mouse and touch events."""

import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from lxml import html
from PIL import Image
from scipy.ndimage import distance_transform_edt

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


@pytest.fixture
def open_tab(browser):
    """Opens offline tabs, which must get through the test without an error."""
    tabs, errors = [], []

    def opened(width=900, height=560, **options):
        tabs.append(browser.new_page(viewport={"width": width, "height": height}, offline=True, **options))
        tabs[-1].on("pageerror", lambda error: errors.append(error))
        tabs[-1].on("console", lambda message: message.type == "error" and errors.append(message.text))
        return tabs[-1]

    yield opened
    for tab in tabs:
        tab.close()
    assert not errors


@pytest.fixture
def page(open_tab):
    return open_tab()


@pytest.fixture(scope="module")
def address(match, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "match.html"
    match.to_html(path)
    return path.as_uri()


@pytest.fixture(scope="module")
def cell(quadruped):
    """A notebook's output for a small map."""
    dog = quadruped("dog").mesh
    return Correspondence.from_vertex_map(dog, dog, np.arange(1000))._repr_html_()


def pixels(frame):
    return np.array(Image.open(io.BytesIO(frame.locator("canvas").screenshot())).convert("RGB")).astype(int)


def middle_of(mask, frame):
    """The page's coordinates of the pixel that lies deepest in a mask."""
    box = frame.locator("canvas").bounding_box()
    row, column = divmod(int(distance_transform_edt(mask).argmax()), mask.shape[1])
    return box["x"] + column, box["y"] + row


def marker_of(frame, side=0):
    box = frame.locator(".marker").nth(side).bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def settled(tab):
    tab.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def size_of_a(frame):
    """The root of the area in pixels that the first shape covers, beside or above the other."""
    covered = pixels(frame).min(axis=2) < 245
    return np.sqrt(np.array_split(covered, 2, axis=np.argmax(covered.shape))[0].sum())


def swipe(tab, starts, ends):
    """Put fingers down, move them in straight lines and lift them."""
    session = tab.context.new_cdp_session(tab)
    for step, places in enumerate(np.linspace(starts, ends, 5).tolist()):
        fingers = [{"id": k, "x": x, "y": y} for k, (x, y) in enumerate(places)]
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    settled(tab)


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


def test_a_click_holds_a_point_and_a_drag_does_not(page, address):
    page.goto(address)
    is_coloured = np.ptp(pixels(page), axis=2) > 40
    on_a, on_b = (middle_of(is_coloured & ((np.arange(900) < 450) == left), page) for left in (True, False))
    page.mouse.click(*on_a)
    held = page.text_content("#status")
    assert held.startswith("A ") and np.linalg.norm(marker_of(page) - on_a) < 8
    page.mouse.move(*on_b)
    page.mouse.down()
    page.mouse.move(on_b[0] + 15, on_b[1])
    page.mouse.up()
    assert page.text_content("#status") == held
    for let_go in (lambda: page.click("#release"), lambda: page.keyboard.press("Escape")):
        page.mouse.click(*on_a)
        let_go()
        page.mouse.move(*on_b)
        assert page.text_content("#status").startswith("B ")
    page.mouse.click(*on_a)
    page.mouse.click(5, 200)
    assert has_marker(pixels(page)) == [False, False]


@pytest.mark.parametrize("mirrored", [False, True])
def test_zoom_follows_the_pointer_and_the_size_of_the_scroll(match, page, mirrored):
    page.set_content(replace(match, mirrored=mirrored).to_html())
    page.mouse.click(*middle_of((np.ptp(pixels(page), axis=2) > 40) & (np.arange(900) >= 450), page))
    held = marker_of(page, 1)
    pointer = np.round(held + np.array([40, -30]))
    page.mouse.move(*pointer)
    zooms = []
    for scrolls in ([-4], [-100], [-25] * 4, [-200], [100]):
        for scroll in scrolls:
            page.mouse.wheel(0, scroll)
        settled(page)
        across, down = (marker_of(page, 1) - pointer) / (held - pointer)
        assert across == pytest.approx(down, abs=0.002)
        zooms.append(np.log(across))
        page.locator("#reset").dispatch_event("click")
    assert zooms == pytest.approx(0.15 * np.array([0.04, 1, 1, 2, -1]), abs=0.002)


def test_two_fingers_zoom_and_move_and_a_tap_holds(open_tab, address):
    phone = open_tab(390, 800, has_touch=True, is_mobile=True)
    phone.goto(address)
    is_coloured = np.ptp(pixels(phone), axis=2) > 40
    is_coloured[len(is_coloured) // 2 :] = False
    phone.touchscreen.tap(*middle_of(is_coloured, phone))
    held, said, size = marker_of(phone), phone.text_content("#status"), size_of_a(phone)
    middle, apart, shift = held + np.array([20, 10]), np.array([[-80, 0], [80, 0]]), np.array([-30, 25])
    swipe(phone, middle + apart, middle + apart + shift)
    assert marker_of(phone) == pytest.approx(held + shift, abs=0.5)
    swipe(phone, middle + apart, middle + apart / 2)
    assert marker_of(phone) == pytest.approx((held + shift + middle) / 2, abs=0.5)
    assert size_of_a(phone) == pytest.approx(size / 2, rel=0.1) and phone.text_content("#status") == said


def test_a_notebook_scrolls_past_the_page(open_tab, cell):
    tab = open_tab(has_touch=True)
    tab.set_content(cell + '<p style="height: 3000px">')
    frame = tab.frame_locator("iframe")
    size = size_of_a(frame)
    tab.mouse.move(230, 250)
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, 200)
    tab.keyboard.up("Control")
    frame.locator("body").evaluate("() => new Promise((done) => setTimeout(done, 100))")
    assert size_of_a(frame) < 0.8 * size and tab.evaluate("scrollY") == 0
    size = size_of_a(frame)
    for scroll in (lambda: tab.mouse.wheel(0, 100), lambda: swipe(tab, [[230, 300]], [[230, 100]])):
        before = tab.evaluate("scrollY")
        scroll()
        tab.wait_for_function("before => scrollY > before + 50", arg=before)
    tab.locator("iframe").scroll_into_view_if_needed()
    assert size_of_a(frame) == pytest.approx(size, rel=0.05)


def test_a_notebook_shows_more_pages_than_the_browser_has_contexts(open_tab, cell):
    """Chromium keeps 16."""
    tab = open_tab(200, 18 * 550)
    tab.set_content(18 * cell)
    frames = tab.main_frame.child_frames
    for frame in frames:
        frame.wait_for_selector("#still", state="detached")
    (drawn,) = {frame.evaluate("document.querySelector('canvas').toDataURL()") for frame in frames}
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(drawn.partition(",")[2]))))[..., :3]
    assert len(frames) == 18 and (np.ptp(picture, axis=2) > 40).sum() > 3000
    frames[0].get_by_label("checkerboard").dispatch_event("click")
    assert frames[0].evaluate("document.querySelector('canvas').toDataURL()") != drawn


def test_a_picture_stands_in_where_the_page_cannot_run(match, open_tab, address):
    outputs = match._repr_mimebundle_()
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(outputs["image/jpeg"]))), int)
    assert all((np.ptp(half, axis=2) > 40).sum() > 3000 for half in np.hsplit(picture, 2))
    untrusted = html.fromstring(outputs["text/html"])
    untrusted.find("iframe").drop_tree()
    notebook, no_scripts, no_webgl = open_tab(), open_tab(java_script_enabled=False), open_tab()
    notebook.set_content(html.tostring(untrusted, encoding=str))
    no_webgl.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    no_scripts.goto(address), no_webgl.goto(address)
    for tab in notebook, no_scripts, no_webgl:
        box = tab.get_by_alt_text(NAME).bounding_box()
        assert box["width"] / box["height"] == pytest.approx(picture.shape[1] / picture.shape[0], rel=0.01)
        assert not tab.locator("canvas").is_visible()


def test_after_back_the_chosen_paint_is_the_one_drawn(page, address):
    page.goto(address)
    page.get_by_label("confidence").check()
    chosen = pixels(page)
    page.goto("about:blank")
    page.go_back()
    assert page.get_by_label("confidence").is_checked() and page.is_visible("#scale")
    assert np.array_equal(pixels(page), chosen)


def test_doubt_is_plain_and_no_text_is_cut_on_a_narrow_screen(match, open_tab):
    phone = open_tab(320, 480)
    named = replace(match.source, name="Specimen_" * 12 + ".ply")
    phone.set_content(replace(match, source=named, score=0.499, mirrored=True).to_html())
    assert phone.locator("#doubt").bounding_box()["y"] == 0 and "landmarks" in phone.inner_text("#doubt")
    assert phone.inner_text("#verdict") == "score 0.49, mirrored, doubtful"
    phone.get_by_label("confidence").check()
    phone.evaluate("scrollTo(0, 0)")
    height = phone.locator("canvas").bounding_box()["height"]
    phone.mouse.click(*middle_of(np.ptp(pixels(phone), axis=2) > 40, phone))
    assert phone.is_visible("#release") and phone.locator("canvas").bounding_box()["height"] == height
    cut = """parts => parts.filter((part) => part.getBoundingClientRect().right > 320
        || part.scrollWidth > part.clientWidth + 1 || part.scrollHeight > part.clientHeight + 1)"""
    assert phone.locator("body, p, h2, footer, label, button, #verdict").evaluate_all(cut) == []
    assert "oubtful" not in html.fromstring(replace(match, score=0.5).to_html()).text_content()


def test_a_stray_point_does_not_shrink_the_shape(match, page, address):
    page.goto(address)
    size, vertices = size_of_a(page), match.source.vertices.copy()
    vertices[7] += 1e4
    page.set_content(replace(match, source=Mesh(vertices, match.source.faces, NAME)).to_html())
    assert 0.99 * size < size_of_a(page) < 1.15 * size  # the spike itself is drawn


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
