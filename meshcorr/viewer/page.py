"""A map as one web page that works offline, drawn by the three.js that comes with trimesh."""

import base64
import html
import json
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from meshcorr._support.storage import PathLike, atomic_path, check_writable
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.render.paint import CONFIDENCE_RAMP, NO_COUNTERPART, confidence_colours
from meshcorr.viewer.body import Body
from meshcorr.viewer.sides import Side, painted_sides, verdict

MOST_VERTICES = 48_000
"""Of each shape. At 60 bytes to a vertex, in base 64, the page stays under 10 MB."""
LONGEST_NAME = 200


def to_html(match: Correspondence, path: PathLike | None = None) -> str | None:
    """Write the page to an .html file or, without a path, return its text."""
    if path is None:
        return _page(match)
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a web page's name must end in .html")
    check_writable(path)
    text = _page(match)
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
    return None


def notebook_html(match: Correspondence) -> str:
    """The page in a frame of its own, so that it shares no script or style with a notebook."""
    style, page = "width: 100%; height: 480px; border: 0", html.escape(_page(match))
    return f'<div><iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe></div>'


def _page(match: Correspondence) -> str:
    a, b = painted_sides(match)
    body_a, body_b = Body.of(a.mesh, MOST_VERTICES), Body.of(b.mesh, MOST_VERTICES)
    shapes = [_shape(a, body_a, match, body_b), _shape(b, body_b, match.inverse, body_a)]
    here = files(__package__)
    return Template(here.joinpath("page.html").read_text("utf-8")).substitute(
        source=html.escape(a.mesh.name[:LONGEST_NAME]),
        target=html.escape(b.mesh.name[:LONGEST_NAME]),
        verdict=verdict(match),
        ramp=", ".join(map(_css, CONFIDENCE_RAMP)),
        grey=_css(NO_COUNTERPART),
        data=json.dumps({"shapes": shapes, "mirrored": bool(match.mirrored), "grey": NO_COUNTERPART}),
        three=_three_js(),
        script=here.joinpath("page.js").read_text("utf-8"),
    )


def _shape(side: Side, body: Body, leaving: Correspondence, other: Body) -> dict[str, Any]:
    """The view of one shape, and its arrays as the page's script reads them."""
    own, confidence = body.origin, side.confidence[body.origin]
    arrays = {
        "position": body.vertices.astype("<f4"),
        "faces": body.faces.astype("<u2"),
        "colour": np.uint8(255 * side.colours[own].clip(0, 1)),
        "square": np.nan_to_num(side.coordinates[own]).astype("<f4"),
        "trust": np.uint8(255 * confidence_colours(confidence)),
        "confidence": np.uint8(np.where(confidence > 0, 1 + np.round(100 * confidence), 0)),
        "vertex": own.astype("<u4"),
        "partnerVertex": leaving.vertex_map[own].astype("<u4"),
        "partner": other.placed(leaving.points[own]).astype("<f4"),
    }
    encoded = {name: base64.b64encode(array.tobytes()).decode() for name, array in arrays.items()}
    return {"view": side.view.tolist(), **encoded}


@cache
def _three_js() -> str:
    """The library's part of the script in trimesh's own page: all that comes before that page's variables."""
    import trimesh
    from trimesh.viewer.notebook import scene_to_html

    script = scene_to_html(trimesh.Scene(trimesh.creation.box())).partition("<script>")[2]
    library, found, _ = script.rpartition("var camera")
    if not found:
        raise RuntimeError(f"trimesh {trimesh.__version__} does not hold three.js where meshcorr expects it")
    return library


def _css(colour: Any) -> str:
    return "#" + bytes(round(255 * channel) for channel in colour).hex()
