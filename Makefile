PYTHON ?= python3
# Installed first and pinned, so that pip takes its CPU build wherever it is offered one.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo docs kernels test

demo: .venv/core
	mkdir -p out
	$(BIN)/meshcorr align assets/dog.ply assets/giraffe.ply -o out/demo.npz --picture out/demo.png

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

docs: .venv/dev
	$(BIN)/python docs/reference.py out/reference

# After adding a Numba kernel to the default matcher, or changing one's arguments.
kernels: .venv/core
	$(BIN)/python -m benchmarks.kernels

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/core
	$(BIN)/pip install --quiet '$(TORCH)'
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
