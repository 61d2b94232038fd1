"""People, their hands and their heads, from the Anny body model (Apache 2.0; its MakeHuman body is CC0).

Only `anny_bodies` needs the model: `pip install --no-deps anny roma pyyaml`, beside torch.
"""

import re
from collections.abc import Mapping
from typing import Any

import igl
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from assets.creature import Creature
from assets.meshing import Triangulation, remesh
from assets.skeleton import blend_motions, turn_about
from assets.variation import Random, warp
from meshcorr.mesh.reduce import decimate
from meshcorr.mesh.topology import compact, components, sides, unit, vertex_areas

Bodies = Mapping[str, np.ndarray]
BUILDS = 256

# The least and the greatest turn in degrees about Anny's axes (left, backwards, up), on the left side.
RANGES = {
    "spine": ((-7, -8, -9), (15, 8, 9)),
    "neck": ((-10, -8, -18), (14, 8, 18)),
    "head": ((-18, -10, -25), (15, 10, 25)),
    "clavicle": ((-5, -18, -12), (5, 6, 12)),
    "upperarm01": ((-75, -95, -50), (35, 38, 35)),
    "lowerarm01": ((-80, -5, -40), (35, 5, 15)),
    "wrist": ((-30, -30, -25), (30, 30, 25)),
    "upperleg01": ((-100, -40, -20), (30, 8, 30)),
    "lowerleg01": ((0, 0, -5), (120, 0, 5)),
    "foot": ((-20, -8, -12), (40, 8, 12)),
}
FRONT, BACK, OUT, DOWN, HERE = (0, -1, 0), (0, 1, 0), (1, 0, 0), (0, 0, -1), (0, 0, 0)
# Each is where a ray meets the skin: the joint that it starts by, the offset in metres, and its direction.
KEYPOINTS = {
    "nose": ("head", (0, 0, 0.005), FRONT),
    "forehead": ("head", (0, 0, 0.085), FRONT),
    "chin": ("head", HERE, (0, -1, -0.72)),
    "eye": ("eye.L", (0, -0.1, 0.003), BACK),
    "ear": ("eye.L", (0.2, 0.078, 0), (-1, 0, 0)),
    "withers": ("neck01", (0, 0, -0.04), BACK),
    "back": ("spine02", HERE, BACK),
    "croup": ("root", HERE, BACK),
    "chest": ("spine01", (0, 0, 0.04), FRONT),
    "belly": ("spine03", HERE, FRONT),
    "shoulder": ("upperarm01.L", HERE, (1, 0, 0.6)),
    "elbow": ("lowerarm01.L", HERE, (0.3, 1, -0.3)),
    "wrist": ("wrist.L", HERE, (1, 0, 1)),
    "front_foot": ("finger3-1.L", HERE, (-1, 0, -0.5)),
    "hip": ("upperleg01.L", HERE, OUT),
    "knee": ("lowerleg01.L", HERE, FRONT),
    "hock": ("foot.L", (0, 0, -0.03), BACK),
    "hind_foot": ("foot.L", (0, -0.11, -0.055), DOWN),
}
STANCE = {"lowerarm01.L": (22, 0, 12), "lowerarm01.R": (10, 0, -6), "upperarm01.R": (0, -6, 0)}


def anny_bodies(count: int = BUILDS) -> dict[str, np.ndarray]:
    """One triangulation in so many builds at rest, the first of them average, and their skeleton.

    The others go from toddlers to the old. Each has features of its own, and an expression.
    """
    import anny
    import torch

    model = anny.Anny(skinning_method="lbs", local_changes="default", facial_actions="all").to(
        dtype=torch.float32
    )
    random = np.random.default_rng(0)
    builds = [
        {label: random.uniform(0.1, 0.9) for label in model.phenotype_labels}
        | {"age": random.uniform(0.1, 1) ** 0.6, "gender": random.beta(0.4, 0.4), "weight": random.random()}
        for _ in range(count - 1)
    ]
    made = [model(phenotype_kwargs={"age": 0.8})]
    made += [model(phenotype_kwargs=each, **_features(model, random)) for each in builds]
    faces = model.faces.numpy().astype(np.int64)
    piece = components(sides(faces), faces.max() + 1)
    skin, faces, _ = compact(faces[piece[faces[:, 0]] == np.bincount(piece).argmax()], len(piece))
    vertices = np.array([body["rest_vertices"][0].numpy()[skin] for body in made], dtype=float)
    joints = np.array([body["rest_bone_heads"][0].numpy() for body in made], dtype=float)
    weights = np.zeros((len(skin), len(model.bone_labels)))
    slots = np.arange(len(skin))[:, None], model.vertex_bone_indices.numpy()[skin]
    np.add.at(weights, slots, model.vertex_bone_weights.numpy()[skin])

    # A scanner sees neither the inside of the mouth nor the eye sockets: draw a membrane over them.
    normals = igl.per_vertex_normals(vertices[0], faces)
    hidden = igl.ambient_occlusion(vertices[0], faces, vertices[0] + 1e-4 * normals, normals, 40) > 0.9
    hidden &= vertices[0, :, 2] > joints[0, model.bone_labels.index("neck01"), 2]
    links = sparse.csr_array(igl.adjacency_matrix(faces).astype(float))
    hidden |= links @ hidden > 0.5 * links.sum(1)
    laplacian = sparse.csr_array(sparse.diags_array(links.sum(1)) - links)[hidden]
    membrane = splu(laplacian[:, hidden].tocsc())
    for body in vertices:
        body[hidden] = membrane.solve(-laplacian[:, ~hidden] @ body[~hidden])
    return {
        "vertices": vertices.astype(np.float32),
        "faces": faces,
        "joints": joints,
        "weights": weights.astype(np.float32),
        "bones": np.array(model.bone_labels),
        "parents": np.array(model.bone_parents),
    }


