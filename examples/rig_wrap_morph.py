"""Rig a horse from a dog, wrap the dog onto it, morph between them and bake a coat; then draw them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import meshcorr
from assets.rigged import write_rigged
from meshcorr.io.editing import own_editor
from meshcorr.io.editing.gltf_rig import read_rig
from meshcorr.render.film import film
from meshcorr.transfer import save_morph, save_rig, save_texture, save_wrap
from meshcorr.transfer.sampling import colours_at

out = Path("out/rig_wrap_morph")
out.mkdir(parents=True, exist_ok=True)
write_rigged(out / "dog.glb", vertices=3000)
match = meshcorr.align(out / "dog.glb", meshcorr.sample("horse"))
dog, horse = match.source, match.target

save_rig(match, out / "horse_rigged.glb")
save_wrap(match, out / "dog_wrapped.glb")
save_morph(match, out / "morph.glb")
save_morph(match, out / "morph.gif", steps=8)

# Give the dog stripes, and each of the horse's faces a place of its own in an image, to bake them into.
stripes = np.where(np.sin(45 * dog.vertices[:, :1]) > 0, (0.9, 0.55, 0.2), (0.3, 0.22, 0.2))
side = int(np.ceil(np.sqrt(len(horse.faces))))
cells = np.column_stack(np.divmod(np.arange(len(horse.faces)), side))
layout = (cells[:, None] + [(0.15, 0.15), (0.85, 0.15), (0.15, 0.85)]) / side
striped = replace(match, source=replace(dog, colours=stripes), target=replace(horse, uv=layout))
save_texture(striped, out / "horse_baked.glb", size=1024)

# Draw what was written.
rigged, baked = meshcorr.load(out / "horse_rigged.glb"), meshcorr.load(out / "horse_baked.glb")
rig = read_rig(own_editor(rigged))
trot, graze, _ = rig.animations
poses = [rig.posed(rigged.vertices, *moment) for moment in ((trot, 0), (trot, 0.5), (graze, 0.5))]
bones = rig.weights @ np.random.default_rng(3).uniform(0.3, 1, (len(rig.names), 3))
face, corner = np.divmod(np.arange(baked.faces.size), 3)
coat = np.ones(baked.vertices.shape)
coat[baked.faces.ravel()] = colours_at(baked, face, np.eye(3)[corner]) / 255
morphs = [match.morphing(t, travel=False) for t in (0, 0.5, 1)]
rows = (
    film([rigged.vertices, *poses], rigged.faces, bones),
    film(morphs, dog.faces, stripes) + film([baked.vertices], baked.faces, coat),
)
Image.fromarray(np.vstack([np.hstack(row) for row in rows])).reduce(2).save(out / "overview.png")
print(f"The horse has {len(rig.joints)} joints and {len(rig.animations)} animations. See {out}.")
