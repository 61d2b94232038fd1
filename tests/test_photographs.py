import numpy as np
import pytest
from PIL import Image

from meshcorr._support.photographs import read_photograph
from meshcorr.errors import InputError

RAMP = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16"])
def test_every_mode_gives_the_same_pixels(tmp_path, mode):
    image = Image.fromarray(RAMP.astype(np.uint16) * 257 if mode == "I;16" else RAMP).convert(mode)
    image.save(tmp_path / "ramp.tif")
    assert np.allclose(read_photograph(tmp_path / "ramp.tif", grey=True), RAMP / 255, atol=1e-6)
    colour = read_photograph(tmp_path / "ramp.tif")
    assert colour.dtype == np.float32
    assert np.allclose(colour, RAMP[..., None].repeat(3, 2) / 255, atol=1e-6)


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RAMP)).save(tmp_path / "turned.png", exif=exif)
    assert np.allclose(read_photograph(tmp_path / "turned.png", grey=True), RAMP / 255)


def test_transparent_pixels_are_white():
    assert (read_photograph(np.zeros((2, 2, 4), np.uint8)) == 1).all()


def test_bad_photographs_are_named(tmp_path):
    Image.fromarray(np.tile(RAMP, (20, 20))).save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:90])
    (tmp_path / "text.jpg").write_text("hello")
    for name in ("cut.png", "text.jpg"):
        with pytest.raises(InputError, match=name):
            read_photograph(tmp_path / name)
    with pytest.raises(InputError, match="NaN"):
        read_photograph(np.full((2, 2), np.nan))
    with pytest.raises(InputError, match="shape"):
        read_photograph(np.zeros((3, 20, 20)))
