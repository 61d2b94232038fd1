"""Seconds to write and to read each kind of file, at two sizes: python -m benchmarks.files

"Disk" is the time to read the same file's bytes. Each step is run on a small mesh first, so that compiling
and importing are left out. Formats that meshcorr only reads are written by trimesh or VTK.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from meshcorr.io import load, save
from meshcorr.io.formats.polygons import own_polygons, triangulate
from meshcorr.mesh import Mesh

KINDS = ["mesh.ply", "mesh.glb", "mesh.obj", "mesh.off", "mesh.stl", "mesh.vtp", "text.ply"]
KINDS += ["uv.ply", "uv.glb", "uv.obj", "quads.ply", "quads.obj"]
KINDS += ["cloud.ply", "cloud.xyz", "cloud.pcd", "cloud.las", "cloud.laz"]


def shapes(vertex_count: int) -> dict[str, Mesh]:
    """A wavy sheet: plain, with UVs, as quads, and as a cloud with normals and colours."""
    side = round(vertex_count**0.5)
    grid, uv = np.arange(side**2).reshape(side, side), np.mgrid[:side, :side].reshape(2, -1).T / side
    vertices = np.column_stack([uv, np.sin(9 * uv).prod(axis=1) / 9]) * np.pi
    indices = np.dstack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]]).ravel()
    sizes = np.full(len(indices) // 4, 4)
    corners, _ = triangulate(vertices, indices, sizes)
    mesh = Mesh(vertices.round(6), indices[corners])
    normals = vertices + 1
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return {
        "mesh": mesh,
        "text": mesh,
        "uv": replace(mesh, uv=uv.round(6)),
        "quads": replace(mesh, polygons=own_polygons(indices, sizes, corners)),
        "cloud": Mesh(mesh.vertices, colours=uv[:, [0, 1, 1]], normals=normals.round(6)),
    }


def export(mesh: Mesh, path: Path) -> None:
    if path.suffix != ".vtp":
        import trimesh

        options: dict[str, Any] = {"encoding": "ascii"} if path.suffix == ".ply" else {}
        trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(path, **options)
        return
    from vtkmodules.vtkIOPLY import vtkPLYReader
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    save(mesh, path.with_suffix(".ply"))
    reader, writer = vtkPLYReader(), vtkXMLPolyDataWriter()
    reader.SetFileName(str(path.with_suffix(".ply")))
    writer.SetInputConnection(reader.GetOutputPort())
    writer.SetFileName(str(path))
    writer.Write()


def seconds(clock: Callable[[], float], step: Callable[[], object]) -> float:
    start = clock()
    step()
    return clock() - start


@click.command()
@click.argument("kinds", nargs=-1, type=click.Choice(KINDS))
@click.option("--vertices", default=1_000_000, help="The larger size; the smaller is a tenth of it.")
@click.option("--cpu", is_flag=True, help="Count this process's CPU time, for a busy machine.")
def main(kinds: tuple[str, ...], vertices: int, cpu: bool) -> None:
    timed = partial(seconds, time.process_time if cpu else time.perf_counter)
    small, large = shapes(vertices // 10), shapes(vertices)
    print(f"| File | Write {vertices // 10:,} | Read | Write {vertices:,} | Read | Disk | MB |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for kind in kinds or KINDS:
            path, cells = Path(folder, kind), []
            ours = path.suffix not in (".stl", ".vtp") and path.stem != "text"
            for meshes in small, small, large:
                written = timed(partial(save if ours else export, meshes[path.stem], path))
                cells += [f"{written:.2f}" if ours else "", f"{timed(partial(load, path)):.2f}"]
            cells += [f"{timed(path.read_bytes):.2f}", f"{path.stat().st_size / 1e6:.0f}"]
            print(f"| {kind} | {' | '.join(cells[2:])} |", flush=True)
            path.unlink()


if __name__ == "__main__":
    main()
