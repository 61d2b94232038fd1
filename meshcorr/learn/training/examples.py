"""Instances as the head sees them. The trunk is frozen, so it runs once on each."""

import copy
import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from meshcorr._support.threads import in_threads
from meshcorr.learn.data.instances import Instance, as_picture, cell_centres, crop, look_up, window_around
from meshcorr.learn.encoder import CROP_SIZE, MASK_DETAIL, Trunk, sample

MOST_POINTS = 256
UNLABELLED = -1


class Batch(NamedTuple):
    """B instances with N points each; positions are in [-1, 1]² over the encoder's window."""

    features: Tensor  # (B, g, g, C)
    mesh: np.ndarray  # (B,), or UNLABELLED
    has_points: np.ndarray  # (B,) bool
    positions: Tensor  # (B, N, 2)
    vertices: np.ndarray  # (B, N)
    mask: Tensor  # (B, 4g, 4g): 1 or 0 where known, and ½ inside the box of an instance without a mask


class Examples:
    """The features and labels of groups of instances. They lie in a temporary file, under 1 MB to each."""

    def __init__(self, trunk: Trunk, groups: Iterable[Iterable[Instance]]) -> None:
        self.device, digest = trunk.network.device, hashlib.sha256()
        labels: list[tuple[int, int, int]] = []
        self.records: np.ndarray = np.empty(0)
        with tempfile.TemporaryFile() as file:
            for group, instances in enumerate(map(iter, groups)):
                while chunk := list(islice(instances, 8)):
                    records = _encode(trunk, chunk)
                    file.write(records.tobytes())
                    if group == 0:  # Later groups are renders, whose last digits vary by CPU.
                        digest.update(records["positions"].tobytes() + records["vertices"].tobytes())
                    labels += [
                        (
                            group,
                            UNLABELLED if each.mesh is None else each.mesh,
                            min((each.vertices >= 0).sum(), MOST_POINTS),
                        )
                        for each in chunk
                    ]
            if labels:
                file.flush()
                self.records = np.memmap(file, records.dtype, "r")
        self.group, self.mesh, self.count = np.array(labels, dtype=int).reshape(-1, 3).T
        self.fingerprint = (
            digest.hexdigest() + hashlib.sha256(self.mesh[self.group == 0].tobytes()).hexdigest()
        )

    @torch.no_grad()
    def through(self, function: Callable[[Tensor], Tensor]) -> "Examples":
        """The same examples, with a function (B, g, g, C) to (B, g, g, C') applied to their features."""
        changed = copy.copy(self)
        with tempfile.TemporaryFile() as file:
            for start in range(0, len(self.records), 16):
                chunk = self.records[start : start + 16]
                features = function(self._tensor(chunk["features"])).half().cpu().numpy()
                records = _blank_records(features)
                for name in ("mask", "positions", "vertices"):
                    records[name] = chunk[name]
                file.write(records.tobytes())
            file.flush()
            changed.records = np.memmap(file, records.dtype, "r")
        return changed

    def only(self, kept: np.ndarray) -> "Examples":
        """The examples where `kept` holds, in memory."""
        some = copy.copy(self)
        for name in ("records", "group", "mesh", "count"):
            setattr(some, name, getattr(self, name)[kept])
        return some

    def at_points(
        self, mesh: int, function: Callable[[Tensor], Tensor]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each instance of a mesh, its labelled vertices (n,) and a `function` of its features there."""
        for k in np.flatnonzero((self.mesh == mesh) & (self.count > 0)):
            record, count = self.records[k : k + 1], self.count[k]
            grid, positions = map(self._tensor, (record["features"], record["positions"][:, :count]))
            yield record["vertices"][0, :count], sample(function(grid), positions)[0].cpu().numpy()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.array(array)).to(self.device).float()

    def draw(self, rng: np.random.Generator, among: np.ndarray, size: int, points: int = 64) -> Batch:
        """A batch from the instances where `among` holds. A group's share goes as the root of its size."""
        weights = among / np.sqrt(np.bincount(self.group, among)[self.group].clip(1))
        chosen = rng.choice(len(among), size, p=weights / weights.sum())
        records, count = self.records[chosen], self.count[chosen, None]
        points = min(points, max(count.max(), 1))
        slots = np.arange(size)[:, None], (rng.integers(MOST_POINTS) + np.arange(points)) % count.clip(1)
        features, positions, mask = map(
            self._tensor, (records["features"], records["positions"][slots], records["mask"])
        )
        return Batch(
            features, self.mesh[chosen], count[:, 0] > 0, positions, records["vertices"][slots], mask
        )


@torch.no_grad()
def _encode(trunk: Trunk, instances: list[Instance]) -> np.ndarray:
    windows = [window_around(each.box) for each in instances]
    images = in_threads(
        lambda each, window: crop(as_picture(each.image), window, CROP_SIZE),
        list(zip(instances, windows, strict=True)),
    )
    features = trunk(torch.from_numpy(np.stack(images))).half().cpu().numpy()
    records, side = _blank_records(features), MASK_DETAIL * features.shape[1]
    for record, instance, window in zip(records, instances, windows, strict=True):
        mask = np.full((1, 1), 0.5) if instance.mask is None else instance.mask
        record["mask"] = look_up(mask, instance.box, cell_centres(window, side, side))
        kept = np.random.default_rng(0).permutation(np.flatnonzero(instance.vertices >= 0))[:MOST_POINTS]
        record["positions"][: len(kept)] = (
            2 * (instance.points[kept] - window[:2]) / (window[2:] - window[:2]) - 1
        )
        record["vertices"][: len(kept)] = instance.vertices[kept]
    return records


def _blank_records(features: np.ndarray) -> np.ndarray:
    """A record for each of the features (B, g, g, C), with no labels yet."""
    side = MASK_DETAIL * features.shape[1]
    layout = [
        ("features", "f2", features.shape[1:]),
        ("mask", "f2", (side, side)),
        ("positions", "f4", (MOST_POINTS, 2)),
        ("vertices", "i4", (MOST_POINTS,)),
    ]
    records = np.zeros(len(features), layout)
    records["features"] = features
    return records
