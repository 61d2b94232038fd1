"""PCK-Transfer of a trained model on Animal-Pose: `python -m benchmarks.canonical_maps_photos --help`."""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
from torch.nn.functional import normalize

from meshcorr import learn
from meshcorr._support.progress import progress
from meshcorr.benchmark.tables import markdown_table
from meshcorr.learn.data.instances import cell_centres
from meshcorr.learn.data.prediction import Prediction, at_points
from meshcorr.learn.data.scores import box_overlap, correct_transfers
from meshcorr.learn.detection import Detector
from meshcorr.learn.model import CanonicalMaps

Transfer = Callable[[Prediction, np.ndarray, Prediction], np.ndarray]


class AnimalPose:
    """A folder with images/, Animal-Pose's keypoints.json, and transfer_pairs.json.

    The last is {"within": [[source, target], ...], "across": [...]}, by position among the annotations.
    """

    def __init__(self, folder: Path) -> None:
        content = json.loads((folder / "keypoints.json").read_bytes())
        self.pairs = json.loads((folder / "transfer_pairs.json").read_bytes())
        names, entries = {each["id"]: each["name"] for each in content["categories"]}, content["annotations"]
        self.species = [names[each["category_id"]] for each in entries]
        self.boxes = np.array([each["bbox"] for each in entries], dtype=float)
        self.keypoints = np.array([each["keypoints"] for each in entries], dtype=float)
        self.in_image = defaultdict(list)
        for animal in np.unique(self.pairs["within"] + self.pairs["across"]).tolist():
            self.in_image[folder / "images" / content["images"][str(entries[animal]["image_id"])]].append(
                animal
            )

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
def main(model: Path, folder: Path, detected: bool) -> None:
    """Score MODEL, and its trunk alone, on the pairs of photographs in FOLDER."""
    maps, photos, rows = learn.load(model), AnimalPose(folder), []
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
