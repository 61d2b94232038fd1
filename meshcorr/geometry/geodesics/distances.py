"""Geodesic distances between the user's own vertices: seams, threads, progress and room for the result."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from threading import Lock

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from meshcorr._support.memory import needing_memory
from meshcorr._support.progress import progress
from meshcorr._support.storage import PathLike, atomic_path
from meshcorr._support.threads import thread_count
from meshcorr.errors import InputError
from meshcorr.geometry.geodesics.approximate import Rows, edge_paths, heat_method
from meshcorr.geometry.geodesics.exact import exact_rows
from meshcorr.geometry.geodesics.unfolding import unfold
from meshcorr.geometry.sampling import path_graph
from meshcorr.io import MeshLike, as_mesh
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import (
    ON_RIM,
    compact,
    components,
    proper_faces,
    side_lengths,
    side_partners,
    sides,
)

METHODS: dict[str, Callable[[np.ndarray, np.ndarray], Rows]] = {
    "exact": lambda vertices, faces: partial(exact_rows, unfold(vertices, faces)),
    "edges": edge_paths,
    "heat": heat_method,
}
# Two sides of a seam may differ by rounding: by this share of the median edge.
SEAM = 1e-5
NO_DATA = 1e30  # scanners write the largest float where they measured nothing
DISTANCES_PER_TASK = 100_000
# From this many vertices an exact row costs many approximate ones, so those scout out the diameter.
SCOUTED = 15_000
# As shares of the diameter: by how much its other end may fall short of their farthest, and its path detour.
NEARLY_FARTHEST, DETOUR = 0.01, 0.003

Keep = Callable[[np.ndarray, np.ndarray], None]  # takes some rows' numbers (r,) and values (r, n), or (r,)


def geodesic_distances(
    mesh: MeshLike,
    sources: ArrayLike | None = None,
    *,
    method: str = "exact",
    out: PathLike | None = None,
    dtype: DTypeLike = np.float64,
) -> np.ndarray:
    """Distances along the surface from each source vertex to every vertex, in the mesh's units.

    The result is (n, n) for all pairs, (len(sources), n) for a list, and (n,) for one index. Vertices in
    separate pieces, on no face or not finite are infinitely far from all others. Seams, where the file
    repeats a vertex on both sides of a cut, are closed first. The mesh need not be manifold.

    Args:
        mesh: A path, a `Mesh` or (vertices, faces). A point cloud is refused.
        sources: A vertex or a list of them, counted from 0; by default all.
        method: "exact" for shortest paths across the faces, "edges" for paths along edges (several percent
            longer) or "heat" for the heat method (a few percent off on good meshes, far more on coarse ones).
        out: A .npy file to fill in place of memory; the result is then mapped from it, read-only.
        dtype: float64 or float32. A result that cannot fit is refused before any work is done.
    """
    mesh = as_mesh(mesh)
    count = len(mesh.vertices)
    indices = np.arange(count) if sources is None else vertex_indices(sources, mesh)
    if dtype not in (np.float32, np.float64, "float32", "float64", float):
        raise InputError(f"dtype must be float32 or float64, not {dtype!r}")
    shape = (*indices.shape, count)
    size = indices.size * count * np.dtype(dtype).itemsize
    work, remedy = f"{' x '.join(map(str, shape))} distances", "fewer sources or dtype='float32'"
    if out is None:
        with needing_memory(size, work, f"use out='distances.npy', {remedy}"):
            result = np.empty(shape, dtype)
            Geodesics(mesh, method).stream(indices.ravel(), result.reshape(-1, count).__setitem__)
        return result
    if Path(out).suffix != ".npy":
        raise InputError(f"{out}: distances are written as a NumPy array, so the name must end in .npy")
    with atomic_path(out) as scratch:
        if size > (room := shutil.disk_usage(scratch.parent).free):
            raise InputError(
                f"{work} need {size / 2**30:.1f} GiB of disk and {room / 2**30:.1f} GiB is free: "
                f"use another disk, {remedy}"
            )
        try:
            with needing_memory(0, work, "use a coarser mesh"), _row_writer(scratch, shape, dtype) as write:
                Geodesics(mesh, method).stream(indices.ravel(), write)
            np.load(scratch, mmap_mode="r")  # not kept: Windows cannot rename a mapped file
        except OSError as error:  # as when the disk fills up, or the address space is limited
            raise InputError(f"{out}: cannot hold {work} ({error.strerror}): use {remedy}") from None
    return np.load(out, mmap_mode="r")


@contextmanager
def _row_writer(path: Path, shape: tuple[int, ...], dtype: DTypeLike) -> Iterator[Keep]:
    """Writes an .npy file's rows in any order, from any thread.

    The file is not mapped: an error's traceback would hold the mapping, and Windows could not delete it.
    """
    with path.open("wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        start, lock = file.tell(), Lock()

        def write(rows: np.ndarray, values: np.ndarray) -> None:
            for row, own in zip(rows.tolist(), np.ascontiguousarray(values, dtype), strict=True):
                with lock:
                    file.seek(start + row * own.nbytes)
                    file.write(own)

        yield write


class Geodesics:
    """A mesh prepared for many distance queries by one method.

    Args:
        mesh: A path, a `Mesh` or (vertices, faces).
        method: "exact", "edges" or "heat", as for `geodesic_distances`.
    """

    def __init__(self, mesh: MeshLike, method: str = "exact") -> None:
        if method not in METHODS:
            raise InputError(f"unknown distance {method!r}: choose from {', '.join(METHODS)}")
        self.mesh, self.method = as_mesh(mesh), method
        self._vertices, self._faces, self._node = _close_seams(self.mesh)
        self._rows = METHODS[method](self._vertices, self._faces)

    def stream(self, sources: np.ndarray, keep: Keep) -> None:
        """Hand `keep` the distances from the sources (k,) to every vertex, a few rows at a time."""
        node = self._node[sources]
        for row in np.flatnonzero(node < 0):
            keep(np.array([row]), np.where(np.arange(len(self._node)) == sources[row], 0, np.inf)[None])

        def on_vertices(rows: np.ndarray, found: np.ndarray) -> None:
            keep(rows, np.where(self._node < 0, np.inf, found[:, self._node]))

        self._run(np.flatnonzero(node >= 0), node, None, on_vertices)

    def between(self, first: ArrayLike, second: ArrayLike) -> np.ndarray:
        """The distance (k,) from each of the first vertices to its own second one; quick for near ones.

        Args:
            first: The vertices (k,) at which the paths start, counted from 0.
            second: The vertices (k,) at which they end.
        """
        first, second = vertex_indices(first, self.mesh), vertex_indices(second, self.mesh)
        sources, goals = self._node[first], self._node[second]
        result = np.where((first == second) | ((sources == goals) & (goals >= 0)), 0.0, np.inf)
        todo = np.flatnonzero((sources != goals) & (sources >= 0) & (goals >= 0))
        chords = np.linalg.norm(self._vertices[sources[todo]] - self._vertices[goals[todo]], axis=1)
        self._run(todo[np.argsort(chords)], sources, goals, result.__setitem__)
        return result

    @cached_property
    def diameter(self) -> float:
        """The largest distance in the piece with most vertices, by sweeps from its extremities."""
        piece = components(self._faces, len(self._vertices))
        inside = np.flatnonzero(piece == np.bincount(piece).argmax())
        points = self._vertices[inside]
        first = int(inside[np.square(points - points.mean(axis=0)).sum(axis=1).argmax()])
        if self.method == "exact" and len(inside) >= SCOUTED:
            return _diameter_in_corridor(self._vertices, self._faces, first)
        found = _longest_sweep(lambda i: self._rows(np.array([i]), None, np.zeros(1, bool))[0], first)[1]
        return float(found.max())

    def _run(self, rows: np.ndarray, sources: np.ndarray, goals: np.ndarray | None, keep: Keep) -> None:
        """Hand `keep` the distances for these rows of `sources`, a few at a time, from several threads."""
        threads, stop = thread_count(), np.zeros(1, bool)
        # An exact search for a near goal covers some hundred vertices. The other methods fill a whole row.
        width = 100 if self.method == "exact" and goals is not None else len(self._node)
        step = max(1, min(DISTANCES_PER_TASK // width, len(rows) // (8 * threads)))

        def task(start: int) -> int:
            chunk = rows[start : start + step]
            keep(chunk, self._rows(sources[chunk], None if goals is None else goals[chunk], stop))
            return len(chunk)

        with (
            ThreadPoolExecutor(threads, "geodesics") as pool,
            progress(label="geodesics", total=len(rows)) as bar,
        ):
            try:
                for done in pool.map(task, range(0, len(rows), step)):
                    bar.update(done)
            finally:  # Ctrl-C arrives in this thread; the others must give up their rows too
                stop[0] = True
                pool.shutdown(cancel_futures=True)


def _longest_sweep(distances: Callable[[int], np.ndarray], first: int) -> tuple[int, np.ndarray]:
    """The extremity of one piece whose `distances` (n,) reach farthest, and those, with -1 off the piece."""
    row = cache(lambda source: np.nan_to_num(distances(source), posinf=-1))
    covered, sources = row(first), {first}
    for _ in range(7):
        sources.add(far := int(covered.argmax()))
        covered = np.minimum(covered, row(far))
    for _ in range(2):
        sources |= {int(row(source).argmax()) for source in sources}
    best = max(sources, key=lambda source: row(source).max())
    return best, row(best)


def _diameter_in_corridor(vertices: np.ndarray, faces: np.ndarray, first: int) -> float:
    """The diameter of a vertex's piece: exact, along the ways that approximate distances have found.

    Those are up to 2% too long, by more in some directions, so any vertex near the farthest may be the end.
    """
    graph = path_graph(vertices, faces).astype(float)
    start, there = _longest_sweep(lambda source: dijkstra(graph, indices=source), first)
    farthest = there.max()
    is_end = there >= (1 - NEARLY_FARTHEST) * farthest
    # From one more node, which every end joins by what makes all the ways from the start equally long.
    links = sp.csr_array(np.where(is_end, 2 * farthest - there, 0)[None])
    (graph := sp.vstack([graph, links], "csr")).resize(len(there) + 1, len(there) + 1)
    is_within = there + dijkstra(graph, indices=len(there))[:-1] <= (2 + DETOUR) * farthest
    used, faces, renumber = compact(faces[is_within[faces].any(axis=1)], len(vertices))
    found = exact_rows(unfold(vertices[used], faces), renumber[[start]], None, np.zeros(1, bool))[0]
    return float(np.nan_to_num(found[is_end[used]], posinf=0).max())


def vertex_indices(indices: ArrayLike, mesh: Mesh) -> np.ndarray:
    """The indices as int64, given that they are one vertex of the mesh or a list of them."""
    array, count = np.asarray(indices), len(mesh.vertices)
    if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputError(
            f"expected a list of vertex indices, not {array.dtype} values of shape {array.shape}"
        )
    if (outside := (array < 0) | (array >= count)).any():
        raise InputError(f"{mesh.name} has no vertex {array[outside][0]}: indices run from 0 to {count - 1}")
    return array.astype(np.int64)


def _close_seams(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices and faces with seams closed, and each user vertex's number among them, or -1.

    Unlike `weld`, this joins boundary vertices only: where a closed surface touches itself, as lips or
    a hand on a hip may, no path leads across.
    """
    vertices, count = mesh.vertices, len(mesh.vertices)
    if mesh.is_cloud:
        raise InputError(f"{mesh.name}: is a point cloud, and geodesic distances need faces")
    finite = (np.abs(vertices) < NO_DATA).all(axis=1)
    faces = mesh.faces[finite[mesh.faces].all(axis=1)]
    faces = faces[proper_faces(faces)]
    node = np.arange(count)
    if len(faces):
        tolerance = SEAM * np.median(side_lengths(vertices, faces))
        if len(rim := np.unique(sides(faces)[side_partners(faces) == ON_RIM])):
            places, first, place = np.unique(vertices[rim], axis=0, return_index=True, return_inverse=True)
            group = components(KDTree(places).query_pairs(tolerance, output_type="ndarray"), len(places))
            node[rim] = rim[first[np.unique(group, return_index=True)[1]]][group[place.ravel()]]
            faces = node[faces][proper_faces(node[faces])]
    if not len(faces):
        raise InputError(f"{mesh.name}: has no area: every face is collapsed or has a non-finite corner")
    used, faces, renumber = compact(faces, count)
    node = renumber[node]
    if len(unused := np.flatnonzero((node < 0) & finite)):
        gap, closest = KDTree(vertices[used]).query(vertices[unused])
        node[unused] = np.where(gap <= tolerance, closest, -1)
    return vertices[used], faces, node
