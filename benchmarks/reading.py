"""How long `meshcorr.load` takes for a million vertices: python -m benchmarks.reading"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from meshcorr.mesh import Mesh, load, save

SIDE = 1000


def main() -> None:
    grid = np.arange(SIDE**2).reshape(SIDE, SIDE)
    quads = np.dstack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]])
    vertices = np.random.default_rng(0).random((SIDE**2, 3)).round(6)
    mesh = Mesh(vertices, quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
    meshes = {f"mesh{suffix}": mesh for suffix in (".glb", ".ply", ".off", ".obj")}
    meshes["with_uv.obj"] = replace(mesh, uv=vertices[:, :2])
    with tempfile.TemporaryDirectory() as folder:
        for name, written in meshes.items():
            save(written, Path(folder, name))
            start = time.perf_counter()
            print(f"{load(Path(folder, name))}: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
