"""A trained model: meshes and photographs in one space."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import normalize

from meshcorr._support.photographs import Photograph
from meshcorr._support.storage import PathLike
from meshcorr.correspondence import Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.neighbours import nearest_both_ways
from meshcorr.geometry.surface import Surface
from meshcorr.learn.data.instances import as_box, as_picture, cell_centres, crop, window_around
from meshcorr.learn.data.prediction import Prediction, at_points
from meshcorr.learn.data.pretrained import DEFAULT_DETECTOR
from meshcorr.learn.data.weights import read_tensors, write_tensors
from meshcorr.learn.detection import PERSON, Detection, Detector, labels_for
from meshcorr.learn.embedding import WORKING_VERTICES, SpectralEmbedding
from meshcorr.learn.encoder import PixelEncoder, Trunk
from meshcorr.matching.reviewing import lift_vertex_maps
from meshcorr.mesh import Mesh

KIND, VERSION = "canonical-map model", 2
GRID, BATCH = 112, 8
# Larger than the training crops: the head carries over to the finer grid, and places points better.
VIEWING_SIZE = 336


class CanonicalMaps(nn.Module):
    """An `embeddings[i]` for each of the `meshes`, and an `encoder` of pixels into the same space.

    `ups` (meshes, 3) are the directions, in each mesh's own coordinates, that were up in its renders,
    and `people` says which of the meshes are of a person. `marks` are, for each person and quadruped, the
    vertices found for the bundled meshes' named points, as {"nose": 120, ...}.
    Wherever a mesh is asked for, give its position or its file's name, with or without the suffix.
    """

    def __init__(
        self,
        meshes: Sequence[Mesh],
        ups: ArrayLike,
        embeddings: Sequence[SpectralEmbedding],
        encoder: PixelEncoder,
        people: Sequence[bool] | None = None,
        marks: Sequence[dict[str, int]] | None = None,
    ) -> None:
        super().__init__()
        self.meshes, self.ups = list(meshes), np.array(ups, dtype=float)
        self.embeddings, self.encoder = nn.ModuleList(embeddings), encoder
        self.people = list(people or [False] * len(meshes))
        self.marks = list(marks or [{} for _ in meshes])
        self.surfaces: dict[int, Surface] = {}

    def index(self, mesh: int | str) -> int:
        """A mesh's position among the `meshes`."""
        names = [each.name for each in self.meshes]
        found = [i for i, name in enumerate(names) if mesh in (name, Path(name).stem)]
        found = found or [i for i in range(len(names)) if str(mesh) == str(i)]
        if len(found) != 1:
            listing = ", ".join(f"{i}: {name}" for i, name in enumerate(names))
            raise InputError(f"{mesh!r} is not exactly one of the model's meshes ({listing})")
        return found[0]

    def embedding(self, mesh: int | str) -> SpectralEmbedding:
        """The embedding of one mesh's vertices.

        Args:
            mesh: Its name or position.
        """
        embedding = self.embeddings[self.index(mesh)]
        assert isinstance(embedding, SpectralEmbedding)
        return embedding

    def surface(self, mesh: int | str) -> Surface:
        """A mesh's working copy, made once."""
        if (index := self.index(mesh)) not in self.surfaces:
            self.surfaces[index] = Surface.from_mesh(self.meshes[index], WORKING_VERTICES)
        return self.surfaces[index]

    @torch.no_grad()
    def align(self, a: int | str, b: int | str) -> Correspondence:
        """The map from one of the model's meshes into another, by most similar embedding.

        Args:
            a: The name or position of the source.
            b: That of the target.
        """
        source, target = self.surface(a), self.surface(b)
        on_a, on_b = self.embedding(a)(source.origin), self.embedding(b)(target.origin)
        return lift_vertex_maps(source, target, *nearest_both_ways(on_a.cpu().numpy(), on_b.cpu().numpy()))

    def detector(self, name: str = DEFAULT_DETECTOR) -> Detector:
        """A detector of what this model knows, on its device."""
        return Detector(name, labels_for(self.people), self.encoder.mean.device)

    def predict(
        self,
        photograph: Photograph,
        boxes: ArrayLike | None = None,
        *,
        mesh: int | str | None = None,
        detector: str | Detector = DEFAULT_DETECTOR,
    ) -> list[Prediction]:
        """A prediction for each animal in a photograph, which maps its pixels onto a mesh.

        Args:
            photograph: A path or an array.
            boxes: (n, 4) x0, y0, x1, y1 in pixels. Without them, the detector finds the animals.
            mesh: The name or position of the mesh to map onto; by default the one that each animal looks most
                like.
            detector: The detector, or its hub name or folder.
        """
        picture, onto = as_picture(photograph), None if mesh is None else self.index(mesh)
        if boxes is None:
            found = (detector if isinstance(detector, Detector) else self.detector(detector))(picture)
        else:
            found = [Detection(as_box(box)) for box in np.atleast_2d(boxes)] if np.size(boxes) else []
        return list(self.predict_each(((picture, each) for each in found), onto))

    @torch.no_grad()
    def predict_each(
        self, sightings: Iterable[tuple[Image.Image, Detection]], mesh: int | None = None
    ) -> Iterator[Prediction]:
        """A prediction for each detection in its picture, computed in batches."""
        crops = ((crop(picture, window_around(each.box), VIEWING_SIZE), each) for picture, each in sightings)
        while batch := list(islice(crops, BATCH)):
            images, detections = zip(*batch, strict=True)
            yield from self.predict_from(
                self.encoder.trunk(torch.from_numpy(np.stack(images))), detections, mesh
            )

    @torch.no_grad()
    def predict_from(
        self, features: Tensor, detections: Sequence[Detection], mesh: int | None = None
    ) -> list[Prediction]:
        """A prediction for each detection, from the trunk's features (B, g, g, C) of its window."""
        last = features[..., -self.encoder.trunk.widths[-1] :].contiguous()
        outputs = (each.cpu() for each in (*self.encoder.head(features), last))
        return [self._prediction(found, mesh, *own) for found, *own in zip(detections, *outputs, strict=True)]

    def _prediction(
        self,
        found: Detection,
        mesh: int | None,
        embedding: Tensor,
        foreground: Tensor,
        logits: Tensor,
        features: Tensor,
    ) -> Prediction:
        if found.label is not None and any(self.people):  # The detector knows a person better than the head.
            logits = logits - 1e6 * (torch.tensor(self.people) != (found.label == PERSON))
        category = int(logits.argmax())
        mesh = category if mesh is None else mesh
        cells = cell_centres(found.box, GRID, GRID).reshape(-1, 2)
        inside = at_points(foreground[..., None], found.box, cells)[:, 0].numpy() > 0
        vertices = np.full(GRID**2, -1)
        if inside.any():
            pixels = normalize(at_points(embedding, found.box, cells[inside]), dim=-1)
            vertices[inside] = self.embedding(mesh).closest(pixels.numpy())
        grids = vertices.reshape(GRID, GRID), embedding, features, foreground
        return Prediction(found.box, found.score, category, mesh, *grids)

    def own_state(self) -> dict[str, Tensor]:
        """The state without the trunk's weights, unless those have been unfrozen."""
        frozen = not any(weight.requires_grad for weight in self.encoder.trunk.parameters())
        return {k: v for k, v in self.state_dict().items() if not (frozen and k.startswith("encoder.trunk."))}

    def bodies(self) -> dict[str, list]:
        """`ups`, `people` and `marks`, as JSON can hold them."""
        return {"ups": self.ups.tolist(), "people": self.people, "marks": self.marks}

    def save(self, path: PathLike) -> None:
        """Write one safetensors file that holds the meshes too. A frozen trunk is recorded by name.

        Args:
            path: The file to write.
        """
        tensors = self.own_state()
        for i, mesh in enumerate(self.meshes):
            tensors |= {
                f"meshes.{i}.vertices": torch.tensor(mesh.vertices),
                f"meshes.{i}.faces": torch.tensor(mesh.faces),
            }
        notes = {
            "names": [mesh.name for mesh in self.meshes],
            **self.bodies(),
            "exact": self.encoder.trunk.exact,
            "trunk": self.encoder.trunk.name,
            "trunk_norm": _norm(self.encoder.trunk),
        }
        write_tensors(path, KIND, VERSION, tensors, notes)


