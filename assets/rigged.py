"""A quadruped with a skeleton, skin weights, a blend shape and animations, as an artist's file has them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.spatial.transform import Rotation

from assets.quadrupeds import POSES, SPECIES, quadruped
from assets.skeleton import Body, Pose, Species
from meshcorr import Mesh
from meshcorr.io.editing.editor import Editor
from meshcorr.io.editing.gltf import GltfEditor
from meshcorr.io.editing.gltf_rig import set_rig
from meshcorr.mesh.rig import Animation, Rig, Track
from meshcorr.mesh.topology import vertex_normals


def write_rigged(path: Path | str, species: str = "dog", vertices: int = 1500) -> None:
    """Write a standing animal as glTF. It can "trot", "graze" and, by its blend shape "belly", "breathe"."""
    mesh = quadruped(species, vertices=vertices).mesh
    editor = GltfEditor.of(Editor(replace(mesh, normals=vertex_normals(mesh.vertices, mesh.faces))))
    set_rig(editor, quadruped_rig(SPECIES[species], mesh))
    editor.save(Path(path))


def quadruped_rig(species: Species, mesh: Mesh) -> Rig:
    """The rig of a mesh of the species at rest, with a joint at the start of each bone."""
    bones = [(limb, k) for limb in species.limbs for k in range(len(limb.joints) - 1)]
    keys = [(limb.name, k) for limb, k in bones]
    above = [(limb.name, k - 1) if k else limb.parent for limb, k in bones]
    parents = np.array([keys.index(key) if key else -1 for key in above])
    places = np.array([limb.joints[k][:3] for limb, k in bones], float)
    rest = {
        "translation": places - np.vstack([places, np.zeros(3)])[parents],
        "rotation": np.tile([0, 0, 0, 1.0], (len(bones), 1)),
        "scale": np.ones(places.shape),
    }
    weights = Body(species).weights(mesh.vertices)
    weights *= weights >= np.sort(weights, axis=1)[:, -4:-3]
    weights /= weights.sum(axis=1, keepdims=True)
    belly = weights[:, [1]] + weights[:, [2]] / 2
    shapes = {"belly": 0.05 * belly * vertex_normals(mesh.vertices, mesh.faces)}

    def played(*poses: Pose) -> dict[tuple[int, str], Track]:
        tracks = {}
        for node, (limb, k) in enumerate(keys):
            turns = [pose[limb][k] if k < len(pose.get(limb, ())) else 0 for pose in poses]
            if any(turns):
                vectors = [turn if np.ndim(turn) else (0, 0, turn) for turn in turns]
                quaternions = Rotation.from_rotvec(vectors, degrees=True).as_quat()
                tracks[node, "rotation"] = Track(np.linspace(0, 1, len(poses)), quaternions[:, None])
        return tracks

    trot, sides = POSES["trot"], {"left": "right", "right": "left"}
    other_side = {"_".join(sides.get(word, word) for word in limb.split("_")): trot[limb] for limb in trot}
    animations = [
        Animation("trot", played(trot, other_side, trot)),
        Animation("graze", played({}, POSES["graze"], {})),
        Animation("breathe", {}, Track(np.array([0, 0.5, 1]), np.array([0, 1, 0.0])[:, None, None])),
    ]
    names = [f"{limb} {k}" for limb, k in keys]
    return Rig(names, parents, rest, list(range(len(bones))), sp.csr_array(weights), shapes, animations)
