PYTHON ?= python3
# Pinned, so that pip takes its CPU build wherever it is offered one.
TORCH ?= torch==2.13.0
BIN := .venv/bin

MAKEFLAGS += --jobs=2

.PHONY: compiled demo docs kernels style test types

demo: .venv/core
	mkdir -p out
	$(BIN)/meshcorr align assets/dog.ply assets/giraffe.ply -o out/demo.npz --picture out/demo.png

test: types compiled style
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

types: .venv/dev
	$(BIN)/mypy

style: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache

# Fills the kernels' cache while mypy runs. Otherwise each of pytest's workers compiles them all.
compiled: .venv/dev
	NUMBA_NUM_THREADS=1 $(BIN)/python -c 'import meshcorr as m; m.align(dog := m.sample("dog"), m.sample("giraffe")); m.geodesic_distances(dog, 0)'

docs: .venv/dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --jobs auto --conf-dir docs . out/docs

# After adding a Numba kernel to the default matcher, or changing one's arguments.
kernels: .venv/core
	$(BIN)/python -m benchmarks.kernels

# Python compiles the modules that are used, which are few of those that pip would compile.
unexport PYTHONDONTWRITEBYTECODE
.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/dev: .venv/core
	$(BIN)/pip install --quiet --no-compile '$(TORCH)' --editable '.[dev]'
	touch $@
