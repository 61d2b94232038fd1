"""Judging maps, and how far to trust the winner."""
