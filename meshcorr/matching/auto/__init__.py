"""The default matcher. `pipeline` shows its stages, and `settings` holds what was tuned."""
