"""Score a map that another program wrote beside the default matcher, and write a paper's table and curves."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import meshcorr

out = Path("out/benchmark-example")
shutil.rmtree(out, ignore_errors=True)
(out / "nearest").mkdir(parents=True)

# The other program: each vertex goes to the nearest one, which works only while the shapes face one way.
dog, horse = (meshcorr.load(meshcorr.sample(name)).vertices for name in ("dog", "horse"))
dog, horse = ((vertices - vertices.mean(axis=0)) / vertices.std(axis=0) for vertices in (dog, horse))
np.savetxt(out / "nearest/dog_horse.txt", KDTree(horse).query(dog)[1], "%d")

rows = ["-m", "auto", "--maps", out / "nearest", "--index-base", "0"]
protocol = ["--list", out / "nearest", "--keep-orientation", "--distance", "edges"]
command = [sys.executable, "-m", "meshcorr", "benchmark", *rows, *protocol, "-o", out / "results"]
subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
print((out / "results/table.tex").read_text(encoding="utf-8"))
