"""Carry what is on a map's source over to its target. For the other direction, pass `match.inverse`."""

from meshcorr.transfer.colours import transfer_colours
from meshcorr.transfer.landmark_files import read_landmarks, write_landmarks
from meshcorr.transfer.landmark_set import Curve, Landmarks
from meshcorr.transfer.landmarks import landmark_pairs, transfer_landmarks
from meshcorr.transfer.poses import save_pose
from meshcorr.transfer.texture import transfer_texture, transfer_uv
from meshcorr.transfer.vertex_data import read_labels, transfer_labels, write_labels
from meshcorr.transfer.writers import save_colours, save_morph, save_rig, save_texture, save_uv, save_wrap

__all__ = [
    "Curve",
    "Landmarks",
    "landmark_pairs",
    "read_labels",
    "read_landmarks",
    "save_colours",
    "save_morph",
    "save_pose",
    "save_rig",
    "save_texture",
    "save_uv",
    "save_wrap",
    "transfer_colours",
    "transfer_labels",
    "transfer_landmarks",
    "transfer_texture",
    "transfer_uv",
    "write_labels",
    "write_landmarks",
]
