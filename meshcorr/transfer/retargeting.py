"""A rig's animations on the same bones in other proportions. Keys change only where they have to."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from meshcorr.geometry.rotations import nearest_rotation
from meshcorr.mesh.rig import Animation, Rig, Track, inverted
from meshcorr.mesh.topology import unit
from meshcorr.transfer.limbs import subtrees
from meshcorr.transfer.planting import Planter

FRAME_RATE, MOST_FRAMES = 30, 3000
UNSEEN = 1e-3  # of the size: a correction that moves no joint so far is not worth new keys


@dataclass
class Retargeting:
    """From the rig `old` to `new`, of about the same `size`.

    `links` are (bone, holder, where they meet on the old skin, and on the new), as for `loose_links`.
    """

    old: Rig
    new: Rig
    size: float
    links: list[tuple[int, int, np.ndarray, np.ndarray]]

    def __call__(self, animation: Animation, planter: Planter | None) -> Animation:
        """The animation for the new rig. One that moves no skin, such as a camera's, only keeps its place."""
        moves_skin = subtrees(self.old.parents) @ self.old.weights.sum(axis=0) > 0
        if not any(moves_skin[node] for node, _ in animation.tracks):
            return self._shifted(animation)
        result, times = self._from_old_rest(self._shifted(animation)), _frame_times(animation)
        was, plain = self.old.world(animation, times), self.new.world(result, times)
        pose = self._relinked(was, plain)
        pose = planter(was, pose) if planter else pose
        if np.abs(pose - plain)[..., 3].max() > UNSEEN * self.size:
            result.tracks.update(self._keys(result, times, plain, pose))
        return result

    def neutral(self) -> np.ndarray:
        """The matrices (j, 1, 4, 4) of the new rig in the old one's pose at rest."""
        still = self._from_old_rest(Animation("", {}))
        return self._relinked(self.old.world()[:, None], self.new.world(still, np.zeros(1)))

    def _shifted(self, animation: Animation) -> Animation:
        steps = self.new.rest["translation"] - self.old.rest["translation"]
        tracks = {
            key: t.shifted(steps[key[0]]) if key[1] == "translation" else t
            for key, t in animation.tracks.items()
        }
        return animation._replace(tracks=tracks)

    def _from_old_rest(self, animation: Animation) -> Animation:
        """With the old rig's rotation at rest for each bone that the animation does not turn."""
        old, new = (unit(rig.rest["rotation"]) for rig in (self.old, self.new))
        for node in np.flatnonzero(np.abs((old * new).sum(axis=1)) < 1 - 1e-10).tolist():
            animation.tracks.setdefault((node, "rotation"), Track(np.zeros(1), old[node, None, None]))
        return animation

    def _relinked(self, was: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """The pose with each loose bone moved so that it stays at its holder as it did before."""
        pose, below, unbind = (
            pose.copy(),
            subtrees(self.old.parents),
            [inverted(rig.world()) for rig in (self.old, self.new)],
        )
        for bone, holder, *contacts in self.links:
            before, after = (
                (own[bone] @ back[bone] - own[holder] @ back[holder]) @ np.append(contact, 1)
                for own, back, contact in zip((was, pose), unbind, contacts, strict=True)
            )
            pose[below[bone], :, :, 3] += before - after
        return pose

    def _keys(
        self, animation: Animation, times: np.ndarray, plain: np.ndarray, pose: np.ndarray
    ) -> dict[tuple[int, str], Track]:
        """The tracks that make the matrices `pose` (j, t, 4, 4) of the animation's own, `plain`."""
        tracks = {}
        for node, parent in enumerate(self.new.parents.tolist()):
            old, new = (
                own[node] if parent < 0 else inverted(own[parent]) @ own[node] for own in (plain, pose)
            )
            step = (new - old)[..., 3:]
            if np.abs(step if parent < 0 else pose[parent] @ step).max() > 1e-9 * self.size:
                tracks[node, "translation"] = Track(times, new[:, None, :3, 3])
            turn = Rotation.from_matrix(
                nearest_rotation(new[:, :3, :3] @ old[:, :3, :3].mT + 1e-30 * np.eye(3))
            )
            if turn.magnitude().max() > 1e-7:
                own = animation.tracks.get((node, "rotation"))
                keys = (
                    turn * Rotation.from_quat(own.at(times, True) if own else self.new.rest["rotation"][node])
                ).as_quat()
                keys[1:] *= np.cumprod(np.copysign(1, (keys[1:] * keys[:-1]).sum(axis=1)))[:, None]
                tracks[node, "rotation"] = Track(times, keys[:, None])
        return tracks


def _frame_times(animation: Animation) -> np.ndarray:
    """The times of all keys, the moments just before steps, and enough frames between them."""
    tracks = animation.tracks.values()
    keyed = np.concatenate(
        [t.times for t in tracks] + [t.times[1:] - 1e-3 for t in tracks if t.interpolation == "STEP"]
    )
    keyed = np.unique(keyed.clip(0).astype(np.float32))
    # Keys that are as close as a film's frames need none between them.
    rate = min(FRAME_RATE, MOST_FRAMES / (np.ptp(keyed) + 1e-9))
    spans = [np.linspace(a, b, max(round(rate * (b - a)), 1), endpoint=False) for a, b in pairwise(keyed)]
    return np.unique(np.concatenate([*spans, keyed]).astype(np.float32)).astype(float)
