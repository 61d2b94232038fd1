"""The embeddings that training begins with."""

from collections.abc import Sequence

import numpy as np
import torch

from meshcorr._support.progress import progress
from meshcorr.correspondence import Correspondence
from meshcorr.geometry.surface import Surface
from meshcorr.geometry.upright import upright_rotation
from meshcorr.learn.data.appearance import appearance, shared_features
from meshcorr.learn.data.bodies import Survey
from meshcorr.learn.data.templates import Template, stretch
from meshcorr.learn.embedding import SpectralEmbedding
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training.consensus import ALIKE, consensus
from meshcorr.learn.training.settings import Settings
from meshcorr.mesh.topology import unit


@torch.no_grad()
def start_embeddings(
    model: CanonicalMaps, templates: Sequence[Template], found: Survey, settings: Settings
) -> None:
    """Fit a new model's random embeddings to the maps into the hub, to the meshes' consensus, or to both."""
    hub, is_random = found.hub, settings.start == "random"
    # A person looks too unlike an animal for the consensus, and follows the hub afterwards.
    peers = [i for i in range(len(templates)) if is_random or found.people[i] == found.people[hub]]
    if not is_random:
        on_hub = geodesic_coordinates(templates[hub], settings.dimension)
        for i in peers:
            follow(model.embedding(i), templates[i].surface, found.maps[i], on_hub)
    agrees = len(peers) > 1 and settings.consensus != "never"
    if agrees and settings.consensus == "auto" and not is_random:
        changes = [stretch(templates[i], templates[hub], found.maps[i].vertex_map) for i in peers if i != hub]
        agrees = bool(np.mean(changes) > ALIKE)
    if agrees:
        surfaces = [templates[i].surface for i in peers]
        looks = [
            appearance(each, model.encoder.trunk, upright_rotation(up @ each.frame.rotation).T)
            for each, up in zip(progress(surfaces, label="appearance"), model.ups[peers], strict=True)
        ]
        values = [
            model.embedding(i)(each.origin).cpu().numpy() for i, each in zip(peers, surfaces, strict=True)
        ]
        values = consensus(
            surfaces, values, shared_features(surfaces, looks), 6 if is_random else 1, settings.modes
        )
        for i, surface, each in zip(peers, surfaces, values, strict=True):
            fit_embedding(model.embedding(i), surface, each)
    for i in set(range(len(templates))) - set(peers):
        follow(model.embedding(i), templates[i].surface, found.maps[i], model.embedding(hub)().cpu().numpy())


def follow(
    embedding: SpectralEmbedding, surface: Surface, match: Correspondence, on_target: np.ndarray
) -> None:
    """Fit an embedding to the values (n, D) of the mesh that its own is mapped into."""
    fit_embedding(embedding, surface, match.pull(on_target, extend=True)[surface.origin])


def geodesic_coordinates(template: Template, dimension: int, width: float = 0.5) -> np.ndarray:
    """Unit rows (user's vertices, D) whose cosines fall with geodesic distance: a Laplace kernel's PCA."""
    kernel = np.exp(-template.table / width)
    rows = template.surface.nearest[template.samples]
    kernel -= kernel[rows].mean(0)
    kernel -= kernel.mean(1, keepdims=True)
    values, vectors = np.linalg.eigh(kernel[rows])
    coordinates = kernel @ (vectors / np.sqrt(values.clip(1e-6)))[:, ::-1][:, :dimension]
    return unit(np.pad(coordinates, ((0, 0), (0, dimension - coordinates.shape[1]))))[
        template.surface.nearest
    ]


@torch.no_grad()
def fit_embedding(embedding: SpectralEmbedding, surface: Surface, values: np.ndarray) -> None:
    """Set the coefficients to the least-squares fit of `values` (working vertices, D)."""
    weighted = torch.from_numpy(surface.mass[:, None] * values)
    embedding.coefficients.copy_(embedding.basis.T @ weighted.to(embedding.basis))
