"""The base colour of a glTF material, with its texture's wrap modes, transform and alpha mode."""

import warnings

import numpy as np

from meshcorr.io.formats import materials
from meshcorr.io.formats.atlas import CLAMP, MIRROR, REPEAT, Paint
from meshcorr.io.formats.gltf_document import Document, Json

_WRAPS = {10497: REPEAT, 33071: CLAMP, 33648: MIRROR}


def material_of(document: Document, primitive: Json) -> Json:
    return document.json["materials"][primitive["material"]] if "material" in primitive else {}


def base_colour(material: Json) -> tuple[np.ndarray, Json]:
    """The material's linear colour and alpha (4,), and its reference to a texture, which may be empty."""
    glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness")
    model, key = (glossy, "diffuse") if glossy else (material.get("pbrMetallicRoughness", {}), "baseColor")
    return np.array([*model.get(f"{key}Factor", [1, 1, 1]), 1][:4], dtype=float), model.get(
        f"{key}Texture", {}
    )


def placing_of(reference: Json) -> Json:
    """A texture reference's KHR_texture_transform, with the "texCoord" that is in force."""
    return {"texCoord": reference.get("texCoord", 0)} | reference.get("extensions", {}).get(
        "KHR_texture_transform", {}
    )


def texture_uv(document: Document, primitive: Json, reference: Json) -> np.ndarray | None:
    """(n, 2): where the primitive's vertices lie in the texture referred to, with v turned to point up."""
    placing = placing_of(reference)
    name = f"TEXCOORD_{placing['texCoord']}"
    if name not in primitive["attributes"]:
        return None
    uv = document.accessor(primitive["attributes"][name]) * placing.get("scale", 1)
    cos, sin = np.cos(placing.get("rotation", 0)), np.sin(placing.get("rotation", 0))
    return (uv @ [[cos, -sin], [sin, cos]] + placing.get("offset", 0)) * [1, -1] + [0, 1]


class Painter:
    """Gives each material's paint, reading and tinting each image once."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._images: dict[int, np.ndarray | None] = {}
        self._tinted: dict[tuple, np.ndarray] = {}

    def __call__(self, material: Json, textured: bool) -> Paint:
        """The texture as it is shown or, without an image, the material's colour in sRGB."""
        colour, reference = base_colour(material)
        texture = self._document.json["textures"][reference["index"]] if reference and textured else {}
        source = texture.get("extensions", {}).get("EXT_texture_webp", texture).get("source")
        if source is None and texture.get("extensions"):
            needed = ", ".join(texture["extensions"])
            warnings.warn(
                f"{self._document.path}: a texture image is left out: it needs {needed}", stacklevel=2
            )
        image = None if source is None else self._image(source)
        alpha = material.get("alphaMode", "OPAQUE"), material.get("alphaCutoff", 0.5)
        key = (*colour[:3],) if image is None else (source, *colour, *alpha)
        if key not in self._tinted:
            self._tinted[key] = (
                materials.to_srgb(colour[:3]) if image is None else _shown(image, colour, *alpha)
            )
        sampler = self._document.json["samplers"][texture["sampler"]] if "sampler" in texture else {}
        across, up = (_WRAPS.get(sampler.get(axis, 10497), REPEAT) for axis in ("wrapS", "wrapT"))
        return Paint(self._tinted[key], (across, up))

    def _image(self, source: int) -> np.ndarray | None:
        if source not in self._images:
            document, entry = self._document, self._document.json["images"][source]
            data = (
                document.resource(entry["uri"])
                if "uri" in entry
                else bytes(document.view(entry["bufferView"]))
            )
            self._images[source] = materials.read_image(data, document.path)
        return self._images[source]


def _shown(image: np.ndarray, colour: np.ndarray, alpha_mode: str, cutoff: float) -> np.ndarray:
    """The image times the linear colour. It has alpha only if the mode uses it, and then as the mode does."""
    levels, shown = np.arange(256) / 255, image if image.shape[2] == 3 else image[..., :3]
    if (colour[:3] != 1).any():
        tinted = materials.to_srgb(materials.to_linear(levels[:, None]) * colour[:3])
        shown = materials.colour_bytes(tinted)[shown, [0, 1, 2]]
    if alpha_mode not in ("MASK", "BLEND") or (image.shape[2] == 3 and colour[3] == 1):
        return shown
    levels = np.clip(levels * colour[3], 0, 1)
    opacity = materials.colour_bytes(levels >= cutoff if alpha_mode == "MASK" else levels)
    return np.dstack([shown, opacity[image[..., 3] if image.shape[2] == 4 else np.full(image.shape[:2], -1)]])


def alpha_mode(image: np.ndarray) -> str:
    """The mode under which a viewer shows the image's alpha as it is."""
    if not materials.is_transparent(image):
        return "OPAQUE"
    return "BLEND" if ((image[..., 3] > 0) & (image[..., 3] < 255)).any() else "MASK"
