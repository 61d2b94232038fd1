"""One more mesh for a trained model."""

import copy
from itertools import chain

import torch
from numpy.typing import ArrayLike

from meshcorr import api
from meshcorr._support.progress import progress
from meshcorr.correspondence import Correspondence
from meshcorr.io import MeshLike
from meshcorr.learn.data.bodies import as_direction, marks_along, standing, up_along
from meshcorr.learn.data.people import as_person, limb_pairs
from meshcorr.learn.data.renders import renders_for
from meshcorr.learn.data.templates import Template
from meshcorr.learn.embedding import SpectralEmbedding
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training.examples import Examples
from meshcorr.learn.training.optimisation import optimise
from meshcorr.learn.training.settings import Settings
from meshcorr.learn.training.starts import fit_embedding, pulled
from meshcorr.mesh import Mesh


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

    The new embedding starts from `align`'s best map into a known mesh, and is fitted to what the encoder sees
    in the new mesh's renders.

    Args:
        model: A trained model.
        mesh: A path, a `Mesh`, or a shape in any other form that `align` takes.
        up: The new mesh's up axis; by default that map settles it.
        renders: The number of renders of the new mesh.
        steps: The number of optimiser steps.
        seed: The seed of all random choices.
    """
    settings, index = (
        Settings(renders=renders, steps=steps, seed=seed, rate=1e-3, embeddings="free"),
        len(model.meshes),
    )
    direction, template = as_direction(up), Template.from_mesh(mesh)
    surface, trunk = template.surface, model.encoder.trunk
    person = as_person(surface)
    closest, match = _nearest_relative(model, surface.mesh, person is not None)
    if direction is None and person is not None:
        direction = person.up
    elif direction is None:
        direction = (
            standing(surface) if model.people[closest] else up_along(surface, match, model.ups[closest])
        )
    on_relative = {} if model.people[closest] else model.marks[closest]
    marks = person.marks if person else marks_along(match, on_relative)
    with torch.random.fork_rng([]):
        embedding = SpectralEmbedding.from_mesh(surface, settings.modes, model.encoder.dimension)
    on_target = model.embedding(closest)().detach().cpu().numpy()
    fit_embedding(embedding, surface, pulled(surface, match, on_target), exactly=True)

    encoder = copy.deepcopy(model.encoder, {id(trunk): trunk})
    embeddings = [copy.deepcopy(model.embedding(i)) for i in range(index)]
    encoder.categories.append(encoder.categories[closest].detach().clone())
    grown = CanonicalMaps(
        [*model.meshes, surface.mesh],
        [*model.ups, direction],
        [*embeddings, embedding],
        encoder,
        [*model.people, person is not None],
        [*model.marks, marks],
    )
    grown.surfaces = model.surfaces | {index: surface}
    was_learnt = [each for each in grown.to(trunk.network.device).parameters() if each.requires_grad]
    grown.requires_grad_(False)
    embedding.requires_grad_(True)
    encoder.categories[index].requires_grad_(True)
    # A few renders of the others teach the new category what it is not.
    others = (renders_for(grown, i, range(-(-renders // (2 * index))), seed) for i in range(index))
    new = progress(renders_for(grown, index, range(max(renders, 1)), seed), label="renders", total=renders)
    try:
        optimise(grown, {index: template}, Examples(trunk, [new, chain.from_iterable(others)]), settings)
    finally:
        for each in was_learnt:
            each.requires_grad_(True)
    return grown.eval()


def _nearest_relative(model: CanonicalMaps, mesh: Mesh, is_person: bool) -> tuple[int, Correspondence]:
    """The known mesh that a new one aligns with best, and that map."""
    if kin := [i for i, each in enumerate(model.people) if each == is_person]:
        maps = {i: api.align(mesh, model.meshes[i], mirror=False) for i in progress(kin, label="aligning")}
        return max(maps.items(), key=lambda item: item[1].score)
    return 0, api.align(mesh, model.meshes[0], landmarks=limb_pairs(mesh, model.meshes[0]), mirror=False)
