"""The landmark files of IDAV Landmark, Avizo and Amira, MeshLab, Morphologika, Scalismo and menpo."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from meshcorr._support.tables import read_text
from meshcorr.transfer.landmark_formats import Specimens, coordinates, one_word, position, unit_named
from meshcorr.transfer.landmark_set import Landmarks


def is_idav(path: Path) -> bool:
    """Several programs call their files .pts; IDAV's start with a version."""
    return re.match(r"\s*version\s+\d", read_text(path), re.IGNORECASE) is not None


def read_idav(path: Path) -> Specimens:
    _, (count,), *rows = (line.split() for line in read_text(path).split("\n") if line.strip())
    if len(rows) != int(count):
        raise ValueError(f"it announces {count} landmarks, and has {len(rows)}")
    points = np.reshape([position(row[-3:]) for row in rows], (-1, 3))
    return [("", Landmarks(points, names=tuple(" ".join(row[:-3]) for row in rows), origin=str(path)))]


def idav_text(landmarks: Landmarks) -> str:
    rows = zip(landmarks.labels, landmarks.positions(), strict=True)
    lines = [" ".join([one_word(label), *coordinates(point, "9999")]) for label, point in rows]
    return "\n".join(["Version 1.0", str(len(lines)), *lines]) + "\n"


def read_avizo(path: Path) -> Specimens:
    """A LandmarkSet, as text or binary. One that pairs two sets has two specimens."""
    content = path.read_bytes()
    binary = re.match(rb"#[^\n]*BINARY(-LITTLE)?", content)
    text = content.decode("latin-1") if binary else read_text(path)
    counted = re.search(r"(?:define\s+|\bn)Markers\s+(\d+)", text)
    sections = re.findall(r"Markers\s*\{\s*float\s*\[3\]\s+Coordinates\d*\s*\}[\s=]*@(\d+)", text)
    if not (counted and sections):
        raise ValueError("it defines no Markers with Coordinates")
    units = re.search(r'Units\s*\{\s*Coordinates\s+"([^"]*)"', text)
    count, specimens = int(counted[1]), []
    for section in sections:
        data = re.split(rf"(?m)^[ \t]*@{section}\b[^\n]*\n", text, maxsplit=1)[1]
        if binary:
            points = np.frombuffer(data.encode("latin-1"), "<f4" if binary[1] else ">f4", 3 * count)
        elif len(words := re.sub("#.*", "", data.partition("@")[0]).split()) == 3 * count:
            points = np.array([position(words[k : k + 3]) for k in range(0, len(words), 3)])
        else:
            raise ValueError(f"it announces {count} markers, and has {len(words)} coordinates")
        landmarks = Landmarks(
            points.reshape(-1, 3), origin=str(path), units=unit_named(units[1]) if units else None
        )
        specimens.append(("", landmarks))
    return specimens


def read_picked_points(path: Path) -> Specimens:
    entries = list(ElementTree.fromstring(read_text(path).lstrip()).iter("point"))
    points = [
        [np.nan] * 3 if entry.get("active") == "0" else position([entry.attrib[axis] for axis in "xyz"])
        for entry in entries
    ]
    names = tuple(entry.get("name", "") for entry in entries)
    return [("", Landmarks(np.reshape(points, (-1, 3)), names=names, origin=str(path)))]


def picked_points_text(landmarks: Landmarks) -> str:
    root = ElementTree.Element("PickedPoints")
    for label, point, placed in zip(landmarks.labels, landmarks.positions(), landmarks.placed, strict=True):
        x, y, z = coordinates(point, "0")
        ElementTree.SubElement(root, "point", x=x, y=y, z=z, active=str(int(placed)), name=label)
    ElementTree.indent(root)
    return f"<!DOCTYPE PickedPoints>\n{ElementTree.tostring(root, encoding='unicode')}\n"


def is_morphologika(path: Path) -> bool:
    return re.search(r"(?im)^[ \t]*\[rawpoints\]", read_text(path)) is not None


def read_morphologika(path: Path) -> Specimens:
    """A study in sections such as [names] and [rawpoints], among which an apostrophe starts a comment."""
    _, *parts = re.split(r"(?m)^[ \t]*\[(\w+)\]", re.sub(r"(?m)^[ \t]*'.*", "", read_text(path)))
    sections = {title.lower(): body.strip() for title, body in zip(parts[::2], parts[1::2], strict=True)}
    count, size, dimension = (int(sections[title]) for title in ("individuals", "landmarks", "dimensions"))
    if dimension != 3:
        raise ValueError("its landmarks are not in three dimensions")
    if len(cells := sections["rawpoints"].split()) != count * size * 3:
        raise ValueError(f"it announces {count} specimens of {size} landmarks, and has {len(cells)} values")
    points = np.reshape([position(cells[k : k + 3]) for k in range(0, len(cells), 3)], (count, size, 3))
    names = re.findall(r"\S(?:.*\S)?", sections.get("names", "")) or [""] * count
    if len(names) != count:
        raise ValueError(f"it announces {count} specimens, and names {len(names)}")
    return [(name, Landmarks(own, origin=str(path))) for name, own in zip(names, points, strict=True)]


def is_scalismo(path: Path) -> bool:
    """Scalismo's JSON is an array, where Slicer's is an object."""
    return read_text(path).lstrip().startswith("[")


def read_scalismo(path: Path) -> Specimens:
    entries = json.loads(read_text(path))
    points = np.reshape([position([str(value) for value in one["coordinates"]]) for one in entries], (-1, 3))
    names, notes = (tuple(str(one.get(key, "")) for one in entries) for key in ("id", "description"))
    return [("", Landmarks(points, None, names, notes, origin=str(path)))]


def read_ljson(path: Path) -> Specimens:
    """Versions 1 to 3, with all groups end to end. A label that has one point is that point's name."""
    document = json.loads(read_text(path))
    points, names = [], []
    if document["version"] == 1:
        points = [landmark["point"] for group in document["groups"] for landmark in group["landmarks"]]
    else:
        for body in document["groups"].values() if document["version"] == 3 else [document]:
            own = body["landmarks"]["points"]
            named = {
                one["mask"][0]: str(one["label"]) for one in body.get("labels") or [] if len(one["mask"]) == 1
            }
            points += own
            names += [named.get(k, "") for k in range(len(own))]
    rows = [position([str(value) for value in point or [None] * 3]) for point in points]
    return [
        ("", Landmarks(np.reshape(rows, (-1, 3)), names=tuple(names) if any(names) else (), origin=str(path)))
    ]


def ljson_text(landmarks: Landmarks) -> str:
    rows = zip(landmarks.positions().tolist(), landmarks.placed, strict=True)
    body = {
        "landmarks": {
            "points": [point if placed else [None] * 3 for point, placed in rows],
            "connectivity": [],
        },
        "labels": [{"label": label, "mask": [k]} for k, label in enumerate(landmarks.labels)],
    }
    return json.dumps({"version": 3, "groups": {"LJSON": body}}, indent=1) + "\n"
