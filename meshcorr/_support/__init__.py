"""Plumbing that knows nothing of shapes."""
