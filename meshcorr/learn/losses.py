"""The losses of Universal Canonical Maps (Neverova et al., CVPR 2021), as functions of tensors.

Embeddings are rows of unit length. Geodesic distances are on the scale where the mesh's largest is
2.27, which the default widths assume. Leading dimensions of `pixels` are a batch.
"""

import torch
from torch import Tensor

# Products of smaller probabilities are denormal, which slows a CPU severalfold.
_FLOOR = 1e-12


def log_match_probabilities(sources: Tensor, targets: Tensor, temperature: float = 0.05) -> Tensor:
    """log p(target | source), (..., N, K), from embeddings (..., N, D) and (..., K, D).

    Equation 1, but with similar embeddings the likelier: the printed equation has the opposite sign.
    """
    return (sources / temperature @ targets.mT).log_softmax(-1)


def match_probabilities(sources: Tensor, targets: Tensor, temperature: float = 0.05) -> Tensor:
    """p(target | source), (..., N, K): each row sums to one.

    Args:
        sources: Unit embeddings (..., N, D).
        targets: Unit embeddings (..., K, D).
        temperature: What the cosines are divided by before the softmax. A lower one gives sharper matches.
    """
    return (sources / temperature @ targets.mT).softmax(-1) + _FLOOR


def expected_geodesic_loss(
    pixels: Tensor, vertices: Tensor, distances: Tensor, temperature: float = 0.05
) -> Tensor:
    """Equation 2: the mean distance from a pixel's true vertex to a vertex drawn from its match.

    Args:
        pixels: The embeddings (N, D) of labelled pixels.
        vertices: The embeddings (K, D) of a mesh's vertices.
        distances: The geodesic distances (N, K) from each pixel's true vertex.
        temperature: What the cosines are divided by before the softmax. A lower one gives sharper matches.
    """
    return (distances * match_probabilities(pixels, vertices, temperature)).sum(-1).mean()


def soft_cross_entropy_loss(
    pixels: Tensor, vertices: Tensor, distances: Tensor, temperature: float = 0.05, width: float = 0.1
) -> Tensor:
    """The mean cross-entropy of the pixels' matches against softmax(-distances / width).

    Args:
        pixels: The embeddings (N, D) of labelled pixels.
        vertices: The embeddings (K, D) of a mesh's vertices.
        distances: The geodesic distances (N, K) from each pixel's true vertex.
        temperature: What the cosines are divided by before the softmax. A lower one gives sharper matches.
        width: The distance over which the target falls by a factor of e.
    """
    target = (-distances / width).softmax(-1)
    return -(target * log_match_probabilities(pixels, vertices, temperature)).sum(-1).mean()


def mesh_to_mesh_loss(
    vertices: Tensor,
    others: Tensor,
    distances: Tensor,
    temperature: float = 0.05,
    starts: Tensor | None = None,
) -> Tensor:
    """Equations 3 and 4 (m2m): the mean geodesic length of the gap left by a trip to another mesh and back.

    Memory is O(K² + KL).

    Args:
        vertices: The embeddings (K, D) of a mesh's vertices.
        others: The embeddings (L, D) of the other mesh's vertices.
        distances: The geodesic distances (K, K) on the first mesh.
        temperature: What the cosines are divided by before the softmax. A lower one gives sharper matches.
        starts: The indices at which the trips begin; by default every vertex.
    """
    begin = slice(None) if starts is None else starts
    there = match_probabilities(vertices[begin], others, temperature)
    back = match_probabilities(others, vertices, temperature)
    return (distances[begin] * (there @ back)).sum(-1).mean()


def image_to_mesh_loss(
    pixels: Tensor, vertices: Tensor, positions: Tensor, temperature: float = 0.05
) -> Tensor:
    """Equations 5 and 6 (i2m): the mean distance in the image left by a trip to a mesh and back.

    Equation 6 is taken without its printed factor 1/K, with which its rows would not sum to one.

    Args:
        pixels: The embeddings (..., N, D) of foreground pixels.
        vertices: The embeddings (K, D) of a mesh's vertices.
        positions: Their places (..., N, 2) in the image.
        temperature: What the cosines are divided by before the softmax. A lower one gives sharper matches.
    """
    similarity = pixels / temperature @ vertices.mT
    round_trip = (similarity.softmax(-1) + _FLOOR) @ (similarity.mT.softmax(-1) + _FLOOR)
    gaps = (positions[..., :, None, :] - positions[..., None, :, :]).norm(dim=-1)
    return (gaps * round_trip).sum(-1).mean()


def image_to_all_meshes_loss(
    pixels: Tensor, meshes: list[Tensor], positions: Tensor, temperature: float = 0.05
) -> Tensor:
    """i2m-all: `image_to_mesh_loss` averaged over every mesh, whatever the image shows.

    Args:
        pixels: The embeddings (..., N, D) of foreground pixels.
        meshes: The embeddings (K, D) of each mesh's vertices.
        positions: Their places (..., N, 2) in the image.
        temperature: What the cosines are divided by before the softmax. A lower one gives sharper matches.
    """
    return torch.stack([image_to_mesh_loss(pixels, mesh, positions, temperature) for mesh in meshes]).mean()
