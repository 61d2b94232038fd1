"""From a map between samples to a smooth one between the surfaces."""
