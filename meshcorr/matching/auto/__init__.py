"""The default matcher. `pipeline` shows its stages, and `settings` holds what was tuned."""

from meshcorr._support.compiling import compile_ahead

compile_ahead()
