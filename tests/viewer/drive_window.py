"""Use the viewer as a person does, through X events. Run by test_window.py on its own display.

Arguments: the saved map, and a folder for captures of the screen.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polyscope
from PIL import ImageGrab
from polyscope import imgui

import meshcorr
from meshcorr.viewer.controls import Controls

match, captures = meshcorr.Correspondence.load(sys.argv[1]), Path(sys.argv[2])
buttons = {}


def xdotool(*words):
    return subprocess.run(["xdotool", *map(str, words)], check=True, capture_output=True, text=True).stdout


def frames(count=3):
    yield from range(count)


def send(*words):
    xdotool(*words)
    yield from frames()


def move(pixel):
    yield from send(
        "search", "--name", "meshcorr", "mousemove", "--window", "%1", *np.round(pixel).astype(int)
    )


def click(pixel, shift=False):
    yield from move(pixel)
    if shift:
        yield from send("keydown", "shift")
    yield from send("click", 1)
    if shift:
        yield from send("keyup", "shift")


def press(label):
    yield from click(next(centre for name, centre in buttons.items() if name.startswith(label)))


def capture(name):
    words = xdotool("search", "--name", "meshcorr", "getwindowgeometry", "--shell").split()
    x, y, width, height = (int(word.split("=")[1]) for word in words[1:5])
    image = ImageGrab.grab((x, y, x + width, y + height))
    image.save(captures / f"{name}.png", compress_level=1)
    return np.array(image.convert("RGB")).astype(int)


def pixel_of(figure, point):
    camera, (width, height) = polyscope.get_view_camera_parameters(), polyscope.get_window_size()
    x, y, z, _ = camera.get_view_mat() @ [*figure.in_scene(point), 1]
    focal = height / 2 / np.tan(np.radians(camera.get_fov_vertical_deg() / 2))
    return np.array([width / 2 - focal * x / z, height / 2 + focal * y / z])


def is_lit(screen, pixel):
    red, green, blue = screen[round(pixel[1]) - 3, round(pixel[0])]
    return red > 1.5 * max(green, blue)


def correct_a_map(controls):
    session, (left, right) = controls.session, controls.scene.figures
    a, b = match.source.vertices, match.target.vertices
    yield from frames()
    colours = capture("colours")
    # The point of A's flank that is nearest to the camera, and its match.
    drawn = left.in_scene(a)
    vertex = int(np.nanargmax(drawn[:, 2] - 2 * np.linalg.norm(drawn[:, :2] - left.place[:2], axis=1)))
    partner = int(match.vertex_map[vertex])
    on_a, on_b = pixel_of(left, a[vertex]), pixel_of(right, b[partner])
    assert on_a[0] < on_b[0] and not is_lit(colours, on_b)

    yield from click(on_a)
    assert session.selection == (0, vertex)
    assert is_lit(capture("selected"), on_b)
    yield from click((on_b[0], 5))
    assert session.selection is None
    yield from click(on_b)
    assert session.selection == (1, partner)
    assert is_lit(capture("selected_on_b"), pixel_of(left, match.inverse.points[partner]))
    yield from click(on_a, shift=True)
    assert session.pins == [(vertex, partner)]

    for key, layer in (("2", "checkerboard"), ("3", "confidence")):
        yield from send("key", key)
        assert np.mean(np.abs(capture(layer) - colours)[:, 300:] > 30) > 0.01
    yield from press("Next")
    assert session.label == "runner-up 1"
    yield from press("Realign")
    assert session.label == "realigned 1" and session.match.vertex_map[vertex] == partner

    before = left.rotation.T @ right.rotation, left.rotation
    yield from move(on_a)
    yield from send("mousedown", 1)
    yield from move(on_a + np.array([80, 20]))
    yield from send("mouseup", 1)
    assert session.selection is None and not np.allclose(left.rotation, before[1], atol=0.1)
    assert np.allclose(left.rotation.T @ right.rotation, before[0])
    capture("turned")

    gap = np.ptp([pixel_of(left, a[vertex]), pixel_of(right, b[partner])], axis=0)[0]
    yield from send("click", 4)
    assert np.ptp([pixel_of(left, a[vertex]), pixel_of(right, b[partner])], axis=0)[0] > gap

    yield from press("Close")
    assert controls.is_open
    capture("closing")
    # Typing a name must not set off the keys that save and close.
    yield from click(buttons["Save it and close (S)"] - (0, 30))
    yield from send("key", "Home")
    yield from send("type", "sq-")
    yield from frames(4)
    yield from press("Save it and close")
    raise AssertionError("the window is still open")


def close_at_once(controls):
    yield from move((600, 20))
    yield from send("key", "q")
    raise AssertionError("the window is still open")


def show_with(script):
    def run(controls):
        steps = script(controls)
        polyscope.frame_tick = lambda: (next(steps), real_tick())
        real_run(controls)

    Controls.run = run
    return match.show()


def noted_button(label):
    pressed = real_button(label)
    buttons[label] = np.add(imgui.GetItemRectMin(), imgui.GetItemRectMax()) / 2
    return pressed


real_tick, real_run, real_button = polyscope.frame_tick, Controls.run, imgui.Button
imgui.Button = noted_button
returned = show_with(correct_a_map)
assert returned is not match
np.save(captures / "returned.npy", returned.vertex_map)
assert show_with(close_at_once) is match
