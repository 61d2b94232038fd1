"""Pictures of a specimen, from as many sides as it takes to see its landmarks."""

import io
import itertools
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from meshcorr.geometry.procrustes import best_rotation
from meshcorr.geometry.shape_statistics import REFLECTION
from meshcorr.geometry.surface import Surface
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import area_vectors, lengths
from meshcorr.render.portrait import Portrait
from meshcorr.render.views import side_view
from meshcorr.study.results import Specimen, Study

SIZE = (270, 360)
"""Height and width of one view, in pixels."""
BONE = (0.86, 0.83, 0.76)
MOST_VIEWS = 6
# A surface is an open patch if its opening has this share of its area. A hemisphere's has a half.
OPEN = 0.2


def _turns(axes: str, *angles: tuple[float, float]) -> np.ndarray:
    return Rotation.from_euler(axes, angles, degrees=True).as_matrix()


# Views, whose rows are right, up and backwards. The first three are always drawn, and the rest at need.
# From the broad side, the opposite one and above; then from below, the ends and the corners.
_ALL_ROUND = _turns(
    "yx",
    (0, 0),
    (180, 0),
    (0, 90),
    (0, -90),
    (90, 0),
    (-90, 0),
    *itertools.product((45, 135, 225, 315), (35, -35)),
)
# From straight above a patch and over its two long sides; then from low down, all round it.
_FROM_OUTSIDE = _turns("zx", (0, 0), (0, -55), (180, -55), *((turn, -80) for turn in range(0, 360, 45)))


class View(NamedTuple):
    """A JPEG file's bytes, the landmarks' places in it (L, 2) or NaN, and which are in sight (L,)."""

    picture: np.ndarray
    places: np.ndarray
    in_sight: np.ndarray


def pose(study: Study) -> np.ndarray:
    """Landmarks (L, 3) of the first template's side, lying as all specimens are to be drawn."""
    sound = max(study.specimens, key=lambda one: (not one.doubtful, one.landmarks.placed.sum()))
    view = side_view(sound.mesh.vertices, sound.mesh.faces)
    if (outward := _outward(sound.mesh)) is not None:
        view = _facing(view, outward)
    points = sound.landmarks.positions() @ view.T
    width, height, _ = (
        np.ptp(points[sound.landmarks.placed], axis=0) if sound.landmarks.placed.any() else (1, 1, 1)
    )
    if height > 1.3 * width:  # the pictures are wider than high
        points = points[:, [1, 0, 2]] * (1, -1, 1)
    return points * (REFLECTION if sound.reflected else 1)


def views(specimen: Specimen, like: np.ndarray) -> tuple[View, ...]:
    """The specimen, turned to lie as the landmarks `like` (L, 3) do, but not reflected.

    An open patch is seen only from outside. Views are added for the landmarks that the first three hide.
    """
    mesh, points, placed = specimen.mesh, specimen.landmarks.positions(), specimen.landmarks.placed
    both, front, turns = placed & np.isfinite(like).all(axis=1), np.eye(3), _ALL_ROUND
    if both.sum() > 2:
        front = best_rotation(points[both], like[both] * (REFLECTION if specimen.reflected else 1)).T
    if (outward := _outward(mesh)) is not None:
        front, turns = _facing(front, outward), _FROM_OUTSIDE

    def drawn(turn: np.ndarray) -> View:
        portrait, picture = Portrait(mesh.vertices, mesh.faces, turn @ front, SIZE), io.BytesIO()
        Image.fromarray(portrait.coloured(np.broadcast_to(BONE, mesh.vertices.shape))).save(
            picture, "JPEG", quality=80
        )
        places, in_sight = np.full((len(points), 2), np.nan), np.zeros(len(points), bool)
        places[placed], in_sight[placed] = portrait.find(points[placed])
        return View(np.frombuffer(picture.getvalue(), np.uint8), places, in_sight)

    found = [drawn(turn) for turn in turns[:3]]
    hidden = placed & ~np.any([view.in_sight for view in found], axis=0)
    spare: list[View] = []
    if hidden.any():
        # Drawing is slow, so the views that face them come first, and one that shows them all is enough.
        towards = front @ (points[hidden].mean(axis=0) - points[placed].mean(axis=0))
        for turn in sorted(turns[3:], key=lambda turn: -turn[2] @ towards):
            spare.append(drawn(turn))
            if spare[-1].in_sight[hidden].all():
                break
    while len(found) < MOST_VIEWS and any(gains := [(view.in_sight & hidden).sum() for view in spare]):
        found.append(spare[np.argmax(gains)])
        hidden &= ~found[-1].in_sight
    return tuple(found)


def _outward(mesh: Mesh) -> np.ndarray | None:
    """The way (3,) that an open patch faces, however it is wound; None if the surface is nearly closed."""
    surface = Surface.from_mesh(mesh, 2000)
    areas = area_vectors(surface.vertices, surface.faces)
    net = areas.sum(axis=0) @ surface.frame.rotation.T / lengths(areas).sum()
    return net / np.linalg.norm(net) if np.linalg.norm(net) > OPEN else None


def _facing(view: np.ndarray, outward: np.ndarray) -> np.ndarray:
    """The view (3, 3), turned the least that makes it look at a surface that faces `outward`."""
    return view @ Rotation.align_vectors(outward, view[2])[0].as_matrix().T
