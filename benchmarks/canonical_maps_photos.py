"""PCK-Transfer of a trained model on Animal-Pose: `python -m benchmarks.canonical_maps_photos --help`."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import permutations
from pathlib import Path

import click
import numpy as np
from torch.nn.functional import normalize

from meshcorr import learn
from meshcorr._support.progress import progress
from meshcorr.benchmark.markup import markdown_table
from meshcorr.learn.data.instances import Instance, cell_centres
from meshcorr.learn.data.prediction import Prediction, at_points
from meshcorr.learn.data.scores import box_overlap, correct_transfers
from meshcorr.learn.detection import Detector
from meshcorr.learn.model import CanonicalMaps

Transfer = Callable[[Prediction, np.ndarray, Prediction], np.ndarray]
MARK_NAMES = {
    "front_elbow": "elbow",
    "back_elbow": "knee",
    "front_knee": "wrist",
    "back_knee": "hock",
    "front_paw": "front_foot",
    "back_paw": "hind_foot",
    "tailbase": "tail_base",
}


class AnimalPose:
    """A folder with images/, Animal-Pose's keypoints.json, split.json and transfer_pairs.json.

    The split is {"train": [image ids], "test": [...]}. The pairs are of the test half: {"within":
    [[source, target], ...], "across": [...]}, by position among the annotations. For choosing settings,
    the `half` "train" draws pairs of its own.
    """

    def __init__(self, folder: Path, half: str = "test") -> None:
        content, split, self.pairs = (
            json.loads((folder / f"{name}.json").read_bytes())
            for name in ("keypoints", "split", "transfer_pairs")
        )
        names, entries = {each["id"]: each["name"] for each in content["categories"]}, content["annotations"]
        self.names = content["categories"][0]["keypoints"]
        self.images = [folder / "images" / content["images"][str(each["image_id"])] for each in entries]
        self.train = [k for k, each in enumerate(entries) if each["image_id"] in split["train"]]
        self.species = [names[each["category_id"]] for each in entries]
        self.boxes = np.array([each["bbox"] for each in entries], dtype=float)
        self.keypoints = np.array([each["keypoints"] for each in entries], dtype=float)
        if half == "train":
            self.pairs = self._drawn_pairs()
        self.in_image = defaultdict(list)
        for animal in np.unique(self.pairs["within"] + self.pairs["across"]).tolist():
            self.in_image[self.images[animal]].append(animal)

    def _drawn_pairs(self, count: int = 400) -> dict[str, list]:
        """Among animals as large and as fully labelled as the test pairs' are."""
        shown, sides = self.keypoints[..., 2] > 0, self.boxes[:, 2:] - self.boxes[:, :2]
        usable = [k for k in self.train if shown[k].sum() >= 8 and sides[k].max() >= 99]
        pairs: dict[str, list] = {"within": [], "across": []}
        for a, b in np.random.default_rng(0).permutation(list(permutations(usable, 2))).tolist():
            if self.images[a] != self.images[b] and (shown[a] & shown[b]).any():
                pairs["within" if self.species[a] == self.species[b] else "across"].append([a, b])
        return {kind: each[:count] for kind, each in pairs.items()}

    def instances(self, model: CanonicalMaps, stand_ins: Mapping[str, str]) -> list[Instance]:
        """The train half, each species labelled on the model's mesh that stands in for it."""
        meshes = {species: model.index(stand_ins.get(species, species)) for species in set(self.species)}
        tables = {mesh: vertex_table(model, mesh, self.names) for mesh in meshes.values()}
        found = []
        for k in self.train:
            mesh, shown = meshes[self.species[k]], self.keypoints[k, :, 2] > 0
            points, vertices = self.keypoints[k, shown, :2], tables[mesh][shown]
            found.append(Instance(self.images[k], self.boxes[k], mesh, points, vertices))
        return found

    def predictions(self, model: CanonicalMaps, detector: Detector | None = None) -> dict[int, Prediction]:
        """By animal: in its true box, or in the detected box that overlaps that by more than half."""
        found = {}
        for image, animals in progress(self.in_image.items(), label="photographs"):
            boxes = (
                np.reshape([each.box for each in detector(image)], (-1, 4))
                if detector
                else self.boxes[animals]
            )
            for animal, overlap in zip(animals, box_overlap(self.boxes[animals], boxes), strict=True):
                if overlap.max(initial=0) > 0.5:
                    found[animal] = model.predict(image, boxes[overlap.argmax()])[0]
        return found

    def pck(self, found: dict[int, Prediction], transfer: Transfer = Prediction.transfer) -> dict[str, float]:
        """PCK over all keypoints within species, across them and within each, leaving out missed animals."""
        hits: dict[str, list[bool]] = defaultdict(list)
        for kind in ("within", "across"):
            for a, b in self.pairs[kind]:
                if a in found and b in found:
                    source, target = self.keypoints[[a, b]][:, (self.keypoints[[a, b], :, 2] > 0).all(0), :2]
                    right = correct_transfers(transfer(found[a], source, found[b]), target, self.boxes[b])
                    for group in (kind, self.species[a]) if kind == "within" else (kind,):
                        hits[group].extend(right)
        groups = ["within", "across", *sorted(hits.keys() - {"within", "across"})]
        return {group: 100 * float(np.mean(hits[group])) for group in groups}

    def scores(self, model: CanonicalMaps) -> dict[str, float]:
        scores = self.pck(self.predictions(model))
        return {f"PCK {kind}": scores[kind] for kind in ("within", "across")}