def load(
    path: PathLike, *, trunk: PathLike | None = None, device: str | torch.device = "cpu"
) -> CanonicalMaps:
    """Read a saved model.

    Args:
        path: A file that `CanonicalMaps.save` wrote.
        trunk: Where its pretrained trunk is, if that has moved.
        device: The torch device to work on.
    """
    tensors, notes = read_tensors(path, KIND, VERSION)
    try:
        meshes, embeddings = [], []
        for i, name in enumerate(notes["names"]):
            vertices, faces = (tensors.pop(f"meshes.{i}.{key}").numpy() for key in ("vertices", "faces"))
            meshes.append(Mesh(vertices, faces, name))
            basis, rows, origin = (
                tensors[f"embeddings.{i}.{key}"].numpy() for key in ("basis", "rows", "origin")
            )
            dimension = tensors[f"embeddings.{i}.coefficients"].shape[1]
            embeddings.append(SpectralEmbedding(basis, dimension, rows, origin))
        network = Trunk(str(trunk or notes["trunk"]), notes.get("exact", True))
        network.requires_grad_(unfrozen := any(key.startswith("encoder.trunk.") for key in tensors))
        if not unfrozen and not np.isclose(_norm(network), notes["trunk_norm"], rtol=1e-4):
            raise InputError(
                f"{path}: was trained on {notes['trunk']}, and {network.name} now has other weights"
            )
        width, channels = tensors["encoder.narrow.weight"].shape
        encoder = PixelEncoder(network, len(meshes), dimension, width, channels * ("encoder.axes" in tensors))
        encoder.mirror = torch.eye(dimension) if "encoder.mirror" in tensors else None
        model = CanonicalMaps(
            meshes, notes["ups"], embeddings, encoder, notes.get("people"), notes.get("marks")
        )
        if missing := model.own_state().keys() - tensors.keys():
            raise KeyError(min(missing))
        model.load_state_dict(tensors, strict=False)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{path}: damaged ({str(error).splitlines()[0]})") from None
    return model.to(device).eval()


def _norm(module: nn.Module) -> float:
    """A number that tells one set of weights from another, yet survives a change of precision."""
    return sum(float(weight.detach().abs().sum(dtype=torch.float64)) for weight in module.parameters())
