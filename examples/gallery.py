"""Draw the README's picture: a dog's checkerboard, carried to three other animals."""

from pathlib import Path

import numpy as np
from PIL import Image

import meshcorr
from meshcorr.render.portrait import Portrait
from meshcorr.viewer.sides import painted_sides

others = "horse", "giraffe", "elephant"
pairs = [painted_sides(meshcorr.align("assets/dog.ply", f"assets/{name}.ply")) for name in others]
panels = [
    Portrait(side.mesh.vertices, side.mesh.faces, side.view, (380, 400)).chequered(
        side.coordinates, side.colours
    )
    for side in (pairs[0][0], *(target for _, target in pairs))
]
Path("out").mkdir(exist_ok=True)
Image.fromarray(np.hstack(panels)).save("out/gallery.png", optimize=True)
print("Wrote out/gallery.png")
