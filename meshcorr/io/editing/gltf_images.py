"""The materials of a glTF file: reading their images beside the colour, and giving them new ones."""

import copy
from collections import Counter
from collections.abc import Hashable

import numpy as np

from meshcorr.io.editing.editor import NEUTRAL, Images
from meshcorr.io.formats import materials
from meshcorr.io.formats.atlas import Paint
from meshcorr.io.formats.gltf_document import Document, Json
from meshcorr.io.formats.gltf_inline import appended, json_objects
from meshcorr.io.formats.gltf_materials import Painter, alpha_mode, base_colour, placing_of, texture_uv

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


def layout(document: Document, primitives: list[Json], material: Json) -> Json:
    """A texture reference, less its image, that places the first UVs of the primitives with this material.

    The material's own texture transform is part of them, since quantised UVs mean nothing without it. Its
    tiling is undone, so that a face keeps a place of its own.
    """
    uses = (
        use for holder in json_objects(material) for key, use in holder.items() if key.endswith("Texture")
    )
    first = (use for use in (base_colour(material)[1], *uses) if use and placing_of(use)["texCoord"] == 0)
    own = placing_of(next(first, {}))
    if not (placing := {key: own[key] for key in ("offset", "rotation", "scale") if key in own}):
        return {}
    reference = {"extensions": {"KHR_texture_transform": placing}}
    uvs = [uv for primitive in primitives if (uv := texture_uv(document, primitive, reference)) is not None]
    if uvs and (tiles := np.ceil(np.ptp(np.vstack(uvs), axis=0).max() - 1e-3)) > 1:
        placing["scale"] = np.divide(placing.get("scale", [1, 1]), tiles).tolist()
    return reference


def own_materials(content: Json, primitives: list[Json], kinds: list[Hashable]) -> list[tuple[int, Json]]:
    """The materials of these primitives and of their variants, to change, each with a primitive that has it.

    One that is shared with any other primitive, or with one of another kind, is copied first.
    """

    def slots(primitive: Json) -> list[Json]:
        return [
            primitive,
            *primitive.get("extensions", {}).get("KHR_materials_variants", {}).get("mappings", []),
        ]

    groups: dict[tuple, list[tuple[int, Json]]] = {}
    for number, (primitive, kind) in enumerate(zip(primitives, kinds, strict=True)):
        for slot in slots(primitive):
            groups.setdefault((slot.get("material"), kind), []).append((number, slot))
    every = (
        slot for mesh in content["meshes"] for primitive in mesh["primitives"] for slot in slots(primitive)
    )
    users, found = Counter(slot.get("material") for slot in every), []
    for (index, _), group in groups.items():
        users[index] -= len(group)
        if index is None:
            index = appended(content, "materials", {"pbrMetallicRoughness": {"metallicFactor": 0}})
        elif users[index]:
            index = appended(content, "materials", copy.deepcopy(content["materials"][index]))
        for _, slot in group:
            slot["material"] = index
        found.append((group[0][0], content["materials"][index]))
    return found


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


def add_images(content: Json, material: Json, images: Images, placed: Json, added: dict[tuple, int]) -> None:
    """Give a material images, `placed` as by a reference. `added` has those that the document has already."""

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
        return {"index": added[key]} | placed

    whiten(material, reference("colour"))
    if (mode := alpha_mode(images["colour"])) != "OPAQUE" and material.get("alphaMode", "OPAQUE") == "OPAQUE":
        material["alphaMode"] = mode
    if "normal" in images:
        material["normalTexture"] = reference("normal")
    if "roughness" in images:
        factors = {factor: 1.0 for _, factor in _CHANNELS.values()}
        material["pbrMetallicRoughness"] |= {"metallicRoughnessTexture": reference("roughness"), **factors}
