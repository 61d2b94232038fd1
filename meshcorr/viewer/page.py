"""A map as one web page that works offline, and as the output of a notebook's cell."""

import base64
import html
import json
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from meshcorr._support.storage import PathLike, atomic_path, check_writable
from meshcorr.correspondence import DOUBTFUL_BELOW, Correspondence
from meshcorr.errors import InputError
from meshcorr.render.paint import CONFIDENCE_RAMP, NO_COUNTERPART, confidence_colours
from meshcorr.viewer.body import Body
from meshcorr.viewer.picture import ALARM, preview
from meshcorr.viewer.sides import Side, painted_sides, verdict

MOST_VERTICES = 48_000
"""Of each shape. At 60 bytes to a vertex, in base 64, the page stays under 10 MB."""
SHARED_SCRIPTS = ("drawing.js", "gestures.js", "stage.js")
DOUBT = (
    '<p id="doubt"><strong>Doubtful: this map may well be wrong.</strong> '
    f"Its score is under {DOUBTFUL_BELOW}: it fits badly, or another map fits about as well. Check that like "
    "parts have like colours, left and right too. Two landmarks far apart usually repair it.</p>"
)


def to_html(match: Correspondence, path: PathLike | None = None) -> str | None:
    """Write the page to an .html file or, without a path, return its text."""
    if path is None:
        return _page(match)[0]
    check_page_name(path)
    text = _page(match)[0]
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
    return None


def check_page_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a web page's name must end in .html")
    check_writable(path)


def filled_page(name: str, data: dict[str, Any], **parts: str) -> str:
    """NAME.html with its `parts`, which are HTML, and with NAME.js and the `data` that this reads."""
    here = files(__package__)
    return Template(here.joinpath(f"{name}.html").read_text("utf-8")).substitute(
        parts,
        data=json.dumps(data).replace("<", r"\u003c"),  # a user's text must not end the script
        script="\n".join(here.joinpath(file).read_text("utf-8") for file in (*SHARED_SCRIPTS, f"{name}.js")),
    )


def notebook_html(match: Correspondence) -> str:
    """The page in a frame of its own, so that it shares no script or style with a notebook."""
    return notebook_outputs(match)["text/html"]


def notebook_outputs(match: Correspondence) -> dict[str, str]:
    """What a notebook keeps of a map, by media type: the page, and a picture for exports such as PDF."""
    page, picture = _page(match)
    # A notebook that is not trusted still prefers HTML, but takes the frame out, which uncovers the picture.
    framed = (
        '<div style="display: grid; grid-template-columns: 100%">'
        f'<div style="grid-area: 1 / 1">{_image(match, picture)}</div>'
        '<iframe sandbox="allow-scripts" title="A map between two shapes" '
        'style="grid-area: 1 / 1; position: relative; width: 100%; height: 540px; border: 0" '
        f'srcdoc="{html.escape(page)}"></iframe></div>'
    )
    return {"text/html": framed, "image/jpeg": picture}


def _page(match: Correspondence) -> tuple[str, str]:
    """The page, and the picture in it as a JPEG file in base 64."""
    a, b = painted_sides(match)
    picture = as_base64(preview(match, (a, b)))
    body_a, body_b = Body.of(a.mesh, MOST_VERTICES), Body.of(b.mesh, MOST_VERTICES)
    shapes = [_shape(a, body_a, match, body_b), _shape(b, body_b, match.inverse, body_a)]
    page = filled_page(
        "page",
        {"shapes": shapes, "mirrored": bool(match.mirrored), "grey": NO_COUNTERPART},
        source=html.escape(a.mesh.name),
        target=html.escape(b.mesh.name),
        verdict=verdict(match),
        doubt=DOUBT if match.doubtful else "",
        alarm="#" + bytes(ALARM).hex(),
        image=_image(match, picture),
        ramp=", ".join(map(_css, CONFIDENCE_RAMP)),
        grey=_css(NO_COUNTERPART),
    )
    return page, picture


def _image(match: Correspondence, picture: str) -> str:
    words = html.escape(f"{match.source.name} and {match.target.name} in matching colours; {verdict(match)}")
    style = "max-width: 100%; height: auto"
    return f'<img alt="{words}" style="{style}" src="data:image/jpeg;base64,{picture}">'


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
    encoded = {name: as_base64(array.tobytes()) for name, array in arrays.items()}
    return {"view": side.view.tolist(), **encoded}


def as_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _css(colour: Any) -> str:
    return "#" + bytes(round(255 * channel) for channel in colour).hex()
