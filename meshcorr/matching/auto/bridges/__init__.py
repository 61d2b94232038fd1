"""Scans in which parts that touch have grown together."""
