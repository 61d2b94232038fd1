"""Train a model from meshes and any other data."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from meshcorr._support.progress import progress
from meshcorr._support.storage import PathLike
from meshcorr.errors import InputError
from meshcorr.io import MeshLike, as_mesh
from meshcorr.learn.data.bodies import as_direction, landmark_pairs, survey
from meshcorr.learn.data.coco import VertexTable, read_vertex_table
from meshcorr.learn.data.instances import Instance
from meshcorr.learn.data.people import mirror_map
from meshcorr.learn.data.renders import renders_for
from meshcorr.learn.data.templates import Template
from meshcorr.learn.data.together import each_of
from meshcorr.learn.embedding import SpectralEmbedding
from meshcorr.learn.encoder import PixelEncoder, Trunk
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training import processes
from meshcorr.learn.training.checkpoints import Checkpoint
from meshcorr.learn.training.examples import UNLABELLED, Examples
from meshcorr.learn.training.optimisation import optimise
from meshcorr.learn.training.settings import Settings
from meshcorr.learn.training.starts import start_embeddings
from meshcorr.mesh import Mesh


def train(
    meshes: Sequence[MeshLike],
    *,
    up: str | ArrayLike | None = None,
    data: Iterable[Instance] = (),
    landmarks: VertexTable | None = None,
    checkpoint: PathLike | None = None,
    device: str | torch.device | None = None,
    **options: Any,
) -> CanonicalMaps:
    """One embedding for the meshes and for photographs, learnt from renders of the meshes and any `data`.

    Args:
        meshes: One for each category, in any form that `align` takes.
        up: The first mesh's up axis, as "y", "-z" or a vector. It is found for people and quadrupeds.
        data: Instances from `read_densepose`, `read_keypoints` or `find_animals`.
        landmarks: For start="zoomout", {mesh name: {landmark: vertex}} or a JSON file of that.
        checkpoint: A file in which progress is kept, and from which the same call resumes.
        device: A torch device; by default a GPU if there is one.
        **options: The fields of `meshcorr.learn.training.settings.Settings`.
    """
    kept = None if checkpoint is None else Checkpoint(checkpoint)
    settings = Settings.from_options((kept.defaults if kept else {}) | options)
    if isinstance(meshes, str | Path | Mesh) or not len(meshes):
        raise InputError("training takes a list of one or more meshes")
    if (settings.start == "zoomout") != (landmarks is not None):
        raise InputError("the start 'zoomout' needs landmarks, and no other start uses them")
    loaded, first = [as_mesh(mesh) for mesh in meshes], as_direction(up)
    pairs = None if landmarks is None else landmark_pairs(loaded, read_vertex_table(landmarks))
    run = asdict(settings) | {
        "meshes": [mesh.fingerprint for mesh in loaded],
        "up": str(first),
        "landmarks": str(pairs),
    }
    if kept is not None:
        kept.describe(run)

    with processes.process_group(device) as chosen:
        trunk = Trunk(settings.trunk).to(chosen)
        # The first instance is read now, so that a wrong file is refused before minutes of work.
        data = chain(list(islice(stream := iter(data), 1)), stream)
        templates = each_of(partial(Template.from_mesh, samples=settings.samples), loaded, "meshes")
        if kept is not None and "ups" in kept.notes:
            found, bodies = None, (kept.notes["ups"], kept.notes.get("people"), kept.notes.get("marks"))
        else:
            found = survey([each.surface for each in templates], first, pairs)
            bodies = found.ups, found.people, found.marks
        model = blank_model(trunk, templates, *bodies, settings)
        examples = gather_examples(model, data, settings)
        standardise(model.encoder, examples)
        if found is not None and not (kept and kept.tensors):
            start_embeddings(model, templates, found, examples, settings)
        optimise(model, with_mirrors(model, templates), examples, settings, kept)
    return model.eval()


def blank_model(
    trunk: Trunk,
    templates: Sequence[Template],
    ups: ArrayLike,
    people: Sequence[bool] | None,
    marks: Sequence[dict[str, int]] | None,
    settings: Settings,
) -> CanonicalMaps:
    """A model with random weights, on the trunk's device."""
    each_of(lambda each: each.surface.eigenpairs(settings.modes + 1), templates, "spectra")
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(settings.seed)
        embeddings = [
            SpectralEmbedding.from_mesh(each.surface, settings.modes, settings.dimension)
            for each in templates
        ]
        encoder = PixelEncoder(trunk, len(templates), settings.dimension, components=settings.components)
    meshes = [each.surface.mesh for each in templates]
    model = CanonicalMaps(meshes, ups, embeddings, encoder, people, marks)
    model.surfaces = {i: each.surface for i, each in enumerate(templates)}
    return model.to(trunk.network.device)


def with_mirrors(model: CanonicalMaps, templates: Sequence[Template]) -> dict[int, Template]:
    """The templates by number, each with its map from left to right if it has one."""
    twins = each_of(
        lambda i: mirror_map(templates[i].surface, model.marks[i]), range(len(templates)), "mirroring"
    )
    return {i: replace(each, mirror=twins[i]) for i, each in enumerate(templates)}


def gather_examples(model: CanonicalMaps, data: Iterable[Instance], settings: Settings) -> Examples:
    """This process's share of the `data` and the renders."""
    rank, count = processes.place()

    def checked(instance: Instance) -> Instance:
        instance.check_vertices(model.meshes)
        return instance

    single = (checked(each) for each in data if not each.is_crowd)
    given = progress(islice(single, rank, None, count), label="photographs")
    meshes = range(len(model.meshes))
    numbers = range(rank, settings.renders_of_each(len(meshes)), count)
    renders = chain.from_iterable(renders_for(model, i, numbers, settings.seed) for i in meshes)
    examples = Examples(
        model.encoder.trunk, [given, progress(renders, label="renders", total=len(numbers) * len(meshes))]
    )
    if not examples.count.any():
        raise InputError("there is no labelled point to learn from: allow more renders, or give annotations")
    return examples


def standardise(encoder: PixelEncoder, examples: Examples) -> None:
    """Fit the encoder's mean, deviation and axes to the features of the labelled examples."""
    batch = examples.draw(np.random.default_rng(0), examples.mesh != UNLABELLED, 192)
    features = batch.features.flatten(0, 2)[::3]
    encoder.mean.copy_(features.mean(0))
    encoder.deviation.copy_(features.std(0) + 1e-3)
    if encoder.axes is not None:
        variances, axes = torch.linalg.eigh(((features - encoder.mean) / encoder.deviation).T.cov())
        count = encoder.axes.shape[1]
        encoder.axes.copy_(axes[:, -count:] / (variances[-count:].mean() + 1e-6).sqrt())
