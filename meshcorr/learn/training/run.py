"""Train a model from meshes and any other data."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from meshcorr._support.progress import progress
from meshcorr._support.storage import PathLike
from meshcorr.errors import InputError
from meshcorr.learn.data.bodies import as_direction, landmark_pairs, survey
from meshcorr.learn.data.coco import VertexTable, read_vertex_table
from meshcorr.learn.data.instances import Instance
from meshcorr.learn.data.renders import renders_of
from meshcorr.learn.data.templates import Template
from meshcorr.learn.embedding import SpectralEmbedding
from meshcorr.learn.encoder import PixelEncoder, Trunk
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training import processes
from meshcorr.learn.training.checkpoints import Checkpoint
from meshcorr.learn.training.examples import UNLABELLED, Examples
from meshcorr.learn.training.optimisation import optimise
from meshcorr.learn.training.settings import Settings
from meshcorr.learn.training.starts import start_embeddings
from meshcorr.mesh import Mesh, MeshLike, as_mesh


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

    `up` is the first mesh's up axis, as "y", "-z" or a vector; it is found for people and quadrupeds.
    `data` are instances from `read_densepose`, `read_keypoints` or `find_animals`. `landmarks`, for
    start="zoomout", is {mesh name: {landmark: vertex}} or a JSON file of that. Progress is kept in the file
    `checkpoint`, from which the same call resumes. `options` are the fields of `Settings`.
    """
    settings = Settings.from_options(options)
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
    kept = None if checkpoint is None else Checkpoint(checkpoint, run)

    with processes.process_group(device) as chosen:
        trunk = Trunk(settings.trunk).to(chosen)
        # The first instance is read now, so that a wrong file is refused before minutes of work.
        data = chain(list(islice(stream := iter(data), 1)), stream)
        templates = [Template.from_mesh(mesh, settings.samples) for mesh in progress(loaded, label="meshes")]
        if kept is not None and "ups" in kept.notes:
            model = blank_model(trunk, templates, kept.notes["ups"], kept.notes["people"], settings)
        else:
            found = survey([each.surface for each in templates], first, pairs)
            model = blank_model(trunk, templates, found.ups, found.people, settings)
            start_embeddings(model, templates, found, settings)
        examples = gather_examples(model, templates, data, settings)
        optimise(model, dict(enumerate(templates)), examples, settings, kept)
    return model.eval()


def blank_model(
    trunk: Trunk, templates: Sequence[Template], ups: ArrayLike, people: Sequence[bool], settings: Settings
) -> CanonicalMaps:
    """A model with random weights, on the trunk's device."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(settings.seed)
        embeddings = [
            SpectralEmbedding.from_mesh(each.surface, settings.modes, settings.dimension)
            for each in templates
        ]
        encoder = PixelEncoder(trunk, len(templates), settings.dimension)
    meshes = [each.surface.mesh for each in templates]
    return CanonicalMaps(meshes, ups, embeddings, encoder, people).to(trunk.network.device)


def gather_examples(
    model: CanonicalMaps, templates: Sequence[Template], data: Iterable[Instance], settings: Settings
) -> Examples:
    """This process's share of the `data` and the renders. The encoder is standardised to them."""
    rank, count = processes.place()

    def checked(instance: Instance) -> Instance:
        instance.check_vertices(model.meshes)
        if instance.mesh is None and not settings.i2m + settings.i2m_all:
            raise InputError("unlabelled photographs are learnt from through i2m or i2m_all, and both are 0")
        return instance

    single = (checked(each) for each in data if not each.is_crowd)
    given = progress(islice(single, rank, None, count), label="photographs")
    numbers = range(rank, settings.renders, count)
    renders = chain.from_iterable(
        renders_of(template.surface, i, model.ups[i], numbers, settings.seed)
        for i, template in enumerate(templates)
    )
    examples = Examples(
        model.encoder.trunk, [given, progress(renders, label="renders", total=len(numbers) * len(templates))]
    )
    if not examples.count.any():
        raise InputError("there is no labelled point to learn from: allow more renders, or give annotations")
    batch = examples.draw(np.random.default_rng(0), examples.mesh != UNLABELLED, 128)
    features = batch.features.flatten(0, 2)
    model.encoder.mean.copy_(features.mean(0))
    model.encoder.deviation.copy_(features.std(0) + 1e-3)
    return examples
