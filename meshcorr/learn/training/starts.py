"""The embeddings that training begins with."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from meshcorr._support.progress import progress
from meshcorr.correspondence import Correspondence
from meshcorr.geometry.surface import Surface
from meshcorr.geometry.upright import upright_rotation
from meshcorr.learn.data.appearance import VIEWS, appearance
from meshcorr.learn.data.bodies import Survey
from meshcorr.learn.data.templates import Template, stretch
from meshcorr.learn.embedding import SpectralEmbedding
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training.consensus import ALIKE, consensus
from meshcorr.learn.training.examples import MOST_POINTS, Examples
from meshcorr.learn.training.settings import Settings
from meshcorr.mesh.topology import unit

MOST_IMAGES = 300  # of one mesh, for a start from their pixels


@torch.no_grad()
def start_embeddings(
    model: CanonicalMaps, templates: Sequence[Template], found: Survey, examples: Examples, settings: Settings
) -> None:
    """Fit a new model's random embeddings to the maps into the hub, the meshes' consensus, or the pixels."""
    hub, is_random = found.hub, settings.start == "random"
    if settings.starts_from_pixels(len(templates)):
        start_from_pixels(model, templates, examples)
        return
    # A person looks too unlike an animal for the consensus, and follows the hub afterwards.
    peers = [i for i in range(len(templates)) if is_random or found.people[i] == found.people[hub]]
    surfaces = [templates[i].surface for i in peers]
    if is_random:
        values = [model.embedding(i)(templates[i].surface.origin).cpu().numpy() for i in peers]
    else:
        on_hub = geodesic_coordinates(templates[hub], settings.dimension)
        values = [pulled(templates[i].surface, found.maps[i], on_hub) for i in peers]
    agrees = len(peers) > 1 and settings.consensus != "never"
    if agrees and settings.consensus == "auto" and not is_random:
        changes = [stretch(templates[i], templates[hub], found.maps[i].vertex_map) for i in peers if i != hub]
        agrees = bool(np.mean(changes) > ALIKE)
    if agrees:
        # The training images cost nothing more to look at, if there are enough to cover every mesh.
        if min(examples.count[examples.mesh == i].sum() for i in peers) >= VIEWS * MOST_POINTS:
            looks = [_looks_in_examples(model, i, templates[i], examples) for i in peers]
        else:
            looks = [_plain_looks(model, i, templates[i]) for i in progress(peers, label="appearance")]
        values = consensus(
            [templates[i] for i in peers], values, looks, 6 if is_random else 2, settings.modes
        )
    for i, surface, each in zip(peers, surfaces, values, strict=True):
        fit_embedding(model.embedding(i), surface, each, exactly=not agrees)
    for i in set(range(len(templates))) - set(peers):
        surface, on_hub = templates[i].surface, model.embedding(hub)().cpu().numpy()
        fit_embedding(model.embedding(i), surface, pulled(surface, found.maps[i], on_hub), exactly=True)


@torch.no_grad()
def start_from_pixels(model: CanonicalMaps, templates: Sequence[Template], examples: Examples) -> None:
    """Give each vertex the mean embedding that the untrained encoder has for the labelled pixels near it.

    That is where their first gradients take coefficients that start at zero, as the authors' do. From random
    ones, the head would learn a separate code for each mesh, and nothing would relate the meshes.
    """

    def embedded(features: Tensor) -> Tensor:
        return normalize(model.encoder.head(features).embedding, dim=-1)

    for mesh in np.unique(examples.mesh[examples.count > 0]).tolist():
        template = templates[mesh]
        means = _around_samples(template, islice(examples.at_points(mesh, embedded), MOST_IMAGES), 0.15)
        values = (means - means.mean(0))[template.table.argmin(1)]
        if (length := np.linalg.norm(values, axis=1).mean()) > 1e-4:  # One point alone tells nothing apart.
            fit_embedding(model.embedding(mesh), template.surface, values / length, exactly=False)


def _plain_looks(model: CanonicalMaps, mesh: int, template: Template) -> np.ndarray:
    """The trunk's last features (samples, C) at each sample, over plain views from all sides."""
    surface = template.surface
    level = upright_rotation(model.ups[mesh] @ surface.frame.rotation).T
    coefficients = appearance(surface, model.encoder.trunk, level)
    return surface.eigenpairs(len(coefficients) + 1)[1][surface.nearest[template.samples], 1:] @ coefficients


def _looks_in_examples(model: CanonicalMaps, mesh: int, template: Template, examples: Examples) -> np.ndarray:
    """The mean (samples, C) of the trunk's last features around each sample, over the mesh's images."""
    channels = model.encoder.trunk.widths[-1]
    return _around_samples(template, examples.at_points(mesh, lambda grid: grid[..., -channels:]), 0.03)


def _around_samples(
    template: Template, labelled: Iterable[tuple[np.ndarray, np.ndarray]], width: float
) -> np.ndarray:
    """Means (samples, C) of the values (n, C) at vertices (n,), weighted by exp(-distance / width)."""
    totals = None
    for vertices, values in labelled:
        if totals is None:
            totals = np.zeros((len(template.table), values.shape[1] + 1), np.float32)
        np.add.at(totals, template.surface.nearest[vertices], np.c_[values, np.ones_like(values[:, 0])])
    blurred = np.exp(-(template.table.T / width).clip(max=40)) @ totals
    return blurred[:, :-1] / blurred[:, -1:]


def pulled(surface: Surface, match: Correspondence, on_target: np.ndarray) -> np.ndarray:
    """The values (n, D) on a map's target, at the working vertices of its source."""
    return match.pull(on_target, extend=True)[surface.origin]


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
def fit_embedding(embedding: SpectralEmbedding, surface: Surface, values: np.ndarray, exactly: bool) -> None:
    """Set the coefficients to the least-squares fit of `values` (working vertices, D).

    To fit them `exactly`, what the eigenfunctions miss joins the basis: smoothing would cost a good map
    its detail.
    """
    basis, target = embedding.basis, torch.from_numpy(values).to(embedding.basis)
    coefficients = basis.T @ (torch.from_numpy(surface.mass[:, None]).to(basis) * target)
    if exactly:
        basis = torch.cat([basis, target - basis @ coefficients], 1)
        coefficients = torch.cat([coefficients, torch.eye(target.shape[1]).to(basis)])
    embedding.reset(basis, coefficients)
