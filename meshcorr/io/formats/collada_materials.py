"""The diffuse colour or image of a COLLADA material."""

from collections.abc import Callable
from xml.etree.ElementTree import Element

import numpy as np

from meshcorr.io.formats.atlas import CLAMP, GREY, MIRROR, REPEAT, Paint
from meshcorr.io.formats.collada_document import Document, numbers

ImageReader = Callable[[str | bytes], np.ndarray | None]  # from a URI, or from the bytes in the file

_WRAPS = {"WRAP": REPEAT, "MIRROR": MIRROR}


def bound_paint(document: Document, binding: Element | None, read: ImageReader) -> tuple[Paint, str | None]:
    """What an <instance_material> shows, and which set of UVs it asks for. A broken reference gives grey."""
    material = None if binding is None else document.find(binding.get("target"), "material")
    instance = None if material is None else material.find("instance_effect")
    effect = None if instance is None else document.find(instance.get("url"), "effect")
    if binding is None or effect is None:
        return Paint(GREY), None
    shading = "profile_COMMON/technique"
    for term in (
        *effect.iterfind(f"{shading}/*/diffuse/*"),
        *effect.iterfind(f"{shading}/constant/emission/*"),
    ):
        if term.tag == "texture":
            sets = {one.get("semantic"): one.get("input_set") for one in binding.iter("bind_vertex_input")}
            return _texture(document, effect, term.get("texture", ""), read), sets.get(term.get("texcoord"))
        for colour in _parameter(effect, term.get("ref", "")) if term.tag == "param" else [term]:
            if colour.tag in ("color", "float3", "float4") and len(values := numbers(colour)) >= 3:
                return Paint(values[:3]), None
    return Paint(GREY), None


def _parameter(effect: Element, name: str) -> Element:
    return next(
        (one for one in effect.iter("newparam") if one.get("sid") == name.strip()), Element("newparam")
    )


def _texture(document: Document, effect: Element, name: str, read: ImageReader) -> Paint:
    """Version 1.4 goes from a sampler through a surface to the image, and 1.5 straight there.

    Some exporters name the image in place of the sampler.
    """
    sampler = _parameter(effect, name)
    surface = _parameter(effect, sampler.findtext("sampler2D/source", ""))
    urls = (one.get("url") for one in sampler.iter("instance_image"))
    image = document.find(next(urls, surface.findtext("surface/init_from", name)), "image")
    if image is None:
        return Paint(GREY)
    embedded = image.findtext("init_from/hex") or image.findtext("data")
    uri = image.findtext("init_from/ref") or image.findtext("init_from", "")
    pixels = read(bytes.fromhex(embedded) if embedded else uri.strip())
    u, v = (_WRAPS.get(sampler.findtext(f"*/wrap_{axis}", "WRAP").strip(), CLAMP) for axis in "st")
    return Paint(GREY) if pixels is None else Paint(pixels, (u, v))
