"""From frame to frame: when to trust the motion so far, when to align afresh, and when a frame is bad."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from meshcorr.api import align
from meshcorr.correspondence import DOUBTFUL_BELOW, Correspondence
from meshcorr.errors import InputError
from meshcorr.geometry.surface import Triangulation
from meshcorr.matching.prepared_mesh import PreparedMesh
from meshcorr.mesh import Mesh
from meshcorr.mesh.topology import lengths
from meshcorr.tracking.scan import has_support, surface_of
from meshcorr.tracking.subject import Pose, Subject

# Rises of the misfit. One leg on another's place adds about 0.1, and another species 0.2.
LOST = 0.05  # over what is usual, past which the frame is aligned afresh
FOREIGN = 0.15  # over that and the last frame's, past which the frame shows something else
FORGETTING = 0.02  # how fast the usual misfit falls back after a hard frame
SAME_BODY = 0.22  # not a rise: the misfit up to which a frame shows the template itself, in another pose
TURNED = 0.15  # in roots of the area, the median distance between two poses that are different readings
MOST_STEPS = 2  # for so many frames a motion is expected to go on


@dataclass(eq=False)
class Trail:
    """The frames that show one subject.

    Attributes:
        certainty: The score of the map from the template to the subject; 1 if they are the same body.
        usual: The misfit that a fresh alignment could not better, as clutter or a hard pose causes.
        supported: Whether the subject stands on something.
        scores: By frame number.
        recent: The numbers and poses of the last two frames, or of one after a jump.
    """

    subject: Subject
    mirrored: bool
    certainty: float
    usual: float
    supported: bool
    scores: dict[int, float] = field(default_factory=dict)
    recent: list[tuple[int, Pose]] = field(default_factory=list)

    @property
    def weight(self) -> float:
        return sum(self.scores.values())

    @property
    def is_suspect(self) -> bool:
        """Whether it rests on one doubtful frame, which may be so shapeless that anything fits as well."""
        return self.certainty < DOUBTFUL_BELOW and len(self.scores) == 1

    def continued(self, number: int, frame: Triangulation) -> Pose | None:
        """The pose in a frame, from the motion so far."""
        (then, before), (now, last) = self.recent[0], self.recent[-1]
        start = last.positions
        if then < now:
            start = self.subject.predicted(before, last, min(number - now, MOST_STEPS) / (now - then))
        return self.subject.pressed(frame, start, last.size, last.hemmed)

    def chosen(self, continued: Pose | None, fresh: Pose | None, is_doubtful: bool) -> Pose | None:
        """Which to take of the pose that goes on from the last and the one from a new map, if either."""
        most = max(self.usual, self.recent[-1][1].misfit) + FOREIGN
        if not fresh or fresh.misfit > (self.usual + LOST if is_doubtful else most):
            fresh = None
        if not continued or continued.misfit > most:
            return fresh
        if not fresh or fresh.misfit > continued.misfit - LOST / 4:
            return continued
        # A map may set a limb right, but one that moves everything has turned a symmetric body round.
        is_turned = np.median(lengths(fresh.positions - continued.positions)) > TURNED * continued.size
        return continued if is_turned else fresh

    def add(
        self, number: int, frame: Triangulation, pose: Pose, is_continued: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take a pose as the frame's. Returns the template's vertices (n, 3), and which are seen (n,)."""
        self.scores[number] = self.certainty * (1 - pose.misfit)
        self.recent = [*self.recent[-1:] * is_continued, (number, pose)]
        return self.subject.vertices(frame, pose)


class Follower:
    """Places a template on frames in turn. Of the subjects that they show, it keeps the main and the last."""

    def __init__(self, template: PreparedMesh, mirror: bool | None) -> None:
        self.template, self.mirror = template, mirror
        self.trails: list[Trail] = []
        self._own: Callable[[bool], Subject] = cache(lambda mirrored: Subject(template.mesh, mirrored))

    @property
    def main(self) -> Trail:
        return max(self.trails, key=lambda trail: trail.weight)

    def place(self, number: int, mesh: Mesh, landmarks: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The template's vertices (n, 3) in a frame, and which are seen. A bad frame is an InputError."""
        surface, continued = cache(partial(surface_of, mesh)), {}
        for trail in sorted(self.trails, key=lambda trail: -trail.weight):
            frame = surface(trail.supported)
            continued[trail] = pose = trail.continued(number, frame)
            if pose and pose.misfit < trail.usual + LOST and trail is self.main and not trail.is_suspect:
                trail.usual -= FORGETTING * max(trail.usual - pose.misfit, 0)
                return trail.add(number, frame, pose, is_continued=True)

        # One frame alone, which may be bad, does not settle the side.
        mirror = self.main.mirrored if self.trails and len(self.main.scores) > 1 else self.mirror
        match = align(self.template, mesh, mirror=mirror, landmarks=landmarks)
        supported = has_support(match)
        frame = surface(supported)
        for trail, pose in continued.items():
            if trail.is_suspect and not match.doubtful:
                continue
            fresh = _from_map(trail.subject, frame, match) if trail.mirrored == match.mirrored else None
            if best := trail.chosen(pose, fresh, match.doubtful):
                trail.usual, trail.supported = best.misfit, trail.supported if best is pose else supported
                return trail.add(number, surface(trail.supported), best, is_continued=best is pose)

        subject, certainty, pose = self._subject(frame, match)
        trail = Trail(subject, match.mirrored, certainty, pose.misfit, supported)
        self.trails = [self.main, trail] if self.trails else [trail]
        return trail.add(number, frame, pose, is_continued=False)

    def _subject(self, frame: Triangulation, match: Correspondence) -> tuple[Subject, float, Pose]:
        """The template itself is the best shape at rest, being whole. Another body gives its own."""
        subject, certainty = self._own(match.mirrored), 1.0
        pose = _from_map(subject, frame, match)
        if not pose or pose.misfit > SAME_BODY:
            wrapped = match.wrap()
            subject, certainty = Subject(wrapped), match.score
            pose = subject.pressed(frame, *subject.laid(wrapped.vertices, np.ones_like(match.overlap)))
        if not pose:
            raise InputError(f"{match.target.name}: shows too little of {match.source.name}")
        return subject, certainty, pose


def _from_map(subject: Subject, frame: Triangulation, match: Correspondence) -> Pose | None:
    """The pose that a map leads to. It is pressed twice, to end where a continued one would."""
    pose = subject.pressed(frame, *subject.laid(match.points, match.overlap))
    return pose and subject.pressed(frame, pose.positions, pose.size, pose.hemmed)
