"""The paper's table of cycle losses: `python -m benchmarks.canonical_maps_cycles --help`."""

import hashlib
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch

from benchmarks.canonical_maps import PATH, disguised_shapes, parsed, spread, unseen_renders
from meshcorr import Correspondence, align, learn
from meshcorr._support.digests import file_digest
from meshcorr._support.storage import read_archive, write_archive
from meshcorr.benchmark.datasets import Shape
from meshcorr.benchmark.markup import markdown_table
from meshcorr.evaluation import accuracy
from meshcorr.evaluation.geodesic_error import Errors
from meshcorr.evaluation.truth import shared_keypoints
from meshcorr.geometry.geodesics import Geodesics, geodesic_distances
from meshcorr.learn.data.bodies import Survey, survey
from meshcorr.learn.data.instances import Instance, as_picture, crop, window_around
from meshcorr.learn.data.people import distinct_pairs
from meshcorr.learn.data.renders import renders_for
from meshcorr.learn.detection import Detection
from meshcorr.learn.model import VIEWING_SIZE, CanonicalMaps
from meshcorr.learn.training import run
from meshcorr.learn.training.examples import Examples
from meshcorr.learn.training.optimisation import optimise
from meshcorr.learn.training.settings import Settings
from meshcorr.learn.training.starts import start_embeddings, start_from_pixels

REGIME: dict[str, Any] = {
    "embeddings": "free",
    "consensus": "never",
    "trunk": "facebook/dinov2-small",
    "components": 128,
    "samples": 500,
    "renders": 100,
    "steps": 400,
    "m2m": 5.0,
    "i2m": 5.0,
    "i2m_all": 5.0,
}
CYCLES = {
    "none": (),
    "m2m": ("m2m",),
    "i2m": ("i2m",),
    "i2m-all": ("i2m_all",),
    "m2m + i2m-all": ("m2m", "i2m_all"),
}
Arrays = Mapping[str, Any]


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("data", type=PATH)
@click.option("--cache", type=PATH, required=True, help="Keeps finished work. Empty it if the code changes.")
@click.option("--names", metavar="A,B,...", help="The meshes to train on.  [default: all]")
@click.option("-s", "--set", "options", multiple=True, metavar="KEY=VALUE", help="An option of training.")
@click.option("--points", default=3, show_default=True, help="Labelled points on each image.")
@click.option("--seeds", default=3, show_default=True, help="They share the images, but not their labels.")
@click.option("--shells", type=PATH, help="Weights from `meshcorr train-shells`, for a row of Deep Shells.")
def main(
    data: Path,
    cache: Path,
    names: str | None,
    options: tuple[str, ...],
    points: int,
    seeds: int,
    shells: Path | None,
) -> None:
    """Train with each cycle loss from each start, on sparsely labelled renders of DATA's meshes."""
    settings = Settings(**REGIME | parsed(options))
    results: dict[tuple[str, str], list[Arrays]] = {}
    study = Study(disguised_shapes(data, names), settings, cache)
    for seed, start, label in itertools.product(range(seeds), ("random", "zoomout"), CYCLES):
        unused: dict[str, Any] = dict.fromkeys({"m2m", "i2m", "i2m_all"} - set(CYCLES[label]), 0)
        scores = study.scores(replace(settings, start=start, seed=seed, **unused), points)
        results.setdefault((start, label), []).append(scores)
        figures = ", ".join(f"{name} {value:.1f}" for name, value in scores.items())
        click.echo(f"{start}, {label}, seed {seed}: {figures}", err=True)
    rows = [[*labels, *spread(each)] for labels, each in results.items()]
    for label, own in study.baselines(shells).items():
        rows.append([label, "", *(f"{own[name]:.1f}" if name in own else "" for name in scores)])
    click.echo(markdown_table(["Start", "Cycles", *scores], rows))


