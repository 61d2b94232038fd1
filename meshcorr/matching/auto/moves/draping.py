"""A clean shape laid over a fused scan, by nearness in space alone.

The scan's own connections play no part, so its bridges cannot mislead.
"""

import numpy as np

from meshcorr.geometry.cholesky import solve
from meshcorr.geometry.neighbours import nearest, nearest_both_ways
from meshcorr.geometry.projection import walk_to_closest
from meshcorr.geometry.shell import ElasticShell, moved_normals
from meshcorr.geometry.surface import SurfacePoints
from meshcorr.matching.auto.prepare.shape import Pyramid
from meshcorr.matching.auto.refine.elastic import MOST_PULL
from meshcorr.matching.auto.settings import REACHES, Settings
from meshcorr.mesh.topology import lengths, sum_by

# The length that a radian between normals counts as; it tells the two banks of a seam apart.
RADIAN = 0.045


def drape(clean: ElasticShell, scan: ElasticShell, start: np.ndarray, settings: Settings) -> np.ndarray:
    """The positions (n, 3) of the clean shell on the scan, from rough ones."""
    moved = solved = clean.smooth(start, 0.02)
    seen, count = _features(scan, scan.shape.vertices, settings), len(moved)
    for reach, steps in zip(REACHES, settings.settle, strict=False):
        for step in range(steps):
            own = _features(clean, moved, settings)
            there, back = nearest_both_ways(own, seen)
            # All of the scan must be explained, but skin that a contact hides has nothing to lie on.
            out = clean.weights / (1 + np.square(lengths(own - seen[there]) / settings.hidden_gap)) ** 2
            home = scan.weights / np.hypot(1, lengths(seen - own[back]) / settings.hidden_gap)
            pull = out[:, None] * (seen[there, :3] - moved)
            pull += sum_by(back, home[:, None] * (seen[:, :3] - moved[back]), count)
            gain = np.minimum(0.8, MOST_PULL * clean.weights / (out + np.bincount(back, home, count)))
            targets = clean.weights[:, None] * moved + gain[:, None] * pull
            rotations, log_scale = clean.local_similarities(moved, own[:, 3:6] / RADIAN)
            # With a scale that may vary, a trunk would swell over the arm that lies against it.
            log_scale = np.full(count, clean.weights @ log_scale)
            forces = clean.forces(moved, rotations, log_scale, settings.yield_strain)
            before, solved = solved, solve(clean.factor(reach), forces + targets / reach**2)
            # Matches may jump, so less of a step is repeated than between shells.
            moved = solved + settings.momentum**2 * (step < steps - 1) * (solved - before)
    return moved


def misfit(clean: ElasticShell, scan: ElasticShell, moved: np.ndarray, settings: Settings) -> float:
    """How far the scan is from a drape and how twisted that is: the estimate by which drapes are picked."""
    own, seen = _features(clean, moved, settings), _features(scan, scan.shape.vertices, settings)
    shape = clean.shape
    feet = SurfacePoints(*walk_to_closest(own, shape.faces, shape.rings, seen, nearest(seen, own), 1))
    gaps = shape.sample(own, feet) - seen
    rotations = clean.local_similarities(moved, own[:, 3:6] / RADIAN)[0].reshape(-1, 9)
    tails, heads = rotations[clean.springs.edges.T]
    terms = scan.weights @ lengths(gaps), scan.weights @ lengths(gaps[:, 6:]), lengths(tails - heads).mean()
    return float(np.dot((1, *settings.drape_weights), terms))


def under_drape(clean: Pyramid, scan: Pyramid, moved: np.ndarray, settings: Settings) -> np.ndarray:
    """For each fine vertex of the scan, the fine vertex of the clean shape that is draped over it."""
    coarse, fine = clean.coarsened, scan.surface
    draped = coarse.sample(_features(clean.coarse, moved, settings)[:, :6], coarse.feet)
    return nearest(np.hstack([fine.vertices, RADIAN * fine.normals]), draped)


def over_scan(
    clean: ElasticShell, scan: ElasticShell, moved: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """For each vertex of a draped shell, the nearest of the scan, and whether it lies there in view."""
    own, seen = _features(clean, moved, settings), _features(scan, scan.shape.vertices, settings)
    closest = nearest(own[:, :6], seen[:, :6])
    return closest, lengths((own - seen[closest])[:, :6]) < 4 / 3 * settings.hidden_gap


def _features(shell: ElasticShell, positions: np.ndarray, settings: Settings) -> np.ndarray:
    normals = RADIAN * moved_normals(positions, shell.shape.faces)
    return np.hstack([positions, normals, settings.relief_weight / 2 * shell.relief()])
