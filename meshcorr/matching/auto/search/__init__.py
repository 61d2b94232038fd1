"""Proposing maps, and registering them."""