def vertex_table(model: CanonicalMaps, mesh: int, names: Sequence[str]) -> np.ndarray:
    """A vertex for each of Animal-Pose's keypoints, from the marks that training finds on a quadruped."""
    marks, surface = dict(model.marks[mesh]), model.surface(mesh)
    ends = surface.vertices[surface.nearest[[marks["chin"], marks["chest"]]]]
    marks["throat"] = surface.origin[np.linalg.norm(surface.vertices - ends.mean(0), axis=1).argmin()]
    pattern = "|".join(MARK_NAMES)
    return np.array([marks[re.sub(pattern, lambda word: MARK_NAMES[word[0]], name)] for name in names])


def nearest_feature(source: Prediction, points: np.ndarray, target: Prediction) -> np.ndarray:
    """The usual baseline: the place in the target's box where the trunk's feature is the most similar."""
    cells = cell_centres(target.box, 48, 48).reshape(-1, 2)
    queries = at_points(normalize(source.features, dim=-1), source.box, points)
    return cells[
        at_points(normalize(target.features, dim=-1) @ queries.T, target.box, cells).argmax(0).numpy()
    ]


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--detected", is_flag=True, help="Also score with the detector's boxes.")
@click.option("--half", type=click.Choice(["test", "train"]), default="test", help="Choose on train.")
def main(model: Path, folder: Path, detected: bool, half: str) -> None:
    """Score MODEL, and its trunk alone, on the pairs of photographs in FOLDER."""
    maps, photos, rows = learn.load(model), AnimalPose(folder, half), []
    methods: dict[str, Transfer] = {
        "trunk, nearest feature": nearest_feature,
        "trunk, the model's matching rule": partial(Prediction.transfer, weights=(1, 0, 0)),
        "embedding and mask alone": partial(Prediction.transfer, weights=(0, 3, 0.06)),
        "model": Prediction.transfer,
    }
    for boxes, detector in [("true", None)] + ([("detected", Detector())] if detected else []):
        found = photos.predictions(maps, detector)
        click.echo(f"{boxes} boxes: {len(found)} animals")
        for label, transfer in methods.items():
            scores = photos.pck(found, transfer)
            rows.append([f"{boxes} boxes: {label}", *(f"{value:.1f}" for value in scores.values())])
    click.echo(markdown_table(["", *scores], rows))


if __name__ == "__main__":
    main()
