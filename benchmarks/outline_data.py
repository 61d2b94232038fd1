"""The outline data sets, and their curves with all point correspondence thrown away.

The data folder holds `grape-leaves` (.ljson and key.csv), and `imm-hands` and `lfpw` (photographs, .pts
and benchmark_init.json, which has the split and the starting shapes).
"""

import csv
import json
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meshcorr.outline import Outline, read_outline, read_points
from meshcorr.outline.curves import points_along

MARGIN = ("pa", "pb", "pc", "pd", "ps", "da", "db", "dc", "dd", "ds", "ma", "mb", "mc", "md")
FINGERTIPS = [6, 17, 27, 37, 47]
LAYOUTS = {
    "imm-hands": "hand=0-55",
    "lfpw": "jaw=0-16, right brow=17-21, left brow=22-26, bridge=27-30, nose=31-35, right eye=36-41 closed, "
    "left eye=42-47 closed, outer lips=48-59 closed, inner lips=60-67 closed",
}


class Case(NamedTuple):
    photograph: Path
    start: np.ndarray
    truth: np.ndarray


def retraced(outline: Outline, rng: np.random.Generator) -> Outline:
    """Each curve through two to four times as many points, at random places, from a random end or start."""
    curves = {}
    for name, points in outline.curves.items():
        count = rng.integers(2 * len(points), 4 * len(points))
        fractions = (np.arange(count) + rng.random(count)) / count
        if name in outline.closed:
            fractions = (fractions + rng.random()) % 1
        else:
            fractions[[0, -1]] = 0, 1
        curves[name] = points_along(outline.polyline(name), fractions)[:: rng.choice([1, -1])]
    return Outline(curves, outline.closed, name=outline.name, path=outline.path)


def leaves(data: Path, half: int, veins: bool) -> tuple[list[Outline], np.ndarray]:
    """The leaves of every other variety with the margin joined into one curve, and its 13 joints."""
    with (data / "grape-leaves" / "key.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    varieties = sorted({row["variety"] for row in rows})[half::2]
    outlines, joints = [], []
    for name in (row["leaf"] for row in rows if row["variety"] in varieties):
        curves = read_outline(data / "grape-leaves" / f"{name}.ljson").curves
        pieces = [curves.pop(piece) for piece in MARGIN]
        joints.append([(before[-1] + after[0]) / 2 for before, after in pairwise(pieces)])
        outlines.append(
            Outline({"margin": np.concatenate(pieces), **(curves if veins else {})}, False, name=name)
        )
    return outlines, np.array(joints)


def hands(data: Path, half: int) -> tuple[list[Outline], np.ndarray]:
    """The hands of two of the four people, and their fingertips."""
    paths = sorted((data / "imm-hands").glob("*.pts"))[20 * half : 20 * half + 20]
    outlines = [read_outline(path, closed=False) for path in paths]
    return outlines, np.array([outline.points[FINGERTIPS] for outline in outlines])


def fitting_split(data: Path, name: str) -> tuple[list[Outline], list[Case]]:
    """The training outlines, and the saved cases."""
    folder = data / name
    saved = json.loads((folder / "benchmark_init.json").read_text(encoding="utf-8"))
    training = [
        read_outline((folder / image).with_suffix(".pts"), layout=LAYOUTS[name]) for image in saved["train"]
    ]
    photographs = [folder / case["image"] for case in saved["cases"]]
    return training, [
        Case(path, np.array(case["init_xy"]), read_points(path.with_suffix(".pts")))
        for path, case in zip(photographs, saved["cases"], strict=True)
    ]
