"""A shape model as one web page that works offline, with a slider for each mode and each pair of groups."""

import html
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from meshcorr._support.storage import PathLike
from meshcorr._support.tables import write_text
from meshcorr.errors import InputError
from meshcorr.render.views import pleasant_view
from meshcorr.shape_model import Difference, ShapeModel
from meshcorr.shape_model.groups import LEVEL
from meshcorr.viewer.body import Body
from meshcorr.viewer.page import as_base64, check_page_name, filled_page

MOST_VERTICES, MOST_MODES = 20_000, 12  # which keep the page at about 5 MB


def write_model_page(model: ShapeModel, differences: Sequence[Difference], path: PathLike) -> None:
    """`ShapeModel.to_html`."""
    check_page_name(path)
    if any(each.displacement.shape != model.mean.vertices.shape for each in differences):
        raise InputError("the differences must come from this model's `compare`")
    body = Body.of(model.mean, MOST_VERTICES)

    def slider(label: str, note: str, step: np.ndarray, **more: Any) -> dict[str, Any]:
        scaled = (step[body.origin] / body.radius).astype("<f4")
        return {"label": label, "note": note, "step": as_base64(scaled.tobytes()), **more}

    shares = model.variances / model.variances.sum()
    sliders = [
        slider(f"Mode {k + 1}", f"{shares[k]:.1%} of the variance", np.sqrt(model.variances[k]) * mode)
        for k, mode in enumerate(model.modes[:MOST_MODES])
    ]
    for each in differences:
        label = " → ".join(f"{name} ({count})" for name, count in zip(each.groups, each.counts, strict=True))
        note = f"{each.significant.sum():,} vertices differ at p ≤ {LEVEL}; least p {each.p_values.min():.2g}"
        marks = as_base64(each.significant[body.origin].tobytes())
        sliders.append(slider(label, note, each.displacement, significant=marks))
    data = {
        "view": pleasant_view(model.mean.vertices, model.mean.faces).tolist(),
        "position": as_base64(body.vertices.astype("<f4").tobytes()),
        "faces": as_base64(body.faces.astype("<u2").tobytes()),
        "radius": body.radius,
        "units": model.mean.units or "",
        "isCloud": model.mean.is_cloud,
        "sliders": sliders,
    }
    title = f"Shape model of {len(model.members)} shapes"
    curves = _curves(model) if len(model.modes) else "<p>The shapes do not differ, so there are no modes.</p>"
    write_text(path, filled_page("model_page", data, title=title, curves=curves))


def _curves(model: ShapeModel) -> str:
    """The model's quality against the number of modes, as pictures in HTML."""
    distance = f"distance ({model.mean.units})" if model.mean.units else "distance"
    captions = (
        ("Compactness: higher is better", "share of the variance"),
        ("Generalisation: lower is better", f"{distance} of a left-out shape"),
        ("Specificity: lower is better", f"{distance} of a random shape"),
    )
    pictures = []
    for (title, label), values in zip(captions, model.quality(), strict=True):
        figure, file = Figure((3.6, 2.8), layout="constrained"), io.BytesIO()
        axes = figure.add_subplot(title=title, xlabel="modes", ylabel=label)
        axes.plot(np.arange(1, len(values) + 1), values, ".-")
        axes.set_ylim(0, 1.05 * values.max())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        figure.savefig(file, format="png", dpi=200)
        source = f"data:image/png;base64,{as_base64(file.getvalue())}"
        pictures.append(f'<img width="360" alt="{html.escape(title)}" src="{source}">')
    return "\n".join(pictures)