def _features(model: Any, random: Random) -> dict[str, dict[str, float]]:
    """Anny's local changes, alike on both sides, and a few of its facial actions."""
    drawn: dict[str, float] = {}
    spread = random.uniform(0.1, 0.35)
    changes = {
        label: drawn.setdefault(re.sub("^[lr]-", "", label), random.normal(0, spread))
        for label in model.local_change_labels
        if not re.fullmatch(r"(head|hip|neck|torso|nose|mouth)-(trans|angle)-out", label)  # these go sideways
    }
    actions = {
        label: drawn.setdefault(re.sub("Left|Right", "", label), random.random() * (random.random() < 0.15))
        for label in model.facial_action_labels
        if label not in ("jawLeft", "jawRight", "mouthLeft", "mouthRight", "mouthClose", "tongueOut")
    }
    return {"local_changes_kwargs": changes, "facial_actions": actions}


class _MeshSkin:
    """A mesh as `remesh` needs it. Where the modeller put small faces, the body is taken to be thin."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self.mesh, self.tree, self.vertex_tree = (vertices, faces), igl.AABB(), KDTree(vertices)
        self.tree.init(vertices, faces)
        self.spacing = np.maximum(np.sqrt(vertex_areas(vertices, faces)), 0.004)

    def project(self, points: np.ndarray) -> np.ndarray:
        return self.tree.squared_distance(*self.mesh, points)[2]

    def thickness(self, points: np.ndarray) -> np.ndarray:
        return self.spacing[self.vertex_tree.query(points)[1]]


def triangulation(bodies: Bodies, region: str, count: int, seed: int) -> Triangulation:
    """A new mesh of the average build's "body", left "hand", "bust", "head", "face" or eyeless "mask"."""
    vertices, faces = bodies["vertices"][0].astype(float), bodies["faces"]
    if region == "body" and seed % 3:
        return remesh(_MeshSkin(vertices, faces), vertices, faces, count, 0, seed)
    random = np.random.default_rng(seed)
    joint = dict(zip(bodies["bones"], bodies["joints"][0], strict=True))
    if region != "body":
        eyes = (joint["eye.L"] + joint["eye.R"]) / 2
        centre, radius = {
            "hand": (joint["finger3-2.L"], 0.16),
            "bust": (np.add(eyes, (0, 0.05, 0.04)), 0.3 + 0.015 * seed),
            "head": (np.add(eyes, (0, 0.03, 0.04)), 0.185),
            "face": (np.add(eyes, (0, -0.045, -0.025)), 0.105),
            "mask": (np.add(eyes, (0, -0.02, -0.03)), 0.11),
        }[region]
        for margin in (0.03, 0.015):  # Subdivide only what is needed, and then cut a clean edge.
            inside = np.linalg.norm(vertices - centre, axis=1) < radius + margin
            used, faces, _ = compact(faces[inside[faces].any(1)], len(vertices))
            vertices, faces = igl.upsample(vertices[used], faces)
        inside = np.linalg.norm(vertices - centre, axis=1) < radius * random.uniform(0.92, 1.05)
        if region == "mask" or (region == "bust" and seed % 2):
            offsets = np.c_[np.abs(vertices[:, 0]), vertices[:, 1:]] - joint["eye.L"]
            inside &= np.linalg.norm(offsets / (0.013, 0.04, 0.005), axis=1) > 1
        used, faces, _ = compact(faces[inside[faces].all(1)], len(vertices))
        vertices = vertices[used]
    # Decimating a crumpled copy keeps other vertices for each seed.
    size = np.ptp(vertices, axis=0).max()
    crumpled = vertices + warp(vertices, random, size / 15, 0.3, None)
    kept, faces, _ = decimate(crumpled, faces, count)
    return vertices[KDTree(crumpled).query(kept)[1]], faces