class Study:
    """`learn.train` in parts, with all that the runs share done once and kept in a folder."""

    def __init__(self, shapes: Sequence[Shape], settings: Settings, cache: Path) -> None:
        self.shapes, self.settings, self.cache = shapes, settings, cache
        self.meshes = [mesh for mesh, _ in shapes]
        self.trunk = learn.Trunk(settings.trunk)
        cache.mkdir(parents=True, exist_ok=True)

    def kept(self, label: str, make: Callable[[], Arrays], *key: object) -> Arrays:
        """What `make` gives, from the cache if it was made for these meshes and this key before."""
        digest = hashlib.sha256(repr(([mesh.fingerprint for mesh in self.meshes], key)).encode())
        if not (path := self.cache / f"{label}-{digest.hexdigest()[:16]}.npz").exists():
            write_archive(path, label, 1, make(), compress=False)
        return {k: v for k, v in read_archive(path, label, 1).items() if k not in ("kind", "version")}

    def scores(self, settings: Settings, points: int) -> Arrays:
        return self.kept("run", lambda: self.judged(self.trained(settings, points)), settings, points)

    def trained(self, settings: Settings, points: int) -> CanonicalMaps:
        """A model that has seen only so many points of each render."""
        model, examples = self.blank(settings), self.examples.only(self.examples.count >= points)
        rng = np.random.default_rng(settings.seed)
        for record, count in zip(examples.records, examples.count, strict=True):
            chosen = rng.choice(count, points, replace=False)
            for name in ("positions", "vertices"):
                record[name][:points] = record[name][chosen]
        examples.count = examples.count.clip(max=points)
        run.standardise(model.encoder, examples)
        if settings.start == "zoomout":
            start_embeddings(model, self.templates, self.zoomout_start, examples, settings)
        else:
            start_from_pixels(model, self.templates, examples)
        optimise(model, self.with_mirrors, examples, settings)
        return model.eval()

    @torch.no_grad()
    def judged(self, model: CanonicalMaps) -> dict[str, float]:
        """The alignment of the meshes by nearest embedding, and AP on unseen renders in their true boxes."""
        instances, features = self.unseen
        images = (
            ([each], model.predict_from(torch.from_numpy(own[None]).float(), [Detection(each.box)]))
            for each, own in zip(instances, features, strict=True)
        )
        precision = learn.densepose_scores(images, self.geodesics)
        return self.alignment(
            lambda i, j, vertices: model.embedding(j).closest(model.embedding(i)(vertices).numpy())
        ) | {f"AP {kind}": each["AP"] for kind, each in precision.items()}

    def alignment(self, carry: Callable[[int, int, np.ndarray], np.ndarray]) -> dict[str, float]:
        """GErr and GPS over all ordered pairs, where `carry` takes vertices of one mesh into another."""
        scores = []
        for i, j in itertools.permutations(range(len(self.meshes)), 2):
            source, target = shared_keypoints(self.shapes[i][1], self.shapes[j][1]).T
            gaps = [self.from_keypoints[j][k][v] for k, v in zip(target, carry(i, j, source), strict=True)]
            scores.append(accuracy(Errors.on(self.meshes[j], np.array(gaps), self.geodesics[j].diameter)))
        return {name: float(np.mean([score[name] for score in scores])) for name in ("GErr", "GPS")}

    def baselines(self, weights: Path | None) -> dict[str, Arrays]:
        def pairwise(match: Callable[[int, int], Correspondence]) -> dict[str, float]:
            maps = {pair: match(*pair) for pair in itertools.combinations(range(len(self.meshes)), 2)}
            maps |= {(j, i): each.inverse for (i, j), each in maps.items()}
            return self.alignment(lambda i, j, vertices: maps[i, j].vertex_map[vertices])

        def shells(i: int, j: int) -> Correspondence:
            return align(self.meshes[i], self.meshes[j], method="deep_shells", weights=weights)

        rows = {"ZoomOut": self.kept("zoomout", partial(pairwise, self.zoomout))}
        if weights:
            rows["Deep Shells"] = self.kept("shells", partial(pairwise, shells), file_digest([weights]))
        return rows

    def zoomout(self, i: int, j: int) -> Correspondence:
        """From the very keypoints that are scored, as in the paper."""
        landmarks = distinct_pairs(shared_keypoints(self.shapes[i][1], self.shapes[j][1]).tolist())
        return align(self.meshes[i], self.meshes[j], method="zoomout", landmarks=landmarks)

    def blank(self, settings: Settings) -> CanonicalMaps:
        return run.blank_model(self.trunk, self.templates, *self.bodies, settings)

    @cached_property
    def templates(self) -> list[learn.Template]:
        return [learn.Template.from_mesh(mesh, self.settings.samples) for mesh in self.meshes]

    @cached_property
    def bodies(self) -> tuple[np.ndarray, list[bool], list[dict[str, int]]]:
        """Each mesh's up direction, whether it is a person, and its marks."""

        def surveyed() -> Arrays:
            found = survey([each.surface for each in self.templates])
            return {"json": json.dumps([found.ups.tolist(), found.people, found.marks])}

        ups, people, marks = json.loads(str(self.kept("bodies", surveyed)["json"]))
        return np.array(ups), people, marks

    @cached_property
    def with_mirrors(self) -> dict[int, learn.Template]:
        def mirrors() -> Arrays:
            found = run.with_mirrors(self.blank(self.settings), self.templates)
            return {str(i): each.mirror for i, each in found.items() if each.mirror is not None}

        found = self.kept("mirrors", mirrors)
        return {i: replace(each, mirror=found.get(str(i))) for i, each in enumerate(self.templates)}

    @cached_property
    def zoomout_start(self) -> Survey:
        """ZoomOut's maps into the first mesh."""
        numbers = range(len(self.meshes))
        found = self.kept("start", lambda: {str(i): self.zoomout(i, 0).vertex_map for i in numbers})
        maps = [
            Correspondence.from_vertex_map(self.meshes[i], self.meshes[0], found[str(i)]) for i in numbers
        ]
        return Survey(0, maps, *self.bodies)

    @cached_property
    def examples(self) -> Examples:
        count, fields = self.settings.renders_of_each(len(self.meshes)), ("records", "group", "mesh", "count")

        def encoded(mesh: int) -> Arrays:
            own = Examples(self.trunk, [renders_for(self.blank(self.settings), mesh, range(count), seed=0)])
            return {name: getattr(own, name) for name in fields}

        parts = [
            self.kept("renders", partial(encoded, i), i, count, self.trunk.name)
            for i in range(len(self.meshes))
        ]
        examples = Examples(self.trunk, [])
        for name in fields:
            setattr(examples, name, np.concatenate([part[name] for part in parts]))
        return examples

    @cached_property
    def unseen(self) -> tuple[list[Instance], np.ndarray]:
        """Renders to test on, and the trunk's features of each."""
        instances = unseen_renders(self.blank(self.settings))

        def features() -> Arrays:
            crops = (
                crop(as_picture(each.image), window_around(each.box), VIEWING_SIZE) for each in instances
            )
            return {"all": torch.cat([self.trunk(torch.from_numpy(each[None])).half() for each in crops])}

        return instances, self.kept("unseen", features, self.trunk.name)["all"]

    @cached_property
    def geodesics(self) -> list[Geodesics]:
        return [Geodesics(mesh, "edges") for mesh in self.meshes]

    @cached_property
    def from_keypoints(self) -> list[dict[int, np.ndarray]]:
        """For each mesh, the distances (n,) from each of its keypoints' vertices."""
        named = [list(keypoints.values()) for _, keypoints in self.shapes]
        return [
            dict(zip(own, geodesic_distances(mesh, own, method="edges"), strict=True))
            for mesh, own in zip(self.meshes, named, strict=True)
        ]


if __name__ == "__main__":
    main()
