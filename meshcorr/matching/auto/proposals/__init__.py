"""Whole maps to start from, and their quick registration between samples."""
