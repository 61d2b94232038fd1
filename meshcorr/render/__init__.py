"""Meshes to images with pixel-to-surface labels, without a display."""
