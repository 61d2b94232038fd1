import io

import numpy as np
from PIL import Image

from meshcorr.shape_model import shape_model

NAME = '</script><img src=x onerror="document.title=1"> $data 犬'


def test_sliders_move_and_paint_the_shape(model, browser, tmp_path):
    model.to_html(tmp_path / "model.html", model.compare(["plain"] * 8 + [NAME] * 8, 99))
    page, errors = browser.new_page(viewport={"width": 800, "height": 500}, offline=True), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((tmp_path / "model.html").as_uri())

    def picture():
        page.evaluate("new Promise((done) => setTimeout(() => requestAnimationFrame(done)))")
        return np.array(Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("RGB")).astype(
            int
        )

    mean = picture()
    assert page.locator("b").all_inner_texts()[:2] == [f"plain (8) → {NAME} (8)", "Mode 1"]
    page.locator("input").nth(2).fill("3")
    moved = picture()
    assert page.locator("output").nth(2).inner_text() == "3.0 SD"
    assert ((mean == 255).all(axis=2) != (moved == 255).all(axis=2)).sum() > 500  # its outline
    assert np.ptp(mean, axis=2).max() < 20 < np.ptp(moved, axis=2).max()  # its colours
    page.mouse.move(200, 200)
    page.mouse.down()
    page.mouse.move(300, 220)
    page.mouse.up()
    assert not np.array_equal(picture(), moved)
    page.locator("button").click()
    assert np.array_equal(picture(), mean)
    assert not errors


def test_a_model_without_modes_has_a_page(lumpy, tmp_path):
    shape_model([lumpy[0][0]] * 3).to_html(tmp_path / "model.html")
    assert "there are no modes" in (tmp_path / "model.html").read_text("utf-8")
