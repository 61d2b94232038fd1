"""The images of a glTF material: reading those beside its colour, and giving it new ones."""

import numpy as np

from meshcorr.mesh.editing.editor import NEUTRAL, Images
from meshcorr.mesh.editing.inline import appended
from meshcorr.mesh.formats import materials
from meshcorr.mesh.formats.atlas import Paint
from meshcorr.mesh.formats.gltf_document import Json
from meshcorr.mesh.formats.gltf_materials import Painter, alpha_mode, base_colour

_CHANNELS = {"roughness": (1, "roughnessFactor"), "metalness": (2, "metallicFactor")}


def image_paint(painter: Painter, material: Json, name: str) -> tuple[Paint, Json]:
    """One of a material's images times its factor, or else its plain value; and the reference to it."""
    if name == "colour":
        return painter(material, False), {}
    model = material.get("pbrMetallicRoughness", {})
    reference = (
        material.get("normalTexture", {}) if name == "normal" else model.get("metallicRoughnessTexture", {})
    )
    image, wrap = painter({"pbrMetallicRoughness": {"baseColorTexture": reference}}, True)
    if name == "normal":
        if image.ndim == 1:
            return Paint(np.array(NEUTRAL[name])), {}
        levels = 0.5 + (np.arange(256)[:, None] / 255 - 0.5) * [*[reference.get("scale", 1)] * 2, 1]
        return Paint(materials.colour_bytes(levels.clip(0, 1))[image, [0, 1, 2]], wrap), reference
    channel, factor = _CHANNELS[name][0], np.clip(model.get(_CHANNELS[name][1], 1), 0, 1)
    if image.ndim == 1:
        return Paint(np.full(3, float(factor))), {}
    return Paint(
        materials.colour_bytes(factor * np.arange(256) / 255)[image[..., [channel] * 3]], wrap
    ), reference


def whiten(material: Json, texture: Json | None = None) -> None:
    """Take away the material's own colour, which multiplies any other, or put a texture in its place."""
    opacity = float(base_colour(material)[0][3])
    models = {"baseColor": material.setdefault("pbrMetallicRoughness", {})}
    if glossy := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        models["diffuse"] = glossy
    for key, model in models.items():
        model[f"{key}Factor"] = [1.0, 1.0, 1.0, opacity]
        model.pop(f"{key}Texture", None)
        if texture:
            model[f"{key}Texture"] = dict(texture)


def add_images(content: Json, material: Json, images: Images, uv_set: int, added: dict[tuple, int]) -> None:
    """Give a material images in a set of UVs. `added` remembers those that are in the document already."""

    def reference(kind: str) -> Json:
        if (key := (id(images), kind)) not in added:
            image = images[kind]
            if kind == "roughness":
                image = np.dstack(
                    [np.full_like(image[..., 0], 255), image[..., 0], images["metalness"][..., 0]]
                )
            source = appended(
                content, "images", {"bufferView": materials.png_bytes(image), "mimeType": "image/png"}
            )
            added[key] = appended(content, "textures", {"source": source})
        return {"index": added[key], "texCoord": uv_set}

    whiten(material, reference("colour"))
    if (mode := alpha_mode(images["colour"])) != "OPAQUE" and material.get("alphaMode", "OPAQUE") == "OPAQUE":
        material["alphaMode"] = mode
    if "normal" in images:
        material["normalTexture"] = reference("normal")
    if "roughness" in images:
        factors = {factor: 1.0 for _, factor in _CHANNELS.values()}
        material["pbrMetallicRoughness"] |= {"metallicRoughnessTexture": reference("roughness"), **factors}
