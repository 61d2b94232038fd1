"""People among the animals, on generated shapes: `python -m benchmarks.canonical_maps_people --help`."""

import itertools
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from assets import people
from assets.creature import Creature
from assets.quadrupeds import quadruped
from benchmarks.canonical_maps import disguised
from meshcorr import Correspondence, align, learn
from meshcorr.benchmark.datasets import Shape
from meshcorr.benchmark.markup import markdown_table
from meshcorr.evaluation import accuracy, geodesic_errors
from meshcorr.evaluation.truth import shared_keypoints
from meshcorr.learn.data.people import SHARED_POINTS
from meshcorr.learn.data.renders import renders_for
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training.settings import Settings
from meshcorr.viewer.photograph import draw

ENDS = "forehead", "left_wrist", "right_wrist", "left_hock", "right_hock"


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--bodies", type=Path, help="assets.people.anny_bodies() as .npz.  [default: made now]")
@click.option("--pairs", default=10, show_default=True, help="Pairs of a person and a dog to align.")
@click.option("--train/--no-train", default=True, help="Also train, with and without the cycle losses.")
@click.option("--renders", type=int, help="Of each mesh, in training.")
@click.option("--steps", default=Settings.steps, show_default=True, help="Of training.")
@click.option("--picture", type=Path, help="Draw the default model into this file.")
def main(
    bodies: Path | None, pairs: int, train: bool, renders: int | None, steps: int, picture: Path | None
) -> None:
    """Align posed people of several builds with posed animals, scoring none of the points that pair limbs."""
    builds = dict(np.load(bodies)) if bodies else people.anny_bodies()
    standing, right, errors = people.standing_person(builds, 3000), 0, []
    for seed in range(pairs):
        a, b = person(builds, standing, seed), animal("dog", seed)
        match = align(a[0], b[0], method="universal")
        right += ends_are_right(match, a, b)
        errors.append(error(match, a, b))
        click.echo(f"pair {seed}: {right} right so far, GErr {errors[-1]:.1f}", err=True)
    if pairs:
        click.echo(f"head and limbs right in {right} of {pairs}; GErr {np.mean(errors):.1f}")
    if train:
        shapes, rows = [person(builds, standing, 0), animal("dog", 0), animal("horse", 1)], []
        variants: dict[str, dict[str, Any]] = {
            "free, without cycle losses": {"embeddings": "free", "m2m": 0},
            "free, with them": {"embeddings": "free", "i2m_all": 0.3},
            "tied, the default": {},
        }
        for label, options in variants.items():
            model = learn.train([mesh for mesh, _ in shapes], renders=renders, steps=steps, **options)
            ordered = [(i, j) for i, j in itertools.permutations(range(3), 2) if 0 in (i, j)]
            mean = np.mean([error(model.align(i, j), shapes[i], shapes[j]) for i, j in ordered])
            rows.append([label, f"{mean:.1f}"])
        click.echo(markdown_table(["", "GErr between the person and the animals"], rows))
        if picture:
            figure(model).save(picture)


def figure(model: CanonicalMaps, height: int = 220) -> Image.Image:
    """The paper's figure 5: an unseen render of each mesh, and the mesh, in the first mesh's colours."""
    sheet = Image.new("RGB", (2 * height * len(model.meshes), height))
    for i in range(len(model.meshes)):
        renders = renders_for(model, i, range(8), seed=2**33)
        whole = next(
            each
            for each in renders
            if each.box[:2].min() > 0 and each.box[2:].max() < len(np.asarray(each.image))
        )
        panel = draw(model, whole.image, model.predict(whole.image, whole.box, mesh=i))
        sheet.paste(panel.resize((2 * height, height)), (2 * height * i, 0))
    return sheet


def person(builds: dict[str, np.ndarray], standing: Creature, seed: int) -> Shape:
    """Another build than the bundled person's, in a random pose and on another triangulation."""
    rest, faces = people.triangulation(builds, "body", 3000, 3 * seed)
    turns = people.random_turns(builds, np.random.default_rng(seed), 0.6)
    vertices = people.posed(builds, 1 + seed % (people.BUILDS - 1), turns, **people.attachment(builds, rest))
    upright = KDTree(np.c_[-rest[:, 1], rest[:, 2], -rest[:, 0]])
    keypoints = {name: int(upright.query(standing.rest[k])[1]) for name, k in standing.keypoints.items()}
    return disguised((Creature(f"person {seed}", vertices, faces, keypoints, rest).mesh, keypoints))


def animal(species: str, seed: int) -> Shape:
    made = quadruped(species, seed, 3000, seed + 1)
    return disguised((made.mesh, made.keypoints))


def error(match: Correspondence, a: Shape, b: Shape) -> float:
    truth = shared_keypoints({name: k for name, k in a[1].items() if name not in SHARED_POINTS}, b[1])
    return accuracy(geodesic_errors(match, truth, distance="edges"))["GErr"]


def ends_are_right(match: Correspondence, a: Shape, b: Shape) -> bool:
    """Whether the head and each limb land nearer to their own than to another of the five."""
    gaps = [
        geodesic_errors(match, np.array([(a[1][own], b[1][end]) for own in ENDS]), distance="edges").distances
        for end in ENDS
    ]
    return bool((np.argmin(gaps, axis=0) == np.arange(len(ENDS))).all())


if __name__ == "__main__":
    main()