def attachment(bodies: Bodies, points: np.ndarray) -> dict[str, np.ndarray]:
    """The corners (n, 3) and barycentric weights (n, 3) of points on the average build."""
    vertices, faces = bodies["vertices"][0].astype(float), bodies["faces"]
    _, face, closest = igl.point_mesh_squared_distance(points, vertices, faces)
    shares = igl.barycentric_coordinates(closest, *(vertices[corner] for corner in faces[face].T))
    shares = np.clip(np.nan_to_num(shares, nan=1 / 3), 1e-9, 1)
    return {"corners": faces[face], "shares": shares / shares.sum(1, keepdims=True)}


def random_turns(bodies: Bodies, random: Random, strength: float) -> np.ndarray:
    """A rotation vector in degrees (bones, 3) for each joint."""
    turns = np.zeros((len(bodies["bones"]), 3))
    joint = dict(zip(bodies["bones"], bodies["joints"][0], strict=True))
    knuckles = unit(joint["finger5-1.L"] - joint["finger2-1.L"])
    spread = unit(np.cross(knuckles, joint["finger3-1.L"] - joint["wrist.L"]))
    curls = random.random((2, 1)) * random.uniform(-10, 70, (2, 5))
    drawn: dict[str, np.ndarray] = {}
    for index, bone in enumerate(bodies["bones"].tolist()):
        name, _, side = bone.partition(".")
        if name.startswith("finger"):
            finger, curl = int(name[6]), curls[int(side == "R"), int(name[6]) - 1]
            turns[index] = curl * knuckles * (0.5 if finger == 1 else 1)
            turns[index] += name.endswith("-1") * random.normal(0, 16 if finger == 1 else 7) * spread
        elif group := next((group for group in RANGES if name.startswith(group)), None):
            # The vertebrae of one group bend together.
            lean = drawn.setdefault(group + side, random.uniform(-1, 1, 3))
            turns[index] = np.abs(lean) * np.where(lean < 0, *RANGES[group])
        turns[index] *= (1, -1, -1) if side == "R" else 1
    return strength**0.6 * turns


def posed(
    bodies: Bodies, build: int, turns: np.ndarray, corners: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Attached points (n, 3) on one of the builds, with its joints turned."""
    motions = np.empty((len(turns), 4, 4))
    for bone, parent in enumerate(bodies["parents"]):
        turn = (
            turn_about(bodies["joints"][build, bone], tuple(turns[bone])) if turns[bone].any() else np.eye(4)
        )
        motions[bone] = motions[parent] @ turn if parent >= 0 else turn
    rest, weights = (
        np.einsum("nc,ncd->nd", shares, values[corners])
        for values in (bodies["vertices"][build], bodies["weights"])
    )
    return blend_motions(rest, weights, motions)


def standing_person(bodies: Bodies, count: int) -> Creature:
    """The average build, facing +x with +y up. It has the quadrupeds' keypoints, less the tail's."""
    rest, faces = triangulation(bodies, "body", count, 1)
    joint = dict(zip(bodies["bones"].tolist(), bodies["joints"][0], strict=True))
    tree, skin = igl.AABB(), KDTree(rest)
    tree.init(rest, faces)
    keypoints: dict[str, int] = {}
    for name, (bone, offset, direction) in KEYPOINTS.items():
        origin, ray = joint[bone] + offset, unit(np.array([direction], dtype=float))
        point = origin + tree.intersect_ray_first(rest, faces, origin[None], ray)[1][0] * ray[0]
        signs = {f"left_{name}": 1, f"right_{name}": -1} if bone.endswith(".L") else {name: 1}
        keypoints |= {side: int(skin.query(point * (sign, 1, 1))[1]) for side, sign in signs.items()}
    turns = np.array([STANCE.get(bone, (0, 0, 0)) for bone in bodies["bones"].tolist()], dtype=float)
    axes = np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])
    vertices = posed(bodies, 0, turns, **attachment(bodies, rest)) @ axes
    vertices[:, 1] -= vertices[:, 1].min()
    return Creature("person", vertices, faces, keypoints, rest @ axes)
