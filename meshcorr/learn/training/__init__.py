"""The machinery behind `train` (in `run`) and `add_mesh` (in `adding`)."""
