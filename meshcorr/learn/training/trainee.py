"""A model in training, with what it needs only until training ends."""

import copy
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from meshcorr.learn.data.templates import Template
from meshcorr.learn.model import CanonicalMaps


class Trainee(nn.Module):
    """A model's parts under their own names, and the `templates` of the meshes that are supervised.

    If it `is_tied`, the coefficients are fixed and one matrix, `metric`, multiplies those of every mesh.
    That can set left further from right, but cannot slide one mesh over another.
    `teacher` is a copy of the encoder from before it met any unlabelled photograph.
    """

    def __init__(
        self, model: CanonicalMaps, templates: Mapping[int, Template], is_tied: bool, has_teacher: bool
    ) -> None:
        super().__init__()
        self.embeddings, self.encoder, self.templates = model.embeddings, model.encoder, templates
        self.embedding, self.is_tied, trunk = model.embedding, is_tied, model.encoder.trunk
        self.metric = nn.Parameter(torch.eye(self.encoder.dimension).to(self.encoder.mean), is_tied)
        self._at_samples: dict[int, Tensor] = {}
        self.teacher = None
        if has_teacher:
            self.teacher = copy.deepcopy(self.encoder, {id(trunk): trunk}).requires_grad_(False)
            self.teacher.mirror = self.mirror()

    def vertices(self, mesh: int, chosen: np.ndarray | None = None) -> Tensor:
        """The embeddings (n, D) of the chosen vertices of a mesh, by default of its samples."""
        return normalize(self._unscaled(mesh, chosen), dim=-1, eps=1e-6)

    def stacks(self, meshes: np.ndarray, among: np.ndarray) -> Iterator[tuple[np.ndarray, Tensor]]:
        """The rows (r,) where `among` holds, with the embeddings (r, S, D) of those `meshes`' samples.

        There is one stack for each S, so just one unless a mesh has too few vertices.
        """
        own = {mesh: self._unscaled(mesh) for mesh in np.unique(meshes[among]).tolist()}
        for size in sorted({len(each) for each in own.values()}):
            rows = np.array([k for k in np.flatnonzero(among) if len(own[meshes[k]]) == size])
            yield rows, normalize(torch.stack([own[mesh] for mesh in meshes[rows]]), dim=-1, eps=1e-6)

    def _unscaled(self, mesh: int, chosen: np.ndarray | None = None) -> Tensor:
        """The embeddings before they are normalised: a fixed factor times a learnt one."""
        embedding = self.embedding(mesh)

        def fixed(vertices: np.ndarray | Tensor) -> Tensor:
            return embedding(vertices).detach() if self.is_tied else embedding.basis[embedding.rows[vertices]]

        # Filled at the first step, after any checkpoint is read.
        if chosen is None and mesh not in self._at_samples:
            samples = self.templates[mesh].samples if mesh in self.templates else embedding.origin
            self._at_samples[mesh] = fixed(samples)
        factor = self._at_samples[mesh] if chosen is None else fixed(chosen)
        return factor @ (self.metric if self.is_tied else embedding.coefficients)

    @torch.no_grad()
    def mirror(self) -> Tensor | None:
        """The orthogonal map (D, D) that best exchanges left and right, if every mesh is symmetric."""
        total = torch.zeros_like(self.metric)
        for mesh, template in self.templates.items():
            if template.mirror is None:
                return None
            twins = template.mirror[template.samples]
            total += self.vertices(mesh, template.samples).T @ self.vertices(mesh, twins)
        left, _, right = torch.linalg.svd(total)
        return left @ right

    def appoint_teacher(self) -> None:
        """Make the teacher what the encoder is now."""
        if self.teacher is not None:
            self.teacher.load_state_dict(self.encoder.state_dict(), strict=False)
            self.teacher.mirror = self.mirror()

    def own_state(self) -> dict[str, Tensor]:
        """The state without the trunk's weights."""
        return {name: value for name, value in self.state_dict().items() if ".trunk." not in name}

    @torch.no_grad()
    def finish(self) -> None:
        """Leave in the model all that was learnt."""
        if len(self.templates) == len(self.embeddings):
            self.encoder.mirror = self.mirror()
        for mesh in range(len(self.embeddings) * self.is_tied):
            coefficients = self.embedding(mesh).coefficients
            coefficients.copy_(coefficients @ self.metric)
