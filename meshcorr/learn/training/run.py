"""Train a model from meshes and any other data, or add a mesh to one."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from meshcorr import api
from meshcorr._support.progress import progress
from meshcorr._support.storage import PathLike
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.upright import upright_rotation
from meshcorr.learn.data.appearance import appearance, shared_features
from meshcorr.learn.data.coco import VertexTable, read_vertex_table
from meshcorr.learn.data.instances import Instance
from meshcorr.learn.data.renders import renders_of
from meshcorr.learn.embedding import SpectralEmbedding
from meshcorr.learn.encoder import PixelEncoder, Trunk
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training import processes, starts
from meshcorr.learn.training.checkpoints import Checkpoint
from meshcorr.learn.training.consensus import ALIKE, consensus
from meshcorr.learn.training.examples import UNLABELLED, Examples
from meshcorr.learn.training.optimisation import optimise
from meshcorr.learn.training.settings import Settings
from meshcorr.learn.training.templates import Template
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

    `up` is the first mesh's up axis, as "y", "-z" or a vector; for four-legged animals it can be left out.
    `data` are instances from `read_densepose`, `read_keypoints` or `find_animals`. `landmarks`, for
    start="zoomout", is {mesh name: {landmark: vertex}} or a JSON file of that. Progress is kept in the file
    `checkpoint`, from which the same call resumes. `options` are the fields of `Settings`.
    """
    settings = Settings.from_options(options)
    if isinstance(meshes, str | Path | Mesh) or not len(meshes):
        raise InputError("training takes a list of one or more meshes")
    if (settings.start == "zoomout") != (landmarks is not None):
        raise InputError("the start 'zoomout' needs landmarks, and no other start uses them")
    loaded, first = [as_mesh(mesh) for mesh in meshes], None if up is None else starts.as_direction(up)
    pairs = None if landmarks is None else starts.landmark_pairs(loaded, read_vertex_table(landmarks))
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
            model = blank_model(trunk, templates, kept.notes["ups"], settings)
        else:
            hub, maps = starts.maps_into_hub(loaded) if pairs is None else (0, _zoomout_maps(loaded, pairs))
            model = starting_model(trunk, templates, hub, maps, first, settings)
        examples = gather_examples(model, templates, data, settings)
        optimise(model, dict(enumerate(templates)), examples, settings, kept)
    return model.eval()


def blank_model(
    trunk: Trunk, templates: Sequence[Template], ups: ArrayLike, settings: Settings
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
    return CanonicalMaps(meshes, ups, embeddings, encoder).to(trunk.network.device)


def starting_model(
    trunk: Trunk,
    templates: Sequence[Template],
    hub: int,
    maps: Sequence[Correspondence],
    up: np.ndarray | None,
    settings: Settings,
) -> CanonicalMaps:
    """An untrained model. The `maps` into the `hub` stand the meshes upright and, unless the start is
    random, give the first embeddings."""
    surfaces = [template.surface for template in templates]
    ups, is_random = starts.up_directions(surfaces, maps, up), settings.start == "random"
    model = blank_model(trunk, templates, ups, settings)
    embeddings = [model.embedding(i) for i in range(len(surfaces))]
    if is_random:
        values = [embedding(embedding.origin).detach().cpu().numpy() for embedding in embeddings]
    else:
        on_hub = starts.geodesic_coordinates(templates[hub], settings.dimension)
        values = [match.pull(on_hub)[each.origin] for each, match in zip(surfaces, maps, strict=True)]
    agrees = len(surfaces) > 1 and settings.consensus != "never"
    if agrees and settings.consensus == "auto" and not is_random:
        agrees = starts.mean_stretch(templates, hub, maps) > ALIKE
    if agrees:
        looks = [
            appearance(each, trunk, upright_rotation(direction @ each.frame.rotation).T)
            for each, direction in zip(progress(surfaces, label="appearance"), ups, strict=True)
        ]
        values = consensus(
            surfaces, values, shared_features(surfaces, looks), 6 if is_random else 1, settings.modes
        )
    if agrees or not is_random:
        for embedding, surface, each in zip(embeddings, surfaces, values, strict=True):
            starts.fit_embedding(embedding, surface, each)
    return model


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
    features = examples.draw(np.random.default_rng(0), examples.mesh != UNLABELLED, 128).features.flatten(
        0, 2
    )
    model.encoder.mean.copy_(features.mean(0))
    model.encoder.deviation.copy_(features.std(0) + 1e-3)
    return examples


def add_mesh(
    model: CanonicalMaps,
    mesh: MeshLike,
    *,
    up: str | ArrayLike | None = None,
    renders: int = 100,
    steps: int = 200,
    seed: int = 0,
) -> CanonicalMaps:
    """A copy of the model with one more mesh. The encoder and the other embeddings stay as they are.

    The new embedding starts from `align`'s best map into a known mesh, and is fitted to what the encoder
    sees in the new mesh's renders. `up` is the new mesh's up axis; by default that map settles it.
    """
    settings, index = Settings(renders=renders, steps=steps, seed=seed, rate=1e-3), len(model.meshes)
    direction = None if up is None else starts.as_direction(up)
    template = Template.from_mesh(mesh)
    surface, trunk = template.surface, model.encoder.trunk
    maps = [api.align(surface.mesh, known) for known in progress(model.meshes, label="aligning")]
    closest = int(np.argmax([match.score for match in maps]))
    if direction is None:
        carried, own = (
            starts.rotation_along(surface, maps[closest]) @ model.ups[closest],
            starts.standing(surface),
        )
        direction = own if starts.agrees(own, carried) else carried
    with torch.random.fork_rng([]):
        embedding = SpectralEmbedding.from_mesh(surface, settings.modes, model.encoder.dimension)
    starts.fit_embedding(
        embedding,
        surface,
        maps[closest].pull(model.embedding(closest)().detach().cpu().numpy())[surface.origin],
    )

    encoder = copy.deepcopy(model.encoder, {id(trunk): trunk})
    embeddings = [copy.deepcopy(model.embedding(i)) for i in range(index)]
    encoder.categories.append(encoder.categories[closest].detach().clone())
    grown = CanonicalMaps(
        [*model.meshes, surface.mesh], [*model.ups, direction], [*embeddings, embedding], encoder
    )
    was_learnt = [each for each in grown.to(trunk.network.device).parameters() if each.requires_grad]
    grown.requires_grad_(False)
    embedding.requires_grad_(True)
    encoder.categories[index].requires_grad_(True)
    # A few renders of the others teach the new category what it is not.
    others = (
        renders_of(model.surface(i), i, model.ups[i], range(-(-renders // (2 * index))), seed)
        for i in range(index)
    )
    new = progress(
        renders_of(surface, index, direction, range(max(renders, 1)), seed), label="renders", total=renders
    )
    try:
        optimise(grown, {index: template}, Examples(trunk, [new, chain.from_iterable(others)]), settings)
    finally:
        for each in was_learnt:
            each.requires_grad_(True)
    return grown.eval()


def _zoomout_maps(meshes: Sequence[Mesh], pairs: Sequence[list[tuple[int, int]]]) -> list[Correspondence]:
    return [
        api.align(mesh, meshes[0], method="zoomout", landmarks=shared)
        for mesh, shared in zip(progress(meshes, label="aligning"), pairs, strict=True)
    ]
