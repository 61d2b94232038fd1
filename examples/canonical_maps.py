"""Train a small canonical-map model on two bundled animals, align them, and map a picture onto one.

The run is cut down to seconds. With the default options it takes minutes, and works on photographs.
"""

from pathlib import Path

import meshcorr
from meshcorr import learn
from meshcorr.viewer.photograph import draw

meshes = [meshcorr.sample("dog"), meshcorr.sample("horse")]
trial = {"trunk": "facebook/dinov2-small", "renders": 12, "steps": 60, "samples": 200, "modes": 64}
model = learn.train(meshes, consensus="never", **trial)

Path("out").mkdir(exist_ok=True)
model.save("out/animals.safetensors")
print(f"The dog's vertex 0 is the horse's vertex {model.align('dog', 'horse').vertex_map[0]}.")

horse = next(learn.render(meshes[1:], 1, seed=1))
found = model.predict(horse.image, horse.box, mesh="dog")
draw(model, horse.image, found).save("out/canonical_map.png")
print("Wrote out/animals.safetensors and out/canonical_map.png")
