"""What `benchmarks.interfaces` times: the generated input files, and each job as a Python call on them."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

import meshcorr
from assets.creature import keypoint_pairs
from assets.quadrupeds import DOG, POSES, quadruped
from assets.rigged import write_rigged
from assets.skeleton import Body
from assets.walks import walk
from meshcorr import Correspondence, Mesh, evaluation, outline, transfer
from meshcorr.io import mesh_files
from meshcorr.mesh.clutter import spread_points
from meshcorr.shape_model import ShapeModel, shape_model


def write_pair(size: int) -> None:
    """A painted dog with labels, landmarks and poses, a horse, and their map; all in the working folder."""
    dog, horse = quadruped("dog", "stand", size), quadruped("horse", "trot", size, seed=1)
    uv = ((dog.vertices - dog.vertices.min(axis=0)) / np.ptp(dog.vertices, axis=0))[:, :2]
    texture = (
        np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8).repeat(16, 0).repeat(16, 1)
    )
    meshcorr.save(replace(dog.mesh, uv=uv[dog.faces], texture=texture), "painted.glb")
    meshcorr.save(replace(dog.mesh, colours=uv[:, [0, 1, 1]]), "dog.ply")
    meshcorr.save(horse.mesh, "horse.ply")
    write_rigged("rigged.glb", vertices=size)
    transfer.write_labels((5 * uv[:, 0]).astype(int), "labels.txt")
    transfer.write_landmarks(transfer.Landmarks(points=dog.vertices[list(dog.keypoints.values())]), "dog.csv")
    Path("truth.json").write_text(json.dumps({"dog": dog.keypoints, "horse": horse.keypoints}))
    np.save("truth.npy", keypoint_pairs(dog, horse))
    np.savetxt("pairs.txt", keypoint_pairs(dog, horse)[:4], "%d")
    Path("poses").mkdir()
    for name, pose in POSES.items():
        meshcorr.save((Body(DOG).skin(dog.rest, Body(DOG, pose).motions), dog.faces), f"poses/{name}.ply")
    meshcorr.align("dog.ply", "horse.ply").save("map.npz")


def write_meshes(size: int) -> None:
    meshcorr.save(quadruped("dog", "walk", size).mesh, "dog.ply")
    meshcorr.save(quadruped("horse", "stand", size, seed=1).mesh, "horse.ply")


def write_cloud(size: int) -> None:
    dog = quadruped("dog", "walk", 20_000)
    meshcorr.save(Mesh(spread_points(dog.vertices, dog.faces, size).points), "cloud.ply")


def write_folder(count: int) -> None:
    """Posed dogs and horses of 5,000 vertices; the first has landmarks."""
    Path("shapes").mkdir()
    for k in range(count):
        animal = quadruped(("dog", "horse")[k % 2], k, 5000, k // 2 % 3)
        meshcorr.save(animal.mesh, f"shapes/{k}.ply")
        if not k:
            marks = transfer.Landmarks(points=animal.vertices[list(animal.keypoints.values())])
            transfer.write_landmarks(marks, "0.csv")


def write_model(size: int) -> None:
    """A model of 20 dogs of different builds, and the front of another."""
    dog = quadruped("dog", "stand", size).mesh
    builds = np.random.default_rng(0).normal(1, 0.05, (21, 3))
    *known, new = (replace(dog, vertices=dog.vertices * build) for build in builds)
    shape_model(known).save("model.npz")
    has = new.vertices[:, 0] > np.quantile(new.vertices[:, 0], 0.4)
    meshcorr.save(replace(new, faces=new.faces[has[new.faces].all(axis=1)]), "broken.ply")


def write_walk(count: int) -> None:
    """A standing dog of 3,000 vertices, and so many frames of it walking."""
    Path("frames").mkdir()
    template, frames = walk(DOG, count)
    meshcorr.save(template.mesh, "dog.ply")
    for k, frame in enumerate(frames):
        meshcorr.save(frame.mesh, f"frames/{k}.ply")


def write_outlines(count: int) -> None:
    """Five-lobed leaves, each traced with its own number of points."""
    Path("leaves").mkdir()
    random = np.random.default_rng(0)
    for k in range(count):
        angles = np.linspace(0, 2 * np.pi, random.integers(80, 140), endpoint=False)
        lobes = np.exp(18 * (np.cos(angles[:, None] - 1.05 * np.arange(-2, 3)) - 1))
        radii = 80 * (0.55 + lobes @ (np.array([0.3, 0.5, 0.7, 0.5, 0.3]) * random.uniform(0.7, 1.3, 5)))
        margin = 128 + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        outline.write_outline(f"leaves/{k}.ljson", outline.Outline({"margin": margin}, closed=["margin"]))


def _saved() -> Correspondence:
    return Correspondence.load("map.npz", "dog.ply", "horse.ply")


def _labels() -> None:
    match = _saved()
    labels = transfer.transfer_labels(match, transfer.read_labels("labels.txt", match.source))
    transfer.write_labels(labels, "out/labels.txt")


def _guided() -> None:
    match = meshcorr.align("dog.ply", "horse.ply", landmarks=np.loadtxt("pairs.txt", int))
    transfer.save_wrap(match, "out/dog.ply")


def _remade(make: Callable[[Correspondence], Correspondence]) -> Callable[[], None]:
    return lambda: make(_saved()).save("out/map.npz")


def _evaluate() -> None:
    match = _saved()
    evaluation.accuracy(evaluation.geodesic_errors(match, np.load("truth.npy")))
    evaluation.quality(match)


def _align_folder() -> None:
    collection = meshcorr.align_collection(mesh_files(Path("shapes")))
    for k in range(len(collection)):
        collection[collection.template, k]


CALLS: dict[str, Callable[[], object]] = {
    "align": lambda: meshcorr.align("dog.ply", "horse.ply").save("out/map.npz"),
    "cloud": lambda: meshcorr.align("cloud.ply", meshcorr.sample("horse")).save("out/map.npz"),
    "bijective": lambda: meshcorr.align("dog.ply", "horse.ply", bijective=True).save("out/map.npz"),
    "labels": _labels,
    "landmarks": lambda: transfer.write_landmarks(
        transfer.transfer_landmarks(_saved(), transfer.read_landmarks("dog.csv")), "out/horse.csv"
    ),
    "colours": lambda: transfer.save_colours(_saved(), "out/horse.ply"),
    "texture": lambda: transfer.save_texture(meshcorr.align("painted.glb", "horse.ply"), "out/horse.glb"),
    "rig": lambda: transfer.save_rig(meshcorr.align("rigged.glb", "horse.ply"), "out/horse.glb"),
    "wrap": lambda: transfer.save_wrap(_saved(), "out/dog.ply"),
    "morph": lambda: transfer.save_morph(_saved(), "out/morph.glb"),
    "guided": _guided,
    "poses": lambda: transfer.save_pose(_saved(), "poses", "out"),
    "compose": _remade(lambda match: match.then(match.inverse)),
    "soft": _remade(lambda match: Correspondence.from_vertex_map(match.source, match.target, match.matrix)),
    "functional": _remade(
        lambda match: Correspondence.from_functional_map(match.source, match.target, match.functional_map(30))
    ),
    "picture": lambda: _saved().screenshot("out/map.png"),
    "page": lambda: _saved().to_html("out/map.html"),
    "evaluate": _evaluate,
    "folder": _align_folder,
    "fit": lambda: meshcorr.save(ShapeModel.load("model.npz").fit("broken.ply").mesh, "out/completed.ply"),
    "study": lambda: meshcorr.landmark_study("shapes", [("shapes/0.ply", "0.csv")], "out/study"),
    "track": lambda: meshcorr.track("dog.ply", "frames").save("out/walk.glb"),
    "outlines": lambda: outline.align("leaves").save("out/flow.npz"),
}
