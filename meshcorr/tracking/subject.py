"""The tracked body as an elastic shell: where it starts in a frame, and how well it ends up fitting."""

from typing import NamedTuple

import numpy as np

from meshcorr.geometry.cage import Cage
from meshcorr.geometry.cholesky import cholesky, solve
from meshcorr.geometry.neighbours import nearest
from meshcorr.geometry.procrustes import best_similarity, transformed
from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.geometry.shell import ElasticShell, moved_normals
from meshcorr.geometry.surface import Triangulation
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import lengths
from meshcorr.tracking.pressing import STAGES, closest, features, on_rim, press, struts
from meshcorr.tracking.scan import Samples, rim_points, samples_near

SHELL_VERTICES = 1500
TAUT = 0.3  # the quantile of the stretch that is the size; a slack shell would tuck skin into creases
MAP_REACH = 0.02  # over which a map is smoothed before the shell starts from it
MOTION_REACH = 0.05  # over which a motion is smoothed before it is continued
CONTACT = 0.015  # the distance within which shell and frame lie on each other
HEMMED = 0.8  # the share of the shell's rim that lies on the frame's, if the two are one edge
TORN = 0.3  # the log stretch at which skin counts as wholly out of place
LEAST_SEEN = 0.03  # the share of the shell that a frame must show


class Pose(NamedTuple):
    """The shell on one frame."""

    positions: np.ndarray  # (c, 3) in the frame's coordinates
    size: float  # the frame's length for a unit of the shell's
    seen: np.ndarray  # (c,) whether the frame shows each vertex
    beside: np.ndarray  # (c,) the vertex of the frame's surface that is nearest to each
    misfit: float  # the share of the frame that the shell leaves bare, plus how far it is on the way to TORN
    hemmed: bool  # whether shell and frame have the same rim


