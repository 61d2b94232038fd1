"""Rebuilds the default matcher's fitted weights from generated shapes alone: `python -m benchmarks.judge`."""
