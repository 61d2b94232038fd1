"""3MF, with its production and materials extensions.

Vertices come in the order of the build's items, then of each object's components, depth first.
"""

import zipfile
from array import array
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring, parse

import numpy as np

from meshcorr.errors import InputError
from meshcorr.io.formats import materials
from meshcorr.io.formats.assembly import (
    Node,
    Package,
    Part,
    assembled,
    check_indices,
    malformed_as_input_error,
)
from meshcorr.io.formats.atlas import CLAMP, GREY, MIRROR, REPEAT, Paint
from meshcorr.io.formats.text import whole_numbers
from meshcorr.mesh.mesh import METRES, check_size

_UNITS = {"micron": "um", "millimeter": "mm", "centimeter": "cm", "inch": "in", "foot": "ft", "meter": "m"}
_TILING = {"wrap": REPEAT, "mirror": MIRROR, "clamp": CLAMP, "none": CLAMP}
# The elements that come in millions, with the attributes that each must have and those that it may.
_ROWS = {
    "vertex": (("x", "y", "z"), ()),
    "triangle": (("v1", "v2", "v3"), ("pid", "p1", "p2", "p3")),
    "tex2coord": (("u", "v"), ()),
}


def read(path: Path, textures: bool) -> dict[str, Any]:
    with malformed_as_input_error("3MF"), zipfile.ZipFile(path) as archive:
        package = Package(archive)
        relations = fromstring(package.read("_rels/.rels") or "<Relationships/>")
        roots = (one.attrib["Target"] for one in relations if one.get("Type", "").endswith("/3dmodel"))
        model = _Models(path, package, textures).named(next(roots, "3D/3dmodel.model"))
        fields = assembled(Node([model.placed(item) for item in model.root.iterfind("build/item")]))
        if not len(fields["faces"]):
            raise InputError("has no triangles in its build")
        return fields | {"units": model.units or "mm"}


class _Builder:
    """Builds a tree without namespaces, in which `_ROWS` are numbers in a table under their parent."""

    def __init__(self) -> None:
        self.tree = TreeBuilder()
        self.tables: dict[Element | None, array] = defaultdict(lambda: array("d"))
        self._open: list[Element] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if (name := _local(tag)) not in _ROWS:
            self._open.append(self.tree.start(name, {_local(key): text for key, text in attributes.items()}))
        elif "/slice/" not in tag:  # whose vertices outline the layers of a print
            needed, optional = _ROWS[name]
            table = self.tables[self._open[-1]]
            table.extend([float(attributes[key]) for key in needed])
            table.extend([float(attributes.get(key, -1)) for key in optional])
            if len(table) % 2**16 == 0:
                count = len(table) // (len(needed) + len(optional))
                check_size(*(0, count) if name == "triangle" else (count, 0))

    def end(self, tag: str) -> None:
        if _local(tag) not in _ROWS:
            self.tree.end(self._open.pop().tag)

    def close(self) -> Element:
        return self.tree.close()


def _local(name: str) -> str:
    return name.rpartition("}")[2]


class _Models:
    """A package's model parts and images, each read once."""

    def __init__(self, path: Path, package: Package, textures: bool) -> None:
        self.package = package
        self.named = cache(lambda uri: _Model(self, uri))
        self.image = cache(lambda uri: materials.read_image(package.read(uri) if textures else None, path))


class _Group(NamedTuple):
    """A resource's properties: colours (k, 3), or UVs (k, 2) into a paint."""

    values: np.ndarray
    paint: Paint = Paint(np.ones(3))


