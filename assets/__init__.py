"""Generated creatures with ground truth, for tests, examples and benchmarks. Not part of the wheel."""
