"""Benchmarks of matchers on meshes with ground truth."""