class _Model:
    def __init__(self, models: _Models, name: str) -> None:
        self.models, builder = models, _Builder()
        with models.package.open(name) as file:
            self.root = parse(file, XMLParser(target=builder)).getroot()
        self.tables = builder.tables
        self.units = _UNITS[self.root.attrib["unit"]] if "unit" in self.root.attrib else None
        self.resources = {int(one.attrib["id"]): one for one in self.root.iterfind("resources/*[@id]")}
        self.object, self.group = cache(self._object), cache(self._group)

    def placed(self, reference: Element) -> Node:
        """An item of the build or a component of an object, which may be in another model part."""
        home = self.models.named(reference.attrib["path"]) if "path" in reference.attrib else self
        matrix = np.eye(4)
        if "transform" in reference.attrib:
            matrix[:3] = np.array(reference.attrib["transform"].split(), float).reshape(4, 3).T
        if home.units:
            matrix[:, :3] *= METRES[home.units] / METRES[self.units or "mm"]
        return Node([home.object(int(reference.attrib["objectid"]))], matrix)

    def _table(self, parent: Element | None, row: str) -> np.ndarray:
        return np.asarray(self.tables[parent]).reshape(-1, sum(map(len, _ROWS[row])))

    def _resource(self, number: int) -> Element:
        if number not in self.resources:
            raise InputError(f"refers to the resource {number}, which it does not have")
        return self.resources[number]

    def _object(self, number: int) -> Node | Part:
        entry = self._resource(number)
        if entry.find("mesh") is None:
            return Node([self.placed(component) for component in entry.iterfind("components/component")])
        vertices = self._table(entry.find("mesh/vertices"), "vertex")
        triangles = whole_numbers(self._table(entry.find("mesh/triangles"), "triangle"), "an index")
        groups, chosen = triangles[:, 3], triangles[:, 4:]
        is_default = chosen[:, 0] < 0
        groups[is_default | (groups < 0)] = int(entry.get("pid", -1))
        chosen[is_default] = int(entry.get("pindex", 0))
        chosen = np.where(chosen < 0, chosen[:, :1], chosen)

        numbers, material = np.unique(groups, return_inverse=True)
        paints, by_width = [Paint(GREY)] * len(numbers), {}
        for k, own in enumerate(numbers.tolist()):
            if own in self.resources and (group := self.group(own)):  # slicers leave stray numbers here
                paints[k], width = group.paint, group.values.shape[1]
                if width not in by_width:
                    by_width[width] = np.full((len(triangles), 3, width), np.nan)
                rows = check_indices(chosen[material == k], len(group.values), "property")
                by_width[width][material == k] = group.values[rows]
        uv, colours = (by_width[width].reshape(-1, width) if width in by_width else None for width in (2, 3))
        sizes = np.full(len(triangles), 3)
        return Part(vertices, triangles[:, :3].ravel(), sizes, material, paints, uv, colours)

    def _group(self, number: int) -> _Group | None:
        entry = self._resource(number)
        if entry.tag in ("basematerials", "colorgroup"):
            codes = [one.get("displaycolor") or one.get("color") or "#ffffff" for one in entry]
            channels = bytes.fromhex("".join(code.strip()[1:7] for code in codes))
            return _Group(np.frombuffer(channels, np.uint8).reshape(len(codes), 3) / 255)
        if entry.tag == "texture2dgroup":
            texture = self._resource(int(entry.attrib["texid"]))
            image = self.models.image(texture.attrib["path"])
            u, v = (_TILING[texture.get(f"tilestyle{axis}", "wrap")] for axis in "uv")
            return _Group(self._table(entry, "tex2coord"), Paint(GREY if image is None else image, (u, v)))
        if entry.tag == "compositematerials" and (base := self.group(int(entry.attrib["matid"]))):
            mixed = base.values[[int(word) for word in entry.attrib["matindices"].split()]]
            shares = np.array([_padded(one.attrib["values"], len(mixed)) for one in entry])
            shares[~shares.any(axis=1)] = 1
            return _Group(shares @ mixed / shares.sum(axis=1, keepdims=True))
        if entry.tag == "multiproperties":  # layers, of which the top one is shown
            layers = entry.attrib["pids"].split()
            if top := self.group(int(layers[-1])):
                rows = [int(_padded(one.attrib["pindices"], len(layers))[-1]) for one in entry]
                return top._replace(values=top.values[rows])
        return None


def _padded(text: str, count: int) -> list[float]:
    """So many numbers from a list whose last ones, if they are zero, may be left out."""
    return [*map(float, text.split()), *[0.0] * count][:count]
