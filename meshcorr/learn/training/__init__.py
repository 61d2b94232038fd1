"""The machinery behind `train` and `add_mesh`, which `run` strings together."""