class Subject:
    """A mesh at rest, or its mirror image, as a shell that carries all of its vertices."""

    def __init__(self, rest: Mesh, mirrored: bool = False) -> None:
        self.cage = cage = Cage(rest, mirrored, SHELL_VERTICES)
        self.shape = cage.shape
        self.shell = ElasticShell(cage.shape, np.vstack([cage.ties, struts(cage.shape)]))
        self._detail = cage.points - cage.carry(cage.shape.vertices)
        self._lengths = lengths(cage.spans(cage.shape.vertices)) + 1e-12

    def laid(self, points: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, float]:
        """Positions (c, 3) and size, from a map's points (n, 3). What is not `known` (n,) keeps its form."""
        points, known, rest = points[self.cage.origin], known[self.cage.origin], self.shape.vertices
        motion = best_similarity(rest, points, self.shell.mass * (known + 1e-9))
        size = self._size(points, self._inner(known))
        aims = np.where(known[:, None], points, transformed(motion, rest)) - motion[:3, 3]
        return motion[:3, 3] + size * self._carried(rest, aims / size, known, MAP_REACH), size

    def predicted(self, before: Pose, last: Pose, steps: float) -> np.ndarray:
        """The positions (c, 3) once the motion from `before` to `last` has gone on `steps` times as long."""
        centre = last.positions.mean(axis=0)
        old, now = ((pose.positions - centre) / last.size for pose in (before, last))
        ahead = self._carried(now, now + steps * (now - old), before.seen & last.seen, MOTION_REACH)
        return centre + last.size * ahead

    def pressed(
        self, frame: Triangulation, start: np.ndarray, size: float, hemmed: bool = False
    ) -> Pose | None:
        """The pose on a frame, from rough positions (c, 3); None if the frame shows too little there.

        If it is `hemmed`, the shell's rim is drawn to the frame's.
        """
        centre = start.mean(axis=0)
        frame, moved = Triangulation((frame.vertices - centre) / size, frame.faces), (start - centre) / size
        if not (samples := samples_near(frame, moved, moved_normals(moved, self.shape.faces))):
            return None
        hem = rim_points(frame) if self.shape.on_boundary.any() else None
        moved, seeds = press(self.shell, moved, samples, hem if hemmed else None)
        seen, beside = self._in_view(frame, samples, moved)
        if (mass := self.shell.mass[seen]).sum() < LEAST_SEEN:
            return None
        scale = self._size(moved, seen)
        torn = np.average(np.minimum(self._strain(moved / scale)[seen] / TORN, 1), weights=mass)
        misfit = min(self._bare(samples, moved, seeds) + float(torn), 1.0)
        hemmed = bool(hem and np.mean(hem.query(moved[self.shape.on_boundary])[0] < CONTACT) > HEMMED)
        return Pose(centre + size * moved, size * scale, seen, beside, misfit, hemmed)

    def vertices(self, frame: Triangulation, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        """All the mesh's vertices (n, 3), on the frame's own surface where they are seen (n,)."""
        cage, index = self.cage, self.cage.body.index
        points = cage.follow(pose.positions, pose.size * self._rotations(pose.positions), self._detail)
        seen, body = cage.carry(pose.seen.astype(float)), points[cage.body.origin]
        feet = frame.closest(body, pose.beside[self.shape.vertex_near(self.shape.feet)])
        offsets = frame.sample(frame.vertices, feet) - body
        offsets /= 1 + (lengths(offsets)[:, None] / (CONTACT * pose.size)) ** 4
        points[index >= 0] += (seen[cage.body.origin, None] * offsets)[index[index >= 0]]
        return points, seen > 0.5

    def _rotations(self, positions: np.ndarray) -> np.ndarray:
        return self.shell.local_similarities(positions, moved_normals(positions, self.shape.faces))[0]

    def _inner(self, known: np.ndarray) -> np.ndarray:
        """The vertices (c,) that have only known ones around them; all, if there are none such."""
        inner, edges = known.copy(), self.cage.edges
        inner[edges[~known[edges].all(axis=1)]] = False
        return inner | ~inner.any()

    def _carried(self, form: np.ndarray, aims: np.ndarray, known: np.ndarray, reach: float) -> np.ndarray:
        """The shell in some `form` (c, 3), bent to the aims that are `known`. The rest turns along."""
        shell = self.shell
        grip = (shell.weights * (self._inner(known) + 1e-5) / reach**2)[:, None]
        factor, rotations = cholesky(shell.laplacian, grip[:, 0]), self._rotations(form)
        turns = solve(factor, grip * (self._rotations(aims) @ rotations.mT).reshape(-1, 9))
        rotations = nearest_rotation(turns.reshape(-1, 3, 3)) @ rotations
        forces = shell.forces(aims, rotations, np.zeros(len(aims)), yields=1e3)  # no spring gives way
        return solve(factor, forces + grip * aims)

    def _in_view(
        self, frame: Triangulation, samples: Samples, moved: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which vertices (c,) lie on the frame and face as it does, and its vertex beside each."""
        normals, radian = moved_normals(moved, self.shape.faces), STAGES[-1].radian
        facing = nearest(features(moved, normals, radian), features(samples.points, samples.normals, radian))
        feet = frame.closest(moved, samples.vertices[facing])
        seen = lengths(frame.sample(frame.vertices, feet) - moved) < CONTACT
        seen &= np.einsum("cx,cx->c", normals, samples.normals[facing]) > 0
        return seen & (self.shape.on_boundary | ~on_rim(frame, feet)), frame.vertex_near(feet)

    def _bare(self, samples: Samples, moved: np.ndarray, seeds: np.ndarray) -> float:
        """The share of the samples that are off the shell, of those that are not past its rim."""
        feet = closest(self.shape, moved, samples.points, seeds)
        is_off = lengths(self.shape.sample(moved, feet) - samples.points) > CONTACT
        return float(np.average(is_off, weights=~on_rim(self.shape, feet) + 1e-9))

    def _size(self, positions: np.ndarray, known: np.ndarray) -> float:
        """The typical stretch of the skin around the `known` vertices (c,).

        One size serves the whole shell, or a trunk would swell over the limb that lies against it.
        """
        stretch = lengths(self.cage.spans(positions)) / self._lengths
        weights = (self.shell.mass * (known + 1e-9))[self.cage.edges].sum(axis=1)
        return float(np.quantile(stretch, TAUT, weights=weights, method="inverted_cdf")) + 1e-300

    def _strain(self, positions: np.ndarray) -> np.ndarray:
        """The mean log stretch (c,) of the springs at each vertex."""
        stretch = np.abs(np.log(lengths(self.cage.spans(positions)) / self._lengths + 1e-9))
        ends = self.cage.edges.ravel()
        return np.bincount(ends, stretch.repeat(2)) / np.bincount(ends)
