"""Carry what is on a map's source over to its target. For the other direction, pass `match.inverse`."""

from meshcorr.transfer.landmark_files import Landmarks, read_landmarks, write_landmarks
from meshcorr.transfer.landmarks import landmark_pairs, transfer_landmarks
from meshcorr.transfer.texture import transfer_texture, transfer_uv
from meshcorr.transfer.vertex_data import read_labels, transfer_colours, transfer_labels, write_labels

__all__ = [
    "Landmarks",
    "landmark_pairs",
    "read_labels",
    "read_landmarks",
    "transfer_colours",
    "transfer_labels",
    "transfer_landmarks",
    "transfer_texture",
    "transfer_uv",
    "write_labels",
    "write_landmarks",
]
