"""The state of an unfinished run, in a file from which any machine can go on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from meshcorr._support.storage import PathLike, check_writable
from meshcorr.errors import InputError
from meshcorr.learn.data.weights import read_tensors, write_tensors
from meshcorr.learn.encoder import sample
from meshcorr.learn.model import CanonicalMaps
from meshcorr.learn.training.examples import Examples
from meshcorr.learn.training.trainee import Trainee

KIND, VERSION = "training checkpoint", 3
# What a run that wrote an earlier version had, unless it was told otherwise.
_EARLIER_DEFAULTS = {
    "trunk": "facebook/dinov2-small",
    "components": 0,
    "renders": 150,
    "steps": 1200,
    "modes": 128,
    "embeddings": "free",
    "i2m_all": 0.3,
}


class Checkpoint:
    """The file at `path`, which need not exist yet. One that describes another run is refused.

    It holds the eigenfunctions beside their coefficients: another CPU would find them with other signs.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.run: dict[str, object] = {}
        self.tensors: dict[str, Tensor] = {}
        self.notes: dict[str, Any] = {"run": {}, "steps": 0}
        if Path(path).exists():
            self.tensors, self.notes = read_tensors(path, KIND, VERSION)
        if self.notes.get("version") == 1:  # Its digest of the labels covers renders, which vary by CPU.
            self.notes["run"].pop("labels", None)
        is_earlier = self.notes.get("earlier", bool(self.tensors))
        self.defaults: dict[str, Any] = _EARLIER_DEFAULTS if is_earlier else {}
        check_writable(path)

    def describe(self, run: Mapping[str, object]) -> None:
        """Add to the description of this run, given that the file agrees."""
        self.run |= run
        kept = self.notes["run"]
        if changed := [key for key, value in run.items() if kept.get(key, value) != value]:
            listing = ", ".join(f"{key} ({kept[key]!s:.30})" for key in changed)
            raise InputError(
                f"{self.path}: is from a run that differs in {listing}; delete it to start afresh"
            )

    def restore(
        self, model: CanonicalMaps, trainee: Trainee, optimiser: torch.optim.Optimizer, examples: Examples
    ) -> int:
        """Bring the model and the optimiser to the saved state, and give the number of finished steps."""
        for mesh in range(len(model.meshes)):  # The start may have added columns.
            if (basis := self.tensors.get(f"embeddings.{mesh}.basis")) is not None:
                model.embedding(mesh).reset(basis, self.tensors[f"embeddings.{mesh}.coefficients"])
        trainee.load_state_dict(self.tensors, strict=False)
        if self.notes.get("version", VERSION) < 3:  # Earlier versions have no teacher.
            trainee.appoint_teacher()
        for name, parameter in trainee.named_parameters():
            if f"step/{name}" in self.tensors:
                optimiser.state[parameter] = {
                    key: self.tensors[f"{key}/{name}"].to(parameter.device)
                    for key in ("step", "exp_avg", "exp_avg_sq")
                }
        if self.notes.get("version") == 1:
            _recover_signs(model, examples)
        return self.notes["steps"]

    def save(
        self, model: CanonicalMaps, trainee: Trainee, optimiser: torch.optim.Optimizer, steps: int
    ) -> None:
        moments = {
            f"{key}/{name}": value
            for name, parameter in trainee.named_parameters()
            for key, value in optimiser.state.get(parameter, {}).items()
        }
        notes = {"run": self.run, "steps": steps, "earlier": bool(self.defaults), **model.bodies()}
        write_tensors(self.path, KIND, VERSION, trainee.own_state() | moments, notes)


@torch.no_grad()
def _recover_signs(model: CanonicalMaps, examples: Examples) -> None:
    """Version 1 has no eigenfunctions. Negate those whose coefficients the saved encoder contradicts."""
    for mesh in np.unique(examples.mesh[examples.count > 0]).tolist():
        embedding = model.embedding(mesh)
        batch = examples.draw(np.random.default_rng(0), (examples.mesh == mesh) & (examples.count > 0), 64)
        pixels = normalize(sample(model.encoder.head(batch.features).embedding, batch.positions), dim=-1)
        basis = embedding.basis[embedding.rows[batch.vertices.ravel()]]
        embedding.basis *= likely_signs(basis, embedding.coefficients, pixels.flatten(0, 1))


def likely_signs(basis: Tensor, coefficients: Tensor, pixels: Tensor) -> Tensor:
    """±1 (Q,) for the columns of `basis` (N, Q), with which `coefficients` (Q, D) give `pixels` (N, D)."""
    signs = torch.where(cosine_similarity(torch.linalg.pinv(basis) @ pixels, coefficients) < -0.5, -1, 1)
    before, after = (
        cosine_similarity(each @ coefficients, pixels).mean().item() for each in (basis, basis * signs)
    )
    # An encoder that has learnt little is no witness.
    return signs if after > max(before, 0.5) else signs.abs()
