"""A training loop of your own: the embedding, the encoder and the losses, on renders of two animals."""

import numpy as np
import torch
from torch.nn.functional import normalize

import meshcorr
from meshcorr import learn
from meshcorr.learn import losses
from meshcorr.learn.data.instances import as_picture, crop
from meshcorr.learn.encoder import CROP_SIZE, sample

torch.manual_seed(0)
meshes = [meshcorr.sample("dog"), meshcorr.sample("horse")]
templates = [learn.Template.from_mesh(mesh, samples=300) for mesh in meshes]
embeddings = torch.nn.ModuleList(learn.SpectralEmbedding.from_mesh(each.surface, 32) for each in templates)
encoder = learn.PixelEncoder(learn.Trunk(), categories=len(meshes))

# The trunk is frozen, so it sees each image once. Real work takes a hundred renders of each mesh.
examples = []
for each in learn.render(meshes, count=4):
    features = encoder.trunk(torch.from_numpy(crop(as_picture(each.image), each.box, CROP_SIZE))[None])
    positions = 2 * (each.points - each.box[:2]) / (each.box[2:] - each.box[:2]) - 1
    examples.append((features, torch.from_numpy(positions).float(), each.mesh, each.vertices))

optimiser = torch.optim.AdamW([*encoder.parameters(), *embeddings.parameters()], lr=2e-3)
for step, chosen in enumerate(np.random.default_rng(0).integers(len(examples), size=101)):
    features, positions, mesh, true_vertices = examples[chosen]
    template, vertices = templates[mesh], [e(t.samples) for e, t in zip(embeddings, templates, strict=True)]
    pixels = normalize(sample(encoder.head(features).embedding, positions[None])[0], dim=-1)
    from_truth = torch.from_numpy(template.distances(true_vertices))
    among_samples = torch.from_numpy(template.distances(template.samples))
    loss = (
        losses.soft_cross_entropy_loss(pixels, vertices[mesh], from_truth)
        + losses.mesh_to_mesh_loss(vertices[mesh], vertices[1 - mesh], among_samples)
        + 0.3 * losses.image_to_all_meshes_loss(pixels, vertices, positions)
    )
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    if step % 25 == 0:
        print(f"step {step}: loss {loss.item():.2f}")
