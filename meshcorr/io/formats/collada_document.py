"""A COLLADA file's elements: what their URLs name, their arrays, and their nodes' transforms."""

from xml.etree.ElementTree import Element, fromstring

import numpy as np

from meshcorr._support.decoding import decode
from meshcorr.errors import InputError
from meshcorr.io.formats.text import Rows, content_lines, parse_rows


class Document:
    """The tree, without namespaces."""

    def __init__(self, content: bytes) -> None:
        self.root = fromstring(decode(content).lstrip())
        self.parents = {child: parent for parent in self.root.iter() for child in parent}
        self._by_id: dict[str, list[Element]] = {}
        for element in self.root.iter():
            element.tag = element.tag.rpartition("}")[2]
            if "id" in element.attrib:
                self._by_id.setdefault(element.attrib["id"], []).append(element)
        if self.root.tag != "COLLADA":
            raise InputError(f"is XML of the kind <{self.root.tag:.40}>, not COLLADA")

    def find(self, url: str | None, *tags: str, near: Element | None = None) -> Element | None:
        """The element with an id and one of `tags`. Exporters repeat ids, so one within `near` is best."""
        name = (url or "").strip().removeprefix("#")
        found = [element for element in self._by_id.get(name, []) if element.tag in tags]
        if found[1:] and near is not None:
            found = [
                element for element in near.iter() if element.tag in tags and element.get("id") == name
            ] or found
        return found[0] if found else None

    def get(self, url: str | None, *tags: str, near: Element | None = None) -> Element:
        if (found := self.find(url, *tags, near=near)) is None:
            raise InputError(f"refers to the {tags[0]} {url!r:.100}, which is not in this file")
        return found

    def input(self, parent: Element, path: str) -> Element:
        """The source of the <input> at a path below a mesh or controller."""
        return self.get(child(parent, path).get("source"), "source", near=parent)

    def table(self, source: Element) -> np.ndarray:
        """A source's numbers, with a row for each entry."""
        accessor = child(source, "technique_common/accessor")
        array = self.find(accessor.get("source"), "float_array", "int_array", near=source)
        values = numbers(child(source, "float_array") if array is None else array)
        stride, offset = int(accessor.get("stride", 1)), int(accessor.get("offset", 0))
        length = min(int(accessor.attrib["count"]), len(values) // stride) * stride
        # Rolled, since the last row of a source within an interleaved array ends before its stride does.
        rows = np.roll(values, -offset)[:length].reshape(-1, stride)
        # Where some parameters have names, the others are padding.
        named = [k for k, parameter in enumerate(accessor.iterfind("param")) if parameter.get("name")]
        return rows[:, named] if len(named) > 1 else rows

    def world_matrix(self, node: Element) -> np.ndarray:
        """(4, 4): from a node to its scene, or to the library that holds it."""
        return self.world_matrix(self.parents[node]) @ local_matrix(node) if node.tag == "node" else np.eye(4)


def child(parent: Element, path: str) -> Element:
    if (found := parent.find(path)) is None:
        raise InputError(f"truncated or not valid COLLADA (a <{parent.tag}> has no {path})")
    return found


def number_rows(elements: list[Element]) -> Rows:
    """The numbers in each element that has any. Some exporters write their locale's decimal comma."""
    spaced = bytes.maketrans(b"\r\n,", b"  .")
    lines = (element.text.encode().translate(spaced) for element in elements if element.text)
    return parse_rows(content_lines(b"\n".join(lines)), "array")


def numbers(element: Element) -> np.ndarray:
    return number_rows([element]).values


def names(source: Element) -> list[str]:
    """The words in a source of joints or of morph targets."""
    return "".join(array.text or "" for array in source if array.tag.endswith("_array")).split()


def local_matrix(node: Element) -> np.ndarray:
    """(4, 4): the product of a node's transforms, in their order."""
    matrix = np.eye(4)
    for step in node:
        if step.tag in ("matrix", "translate", "scale", "rotate", "lookat", "skew"):
            matrix = matrix @ _step_matrix(step.tag, numbers(step))
    return matrix


def _step_matrix(kind: str, values: np.ndarray) -> np.ndarray:
    def unit(vector: np.ndarray) -> np.ndarray:
        return vector / (np.linalg.norm(vector) or 1)

    matrix = np.eye(4)
    if kind == "matrix":
        matrix = values.reshape(4, 4)
    elif kind == "translate":
        matrix[:3, 3] = values.reshape(3)
    elif kind == "scale":
        matrix[:3, :3] = np.diag(values.reshape(3))
    elif kind == "rotate":
        turn, angle = np.cross(np.eye(3), unit(values[:3])), np.radians(values[3])
        matrix[:3, :3] += np.sin(angle) * turn + (1 - np.cos(angle)) * turn @ turn
    elif kind == "lookat":
        eye, interest, up = values.reshape(3, 3)
        back = unit(eye - interest)
        right = unit(np.cross(up, back))
        matrix[:3] = np.column_stack([right, np.cross(back, right), back, eye])
    else:  # points slide along the second axis until the first has turned by the angle
        first, along = values[1:4], unit(values[4:7])
        across = unit(first - (first @ along) * along)
        tilt = np.arctan2(first @ along, first @ across)
        matrix[:3, :3] += (np.tan(tilt + np.radians(values[0])) - np.tan(tilt)) * np.outer(along, across)
    return matrix
