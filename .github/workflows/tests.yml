name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  plain-install:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        include:
          - numba: numba
          - { system: ubuntu-24.04, numba: numba==0.61.2 } # the oldest that is allowed
    runs-on: ${{ matrix.system }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install . ${{ matrix.numba }}
      - run: meshcorr align assets/dog.ply assets/giraffe.ply -o demo.npz --picture demo.png

  tests:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    env:
      NODE_PATH: ${{ github.workspace }}/build/node/node_modules
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Install a virtual screen, and PyTorch without CUDA
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes xvfb xauth xdotool libgl1 libglx-mesa0 libgl1-mesa-dri
          pip install torch --index-url https://download.pytorch.org/whl/cpu
      - run: npm install --prefix build/node gltf-validator@2.0.0-dev.3.10
      - run: pip install --editable ".[dev]"
      - name: Check the code
        if: runner.os == 'Linux'
        run: ruff check && ruff format --check && lint-imports && mypy
      - run: pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder
